package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// registrar gives each cluster Secret its Cluster, and keeps the Cluster's labels, annotations and mode in step.
type registrar struct {
	*hub
	events controller.Events
}

// notOnlyStatus passes every change of a Cluster that the controllers did not make by writing its status.
var notOnlyStatus = predicate.Or[client.Object](
	predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})

func setupRegistrar(h *hub) error {
	return builder.ControllerManagedBy(h.Manager).Named("cluster-registrar").
		WithOptions(controller.ControllerOptions(h.Concurrency)).
		For(&greenhouse.Cluster{}, builder.WithPredicates(notOnlyStatus)).
		WatchesRawSource(h.secretSource(greenhouse.SecretTypeKubeconfig)).
		WatchesRawSource(h.secretSource(greenhouse.SecretTypeOIDC)).
		Complete(&registrar{hub: h, events: h.Events(FieldManager)})
}

func (r *registrar) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, secret, err := r.read(ctx, request.NamespacedName)
	switch {
	case err != nil || !apply.Exists(secret) || !r.InShard(secret):
	case secret.DeletionTimestamp != nil:
		err = r.unregister(ctx, cluster, secret)
	case cluster.DeletionTimestamp == nil:
		if err = r.register(ctx, cluster, secret); err != nil && !controller.IsStale(err) && ctx.Err() == nil {
			r.events.Warn(secret, "ClusterNotRegistered", "%v", err)
		}
	}
	return controller.Retry(err)
}

func (r *registrar) unregister(ctx context.Context, cluster *greenhouse.Cluster, secret *corev1.Secret) error {
	if apply.Exists(cluster) {
		// The supervisor releases the Secret, once it no longer needs the credential.
		_, err := r.applier.Delete(ctx, cluster)
		return err
	}
	return r.applier.RemoveFinalizer(ctx, secret, greenhouse.FinalizerCleanup)
}

func (r *registrar) register(ctx context.Context, cluster *greenhouse.Cluster, secret *corev1.Secret) error {
	isNew := !apply.Exists(cluster)
	if isNew {
		if err := greenhouse.ValidateClusterName(secret.Name); err != nil {
			return reconcile.TerminalError(err)
		}
		if gone, err := r.goneWithItsCluster(ctx, secret); gone || err != nil {
			return err
		}
	}
	held := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name, Finalizers: []string{greenhouse.FinalizerCleanup}}}
	// A Cluster without a Secret stays as a rule, since it may be half of a restore. So the Secret is held first.
	if isNew && !slices.Contains(secret.Finalizers, greenhouse.FinalizerCleanup) {
		if _, err := r.applier.Apply(ctx, secret, apply.Intent{Object: held, IfUnchanged: true}); err != nil {
			return err
		}
	}
	if err := r.applyCluster(ctx, cluster, secret); err != nil {
		return err
	}
	held.OwnerReferences = referenceTo(cluster)
	_, err := r.applier.Apply(ctx, secret, apply.Intent{
		Object: held,
		Adopt:  []apply.Adoption{{Managers: []string{ownership.ManagerGreenhouse}, Fields: []apply.Path{apply.Field("metadata", "ownerReferences")}}},
	})
	return err
}

// goneWithItsCluster reports whether a Secret that once had a Cluster lives on only in the cache.
func (r *registrar) goneWithItsCluster(ctx context.Context, secret *corev1.Secret) (bool, error) {
	if !slices.Contains(secret.Finalizers, greenhouse.FinalizerCleanup) {
		return false, nil
	}
	var current corev1.Secret
	err := r.Direct.Get(ctx, client.ObjectKeyFromObject(secret), &current)
	return err != nil || current.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

func (r *registrar) applyCluster(ctx context.Context, cluster *greenhouse.Cluster, secret *corev1.Secret) error {
	intent := Intent(secret, cluster)
	change, err := r.applier.Apply(ctx, cluster, intent)
	if err != nil && !apply.Exists(cluster) && strings.Contains(err.Error(), ".spec.mode") {
		// The CRD of Greenhouse v0.16 has no mode. The supervisor also reads the Secret's annotation.
		intent.Object.(*greenhouse.Cluster).Spec.Mode = ""
		change, err = r.applier.Apply(ctx, cluster, intent)
	}
	if err != nil {
		return err
	}
	for _, field := range change.Fields {
		if field.Op == apply.OpSet && len(field.Owners) > 0 && !slices.Equal(field.Owners, []string{ownership.ManagerGreenhouse}) {
			r.events.Warn(cluster, "ValueReplaced", "the Secret's value %q replaced %q in %s, which %s had set; change the Secret instead",
				field.New, field.Old, field.Path, strings.Join(field.Owners, " and "))
		}
	}
	return nil
}
