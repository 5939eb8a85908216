package move

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	pathBytes, valueBytes = 4, 5
	maxMemoryBytes        = 64 << 10
)

// memory is what a run leaves on an object, for later runs to tell its writes from the target's own.
type memory struct {
	// Managers are the entries of managedFields that the run wrote in the names of the source's.
	Managers []string `json:"managers,omitempty"`
	// Record is the digest of the last-applied record that it wrote.
	Record []byte `json:"record,omitempty"`
	// Fields has a digest of the path and one of the value for each field, where a list is one field.
	// The second is zero if the object holds secrets.
	Fields []byte `json:"fields,omitempty"`
}

func memoryIn(annotations map[string]string) (m memory, found bool) {
	return m, json.Unmarshal([]byte(annotations[ownership.MigratedAnnotation]), &m) == nil
}

// memoryOf returns what there is to remember of writing an item.
func memoryOf(it *item) memory {
	m, secret := memory{Record: recordDigest(it.record)}, ownership.HoldsSecrets(it.Object)
	for _, entry := range it.managers {
		m.Managers = append(m.Managers, nameOf(entry))
	}
	slices.Sort(m.Managers)
	m.Managers = slices.Compact(m.Managers)
	var fields [][]byte
	eachField(nil, it.Object, func(path ownership.Path, value any) {
		digest := make([]byte, valueBytes)
		if !secret {
			digest = valueDigest(value)
		}
		fields = append(fields, append([]byte(pathDigest(path)), digest...))
	})
	slices.SortFunc(fields, bytes.Compare)
	m.Fields = slices.Concat(fields...)
	return m
}

// onto returns the object with the memory, less the fields if there is no room for them.
func (m memory) onto(object map[string]any) map[string]any {
	// Controllers add annotations of their own, which need room too.
	room := validation.TotalAnnotationSizeLimitB - 4<<10
	for key, value := range (&unstructured.Unstructured{Object: object}).GetAnnotations() {
		if key != ownership.MigratedAnnotation {
			room -= len(key) + len(value)
		}
	}
	raw, _ := json.Marshal(m) // It has only texts and bytes.
	if len(raw) > min(room, maxMemoryBytes) {
		m.Fields = nil
		raw, _ = json.Marshal(m)
	}
	return withAnnotation(object, ownership.MigratedAnnotation, string(raw))
}

func pathDigest(path ownership.Path) string {
	sum := sha256.Sum256([]byte(path.Pointer()))
	return string(sum[:pathBytes])
}

func valueDigest(value any) []byte {
	raw, _ := json.Marshal(value) // It was decoded from JSON.
	sum := sha256.Sum256(raw)
	return sum[:valueBytes]
}

func recordDigest(record string) []byte {
	if record == "" {
		return nil
	}
	return valueDigest(record)
}

var identity = []ownership.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}}

// eachField visits each value that has no fields of its own, apart from the object's identity.
func eachField(path ownership.Path, value any, visit func(ownership.Path, any)) {
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		eachField(path.With(name), field, visit)
	}
	if len(fields) == 0 && !slices.ContainsFunc(identity, path.HasPrefix) {
		visit(path, value)
	}
}

// past is what an object on the target tells of who wrote it.
type past struct {
	memory
	// ours says that a migration made the object, and touched that another person has written to it.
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
	values       map[string][]byte
	// intact holds the fields that are as a migration wrote them, by their pointers.
	intact map[string]ownership.Path
}

func (d *delivery) pastOf(live *unstructured.Unstructured) *past {
	p := &past{object: live.DeepCopy(), values: map[string][]byte{}, intact: map[string]ownership.Path{}}
	p.memory, p.ours = memoryIn(live.GetAnnotations())
	p.recordIntact = bytes.Equal(p.Record, recordDigest(cluster.Text(live.Object, recordPath...)))
	own, others := p.split(live)
	for i := range own {
		if p.ours = true; own[i].Manager != Manager {
			own[i].Manager, own[i].Operation, own[i].Subresource = Manager, metav1.ManagedFieldsOperationUpdate, ""
		}
	}
	for _, entry := range others {
		p.others = append(p.others, nameOf(entry))
		p.touched = p.touched || entry.Subresource != "status" && d.Catalogue.FieldManager(entry.Manager).Owner != ownership.Machine
	}
	p.object.SetManagedFields(append(own, others...))
	p.inspection = d.Catalogue.Inspect(p.object.Object)
	secret := ownership.HoldsSecrets(live.Object)
	p.hidesWriters = secret && slices.ContainsFunc(apply.Owners(p.object, apply.Field("stringData")), func(name string) bool { return name != Manager })
	for field := range slices.Chunk(p.Fields, pathBytes+valueBytes) {
		if len(field) > pathBytes {
			p.values[string(field[:pathBytes])] = field[pathBytes:]
		}
	}
	eachField(nil, live.Object, func(path ownership.Path, value any) {
		digest, written := p.values[pathDigest(path)]
		if written && (secret && !p.hidesWriters && len(p.inspection.Managers(path)) == 0 || !secret && bytes.Equal(digest, valueDigest(value))) {
			p.intact[path.Pointer()] = path
		}
	})
	return p
}

// next returns the memory to leave with a write. The target's own managers never become a migration's.
func (p *past) next(it *item) memory {
	m := it.memory
	m.Managers = slices.DeleteFunc(slices.Clone(m.Managers), func(name string) bool { return slices.Contains(p.others, name) })
	return m
}

// wrote reports whether the value of a field on the target is a migration's.
func (p *past) wrote(path ownership.Path) bool {
	for end := range path {
		if p.intact[path[:end+1].Pointer()] != nil {
			return true
		}
	}
	return slices.Equal(p.inspection.Managers(path), []string{Manager})
}

// removed reports whether the target has lost what an earlier run wrote, which leaves no manager to tell of it.
// In a list, that is known only while the source's list is the same.
func (p *past) removed(it *item, f drift.Field) bool {
	for end := 1; f.Op == apply.OpRemove && end <= len(f.Path); end++ {
		if digest, written := p.values[pathDigest(f.Path[:end])]; written {
			return end == len(f.Path) || bytes.Equal(digest, valueDigest(f.Path[:end].In(it.Object)))
		}
	}
	return false
}

// sameFields reports whether the source has the fields that were last written.
func (p *past) sameFields(it *item) bool {
	return len(p.Fields) > 0 && bytes.Equal(p.Fields, it.memory.Fields)
}

// outdated reports whether the source has since dropped a field, or has another record or one more applier.
func (p *past) outdated(it *item, fields []drift.Field) bool {
	return p.ours && (p.recordIntact && !bytes.Equal(p.Record, it.memory.Record) ||
		!p.sameFields(it) && slices.ContainsFunc(fields, func(f drift.Field) bool { return f.Op == apply.OpAdd && p.wrote(f.Path) }) ||
		slices.ContainsFunc(p.next(it).Managers, func(name string) bool {
			return strings.HasPrefix(name, string(metav1.ManagedFieldsOperationApply)) && !slices.Contains(p.Managers, name)
		}))
}
