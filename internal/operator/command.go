// Package operator is the graft-operator command: its flags, and the wiring of the controllers.
package operator

import (
	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/api/crds"
)

// NewCommand returns the graft-operator command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{Use: "graft-operator", Short: "Run graft's controllers"}
	root.AddCommand(newCRDsCommand(), newRunCommand())
	return root
}

func newCRDsCommand() *cobra.Command {
	var names []string
	cmd := &cobra.Command{
		Use:     "crds --controllers LIST",
		Short:   "Print the CRDs that some controllers serve",
		Example: "  graft-operator crds --controllers onboarding,clusters,plugins | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := choose(names)
			if err != nil {
				return err
			}
			var resources []string
			for _, part := range chosen {
				for _, resource := range part.serves {
					resources = append(resources, resource.Resource)
				}
			}
			_, err = cmd.OutOrStdout().Write(crds.Of(resources...))
			return err
		},
	}
	addControllersFlag(cmd, &names)
	return cmd
}
