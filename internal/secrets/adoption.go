package secrets

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// isSynced reports whether graft or its predecessor wrote a Secret. Any other is a stranger's.
func isSynced(secret *corev1.Secret, sources []*source) bool {
	return (secret.Annotations[onepassword.AnnotationItemPath] != "" && secret.Annotations[onepassword.AnnotationItemVersion] != "") ||
		slices.ContainsFunc(secret.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == Manager }) ||
		slices.ContainsFunc(sources, func(s *source) bool { return s.owns(secret) })
}

// writtenByPredecessor reports whether the 1Password operator was the last to sync a Secret.
// Many operators write under its name, so what they add later must not be adopted.
func writtenByPredecessor(secret *corev1.Secret) bool {
	version := apply.Annotation(onepassword.AnnotationItemVersion)
	return len(apply.Updated(secret, ownership.ManagerOnePassword, version)) > 0
}

// adoptions returns what must be graft's in order to leave the Secret when it is no longer wanted.
// left has the labels and annotations that stay behind on the OnePasswordItem.
func adoptions(secret, want *corev1.Secret, sources []*source, left metav1.ObjectMeta, next *content) []apply.Adoption {
	// A Secret is created rather than applied, which costs the server less.
	all := []apply.Adoption{{Managers: []string{Manager}}}
	if writtenByPredecessor(secret) {
		all = append(all, apply.Adoption{Managers: []string{ownership.ManagerOnePassword}, Fields: predecessorsFields(secret)})
	}
	// Whoever else wrote the version has restored or copied the Secret, and would keep its keys there for ever.
	if writers := apply.Owners(secret, apply.Annotation(onepassword.AnnotationItemVersion)); !slices.Contains(writers, Manager) {
		if keys := metadataKeys(want); len(keys) > 0 {
			all = append(all, apply.Adoption{Managers: writers, Fields: keys})
		}
	}

	// These are proven to be leftovers, also where a restore has replaced managedFields.
	var proven []apply.Path
	current := map[[2]string]types.UID{}
	for _, s := range sources {
		current[[2]string{s.reference().Kind, s.GetName()}] = s.GetUID()
	}
	for _, ref := range secret.OwnerReferences {
		if uid, found := current[[2]string{ref.Kind, ref.Name}]; found && uid != ref.UID { // An earlier object of that name.
			proven = append(proven, ownerPath(ref))
		}
	}
	r, recorded := recordOf(secret)
	if !recorded {
		proven = append(proven, copiedJunk(secret, left)...)
	}
	for _, key := range r.Keys {
		if next != nil && next.data[key] == nil {
			proven = append(proven, apply.Field("data", key))
		}
	}
	if _, pending := secret.Annotations[onepassword.AnnotationPendingRollouts]; pending {
		proven = append(proven, apply.Annotation(onepassword.AnnotationPendingRollouts))
	}
	return append(all, apply.Adoption{Fields: proven})
}

func metadataKeys(secret *corev1.Secret) (keys []apply.Path) {
	for key := range secret.Labels {
		keys = append(keys, apply.Label(key))
	}
	for key := range secret.Annotations {
		keys = append(keys, apply.Annotation(key))
	}
	return keys
}

// predecessorsFields leaves out what the 1Password operator never wrote, and a namesake may have.
func predecessorsFields(secret *corev1.Secret) []apply.Path {
	fields := []apply.Path{dataField, apply.Field("type"), labelsField}
	if recordedKind(secret) != "Secret" {
		fields = append(fields, annotationsField)
	}
	for key := range secret.Annotations {
		if key != ownership.LastAppliedAnnotation {
			fields = append(fields, apply.Annotation(key))
		}
	}
	foreign := false
	for _, ref := range secret.OwnerReferences {
		if ref.Kind == kindItem || ref.Kind == kindDeployment {
			fields = append(fields, ownerPath(ref))
		} else {
			foreign = true
		}
	}
	if !foreign {
		fields = append(fields, ownersField)
	}
	return fields
}

func copiedJunk(secret *corev1.Secret, left metav1.ObjectMeta) []apply.Path {
	var junk []apply.Path
	if kind := recordedKind(secret); kind != "" && kind != "Secret" {
		junk = append(junk, apply.Annotation(ownership.LastAppliedAnnotation))
	}
	for key, value := range left.Labels {
		if secret.Labels[key] == value {
			junk = append(junk, apply.Label(key))
		}
	}
	for key, value := range left.Annotations {
		if secret.Annotations[key] == value {
			junk = append(junk, apply.Annotation(key))
		}
	}
	return junk
}

// recordedKind returns the kind that a Secret's last-applied record describes, if it has one.
func recordedKind(secret *corev1.Secret) string {
	var recorded metav1.TypeMeta
	_ = json.Unmarshal([]byte(secret.Annotations[ownership.LastAppliedAnnotation]), &recorded) // An unreadable record names no kind.
	return recorded.Kind
}

func ownerPath(ref metav1.OwnerReference) apply.Path {
	return append(slices.Clone(ownersField), fieldpath.PathElement{Key: fieldpath.KeyByFields("uid", string(ref.UID))})
}
