package onboarding_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// blindToClusters keeps every Cluster out of lists and watches, as if it came and went while they were down.
type blindToClusters struct{ next http.RoundTripper }

func (b blindToClusters) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/clusters") {
		request = request.Clone(request.Context())
		request.URL.RawQuery += "&labelSelector=never"
	}
	return b.next.RoundTrip(request)
}

func TestAClusterThatCameAndWentUnwatchedIsNotCounted(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.instruct("ci", spec{})
	config := rest.CopyConfig(f.hubServer.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return blindToClusters{next} })
	var operator client.Client
	controllertest.Start(f, config, controller.Options{Namespaces: []string{f.org}}, func(ctx context.Context, rt *controller.Runtime) error {
		operator = rt.Client
		return onboarding.Setup(ctx, rt, onboarding.Options{Pool: f.pool()})
	})
	counted := func(want int) {
		t.Helper()
		f.await("ci", func(ci *shootgrafter.CareInstruction) error { return differ(want, ci.Status.CreatedClusters) })
	}

	// The process that creates a Cluster reads it ahead of its cache.
	cluster := &greenhouse.Cluster{ObjectMeta: f.named("web"), Spec: greenhouse.ClusterSpec{AccessMode: greenhouse.AccessModeDirect}}
	cluster.Labels, cluster.Finalizers = f.secret("web").Labels, []string{greenhouse.FinalizerCleanup}
	f.must(operator.Create(f.Context(), cluster))
	f.must(shoot.Delete(f.Context()))
	f.eventually(func() error { return f.noSecret("web") })
	f.settle()
	counted(1)

	f.patch(cluster, "web", person, `{"metadata":{"finalizers":null}}`)
	f.must(client.IgnoreNotFound(f.hub.Delete(f.Context(), cluster)))
	counted(0)
}
