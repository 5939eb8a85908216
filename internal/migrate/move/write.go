package move

import (
	"context"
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
		// A namespace or an account serves even if a label differs. A role with other rules does not, nor another revision.
		return other.result.Action == Failed || other.result.Action == Conflict &&
			(other.id.Kind == cluster.RoleKind || other.id.Kind == cluster.ClusterRoleKind || ownership.IsHelmRecord(other.Object))
	}); at >= 0 {
		return failed("it needs %s, which has not arrived", needed[at].id)
	}
	d.prepare(it)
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

// prepare works out what travels with an item besides its content.
func (d *delivery) prepare(it *item) {
	it.record = recordOf(it)
	it.emptyRecord = it.record == "" && !d.NoEmptyRecords
	it.managers = managersOf(it.Source, it.withRecord())
	if it.emptyRecord && d.dispensable(it.managers) {
		it.managers = nil
	}
	it.memory = memoryOf(it)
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

// settle gives what was written to the tools that manage it.
func (d *delivery) settle(ctx context.Context, it *item, t cluster.Type, result Result) Result {
	// An unchanged object may come from a run that ended just before this step.
	if slices.Contains([]Action{Created, Updated, Merged, Unchanged}, result.Action) {
		if err := cluster.Retry(ctx, func() error { return d.returnFields(ctx, it, t) }); err != nil {
			return failed("it was written, but could not be given to the tools that manage it: %s", apply.MaskValuesOf(err.Error(), it.Object))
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
	content := it.memory.onto(it.withRecord())
	if manager := applierOf(it); manager != "" {
		// An apply refuses more than a creation does, such as two variables of one name.
		applied := &unstructured.Unstructured{}
		it.stored = applied
		if _, err := d.applierFor(manager).Apply(ctx, applied, apply.Intent{Object: content}); err == nil || errors.As(err, new(*apply.ExistsError)) || apierrors.IsTooManyRequests(err) {
			return Result{Action: Created}, err
		}
	}
	object := d.inWireForm(content)
	it.stored = object
	_, err := d.applierFor(d.creatorOf(it)).Create(ctx, object)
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
	if it.stored = object; object.GetDeletionTimestamp() != nil {
		return failed("it is being deleted on the target; run again when it is gone"), nil
	}
	fields := drift.Compare(d.Catalogue, drift.Side{Clean: it.Object, Source: it.Source}, drift.SideOf(live))
	if it.id.Kind == cluster.ConstraintsKind {
		return d.grant(ctx, it, object, fields)
	}
	lacking := slices.DeleteFunc(slices.Clone(fields), func(f drift.Field) bool { return f.Op == apply.OpAdd && reachOf(it, f) == nil })
	if it.Shared || live.Shared {
		return d.merge(ctx, it, live, object, lacking)
	}
	if earlier, found := memoryIn(object.GetAnnotations()); found && len(lacking) == 0 && earlier.sameSource(it.memory) {
		return Result{Action: Unchanged}, nil
	}
	p := d.pastOf(it, live)
	lacking, edits := p.sort(lacking)
	lacking = append(lacking, p.entangled(it, fields)...)
	repeated := p.sameFields(it) && !ownership.HoldsSecrets(it.Object)
	// With the source as it was, a difference comes from the target: from admission, unless a person was there.
	if repeated && !p.touched && len(edits) == 0 && !slices.ContainsFunc(lacking, func(f drift.Field) bool { return f.Op == apply.OpRemove }) {
		lacking = nil
	}
	targets := func(f drift.Field) bool {
		return repeated || p.hidesWriters && f.Op == apply.OpSet && f.Path[0] == "data"
	}
	switch {
	case len(lacking) == 0 && !p.outdated(it, fields):
		return Result{Action: Unchanged}, nil
	case servesOthers(it) && !p.ours:
		it.Notes = append(it.Notes, "the target has another form of it, which was left alone: "+pathsOf(lacking))
		return Result{Action: Skipped, Reason: "the target has its own"}, nil
	case !d.TakeOver && len(edits) > 0:
		return conflict(pathsOf(edits)), nil
	case !d.TakeOver && (!p.ours || slices.ContainsFunc(lacking, targets)):
		return conflict(pathsOf(lacking)), nil
	case len(it.waitsFor) > 0:
		return held(it), nil
	}
	return d.update(ctx, it, p, p.wanted(it.withRecord(), d.Catalogue.Inspect(live.Source)), lacking)
}

// update takes back what earlier runs wrote, so that one apply changes it and removes what the source has dropped.
func (d *delivery) update(ctx context.Context, it *item, p *past, want map[string]any, lacking []drift.Field) (Result, error) {
	if theirs := cluster.Text(p.object.Object, recordPath...); !p.recordIntact && theirs != "" && (!d.TakeOver || it.record == "") {
		want = withAnnotation(want, ownership.LastAppliedAnnotation, theirs)
	}
	intent := apply.Intent{Object: p.next(it).onto(want), Force: true, IfUnchanged: true, Adopt: []apply.Adoption{{Managers: []string{Manager}}, {}}}
	for _, path := range p.intact {
		intent.Adopt[1].Fields = append(intent.Adopt[1].Fields, apply.Field(path...))
	}
	for _, f := range lacking {
		if f.Op != apply.OpAdd {
			continue
		}
		if !d.TakeOver && !p.wrote(f.Path) {
			return conflict(pathsOf(lacking)), nil
		}
		whole := reachOf(it, f)
		if whole == nil {
			whole = f.Path
		}
		// An apply removes only its own manager's fields.
		intent.Adopt = append(intent.Adopt, apply.Adoption{Managers: p.inspection.Managers(f.Path), Fields: []apply.Path{apply.Field(whole...)}})
	}
	change, err := d.applier.Plan(p.object, intent)
	if err != nil {
		return Result{}, err
	}
	if at := slices.IndexFunc(change.Fields, func(f apply.FieldChange) bool {
		return f.Op == apply.OpSet && len(f.Owners) > 0 && f.Path.Name() != ownership.LastAppliedAnnotation && f.Path.Name() != ownership.MigratedAnnotation
	}); at >= 0 && !d.TakeOver {
		return conflict(strings.TrimPrefix(change.Fields[at].Path.String(), ".")), nil
	}
	it.stored = p.object
	_, err = d.applier.Apply(ctx, p.object, intent)
	return Result{Action: Updated, Reason: pathsOf(lacking)}, err
}

func conflict(paths string) Result {
	return Result{Action: Conflict, Reason: "someone else's object on the target differs in " + paths + "; pass --take-over to overwrite it"}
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
