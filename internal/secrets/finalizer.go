package secrets

import (
	"context"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
)

func hasFinalizer(obj client.Object) bool {
	return slices.Contains(obj.GetFinalizers(), onepassword.Finalizer)
}

// reread returns a cached object as the API server has it now, whole.
func (r *reconciler) reread(ctx context.Context, cached client.Object) (client.Object, error) {
	current := reflect.New(reflect.TypeOf(cached).Elem()).Interface().(client.Object)
	return current, r.rt.Direct.Get(ctx, client.ObjectKeyFromObject(cached), current)
}

// release removes the predecessor's finalizer.
func (r *reconciler) release(ctx context.Context, cached client.Object) error {
	if !hasFinalizer(cached) {
		return nil
	}
	current, err := r.reread(ctx, cached)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.applier.RemoveFinalizer(ctx, current, onepassword.Finalizer)
}

// releaseOwners releases the sources for which an owner reference now does the finalizer's work.
func (p *pass) releaseOwners(ctx context.Context) error {
	for _, s := range p.sources {
		if hasFinalizer(s) && (s.owns(p.live) || (s.err != nil && !isSynced(p.live, p.sources))) {
			if err := p.release(ctx, s.Object); err != nil {
				return err
			}
		}
	}
	return nil
}

// releaseLeaving lets the deletion of sources complete. The predecessor's oldest Secrets have no owner,
// so one that nothing else asks for is deleted first, as the finalizer promised.
func (p *pass) releaseLeaving(ctx context.Context, all []*source) error {
	wanted := slices.ContainsFunc(all, func(s *source) bool { return !s.leaving() })
	for _, s := range all {
		if !s.leaving() || !hasFinalizer(s) || !p.rt.InShard(s) {
			continue
		}
		if !wanted && !slices.Contains(s.GetFinalizers(), metav1.FinalizerOrphanDependents) {
			if err := p.deleteOwnerless(ctx, s); err != nil {
				return err
			}
		}
		if err := p.release(ctx, s.Object); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) deleteOwnerless(ctx context.Context, s *source) error {
	secret := &corev1.Secret{}
	if err := p.rt.Direct.Get(ctx, p.key, secret); err != nil || !writtenByPredecessor(secret) || len(secret.OwnerReferences) > 0 {
		return client.IgnoreNotFound(err)
	}
	for kind := range workloadKinds {
		if users, err := p.usersOf(ctx, p.key, kind); err != nil || (s.item == nil && len(users) > 0) {
			return err
		}
	}
	_, err := p.applier.DeleteIfUnchanged(ctx, secret)
	return err
}

// isStray reports whether a Deployment names no Secret, and yet has the finalizer or half of the annotations.
func isStray(obj client.Object) bool {
	deployment := obj.(*appsv1.Deployment)
	return sourceOf(deployment) == nil && (hasFinalizer(deployment) || asksInVain(deployment))
}

func asksInVain(deployment *appsv1.Deployment) bool {
	asked := itemAnnotations(deployment)
	return asked[onepassword.AnnotationItemPath]+asked[onepassword.AnnotationItemName] != ""
}

func (r *reconciler) reconcileStray(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	deployment := &appsv1.Deployment{}
	if err := r.cache.Get(ctx, request.NamespacedName, deployment); err != nil || !isStray(deployment) || !r.rt.InShard(deployment) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if asksInVain(deployment) {
		r.events.Warn(deployment, eventFailed, "No Secret is made: the annotation %s is missing, or has no letter or digit", onepassword.AnnotationItemName)
	}
	return controller.Retry(r.release(ctx, deployment))
}
