package secrets

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

const (
	// horizon is how far past a stamp a last-restarted is believed. A later one is no time that graft wrote.
	horizon = 365 * 24 * time.Hour
	// maxNewestUIDs bounds the size of a rotation.
	maxNewestUIDs = 100
)

// rotation is the annotation graft.dev/pending-rollouts, which is written together with the new data.
// It names no workloads, but tells those that have yet to roll from all others.
type rotation struct {
	// Stamp is past the last-restarted of each workload that is to roll. Rolling makes that reach it.
	Stamp time.Time `json:"stamp"`
	// Newest is when the last of those workloads was created, by the API server's clock. That counts whole
	// seconds, so NewestUIDs has the ones of that second, unless they are too many.
	Newest     time.Time   `json:"newest"`
	NewestUIDs []types.UID `json:"newestUIDs,omitempty"`
}

func newRotation(stamp time.Time, workloads map[workloadKey]client.Object) *rotation {
	r := &rotation{Stamp: stamp.UTC()}
	for _, workload := range workloads {
		created := workload.GetCreationTimestamp().UTC()
		if created.After(r.Newest) {
			r.Newest, r.NewestUIDs = created, nil
		}
		if created.Equal(r.Newest) {
			r.NewestUIDs = append(r.NewestUIDs, workload.GetUID())
		}
	}
	if slices.Sort(r.NewestUIDs); len(r.NewestUIDs) > maxNewestUIDs {
		r.NewestUIDs = nil // A needless rollout does less harm than a revoked password.
	}
	return r
}

// rotationIn returns a stored Secret's rotation, unless it is unreadable or another manager wrote it.
func rotationIn(secret *corev1.Secret) *rotation {
	const key = onepassword.AnnotationPendingRollouts
	r := &rotation{}
	if json.Unmarshal([]byte(secret.Annotations[key]), r) != nil || !keysOwnedBy(secret, Manager, annotationsField)[key] {
		return nil
	}
	return r
}

func setRotation(secret *corev1.Secret, r *rotation) {
	delete(secret.Annotations, onepassword.AnnotationPendingRollouts)
	if r != nil {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, onepassword.AnnotationPendingRollouts, encode(r))
	}
}

// isDue reports whether a workload was there at the rotation, and has not rolled since.
func (r *rotation) isDue(workload client.Object) bool {
	created := workload.GetCreationTimestamp().Time
	existed := created.Before(r.Newest) || (created.Equal(r.Newest) && (len(r.NewestUIDs) == 0 || slices.Contains(r.NewestUIDs, workload.GetUID())))
	return existed && !reaches(lastRestarted(workload), r.Stamp)
}

func lastRestarted(workload client.Object) time.Time {
	at, _ := time.Parse(time.RFC3339, templateOf(workload).Annotations[onepassword.AnnotationLastRestarted]) // Any other text reaches no stamp.
	return at
}

func reaches(at, stamp time.Time) bool { return !at.Before(stamp) && at.Sub(stamp) < horizon }

// stampPast returns the first stamp from now on that none of the times reaches, so that clocks need not agree.
func stampPast(now time.Time, times []time.Time) time.Time {
	stamp := now.Truncate(time.Microsecond)
	slices.SortFunc(times, time.Time.Compare)
	for _, at := range times {
		if reaches(at, stamp) {
			stamp = at.Add(time.Microsecond)
		}
	}
	return stamp
}
