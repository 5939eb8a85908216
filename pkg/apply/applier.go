package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Applier writes objects under one field manager. It is safe for concurrent use.
type Applier struct {
	client   client.Client
	scheme   *runtime.Scheme
	manager  string
	override string
	dryRun   bool
	brake    *brake
}

// Option configures an Applier.
type Option func(*Applier)

// WithOverride says how a user of this front end forces a write, such as "pass --take-over". Conflicts name it.
func WithOverride(how string) Option { return func(a *Applier) { a.override = how } }

// WithDryRun makes the server check each write and store none.
func WithDryRun() Option {
	return func(a *Applier) { a.dryRun, a.client = true, client.NewDryRunClient(a.client) }
}

// New returns an Applier that writes through c as manager.
func New(c client.Client, manager string, options ...Option) *Applier {
	a := &Applier{client: client.WithFieldOwner(c, manager), scheme: c.Scheme(), manager: manager, brake: newBrake()}
	for _, option := range options {
		option(a)
	}
	return a
}

// Manager returns the field manager's name.
func (a *Applier) Manager() string { return a.manager }

// Apply makes an object have the intent's fields, and none of those that this manager applied before.
//
// live is the object as the caller last read it, with its managedFields, or an empty object of the
// right Go type if the read found none. After a write it holds the server's answer, so it must not be
// shared with a cache.
//
// Apply returns [*ExistsError] if live is empty and the name is taken, [*ConflictError] if others own
// a field, and [*FightError] if the write keeps being undone. It never recreates a live object that has
// since been deleted.
func (a *Applier) Apply(ctx context.Context, live client.Object, intent Intent) (Change, error) {
	p, err := a.plan(live, intent)
	if err != nil {
		return Change{}, err
	}
	if p.Action == Unchanged {
		return p.Change, nil
	}
	braked := p.ChangesValues() && !a.dryRun
	if braked {
		body, _ := json.Marshal(p.want.Object) // It was decoded from JSON.
		if !a.brake.allow(lane{p.Object, byApply}, body) {
			return p.Change, &FightError{Change: p.Change, RetryAfter: brakeInterval}
		}
	}
	if p.Action == Created {
		err = a.applyNew(ctx, live, p)
	} else {
		err = a.applyExisting(ctx, live, p, intent)
	}
	if braked && (err != nil || p.Action == Unchanged) {
		a.brake.refund(lane{p.Object, byApply})
	}
	return p.Change, err
}

func (a *Applier) applyNew(ctx context.Context, live client.Object, p *plan) error {
	// The server ignores this version when it creates, and no existing object has it.
	p.want.SetResourceVersion("1")
	err := a.send(ctx, live, p.want, false)
	if apierrors.IsConflict(err) {
		return &ExistsError{Object: p.Object}
	}
	return a.creationError(p.Object, err)
}

func (a *Applier) applyExisting(ctx context.Context, live client.Object, p *plan, intent Intent) error {
	if p.Adopted {
		patch, err := managersPatch(p.managers, live.GetResourceVersion())
		if err == nil {
			err = a.client.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch))
		}
		if err != nil {
			return fmt.Errorf("adopt %s: %w", p.Object, err)
		}
		if len(p.Fields) == 0 {
			return nil
		}
	}
	before := live.GetResourceVersion()
	p.want.SetUID(live.GetUID())
	if intent.IfUnchanged {
		p.want.SetResourceVersion(before)
	}
	// A dry run has not stored the adoption, so it would conflict with the predecessor.
	err := a.send(ctx, live, p.want, intent.Force || (a.dryRun && p.Adopted && !p.contested()))
	if len(conflictsIn(err)) > 0 && a.agreeWithLive(ctx, live, p) {
		err = a.send(ctx, live, p.want, false)
	}
	conflicts := conflictsIn(err)
	if len(conflicts) > 0 && intent.ForceUpdates {
		if conflicts = slices.DeleteFunc(conflicts, func(c Conflict) bool { return c.ByUpdate }); len(conflicts) == 0 {
			// The version keeps the force from reaching an applier who has come since.
			p.want.SetResourceVersion(before)
			err = a.send(ctx, live, p.want, true)
		}
	}
	if len(conflicts) > 0 {
		return &ConflictError{Object: p.Object, Conflicts: conflicts, Override: a.override}
	}
	if err != nil {
		return fmt.Errorf("apply %s: %w", p.Object, err)
	}
	if !a.dryRun && !p.Adopted && live.GetResourceVersion() == before {
		p.Action, p.Fields = Unchanged, nil
	}
	return nil
}

