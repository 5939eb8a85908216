package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/plugin/release"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/fleet/team"
)

// plugins reconciles Plugins. A pass talks to the hub alone, and leaves the managed cluster to a visit.
type plugins struct {
	*shared
	teams  *team.Checker
	flux   *controller.Optional
	visits *visits
	turns  *turns
	// hub is the connection for Plugins without a Cluster, if they are allowed.
	hub *remote.Conn
}

func setupPlugins(s *shared) (err error) {
	r := &plugins{
		shared: s, teams: team.NewChecker(s.rt, "Plugin"), flux: s.rt.Optional(desired.NewHelmRelease()),
		visits: &visits{options: s.options, dependents: s.named(&greenhouse.PluginList{}, byDependency), byKey: map[client.ObjectKey]*visit{}},
		turns:  &turns{all: make(chan struct{}, s.options.MaxReleases)},
	}
	if s.options.AllowHubPlugins {
		if r.hub, err = remote.Connect(s.rt.Manager.GetConfig()); err != nil {
			return err
		}
	}
	if err := s.rt.Manager.Add(manager.RunnableFunc(r.run)); err != nil {
		return err
	}
	list := &greenhouse.PluginList{}
	by := func(index string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(s.named(list, index))
	}
	return builder.ControllerManagedBy(s.rt.Manager).Named("plugin").
		For(&greenhouse.Plugin{}, builder.WithPredicates(notStatus)).
		Watches(&greenhouse.Plugin{}, handler.EnqueueRequestsFromMapFunc(r.neighbours)).
		Watches(&greenhouse.Cluster{}, by(byCluster), builder.WithPredicates(gateChanged)).
		Watches(&greenhouse.Cluster{}, handler.Funcs{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { r.forgetCluster(e.Object.GetUID()) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) {
				if e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || (s.rt.InShard(e.ObjectOld) && !s.rt.InShard(e.ObjectNew)) {
					r.forgetCluster(e.ObjectOld.GetUID())
				}
			},
		}).
		Watches(&greenhouse.PluginDefinition{}, by(byDefinition)).
		Watches(&greenhouse.ClusterPluginDefinition{}, by(byDefinition)).
		Watches(&greenhouse.PluginPreset{}, by(byPreset), builder.WithPredicates(notStatus)).
		WatchesRawSource(s.rt.Secrets.Source(s.named(list, bySecret))).
		WatchesRawSource(r.flux.Source(&handler.EnqueueRequestForObject{})).
		WatchesRawSource(r.teams.Source(list)).
		WatchesRawSource(source.Func(r.visits.attach)).
		WithOptions(controller.ControllerOptions(s.rt.Concurrency)).
		Complete(quietOnConflict(r.reconcile))
}

func (r *plugins) run(ctx context.Context) error {
	if r.hub != nil {
		defer r.hub.Close()
	}
	return r.visits.Start(ctx)
}

func (r *plugins) forgetCluster(uid types.UID) {
	r.options.Pool.Forget(uid)
	r.turns.byCluster.Delete(uid)
}

// neighbours returns the Plugins that wait for a Plugin, or want the same release.
func (r *plugins) neighbours(ctx context.Context, obj client.Object) []reconcile.Request {
	requests := r.visits.dependents(ctx, obj)
	rivals, _ := r.rivals(ctx, obj.(*greenhouse.Plugin)) // The index exists, and a cache has no other way to fail.
	for _, rival := range rivals {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(rival)})
	}
	return requests
}

func (r *plugins) rivals(ctx context.Context, plugin *greenhouse.Plugin) ([]*greenhouse.Plugin, error) {
	var list greenhouse.PluginList
	err := r.rt.Client.List(ctx, &list, client.InNamespace(plugin.Namespace), client.MatchingFields{byRelease: desired.ReleaseKey(plugin)}, client.UnsafeDisableDeepCopy)
	var rivals []*greenhouse.Plugin
	for i := range list.Items {
		if list.Items[i].Name != plugin.Name {
			rivals = append(rivals, &list.Items[i])
		}
	}
	slices.SortFunc(rivals, func(a, b *greenhouse.Plugin) int { return strings.Compare(a.Name, b.Name) })
	return rivals, err
}

