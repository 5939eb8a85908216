package controller_test

import (
	"context"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// client-go would give up only just before the Lease runs out, and then spend as long on releasing it.
func TestALeaderStopsOnceItsLeaseMayBeAnothers(t *testing.T) {
	t.Parallel()
	cp := sandboxtest.Shared(t)
	for cause, duration := range map[string]time.Duration{`its holder is now "successor"`: time.Hour, "it was not renewed in time": 2 * time.Second} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			proxy, err := netfault.Start(cp.Config.Host)
			expect.NoError(t, err)
			t.Cleanup(func() { _ = proxy.Stop() })
			options := manager.Options{
				LeaderElection: true, LeaderElectionID: "lease", LeaderElectionNamespace: sandboxtest.Namespace(t, cp), LeaderElectionReleaseOnCancel: true,
				LeaseDuration: &duration, RenewDeadline: new(duration - time.Millisecond), RetryPeriod: new(50 * time.Millisecond),
			}
			options.Metrics.BindAddress = "0"
			rt, err := controller.NewRuntime(proxy.Config(cp.Config), controller.Options{Manager: options})
			expect.NoError(t, err)
			// While this stops, client-go has time to try again.
			expect.NoError(t, rt.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(4 * *options.RetryPeriod)
				return nil
			})))
			ended := make(chan error)
			go func() { ended <- rt.Manager.Start(t.Context()) }()
			<-rt.Manager.Elected()

			leases := cp.Client.CoordinationV1().Leases(options.LeaderElectionNamespace)
			if duration == time.Hour {
				_, err = leases.Patch(t.Context(), "lease", types.MergePatchType, []byte(`{"spec":{"holderIdentity":"successor"}}`), metav1.PatchOptions{})
				expect.NoError(t, err)
			} else {
				proxy.Silence()
			}
			if err := <-ended; err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("the manager ended with %v", err)
			}
			lease, err := leases.Get(t.Context(), "lease", metav1.GetOptions{})
			if expect.NoError(t, err); *lease.Spec.HolderIdentity == "" || (duration == time.Hour && *lease.Spec.HolderIdentity != "successor") {
				t.Errorf("it wrote the holder %q to a Lease that it had lost", *lease.Spec.HolderIdentity)
			}
		})
	}
}
