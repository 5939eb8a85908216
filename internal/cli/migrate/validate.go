package migrate

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/move"
	"github.com/graft-fleet/graft/internal/migrate/pipeline"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check that a cluster serves the rendered objects, as crane does",
		Example: `  graft validate --context new
  graft validate --context new --server-dry-run --overwrite
  graft validate --api-resources target.json`,
		Args: cobra.NoArgs,
	}
	addCraneFlags(cmd)
	connection, format, flags := console.NewConnection(cmd), console.NewChoice(cmd, "output", "o", "The report's format", "json", "yaml"), cmd.Flags()
	input := flags.StringP("input-dir", "i", "output", "The folder to check")
	dir := flags.String("validate-dir", "validate", "The folder for the report")
	offline := flags.String("api-resources", "", "A JSON file of the target's API resources, in place of a cluster")
	dryRun := flags.Bool("server-dry-run", false, "Also have the server check each object, which finds taken ports and refused fields")
	overwrite := flags.Bool("overwrite", false, "Replace the report's folder, if it holds only an earlier report")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := excludes(cmd, "api-resources", "context", "kubeconfig", "server", "token", "cluster", "user", "server-dry-run"); err != nil {
			return err
		}
		objects, err := pipeline.ReadInput(*input, *dir, *overwrite)
		if err != nil {
			return err
		}
		var report *pipeline.Validation
		if *offline == "" {
			report, err = validateLive(cmd.Context(), connection, objects, *dryRun)
		} else {
			report, err = validateOffline(*offline, objects)
		}
		if err != nil {
			return err
		}
		if err := errors.Join(report.Write(*dir, format.Value), writeValidation(cmd.OutOrStdout(), report)); err != nil {
			return err
		}
		if report.Incompatible+len(report.Rejected) > 0 {
			return &console.ExitError{Code: 1}
		}
		return nil
	}
	return cmd
}

func validateOffline(path string, objects []map[string]any) (*pipeline.Validation, error) {
	types, err := pipeline.ReadAPIResources(path)
	if err != nil {
		return nil, err
	}
	report := pipeline.Validate(objects, types)
	report.Mode, report.APIResourcesSource = "offline", path
	return report, nil
}

func validateLive(ctx context.Context, connection *genericclioptions.ConfigFlags, objects []map[string]any, dryRun bool) (*pipeline.Validation, error) {
	target, err := connect(ctx, connection, 0)
	if err != nil {
		return nil, err
	}
	config, err := connection.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	report := pipeline.Validate(objects, target.Types)
	report.Mode, report.ClusterContext = "live", cmp.Or(*connection.Context, config.CurrentContext)
	if !dryRun {
		return report, nil
	}
	namespace, err := namespaceOf(connection)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		metadata, _ := object["metadata"].(map[string]any)
		if t, _ := target.Types.Of(object); t.Namespaced && metadata != nil && metadata["namespace"] == nil {
			metadata["namespace"] = namespace
		}
	}
	checked, err := move.Check(ctx, target, ownership.Default(), objects)
	for _, result := range checked.Objects {
		if result.Action.Missing() {
			report.Rejected = append(report.Rejected, result.ID.String()+": "+result.Reason)
		}
	}
	return report, err
}

func writeValidation(out io.Writer, report *pipeline.Validation) error {
	p := newPage(out)
	if report.Mode == "live" {
		p.line(plain, "Mode: live (context: %s)", report.ClusterContext)
	} else {
		p.line(plain, "Mode: offline (api-resources: %s)", report.APIResourcesSource)
	}
	p.line(plain, "")
	rows := [][]string{{"APIVERSION", "KIND", "NAMESPACE", "RESOURCE", "STATUS", "REASON", "SUGGESTION"}}
	for _, r := range report.Results {
		rows = append(rows, []string{r.APIVersion, r.Kind, r.Namespace, r.ResourcePlural, r.Status, r.Reason, r.Suggestion})
	}
	if err := errors.Join(p.flush(), console.WriteTable(out, rows)); err != nil {
		return err
	}
	p.line(plain, "")
	for _, warning := range report.Warnings {
		p.line(yellow, "Warning: %s", warning)
	}
	for _, rejection := range report.Rejected {
		p.line(red, "Rejected: %s", rejection)
	}
	p.line(plain, "Summary: %d scanned, %d compatible, %d incompatible", report.TotalScanned, report.Compatible, report.Incompatible)
	switch {
	case report.Incompatible > 0:
		p.line(red, "Result: FAILED: the target does not serve %d of them", report.Incompatible)
	case len(report.Rejected) > 0:
		p.line(red, "Result: FAILED: the server refused %d of the objects", len(report.Rejected))
	default:
		p.line(green, "Result: PASSED")
	}
	return p.flush()
}
