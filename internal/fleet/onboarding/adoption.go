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
}

func ownedKeysOf(secret *corev1.Secret) ownedKeys {
	owned := ownedKeys{labels: map[string]string{}, annotations: map[string]string{}}
	paths := apply.Applied(secret, Manager, apply.Field("metadata"))
	if written := writtenByShootGrafter(secret); len(written) > 0 {
		owned.adopt = append(owned.adopt, apply.Adoption{Managers: []string{ownership.ManagerShootGrafter}, Fields: written})
		paths = append(paths, written...)
	}
	if recorded := recordedByShootGrafter(secret); len(recorded) > 0 {
		owned.adopt = append(owned.adopt, apply.Adoption{Fields: recorded})
		paths = append(paths, recorded...)
	}
	for _, path := range paths {
		key := path.Name()
		if value, found := secret.Labels[key]; found && path.HasPrefix(apply.Label(key)) {
			owned.labels[key] = value
		}
		if value, found := secret.Annotations[key]; found && path.HasPrefix(apply.Annotation(key)) {
			owned.annotations[key] = value
		}
	}
	return owned
}

// writtenByShootGrafter returns the keys that managedFields give to shoot-grafter, apart from the hub's.
func writtenByShootGrafter(secret *corev1.Secret) []apply.Path {
	if !slices.ContainsFunc(secret.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == ownership.ManagerShootGrafter }) {
		return nil
	}
	// The type is left to it, like the maps themselves, so this entry outlives the adoption.
	paths := []apply.Path{apply.Field("data", greenhouse.SecretKeyCA)}
	for key := range secret.Labels {
		paths = append(paths, apply.Label(key))
	}
	for key := range secret.Annotations {
		if key != greenhouse.AnnotationTokenLastUpdated {
			paths = append(paths, apply.Annotation(key))
		}
	}
	return slices.DeleteFunc(paths, func(path apply.Path) bool {
		return !slices.Contains(apply.Owners(secret, path), ownership.ManagerShootGrafter)
	})
}

// recordedByShootGrafter returns the keys that shoot-grafter's own lists name, on a Secret that graft has not
// written yet. The lists also hold where it ran under another name, or a restore has replaced managedFields.
func recordedByShootGrafter(secret *corev1.Secret) []apply.Path {
	if !apply.Exists(secret) || apply.Manages(secret, Manager) {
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
