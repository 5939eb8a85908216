package secrets

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/pkg/apply"
)

// record is the annotation graft.dev/synced. With managedFields it shows, without a digest and without
// a request to 1Password, that a Secret is still as it was written.
type record struct {
	Keys []string `json:"keys"`
	// Revision is left out where it is the item's version.
	Revision    string `json:"revision,omitempty"`
	EmptyValues bool   `json:"emptyValues,omitempty"`
}

func recordOf(secret *corev1.Secret) (r record, found bool) {
	found = json.Unmarshal([]byte(secret.Annotations[onepassword.AnnotationSynced]), &r) == nil
	r.Revision = cmp.Or(r.Revision, secret.Annotations[onepassword.AnnotationItemVersion])
	return r, found
}

// marks returns the annotations that say what a Secret holds.
func (c *content) marks() map[string]string {
	r := record{Keys: append([]string{}, slices.Sorted(maps.Keys(c.data))...), EmptyValues: c.emptyValues}
	if c.revision != c.version {
		r.Revision = c.revision
	}
	return map[string]string{
		onepassword.AnnotationItemPath: c.path, onepassword.AnnotationItemVersion: c.version, onepassword.AnnotationSynced: encode(r),
	}
}

var markKeys = []string{onepassword.AnnotationItemPath, onepassword.AnnotationItemVersion, onepassword.AnnotationSynced}

func encode(v any) string {
	text, _ := json.Marshal(v) // Records hold only strings, booleans and valid times.
	return string(text)
}

// keysOwnedBy returns the keys of one of a Secret's maps that a manager owns.
func keysOwnedBy(secret *corev1.Secret, manager string, under apply.Path) map[string]bool {
	keys := map[string]bool{}
	for _, path := range append(apply.Applied(secret, manager, under), apply.Updated(secret, manager, under)...) {
		if len(path) > len(under) {
			keys[path.Name()] = true
		}
	}
	return keys
}

var (
	dataField        = apply.Field("data")
	labelsField      = apply.Field("metadata", "labels")
	annotationsField = apply.Field("metadata", "annotations")
	ownersField      = apply.Field("metadata", "ownerReferences")
)

// intactContent returns what a Secret holds, or nil if anyone else has changed it.
// Whoever changes or removes a value takes its ownership away, unless they apply it as stringData.
func intactContent(secret *corev1.Secret) *content {
	r, found := recordOf(secret)
	if !found {
		return nil
	}
	annotations, data := keysOwnedBy(secret, Manager, annotationsField), keysOwnedBy(secret, Manager, dataField)
	if slices.ContainsFunc(markKeys, func(key string) bool { return !annotations[key] }) {
		return nil
	}
	c := &content{
		path: secret.Annotations[onepassword.AnnotationItemPath], version: secret.Annotations[onepassword.AnnotationItemVersion],
		revision: r.Revision, emptyValues: r.EmptyValues, data: map[string][]byte{},
	}
	plain := len(apply.Owners(secret, apply.Field("stringData"))) > 0
	for _, key := range r.Keys {
		value, present := secret.Data[key]
		if !present || !data[key] || (plain && len(apply.Owners(secret, apply.Field("stringData", key))) > 0) {
			return nil
		}
		c.data[key] = append([]byte{}, value...)
	}
	return c
}
