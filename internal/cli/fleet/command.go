// Package fleet is the "graft fleet" command, which only reads.
package fleet

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/pager"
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

// listAll fills list, page by page, or at once if the pages have expired.
func listAll(ctx context.Context, hub client.Reader, list client.ObjectList, options ...client.ListOption) error {
	all, _, err := pager.New(func(ctx context.Context, at metav1.ListOptions) (runtime.Object, error) {
		page := list.DeepCopyObject().(client.ObjectList)
		return page, hub.List(ctx, page, append([]client.ListOption{client.Limit(at.Limit), client.Continue(at.Continue)}, options...)...)
	}).List(ctx, metav1.ListOptions{Limit: pageSize})
	if err != nil {
		return err
	}
	items, err := apimeta.ExtractList(all)
	if err != nil {
		return err
	}
	return apimeta.SetList(list, items)
}

func describeNamespace(namespace string) string {
	if namespace == "" {
		return "in any namespace"
	}
	return fmt.Sprintf("in namespace %q; pass -n or -A to look elsewhere", namespace)
}
