package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/team"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	// burstPause gathers the events of many Plugins or Clusters into one pass.
	burstPause = 100 * time.Millisecond
	// Passes and status writes are spaced by the preset's size, so that their total cost grows no faster than it.
	passPausePerPlugin   = 500 * time.Microsecond
	statusPausePerPlugin = 10 * time.Millisecond
)

type presets struct {
	*shared
	teams *team.Checker
	// paces maps a preset's key to its *pace.
	paces sync.Map
}

// pace is when a preset may next have a pass over its Plugins, and a status that only shows progress.
type pace struct {
	version      string
	pass, status time.Time
}

func setupPresets(s *shared) error {
	r := &presets{shared: s, teams: team.NewChecker(s.rt, "PluginPreset")}
	list := &greenhouse.PluginPresetList{}
	inNamespace := func(ctx context.Context, obj client.Object) []reconcile.Request {
		return s.rt.RequestsFor(ctx, &greenhouse.PluginPresetList{}, client.InNamespace(obj.GetNamespace()))
	}
	ofDefinition := handler.EnqueueRequestsFromMapFunc(s.named(list, byDefinition))
	return builder.ControllerManagedBy(s.rt.Manager).Named("pluginpreset").
		For(&greenhouse.PluginPreset{}, builder.WithPredicates(notStatus)).
		Watches(&greenhouse.Cluster{}, after(burstPause, inNamespace), builder.WithPredicates(gateChanged)).
		Watches(&greenhouse.Plugin{}, after(burstPause, presetsOf)).
		Watches(&greenhouse.PluginDefinition{}, ofDefinition, builder.WithPredicates(notStatus)).
		Watches(&greenhouse.ClusterPluginDefinition{}, ofDefinition, builder.WithPredicates(notStatus)).
		WatchesRawSource(s.rt.Secrets.Source(s.named(list, bySecret))).
		WatchesRawSource(r.teams.Source(list)).
		WithOptions(controller.ControllerOptions(4)).
		Complete(quietOnConflict(r.reconcile))
}

// presetsOf returns the preset that a Plugin's label names, and the one that would give a Plugin its name.
func presetsOf(_ context.Context, obj client.Object) []reconcile.Request {
	plugin := obj.(*greenhouse.Plugin)
	var requests []reconcile.Request
	byName, _ := strings.CutSuffix(plugin.Name, "-"+plugin.Spec.ClusterName)
	for _, name := range []string{plugin.Labels[greenhouse.LabelPluginPreset], byName} {
		if name != "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: plugin.Namespace, Name: name}})
		}
	}
	return requests
}

