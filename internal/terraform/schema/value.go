package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// Values are the fields of one object.
type Values = map[string]any

// Unknown is a value that only the apply will tell.
type Unknown struct{}

// Dynamic is the value of an [Any] field, with its type in Terraform's JSON notation.
type Dynamic struct{ Type, Value any }

// Get follows names through objects, dynamic values and the first item of blocks. It returns nil on a miss.
func Get(v any, names ...string) any {
	for _, name := range names {
		v = Plain(v)
		if items, isList := v.([]any); isList && len(items) > 0 {
			v = items[0]
		}
		if v == (Unknown{}) {
			return v
		}
		fields, _ := v.(Values)
		v = fields[name]
	}
	return Plain(v)
}

// As is Get for a value of one type. It returns the zero value for any other.
func As[T any](v any, names ...string) T {
	found, _ := Get(v, names...).(T)
	return found
}

// Strings is Get for a list of strings.
func Strings(v any, names ...string) []string {
	var texts []string
	for _, item := range As[[]any](v, names...) {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Plain returns the content of a dynamic value, and any other value as it is.
func Plain(v any) any {
	if dynamic, ok := v.(Dynamic); ok {
		return Plain(dynamic.Value)
	}
	return v
}

// Known reports whether no part of a value is unknown.
func Known(v any) bool { return !Holds(v, Unknown{}) }

// Holds reports whether v is a single value, or has it as a part.
func Holds(v, single any) bool {
	switch v := Plain(v).(type) {
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return Holds(item, single) })
	case Values:
		for _, field := range v {
			if Holds(field, single) {
				return true
			}
		}
		return false
	default:
		return v == single
	}
}

// Empty reports whether v is null, or the zero value of its type.
func Empty(v any) bool {
	switch v := v.(type) {
	case []any:
		return len(v) == 0
	case Values:
		return len(v) == 0
	}
	return v == nil || reflect.ValueOf(v).IsZero() && v != Unknown{}
}

// JSON returns a known value as Kubernetes clients hold it. Null fields are dropped, since they mean unset.
func JSON(v any) any {
	switch v := Plain(v).(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, _ := v.Float64() // Terraform has parsed it.
		return number
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = JSON(item)
		}
		return items
	case Values:
		fields := make(Values, len(v))
		for name, field := range v {
			if field = JSON(field); field != nil {
				fields[name] = field
			}
		}
		return fields
	default:
		return v
	}
}

// Typed makes a dynamic value. It keeps the type like wherever the value still fits it, because
// Terraform finds sensitive parts by paths that differ between maps and objects.
func Typed(v, like any) Dynamic { return Dynamic{Type: typeOf(v, like), Value: v} }

func typeOf(v, like any) any {
	form, inner := splitType(like)
	switch v := v.(type) {
	case string:
		return "string"
	case bool:
		return "bool"
	case int64, float64, json.Number:
		return "number"
	case []any:
		types := make([]any, len(v))
		for i, item := range v {
			types[i] = typeOf(item, partType(form, inner, strconv.Itoa(i)))
		}
		if (form == "list" || form == "set") && allAre(types, inner) {
			return like
		}
		return []any{"tuple", types}
	case Values:
		types := make(Values, len(v))
		for name, field := range v {
			types[name] = typeOf(field, partType(form, inner, name))
		}
		if form == "map" && allAre(slices.Collect(maps.Values(types)), inner) {
			return like
		}
		return []any{"object", types}
	case Dynamic:
		return "dynamic"
	}
	if like == nil {
		return "dynamic"
	}
	return like
}

func allAre(types []any, want any) bool {
	return !slices.ContainsFunc(types, func(t any) bool { return !reflect.DeepEqual(t, want) })
}

func splitType(t any) (form string, inner any) {
	if parts, _ := t.([]any); len(parts) >= 2 {
		form, _ = parts[0].(string)
		return form, parts[1]
	}
	form, _ = t.(string)
	return form, nil
}

// partType returns the type of the part of a collection that has that key or index.
func partType(form string, inner any, key string) any {
	switch form {
	case "object":
		return As[Values](inner)[key]
	case "tuple":
		types := As[[]any](inner)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(types) {
			return types[i]
		}
		return nil
	}
	return inner
}

// MarshalJSON writes the content alone.
func (d Dynamic) MarshalJSON() ([]byte, error) { return json.Marshal(d.Value) }
