package migrate

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const exitDifferent, exitFailed = 1, 2

func newDiff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [FILE|DIR|-]...",
		Short: "Show drift in what people wrote, between files and a cluster or between two clusters",
		Long: `Show drift in what people wrote, between files and a cluster or between two clusters.

Defaults, allocated values and what controllers wrote are left out, and a Secret's values are masked.
Clusters are only read. The exit code is 0 for the same, 1 for different and 2 for a failure.`,
		Example: `  graft diff manifests/ -n shop
  graft diff -n shop --source-context old --destination-context new`,
	}
	clusters, catalogue, output := addPair(cmd), addRules(cmd), console.NewOutput(cmd, "text", "json")
	files := cmd.Flags().StringArrayP("filename", "f", nil, "A file or folder, like an argument; may be repeated")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return &console.ExitError{Code: exitFailed, Err: err} })
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		paths = slices.Concat(paths, *files)
		rules, err := catalogue()
		var report *drift.Report
		sides := [2]string{"the source", "the destination"}
		switch {
		case err != nil:
		case len(paths) > 0:
			report, err = diffFiles(cmd, rules, clusters, paths)
			sides = [2]string{"the files", "the cluster"}
		default:
			report, err = diffClusters(cmd, rules, clusters)
		}
		if err == nil && output.Value == "json" {
			err = console.WriteJSON(cmd.OutOrStdout(), report)
		} else if err == nil {
			err = writeDiff(cmd.OutOrStdout(), cmd.ErrOrStderr(), report, sides)
		}
		switch {
		case err != nil:
			return &console.ExitError{Code: exitFailed, Err: err}
		case len(report.Different) > 0:
			return &console.ExitError{Code: exitDifferent}
		}
		return nil
	}
	return cmd
}

func diffFiles(cmd *cobra.Command, catalogue *ownership.Catalogue, clusters *pair, paths []string) (*drift.Report, error) {
	for _, name := range []string{"selector", "label-selector", "to-namespace", "registry-replacement", "storage-class-map",
		"destination-context", "destination-kubeconfig"} {
		if cmd.Flags().Changed(name) {
			return nil, errors.New("--" + name + " is for comparing two clusters; with files, name the cluster with --context")
		}
	}
	query, _, err := clusters.scope(cmd)
	if err != nil {
		return nil, err
	}
	objects, err := readManifests(cmd, paths)
	if err != nil {
		return nil, err
	} else if len(objects) == 0 {
		return nil, errors.New("the files hold no objects")
	}
	live, err := connect(cmd.Context(), clusters.side(source), clusters.concurrency)
	if err != nil {
		return nil, err
	}
	return drift.Files(cmd.Context(), catalogue, objects, live, query.Namespaces[0])
}

func diffClusters(cmd *cobra.Command, catalogue *ownership.Catalogue, clusters *pair) (*drift.Report, error) {
	if clusters.within = !clusters.hasDestination(); clusters.within && clusters.toNamespace == "" {
		return nil, errors.New("name files to compare with a cluster, or a second cluster with --destination-context")
	}
	query, rules, err := clusters.scope(cmd)
	if err != nil {
		return nil, err
	}
	both, err := clusters.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	return drift.Clusters(cmd.Context(), catalogue, both[source], both[destination], query, rules)
}

func writeDiff(out, errOut io.Writer, report *drift.Report, sides [2]string) error {
	p, log := newPage(out), newPage(errOut)
	for _, object := range report.Different {
		switch object.State {
		case drift.OnlyLeft:
			p.line(red, "- %s: only in %s", object.ID, sides[0])
		case drift.OnlyRight:
			p.line(green, "+ %s: only in %s", object.ID, sides[1])
		case drift.Changed:
			p.line(plain, "~ %s", object.ID)
		}
		for _, field := range object.Fields {
			p.line(map[apply.Op]string{apply.OpAdd: green, apply.OpRemove: red, apply.OpSet: yellow}[field.Op], "    %s", field)
		}
	}
	for _, what := range report.NotRead {
		log.line(yellow, "warning: not compared, as it could not be read: %s", what)
	}
	log.line(plain, "%d the same, %d different, from %s to %s", report.Same, len(report.Different), sides[0], sides[1])
	return errors.Join(p.flush(), log.flush())
}
