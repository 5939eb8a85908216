package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/version"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// bodiesLevel is where client-go begins to log whole requests and answers, and so the values of Secrets.
const bodiesLevel = zapcore.Level(-8)

// heapGrowth is half of Go's default, since an operator waits most of the time and its Pod is sized for its peak.
const heapGrowth = 50

func newRunCommand() *cobra.Command {
	s := &settings{logging: zap.Options{StacktraceLevel: zapcore.PanicLevel}}
	cmd := &cobra.Command{
		Use:     "run --controllers LIST",
		Short:   "Run some controllers until interrupted",
		Example: "  graft-operator run --controllers onboarding,clusters,plugins --dns-domain example.com",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), s) },
	}
	s.bind(cmd)
	return cmd
}

func run(ctx context.Context, s *settings) error {
	chosen, err := choose(s.controllers)
	if err != nil {
		return err
	}
	if err := s.validate(); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
	if s.logging.Level != nil && s.logging.Level.Enabled(bodiesLevel) {
		s.logging.Level = bodiesLevel + 1
	}
	logger := zap.New(zap.UseFlagOptions(&s.logging))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	for _, p := range chosen {
		if p.prepare == nil {
			continue
		}
		if err := p.prepare(s); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	rt, err := newRuntime(s, chosen)
	if err != nil {
		return err
	}
	s.pool, s.plugins.MaxReleases = remote.NewPool(s.policy, s.remoteConcurrency), s.remoteConcurrency
	for _, p := range chosen {
		if err := checkCRDs(rt, p); err != nil {
			return err
		}
		if err := p.setup(ctx, rt, s); err != nil {
			return fmt.Errorf("set up %s: %w", p.name, err)
		}
	}
	mgr := rt.Manager
	if err := errors.Join(mgr.Add(s.pool), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", cachesSynced(mgr))); err != nil {
		return err
	}
	logger.Info("starting", "version", version.String(), "controllers", namesOf(chosen), "shard", s.shard)
	return mgr.Start(ctx)
}

func newRuntime(s *settings, chosen []part) (*controller.Runtime, error) {
	rules, err := ownership.Load(s.rules...)
	if err != nil {
		return nil, fmt.Errorf("--rules: %w", err)
	}
	loading := clientcmd.NewDefaultClientConfigLoadingRules()
	loading.ExplicitPath, loading.MigrationRules = s.kubeconfig, nil
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loading, &clientcmd.ConfigOverrides{CurrentContext: s.context})
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to run in; pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	lease := "graft-" + strings.Join(namesOf(chosen), "-")
	if lease == "graft-secrets" {
		lease = "c26807fd.onepassword.com" // The predecessor's, so that the two exclude each other.
	}
	if s.shard != "" {
		lease += "." + s.shard
	}
	return controller.NewRuntime(config, controller.Options{
		Shard: s.shard, Concurrency: s.concurrency, Rules: rules,
		Manager: manager.Options{
			Metrics:                       metricsserver.Options{BindAddress: s.metrics},
			HealthProbeBindAddress:        s.probes,
			PprofBindAddress:              s.profiles,
			LeaderElection:                s.leaderElect,
			LeaderElectionID:              cmp.Or(s.leaseName, lease),
			LeaderElectionNamespace:       cmp.Or(s.leaseNamespace, namespace),
			LeaderElectionReleaseOnCancel: true,
			LeaseDuration:                 &s.leaseDuration,
			RenewDeadline:                 new(s.leaseDuration * 2 / 3),
			RetryPeriod:                   new(s.leaseDuration * 2 / 15),
		},
	})
}

func checkCRDs(rt *controller.Runtime, p part) error {
	for _, resource := range p.serves {
		_, err := rt.Manager.GetRESTMapper().KindFor(resource)
		if apimeta.IsNoMatchError(err) {
			return fmt.Errorf("the CRD %s is not installed; run: graft-operator crds --controllers %s | kubectl apply --server-side -f -", resource.GroupResource(), p.name)
		} else if err != nil {
			return fmt.Errorf("reach %s: %w", rt.Manager.GetConfig().Host, err)
		}
	}
	return nil
}

// cachesSynced holds for a standby replica too, so that it counts as available.
func cachesSynced(mgr manager.Manager) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the caches have not synced")
		}
		return nil
	}
}
