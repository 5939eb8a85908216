package onboarding

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// ownedKeys are the labels and annotations of a Secret that are the onboarder's, or become so by adoption.
type ownedKeys struct {
	labels, annotations map[string]string
	adopt               []apply.Adoption
	// created are those that came with the Secret's creation, which an apply cannot remove before it has adopted them.
	created []apply.Path
}

// adoptions returns what must be adopted for a Secret to have no owned key but the wanted ones.
func (o ownedKeys) adoptions(labels, annotations map[string]string) []apply.Adoption {
	dropped := func(path apply.Path) bool {
		_, isLabel := keyAt(path, apply.Label, labels)
		_, isAnnotation := keyAt(path, apply.Annotation, annotations)
		return !isLabel && !isAnnotation
	}
	if !slices.ContainsFunc(o.created, dropped) {
		return o.adopt
	}
	return append(o.adopt, apply.Adoption{Managers: []string{Manager}, Fields: o.created})
}

// keyAt returns the value that a path has in one of the two maps of keys.
func keyAt(path apply.Path, pathOf func(string) apply.Path, keys map[string]string) (string, bool) {
	value, found := keys[path.Name()]
	return value, found && path.HasPrefix(pathOf(path.Name()))
}

func ownedKeysOf(secret *corev1.Secret) ownedKeys {
	owned := ownedKeys{labels: map[string]string{}, annotations: map[string]string{}}
	owned.created = keysUpdatedBy(secret, Manager)
	paths := append(apply.Applied(secret, Manager, apply.Field("metadata")), owned.created...)
	if written := keysUpdatedBy(secret, ownership.ManagerShootGrafter); len(written) > 0 {
		owned.adopt = append(owned.adopt, apply.Adoption{Managers: []string{ownership.ManagerShootGrafter}, Fields: written})
		paths = append(paths, written...)
	}
	if recorded := recordedByShootGrafter(secret); len(recorded) > 0 {
		owned.adopt = append(owned.adopt, apply.Adoption{Fields: recorded})
		paths = append(paths, recorded...)
	}
	for _, path := range paths {
		if value, found := keyAt(path, apply.Label, secret.Labels); found {
			owned.labels[path.Name()] = value
		}
		if value, found := keyAt(path, apply.Annotation, secret.Annotations); found {
			owned.annotations[path.Name()] = value
		}
	}
	return owned
}

// keysUpdatedBy returns the labels and annotations that a manager wrote other than by apply, apart from the hub's.
func keysUpdatedBy(secret *corev1.Secret, manager string) []apply.Path {
	if !hasWriter(secret, manager) {
		return nil
	}
	return slices.DeleteFunc(apply.Updated(secret, manager, apply.Field("metadata")), func(path apply.Path) bool {
		_, isLabel := keyAt(path, apply.Label, secret.Labels)
		_, isAnnotation := keyAt(path, apply.Annotation, secret.Annotations)
		return (!isLabel && !isAnnotation) || path.Name() == greenhouse.AnnotationTokenLastUpdated
	})
}

func hasWriter(secret *corev1.Secret, manager string) bool {
	return slices.ContainsFunc(secret.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == manager })
}

// recordedByShootGrafter returns the keys that shoot-grafter's own lists name, on a Secret that graft has not
// written yet. The lists also hold where it ran under another name, or a restore has replaced managedFields.
func recordedByShootGrafter(secret *corev1.Secret) []apply.Path {
	if !apply.Exists(secret) || slices.Contains(apply.Owners(secret, apply.Annotation(shootgrafter.AnnotationShoot)), Manager) {
		return nil
	}
	var paths []apply.Path
	for _, key := range propagation.Split(secret.Annotations[shootgrafter.AnnotationManagedKeys]) {
		if key != greenhouse.AnnotationTokenLastUpdated {
			paths = append(paths, apply.Annotation(key))
		}
	}
	list := apply.Annotation(greenhouse.AnnotationPropagateLabels)
	listWriters := apply.Owners(secret, list)
	patterns := append(propagation.Split(secret.Annotations[greenhouse.AnnotationPropagateLabels]), propagation.RecordOf(secret).LabelKeys...)
	for key := range secret.Labels {
		listed := slices.ContainsFunc(patterns, func(pattern string) bool { return propagation.Matches(pattern, key) })
		// The list also covers labels that a person added, and those have another writer.
		if listed && !slices.ContainsFunc(apply.Owners(secret, apply.Label(key)), func(owner string) bool { return !slices.Contains(listWriters, owner) }) {
			paths = append(paths, apply.Label(key))
		}
	}
	return paths
}
