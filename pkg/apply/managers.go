package apply

import (
	"bytes"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// managerEntry is one entry of managedFields, with its fields parsed.
type managerEntry struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

func (e managerEntry) isApplyOf(manager string) bool {
	return e.Manager == manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
}

// touches reports whether the entry has the field, or one below it.
func (e managerEntry) touches(path Path) bool {
	return e.fields.Has(fieldpath.Path(path)) || !below(e.fields, path).Empty()
}

func parseManagers(obj metav1.Object) ([]managerEntry, error) {
	var entries []managerEntry
	for _, raw := range obj.GetManagedFields() {
		entry := managerEntry{ManagedFieldsEntry: raw, fields: &fieldpath.Set{}}
		if raw.FieldsV1 != nil {
			if err := entry.fields.FromJSON(bytes.NewReader(raw.FieldsV1.GetRawBytes())); err != nil {
				return nil, fmt.Errorf("read the managedFields of %q: %w", raw.Manager, err)
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func below(set *fieldpath.Set, path Path) *fieldpath.Set {
	for _, step := range path {
		set = set.WithPrefix(step)
	}
	return set
}

// Owners returns the managers that own a field of an object, or one below it, sorted.
func Owners(obj metav1.Object, path Path) []string {
	entries, _ := parseManagers(obj) // The server validates managedFields, and unreadable ones name no owner.
	return ownersAmong(entries, path)
}

// Manages reports whether a manager has applied anything that it still owns on an object.
func Manages(obj metav1.Object, manager string) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(raw metav1.ManagedFieldsEntry) bool {
		return managerEntry{ManagedFieldsEntry: raw}.isApplyOf(manager)
	})
}

// Applied returns the innermost fields at or below a path that a manager owns through apply.
func Applied(obj metav1.Object, manager string, under Path) []Path {
	return ownedBy(obj, manager, metav1.ManagedFieldsOperationApply, under)
}

// Updated is Applied for the fields that a manager owns through a create, an update or a patch.
func Updated(obj metav1.Object, manager string, under Path) []Path {
	return ownedBy(obj, manager, metav1.ManagedFieldsOperationUpdate, under)
}

func ownedBy(obj metav1.Object, manager string, operation metav1.ManagedFieldsOperationType, under Path) []Path {
	entries, _ := parseManagers(obj) // As in Owners.
	var paths []Path
	for _, entry := range entries {
		if entry.Manager != manager || entry.Operation != operation || entry.Subresource != "" {
			continue
		}
		entry.fields.Leaves().Iterate(func(p fieldpath.Path) {
			if Path(p).HasPrefix(under) {
				paths = append(paths, Path(p.Copy()))
			}
		})
	}
	return paths
}

func ownersAmong(entries []managerEntry, path Path) []string {
	var names []string
	for _, entry := range entries {
		if entry.touches(path) {
			names = append(names, entry.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
