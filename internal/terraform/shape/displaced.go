package shape

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// An import can leave the items of a list at other indexes than the configuration has, by which alone Terraform
// knows which of their values are sensitive.

// Displaced is such a list.
type Displaced struct {
	Name string
	// Changed says that the plan changes the list, and Confidential that a displaced item has one of the confidential attributes.
	Changed, Confidential bool
}

// confidential attributes are those of a list's items that take free text or an address, and so may hold a secret.
// To count names, paths and numbers too would refuse each import of ports or mounts in another order.
var confidential = strings.Fields("value values args command image reference url repository host server volume_attributes options expression")

func (n *Node) confidential(v any) bool {
	if n.Kind != schema.Object {
		return slices.Contains(confidential, n.Name) && !schema.Empty(v)
	}
	return slices.ContainsFunc(items(v), func(block any) bool {
		return slices.ContainsFunc(n.Children, func(c *Node) bool { return c.confidential(schema.Get(block, c.Name)) })
	})
}

func (n *Node) holdsBlocks() bool {
	return !n.Local && n.Kind == schema.Object && n.Nesting != schema.Set
}

// displacing reports whether the list's item i is not configured, and a later one is.
func (n *Node) displacing(mask Mask, i int) bool {
	masks, _ := mask.([]any)
	return n.key != "" && i < len(masks) && masks[i] == nil && slices.ContainsFunc(masks[i:], func(m Mask) bool { return m != nil })
}

// counterparts returns, for each planned block, the index of the prior one that it continues, or -1.
func (n *Node) counterparts(planned, prior []any) []int {
	found, paired := make([]int, len(planned)), make([]bool, len(prior))
	for i, block := range planned {
		if found[i] = (planning{Node: n}).counterpart(block, i, prior, paired); found[i] >= 0 {
			paired[found[i]] = true
		}
	}
	return found
}

// displaced reports whether a list is displaced in parent, the planned block around it. Imported state has
// no marks of its own, so there an item counts that merely moves.
func (n *Node) displaced(parent schema.Values, prior any, mask Mask, imported bool) (displaced, confidential bool) {
	planned := parent[n.Name]
	if n.key == "" {
		displaced = imported && n.repeated && n.confidential(prior) && schema.Holds(schema.Conceal(prior, planned, parent), schema.Hidden)
		return displaced, displaced
	}
	configured := 0
	for i, at := range n.counterparts(items(planned), items(prior)) {
		if maskOfItem(mask, i) == nil {
			continue
		}
		moved := at >= 0 && at != configured && imported && n.confidential(items(prior)[at])
		confidential = confidential || moved || (i != configured && n.confidential(items(planned)[i]))
		displaced = displaced || moved || i != configured
		configured++
	}
	return displaced, confidential
}

// Withhold returns a plan without its changes to displaced lists, and those lists.
func (n *Node) Withhold(planned, prior schema.Values, mask Mask, imported bool) (shown schema.Values, lists []Displaced) {
	shown = maps.Clone(planned)
	for _, c := range n.Children {
		inner, blocks, before := maskAt(mask, c.Name), slices.Clone(items(planned[c.Name])), prior[c.Name]
		if c.Local || inner == nil || len(blocks) == 0 || c.Nesting == schema.Set || c.Nesting == schema.Map {
			continue
		}
		if displaced, confidential := c.displaced(planned, before, inner, imported); displaced {
			lists = append(lists, Displaced{Name: c.Name, Changed: !reflect.DeepEqual(planned[c.Name], before), Confidential: confidential})
			shown[c.Name] = before
		} else if c.holdsBlocks() {
			for i, at := range c.counterparts(blocks, items(before)) {
				if at >= 0 {
					var within []Displaced
					blocks[i], within = c.Withhold(schema.As[schema.Values](blocks[i]), schema.As[schema.Values](items(before)[at]), maskOfItem(inner, i), imported)
					lists = append(lists, within...)
				}
			}
			shown[c.Name] = c.pack(blocks)
		}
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
