package move

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func failed(format string, args ...any) Result {
	return Result{Action: Failed, Reason: fmt.Sprintf(format, args...)}
}

// write brings one item to the target. It starts again when the target changes under it.
func (d *delivery) write(ctx context.Context, it *item) Result {
	t, served := d.types.Of(it.Object)
	if !served {
		reason, suggestion := d.types.Missing(cluster.Text(it.Object, "apiVersion"), cluster.Text(it.Object, "kind"))
		return failed("%s", strings.TrimSuffix(reason+"; "+suggestion, "; "))
	}
	needed := d.prerequisites(it, t)
	if at := slices.IndexFunc(needed, func(other *item) bool {
		// A namespace or an account serves even if a label differs. A role with other rules does not.
		return other.result.Action == Failed || other.result.Action == Conflict && (other.id.Kind == cluster.RoleKind || other.id.Kind == cluster.ClusterRoleKind)
	}); at >= 0 {
		return failed("it needs %s, which has not arrived", needed[at].id)
	}
	const attempts = 8
	live := d.found[it.id]
	for attempt := 1; ; attempt++ {
		var result Result
		err := cluster.Retry(ctx, func() (err error) {
			if live.Source == nil {
				result, err = d.create(ctx, it, needed)
			} else {
				result, err = d.reconcile(ctx, it, live)
			}
			return err
		})
		if err == nil {
			return d.settle(ctx, it, t, result)
		}
		_, taken := errors.AsType[*apply.ExistsError](err)
		// The server checks the right to create, and a pinned port, before it checks the name.
		mayExist := live.Source == nil && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err))
		if attempt == attempts || !taken && !mayExist && !apierrors.IsConflict(err) {
			return refusal(it, live.Source != nil, err)
		}
		current, readErr := d.target.Get(ctx, t, it.id.Namespace, it.id.Name)
		if readErr != nil || current == nil && mayExist {
			return refusal(it, readErr != nil, err)
		}
		if live = (ownership.Outcome{}); current != nil {
			live = d.clean(current)[0]
		}
	}
}

func refusal(it *item, mayExist bool, err error) Result {
	if apierrors.IsForbidden(err) && mayExist && (it.id.Kind == "Namespace" || servesOthers(it)) {
		it.Notes = append(it.Notes, "you may not change it on the target; have an administrator compare it with the source's")
		return Result{Action: Skipped, Reason: "you may not change it on the target"}
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	return failed("%s", apply.MaskValuesOf(err.Error(), it.Object))
}

// servesOthers reports whether the item is one of which the target's own will do, and must stay as it is.
func servesOthers(it *item) bool { return it.id.Kind == cluster.CRDKind || classOf(it.id.Kind) != nil }

// settle waits until what was written can be used.
func (d *delivery) settle(ctx context.Context, it *item, t cluster.Type, result Result) Result {
	// An unchanged object may come from a run that ended just before this step.
	if action := result.Action; action == Created || action == Updated || action == Unchanged && !slices.ContainsFunc(entriesOf(d.found[it.id].Source), byHelm) {
		if err := cluster.Retry(ctx, func() error { return d.returnToHelm(ctx, it, t) }); err != nil {
			return failed("it was written, but helm upgrade would conflict with it: %s", apply.MaskValuesOf(err.Error(), it.Object))
		}
	}
	if it.id.Kind == cluster.CRDKind && !d.DryRun && !result.Action.Missing() {
		if err := d.await(ctx, it.id, patience, established); err != nil {
			return failed("the target has not established it: %v", err)
		}
	}
	return result
}

func held(it *item) Result {
	return Result{Action: Held, Reason: fmt.Sprintf("it mounts %s, whose data is not moved; copy the data, then run again with --data-moved", strings.Join(it.waitsFor, ", "))}
}

func (d *delivery) create(ctx context.Context, it *item, needed []*item) (Result, error) {
	if len(it.waitsFor) > 0 {
		return held(it), nil
	}
	if it.Shared && it.id.Kind == cluster.ConstraintsKind {
		return failed("it is built into the source, and the target lacks it; grant the accounts another"), nil
	}
	// The server cannot judge an object whose CRD, class, role or account this dry run has not stored.
	if d.DryRun && slices.ContainsFunc(needed, func(other *item) bool { return other.result.Action == Created }) {
		return Result{Action: Created}, nil
	}
	if account := accountOf(it); account.Name != "" && !d.DryRun && d.items[account] == nil {
		// The target's controller makes the default account. If there is none, the server refuses a Pod, but takes a token.
		err := d.await(ctx, account, 3*time.Second, func(map[string]any) bool { return true })
		if it.id.Kind == "Secret" && errors.Is(err, context.DeadlineExceeded) {
			return failed("the target lacks %s, and would delete its token", account), nil
		}
	}
	_, err := d.applier.Create(ctx, d.inWireForm(withRecord(it.Object)))
	return Result{Action: Created}, err
}

// inWireForm returns a typed object, which travels as protobuf at less cost to both ends, if the type
// holds all its fields.
func (d *delivery) inWireForm(object map[string]any) client.Object {
	plain := &unstructured.Unstructured{Object: object}
	if !d.knowsAllFields {
		return plain
	}
	made, err := scheme.Scheme.New(plain.GroupVersionKind())
	typed, isObject := made.(client.Object)
	if err != nil || !isObject || runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, typed, true) != nil {
		return plain
	}
	return typed
}

