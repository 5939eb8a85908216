package apply

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Adoption names fields that a predecessor wrote, and that become the caller's before it applies.
// Those that the intent lacks then leave the object. Once they have moved, an adoption costs no request.
//
// A partial writer must set Fields: without it, all that the predecessor wrote and the intent lacks is removed.
type Adoption struct {
	// Managers are the predecessors. If it is empty, Fields are taken from whoever wrote them by
	// update, and also when nobody owns them. That suits fields that a record proves to be the caller's.
	Managers []string
	// Fields limits the adoption to these paths and what lies below them.
	Fields []Path
}

func (a Adoption) takesFrom(entry managerEntry) bool {
	if len(a.Managers) == 0 {
		return len(a.Fields) > 0 && entry.Operation == metav1.ManagedFieldsOperationUpdate
	}
	return slices.Contains(a.Managers, entry.Manager)
}

func (a Adoption) within(fields *fieldpath.Set) *fieldpath.Set {
	if len(a.Fields) == 0 {
		return fields
	}
	taken := &fieldpath.Set{}
	fields.Iterate(func(p fieldpath.Path) {
		if slices.ContainsFunc(a.Fields, Path(p).HasPrefix) {
			taken.Insert(p.Copy())
		}
	})
	return taken
}

// adopt moves the adopted fields into the manager's own entry, and reports whether any moved.
func adopt(entries []managerEntry, manager, apiVersion string, live map[string]any, adoptions []Adoption) ([]managerEntry, bool) {
	entries = slices.Clone(entries)
	taken := &fieldpath.Set{}
	for _, adoption := range adoptions {
		if len(adoption.Managers) == 0 {
			taken = taken.Union(unowned(entries, live, adoption.Fields))
		}
		for i, entry := range entries {
			if entry.Subresource == "" && !entry.isApplyOf(manager) && adoption.takesFrom(entry) {
				moved := adoption.within(entry.fields)
				taken, entries[i].fields = taken.Union(moved), entry.fields.Difference(moved)
			}
		}
	}
	if taken.Empty() {
		return entries, false
	}
	own := slices.IndexFunc(entries, func(e managerEntry) bool { return e.isApplyOf(manager) })
	if own < 0 {
		own = len(entries)
		entries = append(entries, managerEntry{fields: &fieldpath.Set{}, ManagedFieldsEntry: metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion,
			Time: new(metav1.Now()), FieldsType: "FieldsV1",
		}})
	}
	entries[own].fields = entries[own].fields.Union(taken)
	return slices.DeleteFunc(entries, func(e managerEntry) bool { return e.fields.Empty() }), true
}

// disown takes the paths out of the manager's own entry, and reports whether it had any.
func disown(entries []managerEntry, manager string, paths []Path) bool {
	own := slices.IndexFunc(entries, func(e managerEntry) bool { return e.isApplyOf(manager) })
	if own < 0 || len(paths) == 0 {
		return false
	}
	before, given := entries[own].fields, &fieldpath.Set{}
	for _, path := range paths {
		given.Insert(fieldpath.Path(path))
	}
	entries[own].fields = before.Difference(given)
	return !entries[own].fields.Equals(before)
}

func unowned(entries []managerEntry, live map[string]any, paths []Path) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, path := range paths {
		if _, present := path.Lookup(live); present && len(ownersAmong(entries, path)) == 0 {
			set.Insert(fieldpath.Path(path))
		}
	}
	return set
}

// managersPatch is the merge patch that stores entries, provided that the object has not changed.
func managersPatch(entries []managerEntry, resourceVersion string) ([]byte, error) {
	raw := make([]metav1.ManagedFieldsEntry, len(entries))
	for i, entry := range entries {
		fields, err := entry.fields.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("encode the managedFields of %q: %w", entry.Manager, err)
		}
		raw[i] = entry.ManagedFieldsEntry
		raw[i].FieldsV1 = metav1.NewFieldsV1(string(fields))
	}
	return json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": resourceVersion, "managedFields": raw}})
}
