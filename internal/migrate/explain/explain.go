// Package explain says who owns each label, annotation and field of an object, and whether it would travel.
package explain

import (
	"maps"
	"slices"
	"strconv"

	"github.com/graft-fleet/graft/pkg/ownership"
)

// Object is the verdict on an object and on each of its fields. It holds none of their values.
type Object struct {
	ID      ownership.ID      `json:"object"`
	Travels bool              `json:"travels"`
	Reason  string            `json:"reason,omitempty"`
	Verdict ownership.Verdict `json:"verdict"`
	Notes   []string          `json:"notes,omitempty"`
	Fields  []Field           `json:"fields"`
}

// Field is the verdict on one label, annotation or field.
type Field struct {
	Path    ownership.Path `json:"path"`
	Travels bool           `json:"travels"`
	ownership.Verdict
}

// Objects explains objects that belong together.
func Objects(catalogue *ownership.Catalogue, objects []map[string]any, options ownership.CleanOptions) []Object {
	var explained []Object
	for _, o := range catalogue.Clean(objects, options) {
		e := explainer{catalogue.Inspect(o.Source), map[string]ownership.Verdict{}, Object{o.ID, o.Object != nil, o.Reason, o.Verdict, o.Notes, []Field{}}}
		for _, removal := range o.Removed {
			e.removed[removal.Path.Pointer()] = removal.Verdict
		}
		e.walk(nil, o.Source)
		explained = append(explained, e.Object)
	}
	return explained
}

type explainer struct {
	inspection *ownership.Inspection
	removed    map[string]ownership.Verdict
	Object
}

func (e *explainer) walk(path ownership.Path, value any) {
	pointer := path.Pointer()
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch verdict, removed := e.removed[pointer]; {
	case slices.Contains([]string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}, pointer):
	case removed:
		e.Fields = append(e.Fields, Field{path, false, verdict})
	case !e.Travels && (pointer == "/status" || pointer == "/metadata/managedFields"):
		e.Fields = append(e.Fields, Field{path, false, ownership.Verdict{Owner: ownership.Machine, Writer: "API server"}})
	case len(fields)+len(items) > 0:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			e.walk(path.With(name), fields[name])
		}
		for i, item := range items {
			e.walk(path.With(strconv.Itoa(i)), item)
		}
	default:
		e.Fields = append(e.Fields, Field{path, e.Travels, e.inspection.Field(path)})
	}
}
