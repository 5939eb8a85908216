// Package onboarding turns the Gardener Shoots that a CareInstruction selects into cluster Secrets of the hub.
//
// The work is split three ways, so that nothing slow holds up anything quick:
//
//   - The CareInstruction's pass compiles the spec, follows the garden, and writes the status.
//   - A pass for each Cluster name decides from caches alone, and writes the Secret.
//   - Tasks talk to the garden and to the Shoot: issuers, the binding, and the proof for offboarding.
package onboarding

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Manager is the field manager of all that onboarding writes.
const Manager = "graft-onboarding"

const instructionWorkers = 4

// Options configure the controller.
type Options struct {
	// Pool opens the connections to gardens and Shoots. It is required.
	Pool *remote.Pool
}

type onboarder struct {
	rt       *controller.Runtime
	pool     *remote.Pool
	applier  *apply.Applier
	secrets  cache.Cache
	clusters *controller.Optional
	watches  *gardener.Watches
	events   *recorder
	queues   queues
	// adminKubeconfigs holds those of failed attempts.
	adminKubeconfigs *utilcache.Expiring
	// A write to the garden is repeated less often than a Secret's creation, since it costs a Shoot a reconcile.
	gardenWrites, creations allowance
	// races spaces out the passes that follow a lost write, in case the cache is slow to show the one that won.
	races workqueue.TypedRateLimiter[target]

	mu sync.RWMutex // Guards the two below.
	// trackers are by namespace, then by name.
	trackers map[string]map[string]*tracker
	stopped  bool
}

// queues are the controllers' own, which garden watches and tasks add to as well.
type queues struct {
	instructions priorityqueue.PriorityQueue[reconcile.Request]
	secrets      priorityqueue.PriorityQueue[target]
}

// Setup adds the onboarding controller to a runtime that has not started.
func Setup(ctx context.Context, rt *controller.Runtime, options Options) error {
	if options.Pool == nil {
		return errors.New("onboarding needs a pool of connections")
	}
	secrets, err := rt.Secrets.SelectType(ctx, greenhouse.SecretTypeOIDC)
	if err != nil {
		return err
	}
	registerMetrics()
	r := &onboarder{
		rt: rt, pool: options.Pool, applier: apply.New(rt.Client, Manager), secrets: secrets,
		clusters: rt.Optional(&greenhouse.Cluster{}), watches: gardener.NewWatches(options.Pool),
		events: newRecorder(apply.New(rt.Manager.GetClient(), Manager)), trackers: map[string]map[string]*tracker{},
		adminKubeconfigs: utilcache.NewExpiring(), gardenWrites: newAllowance(5, time.Minute), creations: newAllowance(10, 10*time.Second),
		races: workqueue.NewTypedItemExponentialFailureRateLimiter[target](10*time.Millisecond, 10*time.Second),
	}
	instructionOptions, secretOptions := controller.ControllerOptions(instructionWorkers), ctrl.TypedOptions[target]{
		MaxConcurrentReconciles: rt.Concurrency,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[target](50*time.Millisecond, time.Minute),
	}
	r.queues.instructions = ownQueue("careinstruction", &instructionOptions)
	r.queues.secrets = ownQueue("shoot", &secretOptions)

	err = builder.ControllerManagedBy(rt.Manager).Named("careinstruction").WithOptions(instructionOptions).
		For(&shootgrafter.CareInstruction{}).
		WatchesRawSource(rt.Secrets.Source(r.secretChanged)).
		WatchesRawSource(rt.ConfigMaps.Source(r.configMapChanged)).
		WatchesRawSource(r.clusters.Source(handler.EnqueueRequestsFromMapFunc(r.clusterChanged))).
		Complete(reconcile.Func(r.reconcileInstruction))
	if err != nil {
		return fmt.Errorf("set up the CareInstruction controller: %w", err)
	}
	// The handlers above fill this controller's queue.
	err = builder.TypedControllerManagedBy[target](rt.Manager).Named("shoot").WithOptions(secretOptions).
		WatchesRawSource(source.TypedFunc[target](func(context.Context, workqueue.TypedRateLimitingInterface[target]) error { return nil })).
		Complete(reconcile.TypedFunc[target](r.reconcileSecret))
	if err != nil {
		return fmt.Errorf("set up the Shoot controller: %w", err)
	}
	return rt.Manager.Add(manager.RunnableFunc(r.run))
}

