package apply

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SetManagers replaces an object's managedFields, and changes no value. It fails with the server's conflict if
// the object has changed since it was read. An object that had one entry may have gained others meanwhile, as a
// new one does from its controllers, and these stay.
func (a *Applier) SetManagers(ctx context.Context, live *metav1.PartialObjectMetadata, entries []metav1.ManagedFieldsEntry) error {
	if len(live.ManagedFields) == 1 {
		const list = "/metadata/managedFields/"
		steps := []map[string]any{
			{"op": "test", "path": "/metadata/uid", "value": live.UID},
			{"op": "test", "path": list + "0", "value": live.ManagedFields[0]},
			{"op": "remove", "path": list + "0"},
		}
		for _, entry := range entries {
			steps = append(steps, map[string]any{"op": "add", "path": list + "0", "value": entry})
		}
		body, err := json.Marshal(steps)
		if err == nil {
			err = a.client.Patch(ctx, live, client.RawPatch(types.JSONPatchType, body))
		}
		// The server calls a failed test invalid.
		if !apierrors.IsInvalid(err) {
			return a.failed("patch", live, err)
		}
	}
	_, err := a.Edit(ctx, live, func() { live.ManagedFields = entries })
	return err
}
