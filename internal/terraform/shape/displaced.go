package shape

import (
	"maps"
	"reflect"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// An import can leave another's item in a list of the state, ahead of the configured ones. Those then have
// another index than in the configuration, by which alone Terraform knows which of their values are sensitive.

func (n *Node) holdsBlocks() bool {
	return !n.Local && n.Kind == schema.Object && n.Nesting != schema.Set
}

// displacing reports whether the list's item i is not configured, and a later one is.
func (n *Node) displacing(mask Mask, i int) bool {
	masks, _ := mask.([]any)
	return n.key != "" && i < len(masks) && masks[i] == nil && slices.ContainsFunc(masks[i:], func(m Mask) bool { return m != nil })
}

// Withhold returns a plan without its changes to lists whose items are displaced, and the names of those lists.
func (n *Node) Withhold(planned, prior schema.Values, mask Mask) (shown schema.Values, lists []string) {
	shown = maps.Clone(planned)
	for _, c := range n.Children {
		inner, blocks, before := maskAt(mask, c.Name), slices.Clone(items(planned[c.Name])), items(prior[c.Name])
		if !c.holdsBlocks() || inner == nil || len(blocks) == 0 || reflect.DeepEqual(planned[c.Name], prior[c.Name]) {
			continue
		}
		paired := make([]bool, len(before))
		for i, block := range blocks {
			if c.displacing(inner, i) {
				blocks, lists = before, append(lists, c.Name)
				break
			}
			if at := (planning{Node: c}).counterpart(block, i, before, paired); at >= 0 {
				var within []string
				blocks[i], within = c.Withhold(schema.As[schema.Values](block), schema.As[schema.Values](before[at]), maskOfItem(inner, i))
				paired[at], lists = true, append(lists, within...)
			}
		}
		shown[c.Name] = c.pack(blocks)
	}
	return shown, lists
}

// Align drops the items that displace configured ones from a state and its mask. They stay in the object.
func (n *Node) Align(values schema.Values, mask Mask) (schema.Values, Mask) {
	byName, ok := mask.(schema.Values)
	if !ok {
		return values, mask
	}
	values, byName = maps.Clone(values), maps.Clone(byName)
	for _, c := range n.Children {
		inner, listed := byName[c.Name].([]any)
		if !c.holdsBlocks() || !listed || len(items(values[c.Name])) == 0 {
			continue
		}
		var blocks, masks []any
		for i, block := range items(values[c.Name]) {
			if !c.displacing(inner, i) {
				aligned, alignedMask := c.Align(schema.As[schema.Values](block), maskOfItem(inner, i))
				blocks, masks = append(blocks, aligned), append(masks, alignedMask)
			}
		}
		values[c.Name], byName[c.Name] = c.pack(blocks), masks
	}
	return values, byName
}
