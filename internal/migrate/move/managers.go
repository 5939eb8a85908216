package move

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// nameOf tells a manager's entries apart: "Apply helm", "Update/scale kubectl".
func nameOf(entry metav1.ManagedFieldsEntry) string {
	return strings.TrimSuffix(string(entry.Operation)+"/"+entry.Subresource, "/") + " " + entry.Manager
}

// managersOf returns the source's entries that bear on its copy.
func managersOf(source, copied map[string]any) []metav1.ManagedFieldsEntry {
	entries := slices.DeleteFunc(slices.Clone(cluster.Items(source, "metadata", "managedFields")), func(entry any) bool {
		// An applier of stringData owns no field, and yet expects that nobody else does.
		return cluster.Text(entry, "subresource") == "status" || !ownsAny(ownership.Path{"fieldsV1"}.In(entry), copied) &&
			ownership.Path{"fieldsV1", "f:stringData"}.In(entry) == nil
	})
	return (&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": entries}}}).GetManagedFields()
}

// ownsAny reports whether a tree of managedFields has a part of a value. It does not look into lists.
func ownsAny(tree, value any) bool {
	owned, _ := tree.(map[string]any)
	fields, isMap := value.(map[string]any)
	for name, below := range owned {
		if field, present := fields[strings.TrimPrefix(name, "f:")]; present && ownsAny(below, field) {
			return true
		}
	}
	return !isMap || len(owned) == 0
}

// dispensable reports whether nothing depends on who has these entries: there is at most one, of a writer
// that neither applies nor comes back.
func (d *delivery) dispensable(entries []metav1.ManagedFieldsEntry) bool {
	return len(entries) == 0 || len(entries) == 1 && (byMigration(entries[0]) ||
		entries[0].Operation == metav1.ManagedFieldsOperationUpdate && !d.Catalogue.Returns(entries[0].Manager))
}

// applierOf returns the manager as which an apply creates an item that is right at once, or "".
func applierOf(it *item) string {
	if it.emptyRecord && len(it.managers) == 0 {
		return Manager
	}
	if len(it.managers) != 1 || it.record != "" {
		return ""
	}
	only := it.managers[0]
	if only.Operation != metav1.ManagedFieldsOperationApply || only.Subresource != "" || only.APIVersion != it.Object["apiVersion"] {
		return ""
	}
	// Its next apply would remove what it is given beyond its own, such as a default.
	owned := setOf(only)
	if slices.ContainsFunc(leavesOf(it.Object), func(l leaf) bool { return !ownsWhole(owned, l.path[:l.mapDepth]) }) {
		return ""
	}
	return only.Manager
}

// ownsWhole reports whether a set has a field, or one around it, as a single value.
func ownsWhole(set *fieldpath.Set, path ownership.Path) bool {
	for _, name := range path {
		step := fieldpath.PathElement{FieldName: &name}
		below, hasParts := set.Children.Get(step)
		if !hasParts {
			return set.Members.Has(step)
		}
		set = below
	}
	return false
}

// creatorOf returns the manager to create an item as. The server gives a creator every field, so only an object with
// one manager, which does not apply, is right at once. Any other needs returnFields.
func (d *delivery) creatorOf(it *item) string {
	if len(it.managers) == 1 && !it.emptyRecord {
		only := it.managers[0]
		if only.Operation == metav1.ManagedFieldsOperationUpdate && only.Subresource == "" && only.Manager != "" &&
			d.Catalogue.FieldManager(only.Manager).Owner != ownership.Machine {
			return only.Manager
		}
	}
	return Manager
}

// split returns the entries that a migration wrote, and those of the target's own writers. One in the name of a
// manager of the source has no time, or that of the creation, until that manager itself writes to the object.
func (m memory) split(live metav1.Object) (own, others []metav1.ManagedFieldsEntry) {
	entries, created := live.GetManagedFields(), live.GetCreationTimestamp()
	// Times are in whole seconds, so the record has to tell of an apply that came at once.
	inOneWrite := !slices.ContainsFunc(entries, byMigration) && bytes.Equal(m.Record, recordDigest(live.GetAnnotations()[ownership.LastAppliedAnnotation]))
	for _, entry := range entries {
		if byMigration(entry) || slices.Contains(m.Managers, nameOf(entry)) && (entry.Time.IsZero() || inOneWrite && !created.Before(entry.Time)) {
			own = append(own, entry)
		} else {
			others = append(others, entry)
		}
	}
	return own, others
}

func byMigration(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Manager }

// returnFields gives what a migration wrote to those who manage it at the source. They would otherwise meet
// conflicts on the target, and prune too little or too much.
func (d *delivery) returnFields(ctx context.Context, it *item, t cluster.Type) error {
	live := it.stored
	if it.stored = nil; d.DryRun {
		return nil
	}
	// The target's controllers write to a new object at the same time.
	return retry.RetryOnConflict(wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 2, Jitter: 0.5}, func() error {
		if live == nil {
			current, err := d.target.Get(ctx, t, it.id.Namespace, it.id.Name)
			if err != nil {
				return err
			}
			live = &unstructured.Unstructured{Object: current}
		}
		entries, err := returned(it, live)
		if entries == nil {
			return err
		}
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: it.id.Namespace, Name: it.id.Name, UID: live.GetUID(), ResourceVersion: live.GetResourceVersion(), ManagedFields: live.GetManagedFields(),
		}}
		object.APIVersion, object.Kind, live = cluster.Text(it.Object, "apiVersion"), cluster.Text(it.Object, "kind"), nil
		return d.applier.SetManagers(ctx, object, entries)
	})
}

