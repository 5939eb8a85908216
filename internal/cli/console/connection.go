package console

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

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
