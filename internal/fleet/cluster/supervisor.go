package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/fleet/team"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	// supervisorWorkers is large because a worker may wait on a silent cluster. The pool's turns bound the real work.
	supervisorWorkers = 1024
	visitInterval     = 10 * time.Minute
	firstRetry        = 100 * time.Millisecond
	longestRetry      = 20 * time.Second
	// registrationRecheck is for a Secret that comes and goes while its watch is down, which brings no event.
	registrationRecheck = 5 * time.Second
)

// supervisor keeps the hub's access to each cluster alive, reports on it, and cleans up after a deleted Cluster.
type supervisor struct {
	*hub
	Options
	events  controller.Events
	owners  *team.Checker
	plugins *controller.Optional
	// queue is set before the first pass.
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	// records maps a Cluster's key to its *record, which only that Cluster's pass touches.
	records sync.Map
	// leaving is held while a Cluster finds out whether it is the last user of an account.
	leaving sync.Mutex
}

// record is what the supervisor remembers of a cluster between passes.
type record struct {
	uid types.UID
	// inputs is the state of the Cluster and its Secret at the last visit.
	inputs    string
	seen      observation
	nextVisit time.Time
	retry     time.Duration
	minted    time.Time
	mints     *rate.Limiter
	expiry    int64
	monitor   *monitor
	unlisted  string
	// stuckSince is when a deleted Cluster was first found out of reach.
	stuckSince time.Time
}

func setupSupervisor(h *hub, options Options) error {
	s := &supervisor{
		hub: h, Options: options, events: h.Events(FieldManager),
		owners: team.NewChecker(h.Runtime, "Cluster"), plugins: h.Optional(&greenhouse.Plugin{}),
	}
	return builder.ControllerManagedBy(h.Manager).Named("cluster-supervisor").
		WithOptions(controller.ControllerOptions(supervisorWorkers)).
		For(&greenhouse.Cluster{}).
		WatchesRawSource(h.secretSource(greenhouse.SecretTypeKubeconfig)).
		WatchesRawSource(h.secretSource(greenhouse.SecretTypeOIDC)).
		WatchesRawSource(s.owners.Source(&greenhouse.ClusterList{})).
		WatchesRawSource(s.plugins.Source(handler.EnqueueRequestsFromMapFunc(clusterOfLeavingPlugin))).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			s.queue = queue
			return nil
		})).
		Complete(s)
}

