package shape

import (
	"reflect"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Flatten returns all of an API object as Terraform values. With zeros, an absent field gets its type's empty value.
func (n *Node) Flatten(object schema.Values, zeros bool) schema.Values {
	values := make(schema.Values, len(n.Children))
	for _, c := range n.Children {
		if !c.Local {
			values[c.Name] = c.flatten(c.in(object), zeros)
		}
	}
	return values
}

// in returns the node's value in its parent's.
func (n *Node) in(parent any) any {
	if n.API == "" {
		return parent
	}
	fields, _ := parent.(schema.Values)
	return fields[n.API]
}

func (n *Node) flatten(live any, zeros bool) any {
	switch {
	case n.Kind == schema.Object:
		var objects []any
		for _, item := range items(live) {
			objects = append(objects, n.Flatten(schema.As[schema.Values](item), zeros))
		}
		return n.pack(objects)
	case live == nil && zeros:
		return n.zero()
	case live == nil || n.Nesting == schema.One:
		return n.decode(live)
	case n.Nesting == schema.Map:
		entries := schema.Values{}
		for key, entry := range schema.As[schema.Values](live) {
			entries[key] = n.decode(entry)
		}
		return entries
	}
	list := []any{}
	for _, item := range items(live) {
		list = append(list, n.decode(item))
	}
	return list
}

// Refresh brings a state up to date, and returns it with its mask. observed is of [Node.Followed].
//
// Single values follow the live object, in the state's spelling where they mean the same. Keys and blocks
// that the state lacks stay out of it, unless the cluster computes them.
func (n *Node) Refresh(values schema.Values, mask Mask, observed *apply.Observed) (schema.Values, Mask) {
	fresh, freshMask := make(schema.Values, len(n.Children)), schema.Values{}
	for _, c := range n.Children {
		prior, inner, o := values[c.Name], maskAt(mask, c.Name), observed
		if c.API != "" {
			o = observed.Fields[c.API]
		}
		live := c.in(observed.Live)
		switch {
		case c.Local:
			fresh[c.Name] = prior
		case c.ReadOnly || prior == schema.Unknown{}:
			fresh[c.Name] = c.flatten(live, c.Kind == schema.String && !c.keepsZero || c.ReadOnly)
		case c.Kind == schema.Object && c.Nesting != schema.Set:
			fresh[c.Name], inner = c.refreshBlocks(prior, inner, o, live)
		case c.Nesting == schema.Map:
			fresh[c.Name] = c.refreshMap(prior, inner, o, live)
		default:
			fresh[c.Name] = c.refreshWhole(prior, o, live)
		}
		if configured := maskAt(mask, c.Name); c.Nesting == schema.List && c.repeated && configured != nil && o != nil && !o.Keyed() && o.Changed() {
			fresh[c.Name], inner = c.conceal(fresh[c.Name], inner, values, configured)
		}
		if inner != nil {
			freshMask[c.Name] = inner
		}
	}
	if mask == nil && len(freshMask) == 0 {
		return fresh, nil
	}
	return fresh, freshMask
}

// conceal hides the texts that drift has moved into a list without keys, from it or from the rest of parent,
// the prior block around it. The next apply then replaces all of the list.
func (n *Node) conceal(fresh any, freshMask Mask, parent schema.Values, mask Mask) (any, Mask) {
	prior, e := parent[n.Name], &expansion{empties: true}
	if schema.Holds(prior, schema.Hidden) {
		return prior, All // What was hidden stays so until the apply.
	}
	if len(items(fresh)) == len(items(prior)) && reflect.DeepEqual(e.value(n, fresh, mask, nil), e.value(n, prior, mask, nil)) {
		return fresh, freshMask
	}
	if concealed := schema.Conceal(fresh, prior, parent); schema.Holds(concealed, schema.Hidden) {
		return concealed, All
	}
	return fresh, freshMask
}

func (n *Node) refreshWhole(prior any, o *apply.Observed, live any) any {
	if (o != nil && !o.Changed()) || (o == nil && (live == nil || n.Kind == schema.Object)) {
		return prior
	}
	if o != nil && n.Kind == schema.Object && o.Keyed() {
		// The items have keys, so others' items can be left out.
		var own []any
		for _, item := range o.Items {
			if item.Present {
				own = append(own, item.Live)
			}
		}
		live = own
	}
	if fresh := n.flatten(live, false); !n.same(fresh, prior) {
		return fresh
	}
	return prior
}

func (n *Node) refreshMap(prior any, mask Mask, o *apply.Observed, live any) any {
	entries, fresh := schema.As[schema.Values](prior), schema.Values{}
	if n.Computed && mask == nil && live != nil {
		return n.flatten(live, false)
	}
	if len(entries) == 0 {
		return prior
	}
	for key, v := range entries {
		switch entry := o.At(key); {
		case entry == nil || !entry.Drifted || n.sameScalar(v, n.decode(entry.Live)):
			fresh[key] = v
		case entry.Present:
			fresh[key] = n.decode(entry.Live)
		}
	}
	return fresh
}

func (n *Node) refreshBlocks(prior any, mask Mask, o *apply.Observed, live any) (any, Mask) {
	blocks := items(prior)
	switch {
	case len(blocks) == 0 && n.Computed:
		return n.flatten(live, false), nil
	case len(blocks) == 0 || o == nil:
		return prior, mask
	case o.Drifted && n.repeated && mask != nil:
		// The list is atomic and has another length, so the next apply replaces all of it.
		fresh := n.flatten(live, false)
		return fresh, slices.Repeat([]any{schema.Values{}}, len(items(fresh)))
	case o.Drifted || (!o.Present && !n.repeated && o.Changed()):
		return n.flatten(live, false), nil
	}
	observed := o.Items
	if !n.repeated {
		observed = []*apply.Observed{o}
	}
	var fresh, masks []any
	for i, item := range observed {
		if item.Present || !item.Drifted {
			block, inner := n.Refresh(schema.As[schema.Values](blocks[i]), maskOfItem(mask, i), item)
			if name, named := schema.Unmoved(block["name"]).(string); named && item.Moved && inner != nil {
				block["name"] = name + schema.Moved
			} else if named {
				block["name"] = name
			}
			fresh, masks = append(fresh, block), append(masks, inner)
		} else if maskOfItem(mask, i) != nil || slices.ContainsFunc(observed[i:], func(later *apply.Observed) bool { return later.Present }) {
			// An empty block keeps the place. Terraform marks sensitive values by index, so none may move up.
			fresh, masks = append(fresh, schema.Values{}), append(masks, schema.Values{})
		}
	}
	if !slices.ContainsFunc(masks, func(inner Mask) bool { return inner != nil }) {
		return n.pack(fresh), nil
	}
	return n.pack(fresh), masks
}

// Infer returns the mask of the values in a state that owned vouches for. It is for state that came without
// one. Empty values stay out, since the predecessor stored one for each attribute that was not configured.
func (n *Node) Infer(values schema.Values, observed *apply.Observed, owned func(*apply.Observed) bool) Mask {
	mask := schema.Values{}
	for _, c := range n.Children {
		v, o := values[c.Name], observed
		if c.API != "" {
			o = observed.At(c.API)
		}
		if c.Local || o == nil || schema.Empty(v) {
			continue
		}
		switch {
		case c.repeated && !c.Computed && !o.Keyed() && o.Changed():
			// Whoever changed the list took it from its owner, and it may hold a sensitive item.
			mask[c.Name] = All
		case c.Name != "metadata" && !owned(o):
		case c.Nesting == schema.Map:
			keys := schema.Values{}
			for key := range schema.As[schema.Values](v) {
				if entry := o.At(key); entry != nil && owned(entry) {
					keys[key] = All
				}
			}
			mask[c.Name] = keys
		case c.Kind != schema.Object || c.Nesting == schema.Set:
			mask[c.Name] = All
		case !c.repeated:
			mask[c.Name] = []any{c.Infer(schema.As[schema.Values](items(v)[0]), o, owned)}
		default:
			masks := make([]any, len(items(v)))
			for i, item := range o.Items {
				if owned(c.keyOf(item)) {
					masks[i] = c.Infer(schema.As[schema.Values](items(v)[i]), item, owned)
				}
			}
			mask[c.Name] = masks
		}
	}
	return mask
}
