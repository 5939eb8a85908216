package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
)

// fetchPatience is how long a worker waits for a chart, before it looks again later.
const fetchPatience = 500 * time.Millisecond

// definitions reconciles both kinds. A request without a namespace is for the cluster-scoped one.
type definitions struct{ *shared }

func setupDefinitions(s *shared) error {
	r := definitions{s}
	ofPlugin := func(_ context.Context, obj client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: definitionKey(obj.(*greenhouse.Plugin))}}
	}
	return builder.ControllerManagedBy(s.rt.Manager).Named("plugindefinition").
		For(&greenhouse.PluginDefinition{}).
		Watches(&greenhouse.ClusterPluginDefinition{}, &handler.EnqueueRequestForObject{}).
		Watches(&greenhouse.Plugin{}, after(time.Second, ofPlugin), builder.WithPredicates(notStatus)).
		WithOptions(controller.ControllerOptions(s.rt.Concurrency)).
		Complete(quietOnConflict(r.reconcile))
}

func (r definitions) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	definition, err := desired.GetDefinition(ctx, r.rt.Client, request.NamespacedName)
	if definition == nil || !r.rt.InShard(definition.Object) {
		return reconcile.Result{}, err
	}
	obj, conditions := definition.Object, &definition.Status.StatusConditions
	var users []string
	if obj.GetDeletionTimestamp() == nil {
		_, err = r.applier.Edit(ctx, obj, func() { controllerutil.AddFinalizer(obj, greenhouse.FinalizerCleanup) })
	} else if users, err = r.users(ctx, request.NamespacedName); err == nil && len(users) == 0 {
		return reconcile.Result{}, r.finishDeletion(ctx, obj, conditions)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	chartReady, again, fetchErr := r.checkChart(ctx, definition)
	err = r.applier.EditStatus(ctx, obj, func() {
		ready := chartReady
		if invalid := definition.Validate(); invalid != nil {
			ready = meta.False(meta.Ready, "InvalidDefinition", invalid.Error())
		} else if ready.IsTrue() {
			ready = meta.True(meta.Ready, "", "ready")
		}
		ready.Type = meta.Ready
		conditions.Set(chartReady, meta.True(greenhouse.OCIReplicationReady, "OCIReplicationNotConfigured", ""), ready)
		if len(users) > 0 {
			conditions.Set(meta.False(meta.Delete, meta.ReasonPendingDeletion, "it stays until these Plugins are deleted: "+desired.Enumerate(users, ", ")))
		}
	})
	if err = errors.Join(err, fetchErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func (r definitions) users(ctx context.Context, key client.ObjectKey) ([]string, error) {
	var plugins greenhouse.PluginList
	if err := r.rt.Client.List(ctx, &plugins, client.MatchingFields{byDefinition: key.String()}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var names []string
	for i := range plugins.Items {
		names = append(names, client.ObjectKeyFromObject(&plugins.Items[i]).String())
	}
	slices.Sort(names)
	return names, nil
}

// checkChart returns HelmChartReady, and when to look again. The message names the chart, and so
// tells a restarted operator that there is nothing to fetch.
func (r definitions) checkChart(ctx context.Context, definition *desired.Definition) (meta.Condition, time.Duration, error) {
	ref, known := definition.Spec.HelmChart, definition.Status.StatusConditions.Get(greenhouse.HelmChartReady)
	if ref == nil {
		return meta.True(greenhouse.HelmChartReady, "", "there is no chart"), 0, nil
	}
	fetched := meta.True(greenhouse.HelmChartReady, "Succeeded", "fetched "+desired.DescribeChart(*ref))
	if !desired.IsRange(ref.Version) && known.Message == fetched.Message {
		return fetched, 0, nil
	}
	patience, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	chart, err := r.charts.Get(patience, *ref)
	switch {
	case err == nil && desired.IsRange(ref.Version):
		fetched.Message += fmt.Sprintf(" as version %s", chart.ID.Version)
		return fetched, charts.RangeInterval, nil
	case err == nil:
		return fetched, 0, nil
	case err != patience.Err(): //nolint:errorlint // The fetch's own timeout wraps the same error.
		return meta.False(greenhouse.HelmChartReady, "ChartFetchFailed", remote.Stable(err.Error())), 0, err
	case known.IsFalse() || strings.HasPrefix(known.Message, fetched.Message):
		return known, fetchPatience, nil
	}
	return meta.Unknown(greenhouse.HelmChartReady, "ReconcileProgressing", "fetching "+desired.DescribeChart(*ref)), fetchPatience, nil
}
