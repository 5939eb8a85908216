package move

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

var recordPath = ownership.Path{"metadata", "annotations", ownership.LastAppliedAnnotation}

// recordOf returns kubectl's last-applied record for the copy, or "" if the source has none. kubectl removes what
// the record has and the next file lacks, so the record must be the source's own, and never the whole object.
func recordOf(it *item) string {
	var record map[string]any
	decoder := json.NewDecoder(strings.NewReader(cluster.Text(it.Source, recordPath...)))
	decoder.UseNumber()
	// Controllers copy their parent's annotations, record included.
	if decoder.Decode(&record) != nil || record["kind"] != it.Source["kind"] {
		return ""
	}
	if ownership.HoldsSecrets(it.Source) {
		blankValues(record, it.Object)
	}
	if it.rules != nil {
		it.rules.Apply(&ownership.Outcome{ID: it.ID, Source: record, Object: record})
	}
	if metadata, _ := record["metadata"].(map[string]any); metadata["name"] == it.ID.Name {
		metadata["name"] = it.id.Name
	}
	raw, _ := json.Marshal(record) // It was decoded from JSON.
	room := annotationRoom(it.Object)
	if len(raw) > room {
		blankValues(record, it.Object)
		raw, _ = json.Marshal(record)
	}
	if len(raw) > room {
		return ""
	}
	return string(raw) + "\n"
}

// blankValues leaves a record the keys, which are all that kubectl needs to prune. An annotation may hold
// a tool's copy of the data, so it keeps its value only if the object shows that anyway.
func blankValues(record, object map[string]any) {
	for _, field := range []string{"data", "binaryData", "stringData"} {
		data, _ := record[field].(map[string]any)
		for key := range data {
			data[key] = ""
		}
	}
	annotations, _ := recordPath[:2].In(record).(map[string]any)
	for key, value := range annotations {
		if value != cluster.Text(object, "metadata", "annotations", key) {
			annotations[key] = ""
		}
	}
}

// withAnnotation returns the object with one more annotation. It shares most of its content with object.
func withAnnotation(object map[string]any, key, value string) map[string]any {
	own := func(parent map[string]any, name string) map[string]any {
		shared, _ := parent[name].(map[string]any)
		fields := make(map[string]any, len(shared)+1)
		maps.Copy(fields, shared)
		parent[name] = fields
		return fields
	}
	out := maps.Clone(object)
	own(own(out, "metadata"), "annotations")[key] = value
	return out
}
