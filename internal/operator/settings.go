package operator

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/cluster"
	"github.com/graft-fleet/graft/internal/fleet/plugin"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/secrets"
)

// settings are the flags of the run command.
type settings struct {
	controllers         []string
	kubeconfig, context string
	metrics, probes     string
	profiles            string
	rules               []string
	shard               string
	concurrency         int
	remoteConcurrency   int
	logging             zap.Options

	leaderElect               bool
	leaseName, leaseNamespace string
	leaseDuration             time.Duration

	policy   remote.Policy
	clusters cluster.Options
	plugins  plugin.Options
	secrets  secrets.Options
	// pool is built from policy, and shared by the fleet's controllers.
	pool *remote.Pool
}

func (s *settings) bind(cmd *cobra.Command) {
	addControllersFlag(cmd, &s.controllers)
	flags := cmd.Flags()
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "The kubeconfig of the operator's own cluster. By default $KUBECONFIG, ~/.kube/config, then the Pod's ServiceAccount")
	flags.StringVar(&s.context, "kubecontext", os.Getenv("KUBECONTEXT"), "The context in that kubeconfig. By default $KUBECONTEXT, then its current one")
	flags.StringVar(&s.metrics, "metrics-bind-address", ":8080", "Where to serve /metrics. 0 is off")
	flags.StringVar(&s.probes, "health-probe-bind-address", ":8081", "Where to serve /healthz and /readyz. 0 is off")
	flags.StringVar(&s.profiles, "pprof-bind-address", "0", "Where to serve Go's profiles. 0 is off")
	flags.StringArrayVar(&s.rules, "rules", nil, "A file of ownership rules that extends the catalogue. May be repeated")
	flags.StringVar(&s.shard, "shard", "", "Handle only objects whose label graft.dev/shard has this value. Without it, only objects without that label")
	flags.IntVar(&s.concurrency, "concurrency", controller.DefaultConcurrency, "The most requests under way to the operator's own cluster")
	flags.IntVar(&s.remoteConcurrency, "remote-concurrency", remote.DefaultTurns, "The most gardens and clusters that are visited at once, and the most releases that are worked on")

	flags.BoolVar(&s.leaderElect, "leader-elect", false, "Work only while holding a Lease, so that further replicas stand by")
	flags.StringVar(&s.leaseName, "leader-election-id", "", "The Lease's name. By default it is made from the controllers and the shard")
	flags.StringVar(&s.leaseNamespace, "leader-election-namespace", "", "The Lease's namespace. By default the Pod's, or the context's")
	flags.DurationVar(&s.leaseDuration, "leader-election-lease-duration", 15*time.Second, "How long a replica waits before it takes a silent leader's Lease")

	flags.BoolVar(&s.policy.AllowExec, "allow-kubeconfig-exec", false, "Let tenants' kubeconfigs run exec and auth-provider plugins in the operator's Pod")
	flags.BoolVar(&s.policy.AllowFiles, "allow-kubeconfig-files", false, "Let tenants' kubeconfigs read token and certificate files in the operator's Pod")

	flags.DurationVar(&s.clusters.RenewBefore, "renew-remote-cluster-bearer-token-after", cluster.DefaultRenewBefore, "clusters: how long before its expiry a token is replaced")
	flags.DurationVar(&s.clusters.DeletionGrace, "cluster-deletion-grace", cluster.DefaultDeletionGrace, "clusters: how long a deleted Cluster may be unreachable before its releases are left behind")
	flags.Duration("remote-cluster-bearer-token-validity", 0, "")
	cobra.CheckErr(flags.MarkDeprecated("remote-cluster-bearer-token-validity", "it has no effect; set spec.kubeConfig.maxTokenValidity on the Cluster"))

	flags.StringVar(&s.plugins.DNSDomain, "dns-domain", "", "plugins: the domain of exposed services, and the Helm value global.greenhouse.baseDomain")
	flags.BoolVar(&s.plugins.AllowHubPlugins, "allow-hub-plugins", false, "plugins: let Plugins without a clusterName install into the hub, with the operator's rights")
	flags.DurationVar(&s.plugins.Timeout, "release-timeout", plugin.DefaultTimeout, "plugins: how long to wait for each hook, and for a release's objects")
	flags.DurationVar(&s.plugins.DriftInterval, "drift-interval", plugin.DefaultDriftInterval, "plugins: how often each release is checked for drift")

	flags.BoolVar(&s.secrets.CopyAnnotations, "enable-annotations", true, "secrets: copy the annotations that people set on a OnePasswordItem to its Secret")
	flags.BoolVar(&s.secrets.AllowEmptyValues, "allow-empty-values", false, "secrets: keep keys whose value is empty. Connect only")

	logFlags := flag.NewFlagSet("", flag.ContinueOnError)
	s.logging.BindFlags(logFlags)
	flags.AddGoFlagSet(logFlags)
}

func (s *settings) validate() error {
	if problems := validation.IsDNS1123Label(s.shard); s.shard != "" && len(problems) > 0 {
		return fmt.Errorf("--shard: %s", strings.Join(problems, "; "))
	}
	switch {
	case min(s.concurrency, s.remoteConcurrency) < 1:
		return errors.New("--concurrency and --remote-concurrency must be at least 1")
	case s.leaseDuration < 2*time.Second:
		return errors.New("--leader-election-lease-duration must be at least 2s")
	case min(s.clusters.RenewBefore, s.clusters.DeletionGrace, s.plugins.Timeout, s.plugins.DriftInterval) <= 0:
		return errors.New("--renew-remote-cluster-bearer-token-after, --cluster-deletion-grace, --release-timeout and --drift-interval must be longer than 0")
	}
	return nil
}
