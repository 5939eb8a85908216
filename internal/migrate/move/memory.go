package move

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/pkg/ownership"
)

const maxMemoryBytes = 64 << 10

// memory is what a run leaves on an object, for later runs to tell its writes from the target's own.
type memory struct {
	// Origin is a digest of where the object came from, and Source one of all that it had there.
	Origin []byte `json:"origin,omitempty"`
	Source []byte `json:"source,omitempty"`
	// Managers are the entries of managedFields that the run wrote in the names of the source's.
	Managers []string `json:"managers,omitempty"`
	// Record is the digest of the last-applied record that it wrote.
	Record []byte `json:"record,omitempty"`
	// Fields has the digests of the leaves that a run wrote, unless there are TooMany.
	Fields  []byte `json:"fields,omitempty"`
	TooMany bool   `json:"tooMany,omitempty"`
	// Others keeps the Fields of the other origins that were merged into the object.
	Others map[string][]byte `json:"others,omitempty"`
}

// fieldsByOrigin returns what each origin wrote.
func (m memory) fieldsByOrigin() map[string][]byte {
	all := map[string][]byte{}
	if maps.Copy(all, m.Others); m.Fields != nil {
		all[m.originKey()] = m.Fields
	}
	return all
}

func (m memory) originKey() string { return base64.StdEncoding.EncodeToString(m.Origin) }

func memoryIn(annotations map[string]string) (m memory, found bool) {
	return m, json.Unmarshal([]byte(annotations[ownership.MigratedAnnotation]), &m) == nil
}

// memoryOf returns what there is to remember of creating an item.
func memoryOf(it *item) memory {
	m := memory{Origin: valueDigest(it.origin), Record: recordDigest(it.record), Fields: digestsOf(leavesOf(it.Object))}
	for _, entry := range it.managers {
		m.Managers = append(m.Managers, nameOf(entry))
	}
	slices.Sort(m.Managers)
	m.Managers, m.Source = slices.Compact(m.Managers), valueDigest(m.Fields)
	return m
}

// sameSource reports whether two memories are of one source, which has not changed.
func (m memory) sameSource(other memory) bool {
	return bytes.Equal(m.Origin, other.Origin) && bytes.Equal(m.Source, other.Source) && bytes.Equal(m.Record, other.Record) && slices.Equal(m.Managers, other.Managers)
}

// onto returns the object with the memory, less the fields if there is no room for them.
func (m memory) onto(object map[string]any) map[string]any {
	raw, _ := json.Marshal(m) // It has only texts and bytes.
	if len(raw) > min(annotationRoom(object), maxMemoryBytes) {
		m.Fields, m.Others, m.TooMany = nil, nil, true
		raw, _ = json.Marshal(m)
	}
	return withAnnotation(object, ownership.MigratedAnnotation, string(raw))
}

// annotationRoom returns the bytes that are left beside an object's annotations, apart from the memory.
func annotationRoom(object map[string]any) int {
	// Controllers add annotations of their own, which need room too.
	room := validation.TotalAnnotationSizeLimitB - 4<<10
	for key, value := range (&unstructured.Unstructured{Object: object}).GetAnnotations() {
		if key != ownership.MigratedAnnotation {
			room -= len(key) + len(value)
		}
	}
	return room
}

func recordDigest(record string) []byte {
	if record == "" {
		return nil
	}
	return valueDigest(record)
}