// reachOf returns the part of an object that says whom it selects or what it allows, if the field is in it.
// There, an addition changes the meaning of the rest: one more rule turns a policy that denies all into one that allows all.
func reachOf(it *item, f drift.Field) ownership.Path {
	switch {
	case f.Path[0] == "rules":
		return f.Path[:1]
	case len(f.Path) > 1 && f.Path[0] == "spec" && (f.Path[1] == "selector" || it.id.Kind == "NetworkPolicy.networking.k8s.io"):
		return f.Path[:2]
	}
	return nil
}

// reconcile deals with an object that the target already has.
func (d *delivery) reconcile(ctx context.Context, it *item, live ownership.Outcome) (Result, error) {
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(live.Source)}
	if object.GetDeletionTimestamp() != nil {
		return failed("it is being deleted on the target; run again when it is gone"), nil
	}
	fields := drift.Compare(d.Catalogue, drift.Side{Clean: it.Object, Source: it.Source}, drift.SideOf(live))
	if it.id.Kind == cluster.ConstraintsKind {
		return d.grant(ctx, it, object, fields)
	}
	lacking := slices.DeleteFunc(fields, func(f drift.Field) bool { return f.Op == apply.OpAdd && reachOf(it, f) == nil })
	if it.Shared || live.Shared {
		return d.merge(ctx, it, live, object, lacking)
	}
	ours, touched := d.writers(object)
	record := d.Catalogue.Inspect(live.Source).Record()
	// With the source as it was, a difference comes from the target: from admission, unless a person was there.
	repeated := ours && sameJSON(record, recordOf(it.Object, whole))
	edited := touched || slices.ContainsFunc(lacking, func(f drift.Field) bool { return f.Op == apply.OpRemove })
	switch {
	case len(lacking) == 0 && (!ours || !d.dropsFields(it, live, record)), repeated && !edited:
		return Result{Action: Unchanged}, nil
	case servesOthers(it) && !ours:
		it.Notes = append(it.Notes, "the target has another form of it, which was left alone: "+pathsOf(lacking))
		return Result{Action: Skipped, Reason: "the target has its own"}, nil
	case !d.TakeOver && (!ours || repeated || slices.ContainsFunc(lacking, func(f drift.Field) bool { return removedOnTarget(f, record) })):
		return conflict(lacking), nil
	case len(it.waitsFor) > 0:
		return held(it), nil
	}
	return d.update(ctx, it, object, lacking)
}

