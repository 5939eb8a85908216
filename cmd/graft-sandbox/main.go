// Command graft-sandbox runs a hub, a stand-in for Gardener and clusters on loopback.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/internal/sandbox/command"
	"github.com/graft-fleet/graft/internal/version"
)

const exitUsage = 2

func main() { os.Exit(run()) }

func run() int {
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var opts command.Options
	var output string
	code := 0
	root := &cobra.Command{
		Use:   "graft-sandbox [demo|secrets] [--dir D] [-- COMMAND]",
		Short: "Run a fleet of real Kubernetes API servers on loopback",
		Long: `Run a hub, a stand-in for Gardener and three clusters, each a real API server on loopback.

The sandbox writes a kubeconfig for each into its folder, and stays up until it is
interrupted, or until demo or COMMAND ends. It never touches your own kubeconfig.

demo runs graft-operator on the example fleet and verifies the outcome. secrets does so
for the 1Password example, with only the hub and a stand-in for Connect.

COMMAND gets the hub as KUBECONFIG, the others as GRAFT_<NAME>_KUBECONFIG, and the
folder as GRAFT_SANDBOX_DIR. Its exit code becomes the sandbox's.`,
		Example: `  graft-sandbox demo
  graft-sandbox demo -- bash      # look around afterwards, with the operator running
  graft-sandbox secrets
  graft-sandbox --dir sandbox     # an empty hub, until Ctrl-C
  graft-sandbox -- kubectl get namespaces`,
		Version:               version.String(),
		DisableFlagsInUseLine: true,
		SilenceUsage:          true,
		SilenceErrors:         true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, opts.Command = args[:dash], args[dash:]
			}
			opts.Demo, opts.Secrets = slices.Equal(args, []string{"demo"}), slices.Equal(args, []string{"secrets"})
			if len(args) > 0 && !opts.Demo && !opts.Secrets {
				return fmt.Errorf(`unknown arguments %q; use "demo" or "secrets", and a command goes after --`, args)
			}
			if opts.JSON = output == "json"; !opts.JSON && output != "text" {
				return fmt.Errorf("--output must be text or json, not %q", output)
			}
			code, err = command.Run(ctx, opts)
			return err
		},
	}
	root.Flags().StringVar(&opts.Dir, "dir", "", "folder for kubeconfigs and logs (default: a temporary one)")
	root.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "graft-sandbox:", err)
		if code == 0 {
			return exitUsage
		}
	}
	return code
}