func (r *plugins) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, plugin := request.NamespacedName, &greenhouse.Plugin{}
	var cluster *greenhouse.Cluster
	err := r.rt.Client.Get(ctx, key, plugin)
	if err == nil {
		cluster, err = desired.ClusterOf(ctx, r.rt.Client, plugin)
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if apierrors.IsNotFound(err) || !r.handles(plugin, cluster) {
		r.visits.stop(key)
		r.teams.Forget(key)
		pluginSeries.forget(key)
		return reconcile.Result{}, nil
	}
	if plugin.DeletionTimestamp != nil {
		return r.delete(ctx, plugin, cluster)
	}
	if desired.IsSuspended(plugin) {
		return reconcile.Result{}, r.suspend(ctx, plugin)
	}
	result, err := r.converge(ctx, plugin)
	if err != nil {
		observePlugin(plugin, "error")
	}
	return result, err
}

// handles reports whether a Plugin is this shard's. Any shard lets go of one whose Cluster has gone, and its label with it.
func (r *plugins) handles(plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) bool {
	if cluster != nil {
		return r.rt.InShard(cluster)
	}
	return r.rt.InShard(plugin) || (plugin.DeletionTimestamp != nil && plugin.Spec.ClusterName != "")
}

func (r *plugins) suspend(ctx context.Context, plugin *greenhouse.Plugin) error {
	r.visits.pause(client.ObjectKeyFromObject(plugin))
	defer observePlugin(plugin, "")
	return r.applier.EditStatus(ctx, plugin, func() {
		plugin.Status.StatusConditions.Set(suspendedCondition())
		if status := plugin.Status.HelmReleaseStatus; status != nil && status.Status != statusUnknown {
			status.Status = "suspended"
		}
	})
}

func (r *plugins) converge(ctx context.Context, plugin *greenhouse.Plugin) (reconcile.Result, error) {
	target, err := r.settings.Resolve(ctx, r.rt.Client, plugin)
	if err != nil {
		return reconcile.Result{}, err
	}
	// The finalizer and the release's name are stored before anything is installed.
	if _, err := r.applier.Edit(ctx, plugin, func() { desired.Default(plugin, target.Definition) }); err != nil {
		return reconcile.Result{}, err
	}
	owner, err := r.teams.Check(ctx, plugin)
	if err != nil {
		return reconcile.Result{}, err
	}
	var state visit
	if target.Obstacle == nil && target.Chart() != nil {
		if err = r.awaitBusyDependencies(ctx, target); err == nil {
			state, err = r.visit(ctx, target, false)
		}
		if found, ok := errors.AsType[*desired.Obstacle](err); ok {
			target.Obstacle = found
		} else if err != nil {
			return reconcile.Result{}, err
		}
	}
	if target.Obstacle != nil || target.Chart() == nil {
		r.visits.pause(client.ObjectKeyFromObject(plugin))
	} else if state.outcome == nil && state.progress == "" {
		observePlugin(plugin, "")
		return reconcile.Result{}, nil
	}
	status := statusOfPlugin(target, state, owner)
	if _, err := r.applier.Edit(ctx, plugin, func() { desired.SetFlag(plugin, greenhouse.LabelExposedServices, len(status.ExposedServices) > 0) }); err != nil {
		return reconcile.Result{}, err
	}
	r.announce(plugin, status)
	if err := r.applier.EditStatus(ctx, plugin, func() { plugin.Status = *status }); err != nil {
		return reconcile.Result{}, err
	}
	observePlugin(plugin, resultOf(status, state))
	return state.next(), nil
}

// next asks for a pass when the next visit is due. One that is running asks for itself.
func (v visit) next() reconcile.Result {
	if v.running || v.outcome == nil {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(v.due), time.Millisecond)}
}

