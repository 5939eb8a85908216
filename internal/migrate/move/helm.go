package move

import (
	"bytes"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func entriesOf(object map[string]any) []metav1.ManagedFieldsEntry {
	return (&unstructured.Unstructured{Object: object}).GetManagedFields()
}

func byHelm(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == ownership.ManagerHelm && entry.Operation == metav1.ManagedFieldsOperationApply
}

// ownManagers returns the managers whose fields a migration wrote. An entry that it made for Helm has no
// time until Helm itself changes the object.
func ownManagers(live map[string]any) []string {
	if slices.ContainsFunc(entriesOf(live), func(entry metav1.ManagedFieldsEntry) bool { return byHelm(entry) && entry.Time.IsZero() }) {
		return []string{Manager, ownership.ManagerHelm}
	}
	return []string{Manager}
}

// onlyOurs reports whether a field has managers, and all of them stand for a migration.
func onlyOurs(live map[string]any, managers []string) bool {
	own := ownManagers(live)
	return len(managers) > 0 && !slices.ContainsFunc(managers, func(name string) bool { return !slices.Contains(own, name) })
}

// returnToHelm gives Helm the fields that it applied at the source. Its next upgrade would conflict on each otherwise.
func (d *delivery) returnToHelm(ctx context.Context, it *item, t cluster.Type) error {
	if d.DryRun || cluster.Text(it.Object, "metadata", "annotations", ownership.HelmReleaseNameAnnotation) == "" {
		return nil
	}
	source := entriesOf(it.Source)
	at := slices.IndexFunc(source, byHelm)
	if at < 0 {
		return nil
	}
	helm := source[at]
	helm.Time = nil
	// Defaults get no owner, as at the source, since a later chart may set them.
	retained := fieldpath.NewSet()
	for _, entry := range source {
		if entry.Subresource != "status" {
			retained = retained.Union(setOf(entry))
		}
	}
	retained = retained.Difference(setOf(helm))
	retained.Insert(fieldpath.MakePathOrDie("metadata", "annotations", ownership.LastAppliedAnnotation))
	// The target's controllers write to a new object at the same time.
	return retry.RetryOnConflict(wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.5}, func() error {
		current, err := d.target.Get(ctx, t, it.id.Namespace, it.id.Name)
		entries := entriesOf(current)
		if err != nil || slices.ContainsFunc(entries, byHelm) || !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == Manager }) {
			return err
		}
		for i, entry := range entries {
			if entry.Manager == Manager {
				raw, err := setOf(entry).Intersection(retained).ToJSON()
				if err != nil {
					return err
				}
				entries[i].FieldsV1 = metav1.NewFieldsV1(string(raw))
			}
		}
		object := &unstructured.Unstructured{Object: current}
		_, err = d.applier.Edit(ctx, object, func() { object.SetManagedFields(append(entries, helm)) })
		return err
	})
}

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // An API server wrote it.
	}
	return set
}