// contested reports whether the plan changes a value that another manager owns.
func (p *plan) contested() bool {
	for _, field := range p.Fields {
		if field.Op == OpSet && len(field.Owners) > 0 {
			return true
		}
	}
	return false
}

// agreeWithLive settles false conflicts. The server compares values before it defaults them, so "1000m"
// conflicts with "1". Where a forced dry run ends with the live value, the intent takes that spelling.
func (a *Applier) agreeWithLive(ctx context.Context, live client.Object, p *plan) bool {
	trial, _ := live.DeepCopyObject().(client.Object)
	if a.send(ctx, trial, p.want, true, client.DryRunAll) != nil {
		return false
	}
	outcome, err := runtime.DefaultUnstructuredConverter.ToUnstructured(trial)
	if err != nil {
		return false
	}
	settled := false
	for i, field := range p.Fields {
		current, present := field.Path.Lookup(p.live)
		tried, _ := field.Path.Lookup(outcome)
		parent, _ := field.Path[:len(field.Path)-1].Lookup(p.want.Object)
		fields, isMap := parent.(map[string]any)
		if isMap && present && len(field.Owners) > 0 && (field.Op == OpSet || field.Op == OpClaim) && equal(current, tried) {
			fields[field.Path.Name()] = current
			p.Fields[i] = FieldChange{Path: field.Path, Op: OpClaim, Owners: field.Owners}
			settled = true
		}
	}
	return settled
}

// send applies want, and on success decodes the answer into target.
func (a *Applier) send(ctx context.Context, target client.Object, want *unstructured.Unstructured, force bool, options ...client.PatchOption) error {
	body, err := json.Marshal(want.Object)
	if err != nil {
		return err
	}
	if force {
		options = append(options, client.ForceOwnership)
	}
	target.SetName(want.GetName())
	target.SetNamespace(want.GetNamespace())
	target.GetObjectKind().SetGroupVersionKind(want.GroupVersionKind())
	return a.client.Patch(ctx, target, client.RawPatch(types.ApplyPatchType, asYAML(body)), options...)
}

// asYAML escapes what JSON allows and YAML does not, since the server reads an apply as YAML.
// It would refuse these characters, or read U+0085 as a line break.
func asYAML(text []byte) []byte {
	var escaped []byte
	for {
		at := bytes.IndexFunc(text, func(r rune) bool { return (r >= 0x7f && r <= 0x9f) || r == 0xfeff || r == 0xfffe || r == 0xffff })
		if at < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[at:])
		escaped, text = fmt.Appendf(append(escaped, text[:at]...), `\u%04x`, r), text[at+size:]
	}
}

// Release gives up all that this manager applied to an object. Fields that nobody else owns leave it.
func (a *Applier) Release(ctx context.Context, live client.Object) (Change, error) {
	empty, err := a.identityOf(live)
	if err != nil {
		return Change{}, err
	}
	if !Exists(live) {
		return Change{Object: refOf(empty), Action: Unchanged}, nil
	}
	return a.Apply(ctx, live, Intent{Object: empty})
}

// identityOf returns an object that has only the kind and name of obj.
func (a *Applier) identityOf(obj client.Object) (*unstructured.Unstructured, error) {
	gvk, err := a.client.GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	identity := &unstructured.Unstructured{}
	identity.SetGroupVersionKind(gvk)
	identity.SetNamespace(obj.GetNamespace())
	identity.SetName(obj.GetName())
	return identity, nil
}
