// Package cli assembles the graft command.
package cli

import (
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/internal/cli/fleet"
	"github.com/graft-fleet/graft/internal/cli/migrate"
)

// NewCommand returns the graft command.
func NewCommand() *cobra.Command {
	// Commands report errors themselves, once.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	root := &cobra.Command{
		Use:   "graft",
		Short: "Work with Kubernetes objects by who owns them",
	}
	root.AddCommand(fleet.NewCommand())
	migrate.AddCommands(root)
	return root
}