// awaitBusyDependencies holds a release back while a dependency is still Ready from before its own change.
func (r *plugins) awaitBusyDependencies(ctx context.Context, target *desired.Target) error {
	for _, name := range desired.Dependencies(target.Plugin) {
		key, dependency := client.ObjectKey{Namespace: target.Plugin.Namespace, Name: name}, &greenhouse.Plugin{}
		if err := r.rt.Client.Get(ctx, key, dependency); err != nil {
			target.AwaitDependency(name, "does not exist")
			return client.IgnoreNotFound(err)
		}
		other, err := r.settings.Resolve(ctx, r.rt.Client, dependency)
		if err != nil {
			return err
		}
		sameShard := dependency.Spec.ClusterName == target.Plugin.Spec.ClusterName || (other.Cluster != nil && r.rt.InShard(other.Cluster))
		if other.Values == nil || !sameShard || desired.IsSuspended(dependency) {
			continue
		}
		if state := r.visits.peek(key); state.inputs.release != releaseDigest(other) || state.outcome == nil || !state.outcome.Current {
			target.AwaitDependency(name, "is not up to date")
		}
	}
	return nil
}

func releaseDigest(target *desired.Target) [sha256.Size]byte {
	return digest(target.Chart(), target.Values.Digest())
}

func digest(parts ...any) [sha256.Size]byte {
	text, _ := json.Marshal(parts) // API types and strings always encode.
	return sha256.Sum256(text)
}

// visit makes sure that the release is seen to, and returns what is known so far. The error may be an *Obstacle.
func (r *plugins) visit(ctx context.Context, target *desired.Target, uninstall bool) (visit, error) {
	plugin := target.Plugin
	key := client.ObjectKeyFromObject(plugin)
	if _, err := r.checkFlux(ctx, plugin); err != nil {
		r.visits.stop(key)
		return visit{}, err
	}
	conn, clusterUID := r.hub, types.UID("")
	rivals, err := r.rivals(ctx, plugin)
	if err == nil && target.Cluster != nil {
		clusterUID = target.Cluster.UID
		conn, err = desired.Connect(ctx, r.rt.Client, r.options.Pool, target.Cluster)
	}
	if err != nil {
		return visit{}, err
	}
	rest := []any{fmt.Sprintf("%p", conn), target.Hold, target.ResetToken(), target.ProxyDisabled(), plugin.Spec.IgnoreDifferences}
	for _, rival := range rivals {
		rest = append(rest, rival.UID, desired.HasDeployed(rival))
	}
	in := inputs{uid: plugin.UID, uninstall: uninstall}
	if !uninstall {
		in.release = releaseDigest(target)
	}
	in.rest = digest(rest...)
	job := &release.Job{
		Target: target, Conn: conn, Charts: r.charts, Timeout: r.options.Timeout, Turn: r.turns.on(clusterUID),
		Claim: desired.Claim{Plugin: plugin, Rivals: rivals, Hub: r.rt.Direct, Cluster: conn.Client},
	}
	// A chart that could not be fetched is tried again as soon as its definition has it.
	if known := r.visits.peek(key); !uninstall && known.outcome != nil && known.outcome.Obstacle != nil && known.outcome.Obstacle.Reason == desired.ReasonNoDefinition &&
		r.charts.Has(*target.Chart()) && !known.running {
		r.visits.pause(key)
	}
	return r.visits.ensure(key, in, job, func(e release.Event) { r.events.Warn(plugin, e.Reason, "%s", e.Message) }), nil
}

// checkFlux returns the Plugin's HelmRelease and an *Obstacle if Flux still manages the release.
func (r *plugins) checkFlux(ctx context.Context, plugin *greenhouse.Plugin) (*unstructured.Unstructured, error) {
	if served, err := r.flux.Served(); !served {
		return nil, err
	}
	return desired.CheckFlux(ctx, r.rt.Client, client.ObjectKeyFromObject(plugin))
}