// returned gives the entries that an object should have, or nil if it has them. What has no manager at the source,
// such as a default, gets none, since a later manifest may set it.
func returned(it *item, live metav1.Object) ([]metav1.ManagedFieldsEntry, error) {
	if !slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		// A server-side kubectl apply takes over, and prunes, all fields of an entry that has updated the record.
		return byMigration(entry) && (len(it.managers) > 0 || it.emptyRecord && entry.Operation == metav1.ManagedFieldsOperationUpdate)
	}) {
		return nil, nil
	}
	m, found := memoryIn(live.GetAnnotations())
	own, entries := m.split(live)
	retained := unionOf(it.managers, byMigration)
	if len(it.managers) == 0 {
		retained = unionOf(own, byMigration).Difference(fieldpath.NewSet(annotationPath(ownership.LastAppliedAnnotation)))
	}
	retained.Insert(annotationPath(ownership.MigratedAnnotation))
	if !found || !bytes.Equal(m.Origin, it.memory.Origin) || unionOf(own, byMigration).Difference(retained).Empty() {
		return nil, nil
	}
	written, version := unionOf(own, func(metav1.ManagedFieldsEntry) bool { return true }), cluster.Text(it.Object, "apiVersion")
	ours := metav1.ManagedFieldsEntry{Manager: Manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: version, FieldsType: "FieldsV1"}
	for _, entry := range append(slices.DeleteFunc(slices.Clone(it.managers), byMigration), ours) {
		fields := setOf(entry)
		if byMigration(entry) {
			fields = retained
		}
		// The paths of another version cannot be matched with those that were written.
		if entry.APIVersion == version {
			fields = fields.Intersection(written)
		}
		at := slices.IndexFunc(entries, func(other metav1.ManagedFieldsEntry) bool {
			return nameOf(other) == nameOf(entry) && (other.APIVersion == entry.APIVersion || entry.Operation == metav1.ManagedFieldsOperationApply)
		})
		if at >= 0 {
			fields = fields.Union(setOf(entries[at]))
		} else {
			entry.Time = nil
			at, entries = len(entries), append(entries, entry)
		}
		raw, err := fields.ToJSON()
		if err != nil {
			return nil, err
		}
		entries[at].FieldsV1 = metav1.NewFieldsV1(string(raw))
	}
	return entries, nil
}

func annotationPath(key string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", key)
}

// track makes the server record who writes to an object that has no managers, such as a plain ServiceAccount.
// The first applier would otherwise take all its fields for those of the record's writer.
func track(object *unstructured.Unstructured) {
	if len(object.GetManagedFields()) == 0 {
		raw, _ := fieldpath.NewSet(annotationPath(ownership.MigratedAnnotation)).ToJSON() // It has only names.
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{
			Manager: Manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: object.GetAPIVersion(),
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
		}})
	}
}

func unionOf(entries []metav1.ManagedFieldsEntry, include func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, entry := range entries {
		if include(entry) {
			set = set.Union(setOf(entry))
		}
	}
	return set
}

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // An API server wrote it.
	}
	return set
}
