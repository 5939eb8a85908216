package ownership

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
)

const (
	metadataField    = "metadata"
	labelsField      = "labels"
	annotationsField = "annotations"
)

// object reads the evidence in an object. Whatever is malformed counts as absent.
type object struct {
	content map[string]any

	fieldsOnce, recordOnce sync.Once
	fields                 []fieldSet
	record                 map[string]any
	facts                  sync.Map
}

// fieldSet is one entry of managedFields.
type fieldSet struct {
	manager string
	tree    map[string]any
}

func (o *object) kind() string { return asString(o.content["kind"]) }

func (o *object) controllerKind() string {
	for _, ref := range asList(dig(o.content, metadataField, "ownerReferences")) {
		if dig(ref, "controller") == true {
			return asString(dig(ref, "kind"))
		}
	}
	return ""
}

func (o *object) managedFields() []fieldSet {
	o.fieldsOnce.Do(func() {
		for _, item := range asList(dig(o.content, metadataField, "managedFields")) {
			if tree := asMap(dig(item, "fieldsV1")); len(tree) > 0 {
				o.fields = append(o.fields, fieldSet{asString(dig(item, "manager")), tree})
			}
		}
	})
	return o.fields
}

func (o *object) lastApplied() map[string]any {
	o.recordOnce.Do(func() {
		text := asString(dig(o.content, metadataField, annotationsField, LastAppliedAnnotation))
		if text != "" && json.Unmarshal([]byte(text), &o.record) != nil {
			o.record = nil
		}
	})
	return o.record
}

// managersOf returns the distinct managers that own the field at path.
func (o *object) managersOf(path []string) []string {
	var names []string
	for _, set := range o.managedFields() {
		if o.owns(set.tree, path, false) && !slices.Contains(names, set.manager) {
			names = append(names, set.manager)
		}
	}
	return names
}

// owns walks a fieldsV1 tree beside the value that it describes. An atomic list is owned whole.
// An atomic map looks like one that was sent empty, so the caller says how to take it.
func (o *object) owns(tree map[string]any, path []string, atomicMaps bool) bool {
	var value any = o.content
	for _, step := range path {
		_, isList := value.([]any)
		if len(tree) == 0 && (isList || atomicMaps) {
			return true
		}
		if isList {
			tree = o.itemTree(tree, dig(value, step))
		} else {
			tree = asMap(tree["f:"+step])
		}
		if tree == nil {
			return false
		}
		value = dig(value, step)
	}
	return true
}

// selects reports whether a label selector, or a Service's plain map, needs the label.
func selects(selector any, name, value string) bool {
	if dig(selector, name) == value || dig(selector, "matchLabels", name) == value {
		return true
	}
	return slices.ContainsFunc(asList(dig(selector, "matchExpressions")), func(term any) bool {
		operator := dig(term, "operator")
		return dig(term, "key") == name && (operator == "In" || operator == "Exists")
	})
}

// dig follows map keys and list indexes, and returns nil where they lead nowhere.
func dig(value any, path ...string) any {
	for _, step := range path {
		list, isList := value.([]any)
		if !isList {
			value = asMap(value)[step]
			continue
		}
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(list) {
			return nil
		}
		value = list[i]
	}
	return value
}

func asMap(value any) map[string]any {
	if typed, ok := value.(map[string]string); ok { // Objects built in Go often hold labels so.
		m := make(map[string]any, len(typed))
		for k, v := range typed {
			m[k] = v
		}
		return m
	}
	m, _ := value.(map[string]any)
	return m
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

func asString(value any) string {
	text, _ := value.(string)
	return text
}