func (r *presets) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	preset := &greenhouse.PluginPreset{}
	if err := r.rt.Client.Get(ctx, request.NamespacedName, preset); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err != nil || !r.rt.InShard(preset) {
		r.paces.Delete(request.NamespacedName)
		r.teams.Forget(request.NamespacedName)
		presetSeries.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	defer observePreset(preset)
	if desired.IsSuspended(preset) {
		return reconcile.Result{}, r.applier.EditStatus(ctx, preset, func() { preset.Status.StatusConditions.Set(suspendedCondition()) })
	}
	found, _ := r.paces.LoadOrStore(request.NamespacedName, &pace{})
	p := found.(*pace)
	if wait := time.Until(p.pass); wait > 0 && p.version == preset.ResourceVersion {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	defer func() { p.version = preset.ResourceVersion }()
	if preset.DeletionTimestamp != nil {
		return reconcile.Result{}, r.delete(ctx, preset, p)
	}
	if _, err := r.applier.Edit(ctx, preset, func() {
		controllerutil.AddFinalizer(preset, greenhouse.FinalizerCleanup)
		desired.LabelWithDefinition(preset, preset.Spec.Plugin.PluginDefinitionRef)
	}); err != nil {
		return reconcile.Result{}, err
	}
	return r.converge(ctx, preset, p)
}

func (r *presets) converge(ctx context.Context, preset *greenhouse.PluginPreset, p *pace) (result reconcile.Result, _ error) {
	fleet, err := r.settings.Expand(ctx, r.rt.Client, r.rt.Direct, preset)
	var rollout *desired.Rollout
	if err == nil && desired.IsStaged(preset) {
		rollout, err = fleet.Stage(ctx, r.rt.Client, preset)
	}
	if err != nil {
		return result, err
	}
	owner, err := r.teams.Check(ctx, preset)
	if err != nil {
		return result, err
	}
	writeErr := cmp.Or(
		inParallel(r.rt.Concurrency, fleet.Members, func(m *desired.Member) error { return r.write(ctx, m) }),
		inParallel(r.rt.Concurrency, fleet.Unmatched, func(plugin *greenhouse.Plugin) error { return r.deleteUnmatched(ctx, preset, plugin) }),
	)
	size := time.Duration(len(fleet.Members))
	p.pass = time.Now().Add(size * passPausePerPlugin)

	status := statusOfPreset(preset, fleet, rollout, owner)
	if writeErr != nil && status.StatusConditions.Get(meta.Ready).IsTrue() {
		// A write that lost a race is no failure, but the preset is not Ready before it has been repeated.
		return result, writeErr
	}
	if status.StatusConditions.Get(greenhouse.PluginFailed).IsTrue() {
		// The feature flags are not watched.
		result.RequeueAfter = time.Minute
	}
	if wait := time.Until(p.status); wait > 0 && sameVerdicts(status.StatusConditions, preset.Status.StatusConditions) {
		result.RequeueAfter = wait
	} else if !equality.Semantic.DeepEqual(status, &preset.Status) {
		p.status = time.Now().Add(max(time.Second, size*statusPausePerPlugin))
		err = r.applier.EditStatus(ctx, preset, func() { preset.Status = *status })
	}
	if err = cmp.Or(err, writeErr); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// write creates or updates a member's Plugin. A refusal goes into the status, and the other members go on.
func (r *presets) write(ctx context.Context, m *desired.Member) (err error) {
	if !m.Changed() {
		return nil
	}
	if m.Live == nil {
		_, err = r.applier.Create(ctx, m.Want)
	} else {
		_, err = r.applier.Edit(ctx, m.Live, func() { m.Want.DeepCopyInto(m.Live) })
	}
	if err != nil && !controller.IsStale(err) {
		m.Err = err
	}
	return err
}

// deleteUnmatched asks the server first: this uninstalls, and one cache may be ahead of another.
func (r *presets) deleteUnmatched(ctx context.Context, preset *greenhouse.PluginPreset, plugin *greenhouse.Plugin) error {
	cluster, err := desired.ClusterOf(ctx, r.rt.Direct, plugin)
	if err != nil {
		return err
	}
	current := &greenhouse.PluginPreset{}
	if err := r.rt.Direct.Get(ctx, client.ObjectKeyFromObject(preset), current); err != nil || beyondStatus(preset, current) {
		return err
	}
	selector, err := desired.Selector(preset)
	if err != nil || (cluster != nil && (desired.KeepsUnmatched(preset) || cluster.DeletionTimestamp != nil || selector.Matches(labels.Set(cluster.Labels)))) {
		return err
	}
	change, err := r.deletePlugin(ctx, preset, plugin)
	if change.Action == apply.Deleted {
		r.events.Record(preset, plugin, corev1.EventTypeNormal, "PluginDeleted", "deleted Plugin "+plugin.Name+", whose cluster no longer matches")
	}
	return err
}

func (r *presets) deletePlugin(ctx context.Context, preset *greenhouse.PluginPreset, plugin *greenhouse.Plugin) (apply.Change, error) {
	if _, err := r.applier.Edit(ctx, plugin, func() { desired.InheritRetain(plugin, preset) }); err != nil {
		return apply.Change{}, client.IgnoreNotFound(err)
	}
	return r.applier.DeleteIfUnchanged(ctx, plugin)
}

// delete removes or releases the Plugins that the preset controls, as the server lists them.
func (r *presets) delete(ctx context.Context, preset *greenhouse.PluginPreset, p *pace) error {
	var list greenhouse.PluginList
	if err := r.rt.Direct.List(ctx, &list, client.InNamespace(preset.Namespace), desired.OfPreset(preset)); err != nil {
		return err
	}
	p.pass = time.Now().Add(time.Duration(len(list.Items)) * 4 * passPausePerPlugin)
	var plugins []*greenhouse.Plugin
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], preset) {
			plugins = append(plugins, &list.Items[i])
		}
	}
	err := inParallel(r.rt.Concurrency, plugins, func(plugin *greenhouse.Plugin) (err error) {
		if !desired.RetainsPlugins(preset) {
			_, err = r.deletePlugin(ctx, preset, plugin)
		} else if plugin.DeletionTimestamp == nil {
			_, err = r.applier.Edit(ctx, plugin, func() {
				plugin.OwnerReferences = slices.DeleteFunc(plugin.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == preset.UID })
			})
		}
		return err
	})
	if len(plugins) == 0 {
		return r.finishDeletion(ctx, preset, &preset.Status.StatusConditions)
	}
	pending := meta.False(meta.Delete, meta.ReasonPendingDeletion, fmt.Sprintf("waiting for the Plugins with the label %s", labels.Set(desired.OfPreset(preset))))
	if err != nil && !apierrors.IsConflict(err) {
		pending = meta.False(meta.Delete, meta.ReasonFailingDeletion, err.Error())
	}
	return cmp.Or(r.applier.EditStatus(ctx, preset, func() { preset.Status.StatusConditions.Set(pending) }), err)
}

// inParallel does all items, whatever fails, and returns one of the errors.
func inParallel[T any](limit int, items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
