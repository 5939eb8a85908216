package move

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// past is what an object on the target tells of who wrote it.
type past struct {
	memory
	// ours says that a migration from this source wrote to the object, and touched that another person has.
	ours, touched bool
	// recordIntact says that the last-applied record is as a migration left it.
	recordIntact bool
	// object is the live one, with Manager as the name of each entry that a migration wrote.
	object     *unstructured.Unstructured
	inspection *ownership.Inspection
	// others names the entries that the target's own writers have.
	others []string
	// hidesWriters says that someone applies stringData, which changes data and leaves it no manager.
	hidesWriters bool
	// scalable says that a migration wrote an entry for scaling, which scaling on the target takes up unseen.
	scalable bool
	// untraceable says that the object has changed on the target, and had too many fields to tell where.
	untraceable bool
	// written has the remembered digests, and onSource and onTarget the leaves, by their keys.
	written            map[string][]byte
	onSource, onTarget map[string]leaf
	// intact holds the fields that are as a migration wrote them, by their pointers. A list is one field.
	intact map[string]ownership.Path
}

func (d *delivery) pastOf(it *item, live ownership.Outcome) *past {
	p := &past{
		object: (&unstructured.Unstructured{Object: live.Source}).DeepCopy(), written: map[string][]byte{}, intact: map[string]ownership.Path{},
		onSource: byKey(leavesOf(it.Object)), onTarget: byKey(leavesOf(live.Source)),
	}
	// What came from another source is someone else's, until it is taken over.
	earlier, found := memoryIn(p.object.GetAnnotations())
	shared := it.Shared || live.Shared
	if found && (bytes.Equal(earlier.Origin, it.memory.Origin) || d.TakeOver && !shared) {
		p.memory, p.ours = earlier, true
	}
	if shared {
		p.Others = earlier.fieldsByOrigin()
		p.Fields = p.Others[it.memory.originKey()]
		delete(p.Others, it.memory.originKey())
	}
	p.recordIntact = bytes.Equal(p.Record, recordDigest(cluster.Text(live.Source, recordPath...)))
	own, others := p.split(p.object)
	for i := range own {
		if p.scalable = p.scalable || own[i].Subresource != ""; own[i].Manager != Manager {
			own[i].Manager, own[i].Operation, own[i].Subresource = Manager, metav1.ManagedFieldsOperationUpdate, ""
		}
	}
	for _, entry := range others {
		p.others = append(p.others, nameOf(entry))
		p.touched = p.touched || entry.Subresource != "status" && d.Catalogue.FieldManager(entry.Manager).Owner != ownership.Machine
	}
	p.object.SetManagedFields(append(own, others...))
	p.inspection = d.Catalogue.Inspect(p.object.Object)
	p.hidesWriters = ownership.HoldsSecrets(live.Source) && slices.ContainsFunc(apply.Owners(p.object, apply.Field("stringData")), func(name string) bool { return name != Manager })
	p.untraceable = p.TooMany && !bytes.Equal(p.Source, valueDigest(digestsOf(leavesOf(live.Object))))
	for field := range slices.Chunk(p.Fields, keyBytes+valueBytes) {
		if len(field) > keyBytes {
			p.written[string(field[:keyBytes])] = field[keyBytes:]
		}
	}
	p.findIntact()
	return p
}

func (p *past) findIntact() {
	var changed []ownership.Path
	for _, l := range p.onTarget {
		if field := l.path[:l.mapDepth]; p.asWritten(l) {
			p.intact[field.Pointer()] = field
		} else if field[0] != "status" {
			changed = append(changed, field)
		}
	}
	for _, field := range changed {
		if delete(p.intact, field.Pointer()); len(p.intact) == 0 || field[0] != "spec" || len(p.inspection.Managers(field)) == 0 {
			continue
		}
		// A map that is owned whole, such as a nodeSelector, is one field.
		for len(field) > 1 && len(apply.Owners(p.object, apply.Field(field...))) == 0 {
			field = field[:len(field)-1]
			maps.DeleteFunc(p.intact, func(_ string, path ownership.Path) bool { return path.HasPrefix(field) })
		}
	}
}

// asWritten reports whether a leaf on the target is as a migration left it.
func (p *past) asWritten(l leaf) bool {
	digest, written := p.written[l.key]
	if written && l.secret {
		return !p.hidesWriters && len(p.inspection.Managers(l.path)) == 0
	}
	return written && bytes.Equal(digest, valueDigest(l.value))
}

// next returns the memory to leave with a write. What the target has by itself never becomes a migration's.
func (p *past) next(it *item) memory {
	m := it.memory
	m.Managers = slices.DeleteFunc(slices.Clone(m.Managers), func(name string) bool { return slices.Contains(p.others, name) })
	var leaves []leaf
	for key, l := range p.onSource {
		if theirs, present := p.onTarget[key]; p.TooMany || p.written[key] != nil || !present || !drift.SameJSON(theirs.value, l.value) {
			leaves = append(leaves, l)
		}
	}
	m.Fields, m.Others = digestsOf(leaves), p.Others
	return m
}

// wrote reports whether the value of a field on the target is a migration's.
func (p *past) wrote(path ownership.Path) bool {
	for end := range path {
		if p.intact[path[:end+1].Pointer()] != nil {
			return true
		}
	}
	return p.ours && slices.Equal(p.inspection.Managers(path), []string{Manager})
}

// sameFields reports whether the source has the fields that it had at the last write.
func (p *past) sameFields(it *item) bool { return bytes.Equal(p.Source, it.memory.Source) }

// outdated reports whether the source has since dropped a field, or has another record or one more applier.
func (p *past) outdated(it *item, fields []drift.Field) bool {
	return p.ours && (p.recordIntact && !bytes.Equal(p.Record, it.memory.Record) ||
		!p.sameFields(it) && slices.ContainsFunc(fields, func(f drift.Field) bool { return f.Op == apply.OpAdd && p.wrote(f.Path) }) ||
		slices.ContainsFunc(p.next(it).Managers, func(name string) bool {
			return strings.HasPrefix(name, string(metav1.ManagedFieldsOperationApply)) && !slices.Contains(p.Managers, name)
		}))
}
