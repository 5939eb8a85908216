package ownership

import (
	"slices"
)

// Stored reports whether the object was read from an API server. One that was not is a manifest.
func (in *Inspection) Stored() bool {
	metadata := asMap(in.object.content[metadataField])
	return slices.ContainsFunc([]string{"uid", "resourceVersion", "creationTimestamp", "managedFields"},
		func(field string) bool { return !isBlank(metadata[field]) }) || in.object.lastApplied() != nil
}

// Record returns the object's last-applied record, or nil. The caller must not change it.
func (in *Inspection) Record() map[string]any { return in.object.lastApplied() }

// Field judges any field of the object by those who wrote it, and labels and annotations by the
// catalogue too. It does not say whether the field travels: [Catalogue.Clean] does.
func (in *Inspection) Field(path Path) Verdict {
	if n := len(path); n >= 3 && path[n-3] == metadataField {
		switch path[n-2] {
		case labelsField:
			return in.Nested(path[:n-3]...).Label(path[n-1])
		case annotationsField:
			return in.Nested(path[:n-3]...).Annotation(path[n-1])
		}
	}
	v := in.catalogue.byManagers(in.object.managersAround(path))
	switch {
	case v.Owner == Unknown && in.object.recorded(path):
		v.Owner = Person
		v.Evidence = append(v.Evidence, Evidence{SourceLastApplied, "in the applied manifest"})
	case in.Unowned(path):
		v.Evidence = append(v.Evidence, Evidence{SourceManagedFields, "no manager: a default, or set by the server or by admission"})
	}
	return v
}

// Unowned reports whether the object tracks its writers, and none of them sent the field.
func (in *Inspection) Unowned(path Path) bool {
	return len(in.object.managedFields()) > 0 && len(in.object.managersAround(path)) == 0 && !in.object.recorded(path)
}

// Managers returns the field managers that own a field.
func (in *Inspection) Managers(path Path) []string { return in.object.managersAround(path) }

// managersAround is managersOf, but also credits the owner of an atomic value with what is inside it.
func (o *object) managersAround(path Path) []string {
	var names []string
	for _, set := range o.managedFields() {
		if o.owns(set.tree, path, true) && !slices.Contains(names, set.manager) {
			names = append(names, set.manager)
		}
	}
	return names
}

// recorded reports whether the last-applied record asks for a value at the path.
func (o *object) recorded(path Path) bool {
	var value, record any = o.content, o.lastApplied()
	for _, step := range path {
		value = dig(value, step)
		if items, isList := record.([]any); isList {
			record = o.sameItem(items, value)
		} else {
			record = dig(record, step)
		}
	}
	// A zero port or an empty address asks the server to pick one.
	return record != nil && (record != "" && record != float64(0) || scalarText(record) == scalarText(value))
}

// choice is what the evidence says of a field that either a person or the platform may have set.
type choice int

const (
	unsure choice = iota
	chosen
	unchosen
)

func (in *Inspection) choiceOf(path Path) (choice, Evidence) {
	switch {
	case !in.Stored():
		return chosen, Evidence{}
	case in.object.recorded(path):
		return chosen, Evidence{SourceLastApplied, "in the applied manifest"}
	case len(in.object.managedFields()) > 0:
		managers := in.object.managersOf(path)
		if len(managers) == 0 {
			return unchosen, Evidence{SourceManagedFields, "no manager sent it"}
		}
		v := in.catalogue.byManagers(managers)
		if v.Owner == Machine {
			return unchosen, v.Evidence[0]
		}
		return chosen, v.Evidence[0]
	case in.object.lastApplied() != nil:
		return unchosen, Evidence{SourceLastApplied, "not in the applied manifest"}
	}
	return unsure, Evidence{SourceManagedFields, "absent, and so is the last-applied record"}
}

// authored reports whether a person is known to have written the object's content, and not merely a label.
func (in *Inspection) authored() bool {
	// Controllers copy their parent's annotations, record included.
	record := in.object.lastApplied()
	if record != nil && record["kind"] == in.object.kind() && dig(record, metadataField, "name") == in.metadata["name"] {
		return true
	}
	return slices.ContainsFunc(in.object.managedFields(), func(set fieldSet) bool {
		return set.hasContent() && in.catalogue.FieldManager(set.manager).Owner == Person
	})
}

func (s fieldSet) hasContent() bool {
	for name := range s.tree {
		if name != "f:metadata" && name != "f:status" {
			return true
		}
	}
	return false
}

func (in *Inspection) hasManager(manager pattern) bool {
	return slices.ContainsFunc(in.object.managedFields(), func(set fieldSet) bool { return manager.matches(set.manager) })
}