func (s *supervisor) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, secret, err := s.read(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !apply.Exists(cluster) || !s.InShard(cluster) {
		s.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	deleted := cluster.DeletionTimestamp != nil
	if deleted && !slices.Contains(cluster.Finalizers, greenhouse.FinalizerCleanup) {
		return reconcile.Result{}, nil
	}
	if !deleted && apply.Exists(secret) && !isOwnedBy(secret, cluster) {
		// Nothing is made in the cluster until the registrar's finalizer keeps the credential that removes it.
		return reconcile.Result{RequeueAfter: registrationRecheck}, nil
	}
	if !deleted && !apply.Exists(secret) && isHalfRegistered(cluster) {
		// It gets no status meanwhile, which would end the proof.
		if replaced, err := s.removeOrphan(ctx, cluster); err != nil {
			return controller.Retry(err)
		} else if !replaced {
			return reconcile.Result{RequeueAfter: registrationRecheck}, nil
		}
	}
	v := visit{supervisor: s, cluster: cluster, secret: secret, record: s.recordOf(cluster)}
	if err := v.observe(ctx); err != nil {
		if !controller.IsStale(err) && ctx.Err() == nil {
			s.events.Warn(cluster, "CredentialNotStored", "%v", err)
		}
		return controller.Retry(err)
	}
	if err := v.report(ctx); err != nil {
		return controller.Retry(err)
	}
	next := time.Until(v.record.nextVisit)
	if deleted {
		if err := v.cleanUp(ctx); err != nil {
			return controller.Retry(err)
		}
		next = min(next, s.DeletionGrace/10)
	}
	return reconcile.Result{RequeueAfter: max(next, time.Millisecond)}, nil
}

func (s *supervisor) recordOf(cluster *greenhouse.Cluster) *record {
	key := client.ObjectKeyFromObject(cluster)
	if found, ok := s.records.Load(key); ok && found.(*record).uid == cluster.UID {
		return found.(*record)
	}
	s.forget(key)
	fresh := &record{uid: cluster.UID, mints: rate.NewLimiter(rate.Every(mintInterval), mintBurst)}
	s.records.Store(key, fresh)
	return fresh
}

func (s *supervisor) forget(key client.ObjectKey) {
	if found, ok := s.records.LoadAndDelete(key); ok {
		found.(*record).stopMonitor()
		s.Pool.Forget(found.(*record).uid)
		s.owners.Forget(key)
		gauges.clusters.Delete(key)
	}
}

func (r *record) stopMonitor() {
	if r.monitor != nil {
		r.monitor.stop()
		r.monitor = nil
	}
}

func (v visit) workerless() bool {
	return v.cluster.Spec.Mode == greenhouse.ModeWorkerless || markedWorkerless(v.secret)
}

func inputsOf(cluster *greenhouse.Cluster, secret *corev1.Secret) string {
	return fmt.Sprint(secret.ResourceVersion, " ", cluster.Generation, cluster.Labels, cluster.Annotations)
}

// observe visits the cluster, unless the last visit still holds.
func (v visit) observe(ctx context.Context) error {
	r := v.record
	changed := r.inputs != inputsOf(v.cluster, v.secret)
	if !changed && time.Now().Before(r.nextVisit) && (r.monitor == nil || !r.monitor.needsVisit()) {
		return nil
	}
	defer v.Pool.Turn(ctx)()
	seen, err := v.run(ctx)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	stored := storedCredential(v.secret)
	r.seen, r.inputs, r.expiry = seen, inputsOf(v.cluster, v.secret), stored.claims().Expiry
	v.follow(ctx)

	if r.monitor != nil && seen.warning == "" {
		r.retry = 0
		r.nextVisit = time.Now().Add(min(wait.Jitter(visitInterval, 0.1), time.Until(v.renewal(stored))))
		return nil
	}
	if changed {
		r.retry = 0
	}
	r.retry = min(max(2*r.retry, firstRetry), longestRetry)
	r.nextVisit = time.Now().Add(r.retry)
	return ctx.Err()
}

// follow keeps a monitor on a usable cluster, and none on any other.
func (v visit) follow(ctx context.Context) {
	r := v.record
	if m := r.monitor; m != nil && r.seen.usable() && m.conn == r.seen.conn && m.withNodes != v.workerless() && !m.ended.Load() {
		return
	}
	r.stopMonitor()
	if r.unlisted = r.seen.problem(); !r.seen.usable() {
		return
	}
	request, queue := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(v.cluster)}, v.queue
	var err error
	r.monitor, err = startMonitor(ctx, r.seen.conn, !v.workerless(), func(after time.Duration) { queue.AddAfter(request, after) })
	if err != nil {
		r.unlisted = remote.Describe(err)
	}
}

func (v visit) report(ctx context.Context) error {
	ownerLabel, err := v.owners.Check(ctx, v.cluster)
	if err != nil {
		return err
	}
	connection := cmp.Or(connectivity[v.secret.Type], v.cluster.Annotations[greenhouse.AnnotationConnectivity])
	state := report{
		observation: v.record.seen, oidc: connection == connectivity[greenhouse.SecretTypeOIDC], workerless: v.workerless(),
		unlisted: v.record.unlisted, expiry: v.record.expiry,
	}
	if v.record.monitor != nil {
		state.nodes = v.record.monitor.summary()
	}
	err = v.applier.EditStatus(ctx, v.cluster, func() {
		state.writeTo(&v.cluster.Status)
		v.cluster.Status.StatusConditions.Set(ownerLabel)
	})
	gauges.record(v.cluster)
	return err
}