// removedOnTarget reports whether an earlier run wrote a key that is gone, which leaves no manager to tell of it.
// A place in a list proves nothing, as the source's items may have moved.
func removedOnTarget(f drift.Field, record map[string]any) bool {
	return f.Op == apply.OpRemove && f.Path.In(record) != nil &&
		!slices.ContainsFunc(f.Path, func(step string) bool { return strings.Trim(step, "0123456789") == "" })
}

func (d *delivery) update(ctx context.Context, it *item, object *unstructured.Unstructured, lacking []drift.Field) (Result, error) {
	intent := apply.Intent{Object: withRecord(it.Object), Force: true, IfUnchanged: true, Adopt: []apply.Adoption{{Managers: ownManagers(object.Object)}}}
	for _, f := range lacking {
		if f.Op != apply.OpAdd {
			continue
		}
		// An apply removes only its own manager's fields.
		managers := d.Catalogue.Inspect(object.Object).Managers(f.Path)
		if !d.TakeOver && !onlyOurs(object.Object, managers) {
			return conflict(lacking), nil
		}
		intent.Adopt = append(intent.Adopt, apply.Adoption{Managers: managers, Fields: []apply.Path{apply.Field(reachOf(it, f)...)}})
	}
	change, err := d.applier.Plan(object, intent)
	if err != nil {
		return Result{}, err
	}
	// The record itself is forced, since kubectl apply takes it over.
	if !d.TakeOver && slices.ContainsFunc(change.Fields, func(f apply.FieldChange) bool {
		return f.Op == apply.OpSet && len(f.Owners) > 0 && f.Path.Name() != ownership.LastAppliedAnnotation
	}) {
		return conflict(lacking), nil
	}
	_, err = d.applier.Apply(ctx, object, intent)
	return Result{Action: Updated, Reason: pathsOf(lacking)}, err
}

// writers reports whether a migration made the object, and whether another person has written to it.
func (d *delivery) writers(object *unstructured.Unstructured) (ours, touched bool) {
	own := ownManagers(object.Object)
	for _, entry := range object.GetManagedFields() {
		ours = ours || entry.Manager == Manager
		touched = touched || !slices.Contains(own, entry.Manager) && entry.Subresource != "status" && d.Catalogue.FieldManager(entry.Manager).Owner != ownership.Machine
	}
	return ours, touched
}

// dropsFields reports whether an earlier run wrote fields that the source no longer has.
func (d *delivery) dropsFields(it *item, live ownership.Outcome, record map[string]any) bool {
	return record != nil && slices.ContainsFunc(drift.Compare(d.Catalogue, drift.Side{Clean: record, Source: record}, drift.Side{Clean: it.Object, Source: it.Object}),
		func(f drift.Field) bool {
			if f.Op != apply.OpRemove || f.Path.In(live.Source) == nil {
				return false
			}
			own := ownManagers(live.Source)
			return slices.ContainsFunc(d.Catalogue.Inspect(live.Source).Managers(f.Path), func(name string) bool { return slices.Contains(own, name) })
		})
}

func conflict(fields []drift.Field) Result {
	return Result{Action: Conflict, Reason: "someone else's object on the target differs in " + pathsOf(fields) + "; pass --take-over to overwrite it"}
}

func pathsOf(fields []drift.Field) string {
	const most = 5
	var paths []string
	for _, field := range fields[:min(len(fields), most)] {
		paths = append(paths, field.Path.String())
	}
	if len(fields) > most {
		paths = append(paths, fmt.Sprintf("and %d more", len(fields)-most))
	}
	return strings.Join(paths, ", ")
}

func sameJSON(a, b any) bool {
	rawA, _ := json.Marshal(a)
	rawB, _ := json.Marshal(b)
	return string(rawA) == string(rawB)
}
