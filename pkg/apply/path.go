package apply

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Path locates a field. It prints as the API server does: .spec.containers[name="app"].image.
type Path fieldpath.Path

// Field returns the path that follows the given map keys.
func Field(names ...string) Path {
	path := make(Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return path
}

// Label returns the path of one label.
func Label(key string) Path { return Field("metadata", "labels", key) }

// Annotation returns the path of one annotation.
func Annotation(key string) Path { return Field("metadata", "annotations", key) }

// Finalizer returns the path of one finalizer.
func Finalizer(name string) Path {
	v := value.NewValueInterface(name)
	return Field("metadata", "finalizers").with(fieldpath.PathElement{Value: &v})
}

func (p Path) String() string { return fieldpath.Path(p).String() }

// MarshalText makes a path a string in JSON.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// HasPrefix reports whether p is prefix, or lies below it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && fieldpath.Path(p[:len(prefix)]).Equals(fieldpath.Path(prefix))
}

// Name returns the last map key of the path, such as a label's key. It is empty for a list item.
func (p Path) Name() string {
	if len(p) == 0 || p[len(p)-1].FieldName == nil {
		return ""
	}
	return *p[len(p)-1].FieldName
}

// Lookup returns the value at the path in an object's content.
func (p Path) Lookup(content map[string]any) (any, bool) {
	var node any = content
	for _, step := range p {
		var found bool
		if node, found = child(node, step); !found {
			return nil, false
		}
	}
	return node, true
}

func (p Path) with(step fieldpath.PathElement) Path { return append(slices.Clip(p), step) }

func child(node any, step fieldpath.PathElement) (any, bool) {
	if step.FieldName != nil {
		fields, _ := node.(map[string]any)
		v, found := fields[*step.FieldName]
		return v, found
	}
	items, _ := node.([]any)
	if i := indexOf(items, step); i >= 0 {
		return items[i], true
	}
	return nil, false
}

// indexOf finds a list item. One that omits a defaulted key field, such as a port's protocol, is the second choice.
func indexOf(items []any, step fieldpath.PathElement) int {
	if step.Value != nil {
		return slices.IndexFunc(items, func(item any) bool { return equal(item, (*step.Value).Unstructured()) })
	}
	if step.Key == nil {
		return -1
	}
	if i := slices.IndexFunc(items, func(item any) bool { return matchKey(item, *step.Key) == keyExact }); i >= 0 {
		return i
	}
	return slices.IndexFunc(items, func(item any) bool { return matchKey(item, *step.Key) == keyDefaulted })
}

type keyMatch int

const (
	keyDiffers keyMatch = iota
	keyDefaulted
	keyExact
)

func matchKey(item any, key value.FieldList) keyMatch {
	fields, _ := item.(map[string]any)
	present := 0
	for _, part := range key {
		v, found := fields[part.Name]
		if !found {
			continue
		}
		if !equal(v, part.Value.Unstructured()) {
			return keyDiffers
		}
		present++
	}
	switch present {
	case len(key):
		return keyExact
	case 0:
		return keyDiffers
	}
	return keyDefaulted
}

// equal compares JSON values, whatever Go types hold their numbers.
func equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}
