package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/fleet/overview"
)

// statusView prints a fleet in the form that the flags ask for.
type statusView struct {
	format    string
	namespace string
	notes     io.Writer
}

func newStatusCommand(s *scope) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each cluster and its add-ons, and why any is not ready",
		Example: `  graft fleet status -n acme
  graft fleet status -A -o wide --watch
  graft fleet status -A -o json | jq '.clusters[] | select(.ready | not)'`,
		Args: cobra.NoArgs,
	}
	format := console.NewOutput(cmd, "table", "wide", "json")
	watching := cmd.Flags().BoolP("watch", "w", false, "Print the fleet again whenever it changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, namespace, err := s.connect()
		if err != nil {
			return err
		}
		view := statusView{format: format.Value, namespace: namespace, notes: cmd.ErrOrStderr()}
		objects := &overview.Objects{}
		readable, err := view.read(cmd.Context(), hub, objects)
		if err != nil {
			return err
		}
		if *watching {
			return view.watch(cmd.Context(), s, cmd.OutOrStdout(), objects, readable)
		}
		return view.write(cmd.OutOrStdout(), overview.Summarize(objects))
	}
	return cmd
}

// read fills objects, and returns those of its lists that the hub has and the user may read.
func (v statusView) read(ctx context.Context, hub client.Reader, objects *overview.Objects) ([]client.ObjectList, error) {
	lists := []client.ObjectList{&objects.Clusters, &objects.Instructions, &objects.Kubeconfigs, &objects.Presets, &objects.Plugins}
	errs := make([]error, len(lists))
	var group sync.WaitGroup
	for i, list := range lists {
		group.Go(func() { errs[i] = listAll(ctx, hub, list, client.InNamespace(v.namespace)) })
	}
	group.Wait()
	var readable []client.ObjectList
	for i, err := range errs {
		switch {
		case err == nil:
			readable = append(readable, lists[i])
		case apierrors.IsForbidden(err) && i > 0:
			fmt.Fprintln(v.notes, "Left out:", console.Text(err.Error()))
		case !apimeta.IsNoMatchError(err):
			return nil, err
		}
	}
	if len(readable) == 0 {
		return nil, errors.New("this cluster has none of a hub's kinds; choose the hub with --context or --kubeconfig")
	}
	return readable, nil
}

func (v statusView) write(w io.Writer, fleet overview.Fleet) error {
	if v.format == "json" {
		return console.WriteJSON(w, fleet)
	}
	if len(fleet.Clusters) == 0 {
		fmt.Fprintf(v.notes, "No clusters %s.\n", describeNamespace(v.namespace))
	} else if err := console.WriteTable(w, v.table(fleet.Clusters)); err != nil {
		return err
	}
	var out strings.Builder
	for i, line := range v.explanations(fleet) {
		if i == 0 && len(fleet.Clusters) > 0 {
			out.WriteString("\n")
		}
		out.WriteString(console.Text(line) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (v statusView) table(clusters []overview.Cluster) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "READY", "VERSION", "NODES", "ADD-ONS", "INSTRUCTION", "ACCESS", "TOKEN EXPIRES", "SHARD", "LABELS"}}
	for _, c := range clusters {
		nodes, ready, expiry := "-", "False", "-"
		if c.Workerless {
			nodes = "workerless"
		} else if c.Nodes != nil {
			nodes = fmt.Sprintf("%d/%d", c.Nodes.Ready, c.Nodes.Total)
		}
		if c.Ready {
			ready = "True"
		}
		if !c.TokenExpiry.IsZero() {
			expiry = c.TokenExpiry.Format(time.RFC3339)
		}
		installed := 0
		for _, addon := range c.Addons {
			if addon.Ready {
				installed++
			}
		}
		rows = append(rows, []string{
			c.Namespace, c.Name, ready, cmp.Or(c.Version, "-"), nodes, fmt.Sprintf("%d/%d", installed, len(c.Addons)), cmp.Or(c.Instruction, "-"),
			cmp.Or(c.Connectivity, "-"), expiry, cmp.Or(c.Shard, "-"), labels.FormatLabels(c.Labels),
		})
	}
	const narrowColumns = 7
	for i := range rows {
		if v.format != "wide" {
			rows[i] = rows[i][:narrowColumns]
		}
		if v.namespace != "" {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

// explanations leaves out the add-ons of a cluster that is not ready, since that is the reason for them all.
func (v statusView) explanations(fleet overview.Fleet) []string {
	name := func(namespace, name string) string {
		if v.namespace == "" {
			return namespace + "/" + name
		}
		return name
	}
	var lines []string
	for _, c := range fleet.Clusters {
		if !c.Ready {
			lines = append(lines, fmt.Sprintf("%s is not ready: %s", name(c.Namespace, c.Name), c.Why))
			continue
		}
		for _, warning := range c.Warnings {
			lines = append(lines, fmt.Sprintf("%s: %s", name(c.Namespace, c.Name), warning))
		}
		for _, addon := range c.Addons {
			if !addon.Ready {
				lines = append(lines, fmt.Sprintf("%s: add-on %s is not ready: %s", name(c.Namespace, c.Name), addon.Name, addon.Why))
			}
		}
	}
	for _, p := range fleet.Problems {
		lines = append(lines, fmt.Sprintf("%s %s: %s", p.Kind, name(p.Namespace, p.Name), p.Why))
	}
	return lines
}
