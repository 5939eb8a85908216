package move

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// granteeLists are the fields in which SecurityContextConstraints name who may use them.
var granteeLists = []string{"users", "groups"}

// narrowConstraint leaves a constraint only the grants to the namespaces' accounts. Of a built-in one, those grants
// are all that people wrote, and they mean nothing to a target without constraints.
func narrowConstraint(o *ownership.Outcome, snapshot *cluster.Snapshot, target cluster.Types) {
	_, served := target.Named(cluster.ConstraintsKind)
	for _, list := range granteeLists {
		ours := slices.DeleteFunc(slices.Clone(cluster.Items(o.Source, list)), func(name any) bool { return !snapshot.Concerns(map[string]any{"name": name}) })
		switch {
		case len(ours) == 0:
			delete(o.Object, list)
		case o.Object != nil:
			o.Object[list] = ours
		case served:
			o.Object = map[string]any{"apiVersion": o.Source["apiVersion"], "kind": o.Source["kind"], "metadata": map[string]any{"name": o.ID.Name}, list: ours}
			o.Shared = true
		default:
			o.Notes = []string{"the namespace's accounts use this constraint, and the target has none; see that its own policy admits their Pods"}
		}
	}
}

// grant adds the accounts to a constraint that the target has. Its rules bind others too, so they change only on request.
func (d *delivery) grant(ctx context.Context, it *item, object *unstructured.Unstructured, fields []drift.Field) (Result, error) {
	rules := slices.DeleteFunc(fields, func(f drift.Field) bool {
		return f.Path[0] == "metadata" || slices.Contains(granteeLists, f.Path[0]) || it.Shared && f.Op == apply.OpAdd
	})
	if len(rules) > 0 && !d.TakeOver {
		return conflict(pathsOf(rules)), nil
	}
	wanted := object.DeepCopy().Object
	for _, f := range rules {
		if wanted[f.Path[0]] = it.Object[f.Path[0]]; wanted[f.Path[0]] == nil {
			delete(wanted, f.Path[0])
		}
	}
	for _, list := range granteeLists {
		for _, name := range cluster.Items(it.Object, list) {
			if have := cluster.Items(wanted, list); !slices.Contains(have, name) {
				wanted[list] = append(have, name)
			}
		}
	}
	switch {
	case drift.SameJSON(wanted, object.Object):
		return Result{Action: Unchanged}, nil
	case d.within:
		return failed("it names the original's accounts, and a copy within a cluster does not change it; add the copy's accounts to it"), nil
	}
	_, err := d.applier.Edit(ctx, object, func() { object.Object = wanted })
	if len(rules) > 0 {
		return Result{Action: Updated, Reason: pathsOf(rules)}, err
	}
	return Result{Action: Merged}, err
}
