package apply

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Create makes a one-off copy, at a third less cost to the server than an apply. obj then holds the answer.
// It returns [*ExistsError] if the name is taken, and [*FightError] if the object keeps being deleted.
func (a *Applier) Create(ctx context.Context, obj client.Object) (Change, error) {
	identity, err := a.identityOf(obj)
	if err != nil {
		return Change{}, err
	}
	change := Change{Object: refOf(identity), Action: Created}
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	creations := lane{change.Object, byCreate}
	if !a.dryRun && obj.GetName() != "" && !a.brake.allow(creations, nil) {
		return change, &FightError{Change: change, RetryAfter: brakeInterval}
	}
	if err = a.client.Create(ctx, obj); err != nil {
		a.brake.refund(creations)
	}
	if apierrors.IsAlreadyExists(err) {
		return change, &ExistsError{Object: change.Object}
	}
	return change, a.creationError(change.Object, err)
}

// creationError lets a dry run pass in a namespace that the same dry run would have created.
func (a *Applier) creationError(object Ref, err error) error {
	var status apierrors.APIStatus
	if a.dryRun && apierrors.IsNotFound(err) && errors.As(err, &status) {
		if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("create %s: %w", object, err)
	}
	return nil
}

// Delete deletes the very object that the caller read, and never a successor of the same name.
// One that is gone, or already going, is Unchanged.
func (a *Applier) Delete(ctx context.Context, live client.Object) (Change, error) {
	return a.delete(ctx, live, client.Preconditions{UID: new(live.GetUID())})
}

// DeleteIfUnchanged is Delete for a decision that rests on the object's content. It fails with the
// server's conflict if the object has changed since it was read.
func (a *Applier) DeleteIfUnchanged(ctx context.Context, live client.Object) (Change, error) {
	return a.delete(ctx, live, client.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())})
}

func (a *Applier) delete(ctx context.Context, live client.Object, guard client.Preconditions) (Change, error) {
	identity, err := a.identityOf(live)
	if err != nil {
		return Change{}, err
	}
	change := Change{Object: refOf(identity), Action: Unchanged}
	if !Exists(live) || live.GetDeletionTimestamp() != nil {
		return change, nil
	}
	err = a.client.Delete(ctx, live, guard, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if apierrors.IsNotFound(err) || (apierrors.IsConflict(err) && guard.ResourceVersion == nil) {
		return change, nil
	}
	if err != nil {
		return change, fmt.Errorf("delete %s: %w", change.Object, err)
	}
	a.brake.forget(change.Object)
	change.Action = Deleted
	return change, nil
}

// Edit patches the fields that edit changes in live, and reports whether there were any. It is for
// what apply cannot say: one item of an atomic list, a key that another writer set, or a server that
// handles apply badly. It fails with the server's conflict if the object has changed since it was read,
// and with [*FightError] if the same edit keeps being undone.
func (a *Applier) Edit(ctx context.Context, live client.Object, edit func()) (bool, error) {
	before, _ := live.DeepCopyObject().(client.Object)
	edit()
	if equality.Semantic.DeepEqual(before, live) {
		return false, nil
	}
	patch, err := editPatch(before, live)
	if err == nil {
		err = a.patchBraked(before, live, byEdit, patch, func() error { return a.client.Patch(ctx, live, patch) })
	}
	if err != nil {
		return false, a.failed("patch", live, err)
	}
	return true, nil
}

// RemoveFinalizer removes a finalizer, whoever added it. An object that is already gone is no error.
func (a *Applier) RemoveFinalizer(ctx context.Context, live client.Object, finalizer string) error {
	var kept []string
	for _, name := range live.GetFinalizers() {
		if name != finalizer {
			kept = append(kept, name)
		}
	}
	_, err := a.Edit(ctx, live, func() { live.SetFinalizers(kept) })
	return client.IgnoreNotFound(err)
}

// EditStatus patches the status fields that edit changes in live, and makes no request if there are none.
// It is for the one controller of a kind. Status fields that the Go type lacks stay. An object that is gone is no error.
func (a *Applier) EditStatus(ctx context.Context, live client.Object, edit func()) error {
	before, _ := live.DeepCopyObject().(client.Object)
	edit()
	if equality.Semantic.DeepEqual(before, live) {
		return nil
	}
	// With the UID in the patch, the status cannot land on a successor of the same name.
	before.SetUID("")
	body, err := client.MergeFrom(before).Data(live)
	if err == nil {
		patch := client.RawPatch(types.MergePatchType, body)
		err = a.patchBraked(before, live, byStatus, patch, func() error { return a.client.Status().Patch(ctx, live, patch) })
	}
	return a.failed("write the status of", live, client.IgnoreNotFound(err))
}

// patchBraked calls send, unless the patch from before to live has been needed too often.
func (a *Applier) patchBraked(before, live client.Object, way way, patch client.Patch, send func() error) error {
	identity, err := a.identityOf(live)
	if err != nil {
		return err
	}
	body, err := patch.Data(live)
	if err != nil {
		return err
	}
	patches := lane{refOf(identity), way}
	if !a.dryRun && !a.brake.allow(patches, append(ofTheMoment.ReplaceAll(body, nil), live.GetUID()...)) {
		field := firstField(body)
		change := Change{Object: patches.object, Action: Configured, Fields: []FieldChange{{Path: field, Op: OpSet, Owners: Owners(before, field)}}}
		return &FightError{Change: change, RetryAfter: brakeInterval}
	}
	if err = send(); err != nil || live.GetResourceVersion() == before.GetResourceVersion() {
		a.brake.refund(patches)
	}
	return err
}

func (a *Applier) failed(verb string, obj client.Object, err error) error {
	if err == nil || errors.As(err, new(*FightError)) {
		return err
	}
	identity, kindErr := a.identityOf(obj)
	if kindErr != nil {
		return err
	}
	return fmt.Errorf("%s %s: %w", verb, refOf(identity), err)
}
