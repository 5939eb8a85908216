package shape

import (
	"maps"
	"reflect"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Yield takes others' keys and blocks out of a plan's mask. The predecessor read them into state, from where
// ignore_changes copies them into the configuration. Once claimed, they would leave with the ignore_changes.
//
// priorMask is that of prior, observed is of the planned [Node.Followed], and ours says what Terraform wrote.
func (n *Node) Yield(planned, prior schema.Values, mask, priorMask Mask, observed *apply.Observed, ours func(*apply.Observed) bool) Mask {
	byName, ok := mask.(schema.Values)
	if !ok {
		return mask
	}
	byName = maps.Clone(byName)
	for _, c := range n.Children {
		v, before, was, o := planned[c.Name], prior[c.Name], maskAt(priorMask, c.Name), observed
		if c.API != "" {
			o = observed.At(c.API)
		}
		// What nobody owns is a webhook's, unless the server computes it.
		theirs := func(o *apply.Observed) bool {
			return o != nil && o.Present && !ours(o) && (!c.Computed || len(o.Owners()) > 0)
		}
		switch inner := byName[c.Name]; {
		case inner == nil || o == nil || o.Atomic():
		case c.Nesting == schema.Map:
			keys := maps.Clone(schema.As[schema.Values](inner))
			maps.DeleteFunc(keys, func(key string, _ any) bool {
				return maskAt(was, key) == nil && schema.Get(v, key) == schema.Get(before, key) && theirs(o.At(key))
			})
			byName[c.Name] = keys
		case c.Kind == schema.Object && c.Name != "metadata" && was == nil && reflect.DeepEqual(v, before) && theirs(o):
			delete(byName, c.Name)
		case c.holdsBlocks() && inner != All && (!c.repeated || o.Keyed()):
			masks, observedItems := slices.Clone(items(inner)), o.Items
			if !c.repeated {
				observedItems = []*apply.Observed{o}
			}
			for i, at := range c.counterparts(items(v), items(before)) {
				if at < 0 || i >= len(masks) {
					continue
				}
				block, old := items(v)[i], items(before)[at]
				if c.repeated && maskOfItem(was, at) == nil && reflect.DeepEqual(block, old) && theirs(c.keyOf(observedItems[i])) {
					masks[i] = nil
				}
				masks[i] = c.Yield(schema.As[schema.Values](block), schema.As[schema.Values](old), masks[i], maskOfItem(was, at), observedItems[i], ours)
			}
			byName[c.Name] = masks
		}
	}
	return byName
}

// keyOf returns the part of a list's item whose owner added the item. Others may own the rest.
func (n *Node) keyOf(item *apply.Observed) *apply.Observed {
	if key := n.Child(n.key); key != nil && item.At(key.API) != nil {
		return item.At(key.API)
	}
	return item
}
