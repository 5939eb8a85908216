package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/pkg/apply"
)

// admissionLag is how much earlier than the object itself the server may date the write that creates it.
const admissionLag = 5 * time.Second

// isHalfRegistered reports whether the registrar created this very object, and nothing has come of it since.
// A copy from a backup has another maker, the trace of a status, or a write from before its own creation.
func isHalfRegistered(cluster *greenhouse.Cluster) bool {
	if cluster.Generation != 1 || len(cluster.Status.StatusConditions.Conditions) > 0 {
		return false
	}
	born := cluster.CreationTimestamp.Add(-admissionLag)
	return slices.Equal(apply.Owners(cluster, apply.Field("spec", "accessMode")), []string{FieldManager}) &&
		!slices.ContainsFunc(cluster.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Subresource != "" || entry.Time == nil || entry.Time.Time.Before(born)
		})
}

// removeOrphan deletes a half-registered Cluster if its Secret is gone. The registrar held that Secret first,
// but a deletion that the server has already begun passes over a new finalizer.
// It reports whether the name now belongs to a Secret of another type, which leaves the Cluster in place.
func (s *supervisor) removeOrphan(ctx context.Context, cluster *greenhouse.Cluster) (replaced bool, err error) {
	var secret corev1.Secret
	if err := s.Direct.Get(ctx, client.ObjectKeyFromObject(cluster), &secret); !apierrors.IsNotFound(err) {
		return err == nil && !IsClusterSecret(&secret), err
	}
	if _, err = s.applier.DeleteIfUnchanged(ctx, cluster); err == nil {
		log.FromContext(ctx).Info("deleted a Cluster whose Secret went while it was being registered")
	}
	return false, err
}
