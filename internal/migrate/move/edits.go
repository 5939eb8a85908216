package move

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// change is what has become of a written leaf on the target.
type change int

const (
	none change = iota
	removed
	edited
	// admitted is a value that the target's admission changed in the write itself.
	admitted
)

func (p *past) changeOf(key string) change {
	l, present := p.onTarget[key]
	switch {
	case p.written[key] == nil:
		return none
	case !present:
		return removed
	case l.secret || p.asWritten(l):
		return none
	}
	// Whoever changes a value takes it from the migration, or leaves it with no manager.
	managers := p.inspection.Managers(l.path)
	if slices.Equal(managers, []string{Manager}) && (!l.isScale() || !p.scalable) || len(managers) == 0 && !l.isScale() && !p.touched {
		return admitted
	}
	return edited
}

// staysAdmitted reports whether admission changed a leaf that the source has not changed since.
func (p *past) staysAdmitted(l leaf) bool {
	return p.changeOf(l.key) == admitted && bytes.Equal(p.written[l.key], valueDigest(l.value))
}

// sort returns the differences that admission does not explain, and those among them that come from edits on the target.
func (p *past) sort(fields []drift.Field) (left, edits []drift.Field) {
	gone, changes, explained := map[string]bool{}, map[string]change{}, map[string]bool{}
	for key, l := range p.onSource {
		pointer := l.path.Pointer()
		changes[pointer], explained[pointer] = p.changeOf(key), p.staysAdmitted(l)
		for end := 1; changes[pointer] == removed && end <= len(l.path); end++ {
			gone[l.path[:end].Pointer()] = true
		}
	}
	for _, f := range fields {
		// The leaf is the field itself, or a list around it whose items have no names.
		at := f.Path
		for len(at) > 0 && changes[at.Pointer()] == none {
			at = at[:len(at)-1]
		}
		became, lost := changes[at.Pointer()], f.Op == apply.OpRemove
		if explained[at.Pointer()] && !lost {
			continue
		}
		if left = append(left, f); became == edited || lost && (became != none || p.untraceable || gone[f.Path.Pointer()]) {
			edits = append(edits, f)
		}
	}
	return left, append(edits, p.editsInDroppedItems()...)
}

// editsInDroppedItems returns what people wrote into list items that the source has dropped, and that would go with them.
func (p *past) editsInDroppedItems() (edits []drift.Field) {
	kept, written := map[string]bool{}, map[string]bool{}
	for key, l := range p.onTarget {
		_, wanted := p.onSource[key]
		for _, item := range l.items() {
			kept[item], written[item] = kept[item] || wanted, written[item] || p.written[key] != nil
		}
	}
	for _, l := range p.onTarget {
		if slices.ContainsFunc(l.items(), func(item string) bool { return written[item] && !kept[item] }) && !p.asWritten(l) &&
			slices.ContainsFunc(p.inspection.Managers(l.path), func(name string) bool { return name != Manager }) {
			edits = append(edits, drift.Field{Path: l.path, Op: apply.OpAdd})
		}
	}
	slices.SortFunc(edits, func(a, b drift.Field) int { return slices.Compare(a.Path, b.Path) })
	return edits
}

// entangled returns the lists and maps of which the source has dropped a part, and that a writer on the target
// now owns whole. An apply cannot take that part out and leave the rest.
func (p *past) entangled(it *item, fields []drift.Field) (wholes []drift.Field) {
	theirs := unionOf(p.object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !byMigration(entry) })
	for key, l := range p.onTarget {
		whole := l.path[:l.mapDepth]
		if _, kept := p.onSource[key]; kept || !p.asWritten(l) || p.wrote(l.path) || !ownsWhole(theirs, whole) ||
			!slices.ContainsFunc(fields, func(f drift.Field) bool {
				return f.Op == apply.OpAdd && reachOf(it, f) == nil && l.path.HasPrefix(f.Path)
			}) {
			continue
		}
		for ownsWhole(theirs, whole[:len(whole)-1]) {
			whole = whole[:len(whole)-1]
		}
		wholes = append(wholes, drift.Field{Path: whole, Op: apply.OpAdd})
	}
	slices.SortFunc(wholes, func(a, b drift.Field) int { return slices.Compare(a.Path, b.Path) })
	return slices.CompactFunc(wholes, func(a, b drift.Field) bool { return slices.Equal(a.Path, b.Path) })
}

// wanted returns a copy of the object to write. It has what admission made of the values that the source has not changed,
// and leaves a count to the controller that has set it on the target.
func (p *past) wanted(object map[string]any, live *ownership.Inspection) map[string]any {
	want := runtime.DeepCopyJSON(object)
	for key, l := range p.onSource {
		theirs, present := p.onTarget[key]
		autoscaled := present && l.isScale() && live.Field(l.path).Owner == ownership.Machine
		parent, _ := l.path[:len(l.path)-1].In(want).(map[string]any)
		switch name := l.path[len(l.path)-1]; {
		case autoscaled && !slices.Contains(p.inspection.Managers(l.path), Manager):
			delete(parent, name)
			delete(p.intact, l.path.Pointer())
		case autoscaled, p.staysAdmitted(l):
			parent[name] = theirs.value
		}
	}
	return want
}
