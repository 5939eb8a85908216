// Package propagation copies the labels and annotations that a source object lists to its target:
// from a Secret to its Cluster, and from a preset to its Plugins.
package propagation

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Record lists the keys that were copied to an object. Greenhouse removes stale keys by it, so graft keeps it current.
type Record struct {
	LabelKeys      []string `json:"labelKeys,omitempty"`
	AnnotationKeys []string `json:"annotationKeys,omitempty"`
}

// RecordOf returns an object's record. One that cannot be parsed counts as empty.
func RecordOf(obj metav1.Object) Record {
	var record Record
	if json.Unmarshal([]byte(obj.GetAnnotations()[greenhouse.AnnotationPropagationRecord]), &record) != nil {
		return Record{}
	}
	return record
}

// Split returns the entries of a comma-separated list.
func Split(list string) []string {
	var entries []string
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Matches reports whether a pattern, which is a key or "prefix/*", covers a key.
func Matches(pattern, key string) bool {
	if strings.HasSuffix(pattern, "/*") {
		return strings.HasPrefix(key, strings.TrimSuffix(pattern, "*"))
	}
	return pattern == key
}

// From returns the labels and annotations that a source gives its target, with their record. Neither map is nil.
func From(source metav1.Object) (labels, annotations map[string]string) {
	labels, annotations = map[string]string{}, map[string]string{}
	patterns := Split(source.GetAnnotations()[greenhouse.AnnotationPropagateLabels])
	for key, value := range source.GetLabels() {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, key) }) {
			labels[key] = value
		}
	}
	for _, key := range Split(source.GetAnnotations()[greenhouse.AnnotationPropagateAnnotations]) {
		// A Secret's last-applied record holds its data, which the target's readers may not see.
		if value, found := source.GetAnnotations()[key]; found && key != greenhouse.AnnotationPropagationRecord && key != ownership.LastAppliedAnnotation {
			annotations[key] = value
		}
	}
	if len(labels)+len(annotations) > 0 {
		record, _ := json.Marshal(Record{slices.Sorted(maps.Keys(labels)), slices.Sorted(maps.Keys(annotations))}) // Strings always encode.
		annotations[greenhouse.AnnotationPropagationRecord] = string(record)
	}
	return labels, annotations
}

// Adoption takes over the keys that another writer's record lists on a target, so that stale ones can go.
func Adoption(target metav1.Object, manager string) apply.Adoption {
	record := RecordOf(target)
	recordPath := apply.Annotation(greenhouse.AnnotationPropagationRecord)
	adoption := apply.Adoption{Fields: []apply.Path{recordPath}}
	for _, key := range record.LabelKeys {
		adoption.Fields = append(adoption.Fields, apply.Label(key))
	}
	for _, key := range record.AnnotationKeys {
		adoption.Fields = append(adoption.Fields, apply.Annotation(key))
	}
	if slices.Contains(apply.Owners(target, recordPath), manager) {
		// The record is the manager's own, so any other owner of its keys is a person, or Greenhouse after a return to it.
		adoption.Managers = []string{ownership.ManagerGreenhouse}
	}
	return adoption
}
