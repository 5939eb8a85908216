package apply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Revision is for a caller that remembers its previous intent, as Terraform does in its state.
// It compares the previous and the next intent through the live object.
type Revision struct {
	previous, next *Observed
	// wanted has the path of each value of the next intent.
	wanted map[string]*Observed
}

// Revise compares two intents. previous is nil if there was none. Carry and SpareOthers modify next.
func Revise(previous, next map[string]any, live *unstructured.Unstructured) *Revision {
	r := &Revision{previous: Observe(previous, live, nil), next: Observe(next, live, nil), wanted: map[string]*Observed{}}
	r.next.Walk(func(o *Observed) bool {
		r.wanted[o.Path.String()] = o
		return true
	})
	return r
}

// Dropped returns the adoptions that make all that the next intent drops leave the object, even if an
// update has taken it since. The managers in creators also lose the defaults inside a dropped struct.
func (r *Revision) Dropped(creators ...string) []Adoption {
	var values, structs []Path
	r.previous.Walk(func(o *Observed) bool {
		switch {
		case !o.Present || o.Atomic():
			return false
		case r.wanted[o.Path.String()] != nil:
			return true
		case o.Path.Name() == "" || (o.Fields == nil && o.Items == nil):
			values = append(values, o.Path)
			return false
		case o.isUnit():
			values = append(values, o.Path)
		case o.Fields != nil && !slices.Contains([]string{"metadata", "labels", "annotations", "data", "binaryData"}, o.Path.Name()):
			structs = append(structs, o.Path)
		}
		return true
	})
	var adoptions []Adoption
	if len(values) > 0 {
		adoptions = append(adoptions, Adoption{Fields: values})
	}
	if len(structs) > 0 && len(creators) > 0 {
		adoptions = append(adoptions, Adoption{Managers: creators, Fields: structs})
	}
	return adoptions
}

// isUnit reports whether the value is a map or list that managedFields tracks whole.
func (o *Observed) isUnit() bool {
	for _, field := range o.Fields {
		return field.Atomic() && !o.Atomic()
	}
	return len(o.Items) > 0 && o.Items[0].Atomic() && !o.Atomic()
}

// SpareOthers keeps what others than manager have put into the object where the next intent would
// overwrite it without meaning to: a single value that both intents agree on and that another manager has
// changed since, fields added inside an atomic value that is otherwise as wanted, and an empty value
// that filled says is for a controller to fill.
func (r *Revision) SpareOthers(manager string, filled func(*Observed) bool) {
	shrunk, overtaken := map[*Observed]bool{}, map[*Observed]bool{}
	r.previous.Walk(func(o *Observed) bool {
		next := r.wanted[o.Path.String()]
		if next != nil && o.isUnit() && !contains(next.Want, o.Want) {
			shrunk[next] = true
		}
		if _, isList := o.Want.([]any); next != nil && o.Drifted && o.Present && o.Fields == nil && !isList && !o.Atomic() {
			owners := o.Owners()
			overtaken[next] = equal(o.Want, next.Want) && len(owners) > 0 && !slices.Contains(owners, manager)
		}
		return !o.Atomic()
	})
	r.next.Walk(func(parent *Observed) bool {
		for name, o := range parent.Fields {
			switch fields := parent.Want.(map[string]any); {
			case filled(o) && !o.Atomic():
				delete(fields, name)
			case filled(o) || overtaken[o]:
				fields[name] = o.Live
			case o.isUnit() && !shrunk[o] && contains(o.Live, o.Want) && !slices.Equal(o.Owners(), []string{manager}):
				fields[name] = o.Live
			}
		}
		return true
	})
}

// Carry is for callers that share one field manager. It adds to the next intent what the manager has
// applied and the previous intent lacked, as far as keep allows, so that one caller's apply does not
// remove another's fields. The intent then rests on the live object: see [Intent.IfUnchanged].
func (r *Revision) Carry(manager string, keep func(Path) bool) {
	mine := map[string]bool{}
	r.previous.Walk(func(o *Observed) bool {
		mine[o.Path.String()] = true
		return true
	})
	carried := &fieldpath.Set{}
	for _, entry := range r.next.view.managers {
		if !entry.isApplyOf(manager) {
			continue
		}
		entry.fields.Leaves().Iterate(func(p fieldpath.Path) {
			// An empty map that others have filled is not the manager's to repeat.
			filled := slices.ContainsFunc(r.next.view.managers, func(e managerEntry) bool { return !below(e.fields, Path(p)).Empty() })
			if !mine[p.String()] && !filled && keep(Path(p)) {
				carried.Insert(p.Copy())
			}
		})
	}
	carry(r.next.Want, r.next.Live, carried)
}

// Surplus returns, for [Intent.Disown], what the manager has applied although neither intent has it, apart
// from the shared fields that Carry keeps. A predecessor that applied whole objects leaves such claims.
func (r *Revision) Surplus(manager string, shared func(Path) bool) []Path {
	known := map[string]bool{}
	r.previous.Walk(func(o *Observed) bool {
		known[o.Path.String()] = true
		return true
	})
	var surplus []Path
	for _, entry := range r.next.view.managers {
		if !entry.isApplyOf(manager) {
			continue
		}
		entry.fields.Iterate(func(p fieldpath.Path) {
			if !known[p.String()] && r.wanted[p.String()] == nil && !shared(Path(p)) {
				surplus = append(surplus, Path(p.Copy()))
			}
		})
	}
	return surplus
}

// carry copies the fields in set from live into want, where want lacks them.
func carry(want, live any, set *fieldpath.Set) any {
	steps := stepsOf(set)
	if len(steps) == 0 {
		if want == nil {
			return live
		}
		return want
	}
	if items, isList := live.([]any); isList {
		wanted, _ := want.([]any)
		return carryItems(wanted, items, steps, set)
	}
	fields, _ := want.(map[string]any)
	if fields == nil {
		fields = map[string]any{}
	}
	for _, step := range steps {
		if v, present := child(live, step); present {
			fields[*step.FieldName] = carry(fields[*step.FieldName], v, set.WithPrefix(step))
		}
	}
	return fields
}

// carryItems puts each carried item after the one that it follows in the live list, since order may matter.
func carryItems(want, live []any, steps []fieldpath.PathElement, set *fieldpath.Set) []any {
	next := 0
	for i, item := range live {
		s := slices.IndexFunc(steps, func(step fieldpath.PathElement) bool { return indexOf(live, step) == i })
		step := fieldpath.PathElement{}
		if s >= 0 {
			step = steps[s]
		} else if steps[0].Key != nil {
			step.Key = keyLike(item, *steps[0].Key)
		}
		at := indexOf(want, step)
		if at < 0 && s >= 0 {
			at, want = next, slices.Insert(want, next, keyOnly(step))
		}
		if s >= 0 {
			want[at] = carry(want[at], item, set.WithPrefix(step))
		}
		next = max(next, at+1)
	}
	return want
}

func keyOnly(step fieldpath.PathElement) any {
	if step.Key == nil {
		return nil
	}
	return maps.Collect(func(yield func(string, any) bool) {
		for _, part := range *step.Key {
			yield(part.Name, part.Value.Unstructured())
		}
	})
}

// Previous returns the innermost paths of the previous intent, for an adoption from the manager that applied it.
func (r *Revision) Previous() []Path {
	var paths []Path
	r.previous.Walk(func(o *Observed) bool {
		whole := o.isUnit() || (len(o.Path) > 0 && (o.Path.Name() == "" || len(o.Fields)+len(o.Items) == 0))
		if whole {
			paths = append(paths, o.Path)
		}
		return !whole
	})
	return paths
}
