package console

import (
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/wary"
)

// NewConnection adds kubectl's connection flags to a command and its subcommands.
func NewConnection(cmd *cobra.Command) *genericclioptions.ConfigFlags {
	flags := genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		// Commands bound their concurrency instead.
		config.QPS = -1
		return wary.Config(config)
	})
	flags.AddFlags(cmd.PersistentFlags())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", CompleteContexts(flags)))
	return flags
}

// RESTConfig returns the connection that the flags choose. Where they choose none, kubectl's libraries
// would take localhost:8080, and a migration would write to whatever listens there.
func RESTConfig(flags *genericclioptions.ConfigFlags) (*rest.Config, error) {
	loader := flags.ToRawKubeConfigLoader()
	loaded, err := loader.RawConfig()
	if err != nil {
		// The reader of manifests has the better words for broken YAML.
		for _, path := range loader.ConfigAccess().GetLoadingPrecedence() {
			if _, fault := manifest.ReadValueFile(path); fault != nil && !errors.Is(fault, os.ErrNotExist) {
				return nil, fault
			}
		}
		return nil, err
	}
	config, err := flags.ToRESTConfig()
	if err != nil || config.Host != clientcmd.ClusterDefaults.Server || *flags.APIServer != "" {
		return config, err
	}
	for _, cluster := range loaded.Clusters {
		if cluster.Server == config.Host {
			return config, nil
		}
	}
	return nil, errors.New("no cluster is chosen; pass a kubeconfig that has a current context, or name a context")
}

// CompleteContexts completes a flag with the kubeconfig's contexts.
func CompleteContexts(flags *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		config, err := flags.ToRawKubeConfigLoader().RawConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}
}
