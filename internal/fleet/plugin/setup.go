// Package plugin turns definitions, presets and Plugins into Helm releases.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Defaults of Options.
const (
	DefaultTimeout       = 5 * time.Minute
	DefaultDriftInterval = 5 * time.Minute
)

// Options configure the controllers. Only Pool is required.
type Options struct {
	Pool            *remote.Pool
	DNSDomain       string
	AllowHubPlugins bool
	// AdminNamespace holds the feature flags, and the Plugins that may install anything in the hub. The default is "greenhouse".
	AdminNamespace string
	// Timeout bounds the wait for each hook, and for a release's objects.
	Timeout time.Duration
	// DriftInterval is how often each release is checked.
	DriftInterval time.Duration
	// RetryInterval is the first pause after a failure, which then doubles. The default is 2 seconds.
	RetryInterval time.Duration
	// MaxReleases bounds the releases that are worked on at once, not counting those that wait.
	MaxReleases int
	// ChartTransport replaces the transport to chart repositories.
	ChartTransport http.RoundTripper
}

// shared is what the three controllers have in common.
type shared struct {
	rt       *controller.Runtime
	options  Options
	settings desired.Settings
	applier  *apply.Applier
	charts   *charts.Store
	events   controller.Events
}

// Setup adds the controllers for definitions, presets and Plugins.
func Setup(ctx context.Context, rt *controller.Runtime, options Options) error {
	if options.Pool == nil {
		return errors.New("the plugins controller needs a connection pool")
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.DriftInterval = cmp.Or(options.DriftInterval, DefaultDriftInterval)
	options.RetryInterval = cmp.Or(options.RetryInterval, 2*time.Second)
	options.MaxReleases = cmp.Or(options.MaxReleases, remote.DefaultTurns)
	s := &shared{
		rt: rt, options: options,
		settings: desired.Settings{DNSDomain: options.DNSDomain, AllowHubPlugins: options.AllowHubPlugins, AdminNamespace: options.AdminNamespace},
		applier:  apply.New(rt.Client, desired.Manager),
		charts:   charts.NewStore(options.ChartTransport),
		events:   rt.Events(desired.Manager),
	}
	for _, secretType := range []string{greenhouse.SecretTypeKubeconfig, greenhouse.SecretTypeOIDC} {
		if _, err := rt.Secrets.SelectType(ctx, secretType); err != nil {
			return err
		}
	}
	if err := addIndexes(ctx, rt); err != nil {
		return fmt.Errorf("watch Plugins and presets: %w", err)
	}
	return errors.Join(setupDefinitions(s), setupPresets(s), setupPlugins(s))
}

// quietOnConflict retries without an error in the log when an object changed under a pass.
func quietOnConflict(pass reconcile.Func) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := pass(ctx, request)
		if controller.IsStale(err) {
			return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
		}
		if err != nil {
			return controller.Retry(err)
		}
		return result, nil
	}
}

// finishDeletion reports the end of the cleanup, and lets the object go.
func (s *shared) finishDeletion(ctx context.Context, obj client.Object, conditions *meta.StatusConditions) error {
	if err := s.applier.EditStatus(ctx, obj, func() { conditions.Set(meta.True(meta.Delete, meta.ReasonDeleted, "")) }); err != nil {
		return err
	}
	return s.applier.RemoveFinalizer(ctx, obj, greenhouse.FinalizerCleanup)
}

func suspendedCondition() meta.Condition {
	return meta.True(greenhouse.Suspended, "ResourceSuspended", "remove the annotation "+greenhouse.AnnotationSuspend+" to resume")
}
