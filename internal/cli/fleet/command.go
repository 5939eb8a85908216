// Package fleet is the "graft fleet" command, which only reads.
package fleet

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/scheme"
)

const pageSize = 1000

// scope is the hub, and the organizations in it, that a command looks at.
type scope struct {
	flags *genericclioptions.ConfigFlags
	all   bool
}

// NewCommand returns the fleet command.
func NewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "fleet", Short: "Look at a hub's clusters and add-ons",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	s := &scope{flags: console.NewConnection(cmd)}
	cmd.PersistentFlags().BoolVarP(&s.all, "all-namespaces", "A", false, "Look at every organization")
	cmd.AddCommand(newStatusCommand(s), newPreviewCommand(s), newKubeconfigCommand(s))
	return cmd
}

// connect returns a client of the hub, and the namespace to look at, which is empty for all.
func (s *scope) connect() (hub client.WithWatch, namespace string, err error) {
	config, err := console.RESTConfig(s.flags)
	if err != nil {
		return nil, "", err
	}
	if !s.all {
		if namespace, _, err = s.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return nil, "", err
		}
	}
	hub, err = client.NewWithWatch(config, client.Options{Scheme: scheme.Get()})
	return hub, namespace, err
}

// listAll fills list, page by page.
func listAll(ctx context.Context, hub client.Reader, list client.ObjectList, options ...client.ListOption) error {
	var items []runtime.Object
	for next := ""; ; {
		page := list.DeepCopyObject().(client.ObjectList)
		if err := hub.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return err
		}
		found, err := apimeta.ExtractList(page)
		if err != nil {
			return err
		}
		items = append(items, found...)
		if next = page.GetContinue(); next == "" {
			list.SetResourceVersion(page.GetResourceVersion())
			return apimeta.SetList(list, items)
		}
	}
}

func describeNamespace(namespace string) string {
	if namespace == "" {
		return "in any namespace"
	}
	return fmt.Sprintf("in namespace %q; pass -n or -A to look elsewhere", namespace)
}