func ownQueue[T comparable](name string, options *ctrl.TypedOptions[T]) priorityqueue.PriorityQueue[T] {
	queue := priorityqueue.New(name, func(o *priorityqueue.Opts[T]) { o.RateLimiter = options.RateLimiter })
	options.NewQueue = func(string, workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] { return queue }
	return queue
}

// run sends events while this process leads, and then ends all watches and tasks.
func (r *onboarder) run(ctx context.Context) error {
	r.events.run(ctx)
	r.mu.Lock()
	r.stopped = true
	all := r.trackers
	r.trackers = nil
	r.mu.Unlock()
	for _, inNamespace := range all {
		for _, t := range inNamespace {
			r.stop(t)
			t.running.Wait()
		}
	}
	return nil
}

func (r *onboarder) tracker(key client.ObjectKey) *tracker {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.trackers[key.Namespace][key.Name]
}

// track returns a CareInstruction's tracker, which it starts if need be. It returns nil during shutdown.
func (r *onboarder) track(ctx context.Context, ci *shootgrafter.CareInstruction) *tracker {
	key := client.ObjectKeyFromObject(ci)
	if t := r.tracker(key); t != nil && t.uid == ci.UID {
		return t
	}
	r.untrack(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil
	}
	t := newTracker(key, ci.UID, &r.queues)
	ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.running.Go(func() { r.dispatch(ctx, t) })
	if r.trackers[key.Namespace] == nil {
		r.trackers[key.Namespace] = map[string]*tracker{}
	}
	r.trackers[key.Namespace][key.Name] = t
	return t
}

func (r *onboarder) untrack(key client.ObjectKey) {
	r.mu.Lock()
	t := r.trackers[key.Namespace][key.Name]
	delete(r.trackers[key.Namespace], key.Name)
	r.mu.Unlock()
	if t != nil {
		r.stop(t)
	}
}

func (r *onboarder) stop(t *tracker) {
	t.cancel()
	t.tasks.ShutDown()
	t.setInstruction(nil)
	r.watches.Leave(t.listener)
	t.series.replace(nil)
}

// each calls visit for the trackers of a namespace, and returns a request for those for which it returns true.
func (r *onboarder) each(namespace string, visit func(*tracker, references) bool) []reconcile.Request {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var requests []reconcile.Request
	for _, t := range r.trackers[namespace] {
		if visit(t, t.currentReferences()) {
			requests = append(requests, reconcile.Request{NamespacedName: t.key})
		}
	}
	return requests
}

func (r *onboarder) secretChanged(_ context.Context, secret client.Object) []reconcile.Request {
	return r.each(secret.GetNamespace(), func(t *tracker, refs references) bool {
		if t.knows(secret.GetName()) || ownerOf(secret) == t.key.Name {
			r.queues.secrets.Add(target{t.key, secret.GetName()})
		}
		return refs.secret == secret.GetName()
	})
}

func (r *onboarder) clusterChanged(_ context.Context, cluster client.Object) []reconcile.Request {
	return r.each(cluster.GetNamespace(), func(t *tracker, refs references) bool {
		if t.knows(cluster.GetName()) || ownerOf(cluster) == t.key.Name {
			t.touch(cluster.GetName())
		}
		return refs.secret == cluster.GetName()
	})
}

func (r *onboarder) configMapChanged(_ context.Context, configMap client.Object) []reconcile.Request {
	return r.each(configMap.GetNamespace(), func(_ *tracker, refs references) bool { return refs.configMap == configMap.GetName() })
}

func (r *onboarder) cluster(ctx context.Context, key client.ObjectKey) (*greenhouse.Cluster, error) {
	if served, err := r.clusters.Served(); !served {
		return nil, err
	}
	return getCluster(ctx, r.rt.Client, key)
}
