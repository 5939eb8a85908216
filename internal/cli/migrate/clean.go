package migrate

import (
	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func newClean() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean [FILE|DIR|-]...",
		Short: "Keep only what people wrote in a dump of objects",
		Long: `Keep only what people wrote in a dump of objects. No cluster is needed.

The kept objects go to stdout. Each dropped object gets a line on stderr, with the reason.
Dump with --show-managed-fields for the best verdicts.`,
		Example: `  kubectl get all,cm,secret,sa,rolebinding -n shop -o yaml --show-managed-fields | graft clean
  graft clean export/ > shop.yaml`,
	}
	catalogue, output := addRules(cmd), console.NewOutput(cmd, "yaml", "json")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		rules, err := catalogue()
		if err != nil {
			return err
		}
		objects, err := readManifests(cmd, paths)
		if err != nil {
			return err
		}
		outcomes, kept := rules.Clean(objects, ownership.CleanOptions{}), []map[string]any{}
		for _, o := range outcomes {
			if o.Object != nil {
				kept = append(kept, o.Object)
			}
		}
		log := newPage(cmd.ErrOrStderr())
		log.outcomes(outcomes)
		if err := log.flush(); err != nil {
			return err
		}
		if output.Value == "json" {
			return console.WriteJSON(cmd.OutOrStdout(), map[string]any{"apiVersion": "v1", "kind": "List", "items": kept})
		}
		stream, err := manifest.Stream(kept)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(stream)
		}
		return err
	}
	return cmd
}
