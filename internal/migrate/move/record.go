package move

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/graft-fleet/graft/pkg/ownership"
)

var recordPath = ownership.Path{"metadata", "annotations", ownership.LastAppliedAnnotation}

// detail is how much of an object its last-applied record holds.
type detail int

const (
	whole detail = iota
	keysOnly
	nameOnly
)

// withRecord returns the object with the record that kubectl apply looks for. It shares most of its content with object.
func withRecord(object map[string]any) map[string]any {
	out, annotations := withOwnAnnotations(object)
	room := validation.TotalAnnotationSizeLimitB - len(ownership.LastAppliedAnnotation)
	for key, value := range annotations {
		text, _ := value.(string)
		room -= len(key) + len(text)
	}
	level := whole
	if ownership.IDOf(object).Kind == "Secret" {
		level = keysOnly
	}
	// Controllers add annotations of their own, which need room too.
	const reserve = 4 << 10
	for ; level <= nameOnly; level++ {
		if raw, err := json.Marshal(recordOf(object, level)); err == nil && (len(raw) < room-reserve || level == nameOnly && len(raw) < room) {
			annotations[ownership.LastAppliedAnnotation] = string(raw) + "\n"
			break
		}
	}
	return out
}

// recordOf returns the object in kubectl's form, which always has annotations.
func recordOf(object map[string]any, level detail) map[string]any {
	record, annotations := withOwnAnnotations(object)
	delete(annotations, ownership.LastAppliedAnnotation)
	switch level {
	case keysOnly:
		for _, field := range []string{"data", "binaryData", "stringData"} {
			if data, isMap := record[field].(map[string]any); isMap {
				blank := make(map[string]any, len(data))
				for key := range data {
					blank[key] = ""
				}
				record[field] = blank
			}
		}
	case nameOnly:
		id := ownership.IDOf(object)
		metadata := map[string]any{"annotations": map[string]any{}, "name": id.Name}
		if id.Namespace != "" {
			metadata["namespace"] = id.Namespace
		}
		return map[string]any{"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}
	case whole:
	}
	return record
}

func withOwnAnnotations(object map[string]any) (out, annotations map[string]any) {
	own := func(parent map[string]any, name string) map[string]any {
		shared, _ := parent[name].(map[string]any)
		fields := make(map[string]any, len(shared)+1)
		maps.Copy(fields, shared)
		parent[name] = fields
		return fields
	}
	out = maps.Clone(object)
	return out, own(own(out, "metadata"), "annotations")
}
