// Package secrets keeps Secrets in step with items in 1Password, and rolls the workloads that use them.
//
// The unit of work is a Secret's name. A pass gathers all that ask for it, looks their item up in the
// last poll, writes the Secret if it differs, and reports to each source. It enters new data in a ledger,
// from which other workers roll each workload.
package secrets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	watch "sigs.k8s.io/controller-runtime/pkg/source"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/secrets/vault"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Manager is the field manager of all that this controller writes.
const Manager = "graft-secrets"

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

type reconciler struct {
	Options
	rt *controller.Runtime
	// cache has OnePasswordItems and trimmed workloads. client reads from it, and sees its own writes.
	cache   cache.Cache
	client  client.Client
	secrets *controller.Sparse
	applier *apply.Applier
	events  controller.Events
	store   *vault.Store
	crd     *crdProbe
	memory  memory
	ledger  *ledger
}

// Setup adds the controller to a runtime.
func Setup(ctx context.Context, rt *controller.Runtime, options Options) (err error) {
	mgr := rt.Manager
	r := &reconciler{Options: options, rt: rt, secrets: rt.Secrets, events: rt.Events(Manager), store: vault.NewStore(options.Backend, rt.Concurrency)}
	r.ledger = newLedger(&r.memory)
	if len(options.Namespaces) > 0 {
		if r.secrets, err = controller.NewSparse(mgr, &corev1.Secret{}, options.Namespaces); err != nil {
			return err
		}
	}
	if r.cache, err = controller.NewCache(mgr, options.Namespaces, cache.Options{DefaultTransform: trimWorkload}); err != nil {
		return err
	}
	if err := addIndexes(ctx, r.cache); err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	r.crd, r.client = &crdProbe{server: server.RESTClient()}, controller.NewClient(mgr, r.cache)
	r.applier = apply.New(remembersItems{mgr.GetClient(), r.client}, Manager)

	// Half of the workers may wait for 1Password while the others write.
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("secrets").WithOptions(controller.ControllerOptions(2*rt.Concurrency)).
			WatchesRawSource(watch.Kind[client.Object](r.cache, &onepassword.OnePasswordItem{}, r.onSource())).
			WatchesRawSource(watch.Kind[client.Object](r.cache, &appsv1.Deployment{}, r.onSource())).
			WatchesRawSource(r.secrets.Source(r.onSecret)).
			WatchesRawSource(watch.Func(r.startPolling)).
			Complete(r),
		builder.TypedControllerManagedBy[workloadKey](mgr).Named("secrets-rollouts").
			WithOptions(ctrl.TypedOptions[workloadKey]{
				MaxConcurrentReconciles: rt.Concurrency,
				RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[workloadKey](50*time.Millisecond, time.Minute),
			}).
			WatchesRawSource(watch.TypedFunc[workloadKey](r.ledger.feed)).
			Complete(reconcile.TypedFunc[workloadKey](r.reconcileWorkload)),
		builder.ControllerManagedBy(mgr).Named("secrets-strays").WithOptions(controller.ControllerOptions(2)).
			WatchesRawSource(watch.Kind[client.Object](r.cache, &appsv1.Deployment{}, &handler.EnqueueRequestForObject{},
				predicate.NewPredicateFuncs(isStray), predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
			Complete(reconcile.Func(r.reconcileStray)),
	)
}

// remembersItems sends status writes through the client that then reads them back. Secrets go past it,
// since it would hold a second copy of each.
type remembersItems struct {
	client.Client
	fresh client.Client
}

func (c remembersItems) Status() client.SubResourceWriter { return c.fresh.Status() }

func addIndexes(ctx context.Context, c cache.Cache) error {
	errs := []error{c.IndexField(ctx, &appsv1.Deployment{}, indexAsksFor, func(obj client.Object) []string {
		if s := sourceOf(obj); s != nil {
			return []string{s.name}
		}
		return nil
	})}
	for _, kind := range workloadKinds {
		errs = append(errs, c.IndexField(ctx, kind.object.DeepCopyObject().(client.Object), indexUses, secretsUsedBy))
	}
	return errors.Join(errs...)
}

// onSource queues the Secrets that an object asks for and asked for, and notes when it names a new path.
func (r *reconciler) onSource() handler.Funcs {
	changed := func(q queue, was, is *source) {
		if is != nil {
			requested := was != nil && is.syncRequest() != was.syncRequest()
			if was == nil && is.item != nil {
				requested = is.syncRequest() != is.item.Status.ObservedSyncRequest
			}
			if requested || was == nil || was.GetUID() != is.GetUID() || was.name != is.name || was.path != is.path {
				r.memory.of(is.key()).ask(requested)
			}
		}
		for _, s := range []*source{was, is} {
			if s != nil {
				q.Add(reconcile.Request{NamespacedName: s.key()})
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { changed(q, nil, sourceOf(e.Object)) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { changed(q, sourceOf(e.Object), nil) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			if was, is := sourceOf(e.ObjectOld), sourceOf(e.ObjectNew); !onlyRewordsFailure(was, is) && !asksTheSame(was, is) {
				changed(q, was, is)
			}
		},
	}
}

// asksTheSame reports whether a Deployment's update, such as a roll, is nothing to its Secret.
// A pass for each would look at all the Deployments that share the Secret.
func asksTheSame(was, is *source) bool {
	if was == nil || is == nil || is.item != nil {
		return false
	}
	return was.GetUID() == is.GetUID() && was.itemName == is.itemName && was.path == is.path && was.leaving() == is.leaving() &&
		was.syncRequest() == is.syncRequest() && maps.Equal(was.GetLabels(), is.GetLabels()) && slices.Equal(was.GetFinalizers(), is.GetFinalizers())
}

// onlyRewordsFailure reports whether an update is graft's own report of another refused write. A refusal
// may differ each time, and a pass for each report would undo the back-off.
func onlyRewordsFailure(was, is *source) bool {
	if was == nil || was.item == nil || was.GetUID() != is.GetUID() {
		return false
	}
	return was.item.Status.Ready().Reason == onepassword.ReasonWriteFailed && is.item.Status.Ready().Reason == onepassword.ReasonWriteFailed &&
		was.GetGeneration() == is.GetGeneration() && maps.Equal(was.GetLabels(), is.GetLabels()) && maps.Equal(was.GetAnnotations(), is.GetAnnotations())
}

func (r *reconciler) onSecret(_ context.Context, secret client.Object) []reconcile.Request {
	key := client.ObjectKeyFromObject(secret)
	if _, wanted := r.memory.Load(key); wanted {
		return []reconcile.Request{{NamespacedName: key}}
	}
	return nil
}

// startPolling follows each poll with a pass over every Secret. One whose item has not changed costs no request.
func (r *reconciler) startPolling(ctx context.Context, q queue) error {
	r.ledger.enqueue = func(key client.ObjectKey) { q.Add(reconcile.Request{NamespacedName: key}) }
	go func() {
		ticker := time.NewTicker(r.Interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if err := r.store.Poll(ctx); err == nil {
				failedPolls.Set(0)
			} else if ctx.Err() == nil {
				failedPolls.Inc()
				log.FromContext(ctx).Error(err, "poll 1Password")
			}
			for key := range r.memory.Range {
				r.ledger.enqueue(key.(client.ObjectKey))
			}
		}
	}()
	return nil
}
