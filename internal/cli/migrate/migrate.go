package migrate

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/move"
)

func newMigrate() *cobra.Command {
	var options move.Options
	cmd := &cobra.Command{
		Use:   "migrate -n NAMESPACE --source-context A --destination-context B",
		Short: "Copy what people made in namespaces to another cluster",
		Long: `Copy what people made in namespaces to another cluster: list, clean, order, apply, verify, report.

The source is only read. A run can be repeated, and then writes only what is missing.
Volume data and internal images are not moved: the report names them, and workloads that
mount a bound claim wait for a run with --data-moved. Exit code 0 means that everything arrived.`,
		Example: `  graft migrate -n shop --source-context old --destination-context new --dry-run
  graft migrate -n shop --source-context old --destination-context new --storage-class-map gp2=gp3
  graft migrate -n shop --to-namespace shop-copy`,
		Args: cobra.NoArgs,
	}
	clusters, catalogue, output := addPair(cmd), addRules(cmd), console.NewOutput(cmd, "text", "json")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "Have the destination check each write, and store none")
	cmd.Flags().BoolVar(&options.TakeOver, "take-over", false, "Overwrite other people's differing objects at the destination")
	cmd.Flags().BoolVar(&options.DataMoved, "data-moved", false, "The volumes' data is in place, so apply the workloads that mount them")
	cmd.Flags().BoolVar(&options.NoEmptyRecords, "no-empty-records", false, "Leave objects that have no last-applied record without one: kubectl apply then warns of them, and its --prune passes over them")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !clusters.hasDestination() {
			if clusters.toNamespace == "" {
				return errors.New("name the destination with --destination-context, or copy within a cluster with --to-namespace")
			}
			clusters.within = true
		}
		if options.Catalogue, err = catalogue(); err != nil {
			return err
		}
		if options.Query, options.Rules, err = clusters.scope(cmd); err != nil {
			return err
		}
		both, err := clusters.connect(cmd.Context())
		if err != nil {
			return err
		}
		var erase func()
		options.Progress, erase = progress(cmd.ErrOrStderr())
		report, err := move.Run(cmd.Context(), both[source], both[destination], options)
		erase()
		switch {
		case report == nil:
			return err
		case err == nil && !report.Complete && options.DryRun:
			err = errors.New("not everything would arrive; the report says why")
		case err == nil && !report.Complete:
			err = errors.New("not everything has arrived; the report says why")
		}
		if output.Value == "json" {
			return errors.Join(console.WriteJSON(cmd.OutOrStdout(), report), err)
		}
		return errors.Join(writeReport(cmd.OutOrStdout(), report), err)
	}
	return cmd
}

func writeReport(out io.Writer, report *move.Report) error {
	p := newPage(out)
	var counts []string
	for _, action := range move.Actions() {
		colour := map[move.Action]string{move.Created: green, move.Merged: green, move.Updated: green, move.Held: yellow, move.Absent: red, move.Conflict: red, move.Failed: red}[action]
		for _, result := range report.Objects {
			if result.Action == action {
				p.line(colour, "%-9s %s", action, strings.TrimSuffix(result.ID.String()+": "+result.Reason, ": "))
			}
		}
		if count := report.Counts[action]; count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", action))
		}
	}
	unread := map[bool][]move.Note{}
	for _, n := range report.NotRead {
		if strings.Contains(n.Error, "forbidden") {
			n.Error = "forbidden"
		}
		unread[n.Expected] = append(unread[n.Expected], move.Note{Text: n.What + ": " + n.Error})
	}
	p.section("Cluster-wide grants", report.Grants)
	p.section("Not read at the source", unread[true])
	p.section("Not read, and may hold objects of yours (get the right to list them, or pass --ignore-unread)", unread[false])
	p.section("Left to do", report.ToDo)
	if report.DryRun {
		counts[len(counts)-1] += " (dry run: nothing was written)"
	}
	p.line(plain, "")
	p.line(plain, "%s", strings.Join(counts, ", "))
	return p.flush()
}

func (p *page) section(title string, notes []move.Note) {
	if len(notes) > 0 {
		p.line(plain, "")
		p.line(yellow, "%s:", title)
	}
	for _, note := range notes {
		if note.ID.Name != "" {
			note.Text = note.ID.String() + ": " + note.Text
		}
		p.line(plain, "  %s", note.Text)
	}
}
