package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/internal/parallel"
)

// pair holds the flags of a command that works between two clusters.
type pair struct {
	shared                     *genericclioptions.ConfigFlags
	contexts, kubeconfigs      [2]string
	namespaces, ignoreUnread   []string
	selector, toNamespace      string
	registries, storageClasses []string
	concurrency                int
	// within makes the source's cluster the destination too.
	within bool
}

const source, destination = 0, 1

func addPair(cmd *cobra.Command) *pair {
	p := &pair{shared: genericclioptions.NewConfigFlags(true).WithWrapConfigFn(unthrottled)}
	p.shared.Namespace = nil
	flags := cmd.Flags()
	p.shared.AddFlags(flags)
	flags.StringSliceVarP(&p.namespaces, "namespace", "n", nil, "The namespaces at the source; may be repeated (default: the context's)")
	flags.StringVarP(&p.selector, "selector", "l", "", "Only the namespaced objects with these labels")
	flags.StringVar(&p.selector, "label-selector", "", "The same as --selector")
	cobra.CheckErr(flags.MarkHidden("label-selector"))
	flags.StringVar(&p.toNamespace, "to-namespace", "", "The namespace's name at the destination")
	flags.StringSliceVar(&p.registries, "registry-replacement", nil, "Image prefixes to replace, as OLD=NEW")
	flags.StringSliceVar(&p.storageClasses, "storage-class-map", nil, "Storage classes to replace, as OLD=NEW")
	flags.StringSliceVar(&p.ignoreUnread, "ignore-unread", nil, "Types that you cannot list and that hold nothing of yours, such as widgets.example.com or '*.example.com'")
	flags.IntVar(&p.concurrency, "concurrency", cluster.DefaultConcurrency, "The most requests to a cluster at once")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", console.CompleteContexts(p.shared)))
	for i, side := range []string{"source", "destination"} {
		flags.StringVar(&p.contexts[i], side+"-context", "", "The kubeconfig context of the "+side)
		flags.StringVar(&p.kubeconfigs[i], side+"-kubeconfig", "", "The kubeconfig of the "+side+", if it has its own")
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(side+"-context", console.CompleteContexts(p.shared)))
	}
	completeNamespaces(cmd, func() *genericclioptions.ConfigFlags { return p.side(source) })
	return p
}

func unthrottled(config *rest.Config) *rest.Config {
	config.QPS = -1 // Concurrency is bounded instead.
	return config
}

func (p *pair) hasDestination() bool {
	return p.contexts[destination] != "" || p.kubeconfigs[destination] != ""
}

// side returns one cluster's flags. An address or a credential is the source's only, so that it never reaches another cluster.
func (p *pair) side(i int) *genericclioptions.ConfigFlags {
	if p.within {
		i = source
	}
	flags, shared := genericclioptions.NewConfigFlags(true).WithWrapConfigFn(unthrottled), p.shared
	flags.KubeConfig, flags.Context = new(cmp.Or(p.kubeconfigs[i], *shared.KubeConfig)), &p.contexts[i]
	flags.Impersonate, flags.ImpersonateGroup, flags.ImpersonateUID = shared.Impersonate, shared.ImpersonateGroup, shared.ImpersonateUID
	flags.ImpersonateUserExtra, flags.Timeout, flags.DisableCompression = shared.ImpersonateUserExtra, shared.Timeout, shared.DisableCompression
	if i == source {
		flags.Context = new(cmp.Or(p.contexts[i], *shared.Context))
		flags.ClusterName, flags.AuthInfoName, flags.APIServer, flags.TLSServerName = shared.ClusterName, shared.AuthInfoName, shared.APIServer, shared.TLSServerName
		flags.Insecure, flags.CertFile, flags.KeyFile, flags.CAFile, flags.BearerToken = shared.Insecure, shared.CertFile, shared.KeyFile, shared.CAFile, shared.BearerToken
	}
	return flags
}

func (p *pair) connect(ctx context.Context) ([]*cluster.Cluster, error) {
	return parallel.Map([]int{source, destination}, 2, func(i int) (*cluster.Cluster, error) {
		c, err := connect(ctx, p.side(i), p.concurrency)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", []string{"source", "destination"}[i], err)
		}
		return c, nil
	})
}

// scope returns what the flags select, and how it is to change.
func (p *pair) scope(cmd *cobra.Command) (query cluster.Query, rules rewrite.Rules, err error) {
	if !cmd.Flags().Changed("namespace") {
		namespace, err := namespaceOf(p.side(source))
		if err != nil {
			return query, rules, fmt.Errorf("source: %w", err)
		}
		p.namespaces = []string{namespace}
	}
	query = cluster.Query{Namespaces: slices.Compact(slices.Sorted(slices.Values(p.namespaces))), Selector: p.selector, IgnoreUnread: p.ignoreUnread}
	switch {
	case len(query.Namespaces) == 0:
		return query, rules, errors.New("--namespace is empty")
	case p.concurrency < 1:
		return query, rules, errors.New("--concurrency must be at least 1")
	case p.toNamespace != "" && len(query.Namespaces) > 1:
		return query, rules, errors.New("--to-namespace takes one source namespace; run the command once for each")
	case p.toNamespace != "" && p.toNamespace != query.Namespaces[0]:
		rules.Namespaces = map[string]string{query.Namespaces[0]: p.toNamespace}
	}
	if rules.Registries, err = rewrite.ParseMap(p.registries, "="); err != nil {
		return query, rules, fmt.Errorf("--registry-replacement: %w", err)
	}
	// crane writes this map with colons, which no class has in its name.
	for i, mapping := range p.storageClasses {
		p.storageClasses[i] = strings.Replace(mapping, ":", "=", 1)
	}
	if rules.StorageClasses, err = rewrite.ParseMap(p.storageClasses, "="); err != nil {
		return query, rules, fmt.Errorf("--storage-class-map: %w", err)
	}
	return query, rules, checkQuery(p.selector, append(slices.Clone(query.Namespaces), cmp.Or(p.toNamespace, query.Namespaces[0]))...)
}
