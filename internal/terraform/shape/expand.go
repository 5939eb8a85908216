package shape

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Mask marks the part of a state that is configured, and holds none of its values. It is nil for nothing
// and All for a whole value. Otherwise it is a map by attribute or key, or a list by block.
type Mask = any

// All is the mask of a whole value.
const All = true

func maskAt(mask Mask, name string) Mask {
	if mask == All {
		return All
	}
	return schema.As[schema.Values](mask)[name]
}

func maskOfItem(mask Mask, i int) Mask {
	if masks, isList := mask.([]any); isList && i < len(masks) {
		return masks[i]
	} else if mask == All {
		return All
	}
	return nil
}

// Expand returns the API object for the masked part of values. It skips unknown values, so it also validates.
func (n *Node) Expand(values schema.Values, mask Mask) (schema.Values, error) {
	e := &expansion{}
	object := e.object(n, values, mask, nil)
	return object, errors.Join(e.problems...)
}

// Followed returns the API object for all that a state holds, to compare with the live one.
// It has an empty value only where mask says that one is configured.
func (n *Node) Followed(values schema.Values, mask Mask) schema.Values {
	return (&expansion{following: true, empties: true}).object(n, values, mask, nil)
}

// Configured is the masked part of [Node.Followed].
func (n *Node) Configured(values schema.Values, mask Mask) schema.Values {
	return (&expansion{empties: true}).object(n, values, mask, nil)
}

type expansion struct {
	// following takes in what is not masked, and empties the empty values that are.
	following, empties bool
	problems           []error
}

func (e *expansion) object(n *Node, values schema.Values, mask Mask, path schema.Path) schema.Values {
	object := schema.Values{}
	for _, c := range n.Children {
		v, inner := values[c.Name], maskAt(mask, c.Name)
		if v == nil || c.Local || c.ReadOnly || (inner == nil && !e.following) {
			continue
		}
		if c.unset(v) && (!e.empties || inner == nil || c.Kind == schema.Object) {
			continue
		}
		expanded := e.value(c, v, inner, path.With(c.Name))
		fields, isMap := expanded.(schema.Values)
		switch earlier, shared := object[c.API].(schema.Values); {
		case c.API == "":
			maps.Copy(object, fields)
		case shared:
			maps.Copy(earlier, fields)
		case expanded != nil && (!isMap || len(fields) > 0 || c.Kind == schema.Object):
			object[c.API] = expanded
		}
	}
	return object
}

func (e *expansion) value(n *Node, v any, mask Mask, path schema.Path) any {
	if v == (schema.Unknown{}) {
		return nil
	}
	if n.Nesting == schema.Map {
		entries := schema.Values{}
		for key, entry := range schema.As[schema.Values](v) {
			if entry != nil && (e.following || maskAt(mask, key) != nil) {
				entries[key] = e.scalar(n, entry, path.With(schema.Key(key)))
			}
		}
		return entries
	}
	if n.Kind != schema.Object && n.Nesting == schema.One {
		return e.scalar(n, v, path)
	}
	list := []any{}
	for i, item := range items(v) {
		if n.Kind != schema.Object {
			// The predecessor's state has null for an empty string in a list, such as the core API group.
			list = append(list, e.scalar(n, firstSet(item, n.zeroItem()), path))
		} else if inner := maskOfItem(mask, i); inner != nil || e.following {
			list = append(list, e.object(n, schema.As[schema.Values](item), inner, n.itemPath(path, i)))
		}
	}
	if n.Nesting == schema.Set {
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	switch {
	case n.Kind == schema.Object && len(list) == 0:
		return nil
	case n.Kind == schema.Object && !n.repeated:
		return list[0]
	case n.key != "" && !e.empties:
		// An empty block stands for one that is gone.
		return lastOfEachName(n, slices.DeleteFunc(list, func(item any) bool { return schema.Empty(item) }))
	}
	return list
}

func (n *Node) itemPath(path schema.Path, i int) schema.Path {
	if n.Nesting == schema.List {
		return path.With(i)
	}
	return path
}

func (n *Node) zeroItem() any { return (&Node{Field: schema.Field{Kind: n.Kind}}).zero() }

func firstSet(v, fallback any) any {
	if v == nil {
		return fallback
	}
	return v
}

// lastOfEachName drops all but the last variable of one name. That one wins in a container, and an apply takes only one.
func lastOfEachName(n *Node, list []any) []any {
	if n.TypeName != "EnvVar" {
		return list
	}
	var kept []any
	for i, item := range list {
		if !slices.ContainsFunc(list[i+1:], func(later any) bool { return schema.Get(later, "name") == schema.Get(item, "name") }) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (e *expansion) scalar(n *Node, v any, path schema.Path) any {
	if v == (schema.Unknown{}) {
		return nil
	}
	encoded, err := n.encode(v)
	if err != nil {
		e.problems = append(e.problems, &schema.Problem{Path: path, Summary: "Invalid " + n.Name, Detail: err.Error()})
	}
	return encoded
}

// KeepOrder gives each set in an object to send the order that it has in the live one, if its items are the
// same. Another order would restart a workload's pods, or be refused in a field that cannot change.
func (n *Node) KeepOrder(observed *apply.Observed) {
	for _, c := range n.Children {
		o := observed
		if c.API != "" {
			o = observed.At(c.API)
		}
		switch {
		case o == nil || c.Local:
		case c.Nesting == schema.Set:
			if c.Kind != schema.Object && c.same(c.flatten(o.Want, false), c.flatten(o.Live, false)) {
				schema.As[schema.Values](observed.Want)[c.API] = o.Live
			}
		case c.repeated:
			for _, item := range o.Items {
				c.KeepOrder(item)
			}
		default:
			c.KeepOrder(o)
		}
	}
}
