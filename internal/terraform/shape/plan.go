package shape

import (
	"maps"
	"reflect"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Planned is a planned value. It is the prior one itself if the configuration asks for no change.
type Planned struct {
	Value any
	// Mask marks what is configured now. Replaced marks, in the prior value, what was or is configured.
	Mask, Replaced Mask
}

// Plan merges a configuration into a state. What is not configured keeps its prior value, unless mask
// says that it was configured before. A mask from [Node.Infer] also covers the server's defaults, so pass inferred.
func (n *Node) Plan(config, prior schema.Values, mask Mask, inferred bool) Planned {
	values, next, replaced := make(schema.Values, len(n.Children)), schema.Values{}, schema.Values{}
	for _, c := range n.Children {
		p := planning{Node: c, config: config[c.Name], prior: prior[c.Name], mask: maskAt(mask, c.Name), fresh: prior == nil, inferred: inferred}
		if inferred && schema.Empty(p.config) && (c.Computed || c.serverMade(p.prior)) {
			p.mask = nil
		}
		planned := p.plan()
		if values[c.Name] = planned.Value; planned.Mask != nil {
			next[c.Name] = planned.Mask
		}
		if planned.Replaced != nil {
			replaced[c.Name] = planned.Replaced
		}
	}
	return Planned{Value: values, Mask: next, Replaced: replaced}
}

// serverMade reports whether a block is one that the server adds to any object that lacks it.
func (n *Node) serverMade(v any) bool {
	if n.Kind != schema.Object || n.repeated {
		return false
	}
	expanded := (&expansion{}).value(n, v, All, nil)
	return n.TypeName == "StatefulSetUpdateStrategy" || n.TypeName == "RollingUpdateStatefulSetStrategy" || schema.Empty(expanded)
}

type planning struct {
	*Node
	config, prior any
	mask          Mask
	// fresh says that the block around the node is new.
	fresh, inferred bool
}

func (p planning) plan() Planned {
	switch {
	case p.WriteOnly:
		return Planned{}
	case p.ReadOnly || (p.Local && p.Computed):
		p.Node, p.mask = p.With("", func(n *Node) { n.Computed = true }), nil
		return p.unconfigured()
	case p.Local:
		return p.local()
	case p.config == schema.Unknown{}:
		return Planned{Value: p.config}
	case p.Nesting == schema.Map:
		return p.entries()
	case p.Kind == schema.Object && p.Nesting == schema.Set:
		return p.setOfBlocks()
	case p.Kind == schema.Object:
		return p.blocks()
	}
	return p.attribute()
}

func (p planning) local() Planned {
	v := firstSet(p.config, p.Default)
	if !p.fresh && schema.Empty(v) && schema.Empty(p.prior) {
		v = p.prior
	}
	return Planned{Value: v}
}

func (p planning) unconfigured() Planned {
	removed := p.mask != nil && !p.unset(p.prior) && (!p.inferred || !schema.Empty(p.prior))
	switch {
	case p.sticky && removed:
		return Planned{Value: p.prior, Mask: p.mask, Replaced: p.mask}
	case p.Computed && (p.fresh || removed):
		return Planned{Value: schema.Unknown{}, Replaced: p.mask}
	case p.fresh || removed:
		return Planned{Value: p.config, Replaced: p.mask}
	}
	return Planned{Value: p.prior}
}

func (p planning) attribute() Planned {
	v := p.config
	if v == nil || v == "" {
		// A default does not reach into an object that was made without it: that would restart its pods, or replace it.
		if v = p.Default; !p.fresh && p.mask == nil && p.unset(p.prior) {
			v = nil
		}
	}
	if v == nil || (p.Nesting != schema.One && schema.Empty(v)) {
		planned := p.unconfigured()
		if p.config != nil && !p.Computed && p.unset(planned.Value) {
			planned.Mask = All
		}
		return planned
	}
	if !p.fresh && p.same(v, p.prior) {
		if v = p.prior; p.scaled && p.mask == nil {
			return Planned{Value: v}
		}
	}
	return Planned{Value: v, Mask: All, Replaced: All}
}

func (p planning) entries() Planned {
	config, prior := schema.As[schema.Values](p.config), schema.As[schema.Values](p.prior)
	if len(config) == 0 && (p.fresh || p.mask == nil || p.sticky) {
		return p.unconfigured()
	}
	planned, mask, replaced := schema.Values{}, schema.Values{}, schema.Values{}
	for key, v := range prior {
		if maskAt(p.mask, key) == nil {
			planned[key] = v
		} else {
			replaced[key] = All
		}
	}
	for key, v := range config {
		if v == nil {
			continue
		}
		if planned[key], mask[key] = v, All; p.sameScalar(v, prior[key]) {
			planned[key] = prior[key]
		}
	}
	if maps.Equal(planned, prior) && !p.fresh {
		return Planned{Value: p.prior, Mask: mask, Replaced: replaced}
	}
	return Planned{Value: planned, Mask: mask, Replaced: replaced}
}

func (p planning) setOfBlocks() Planned {
	if schema.Empty(p.config) {
		return p.unconfigured()
	}
	var blocks []any
	for _, block := range items(p.config) {
		if block == (schema.Unknown{}) {
			return Planned{Value: block}
		}
		blocks = append(blocks, p.Plan(schema.As[schema.Values](block), nil, nil, false).Value)
	}
	if p.same(blocks, p.prior) {
		return Planned{Value: p.prior, Mask: All, Replaced: All}
	}
	return Planned{Value: blocks, Mask: All, Replaced: p.mask}
}

func (p planning) blocks() Planned {
	config, prior := p.spreadOut(items(p.config)), items(p.prior)
	if len(config) == 0 && (p.fresh || p.mask == nil || (p.Computed && len(prior) > 0)) {
		return p.unconfigured()
	}
	var blocks, masks []any
	replaced := make([]any, len(prior))
	paired := make([]bool, len(prior))
	for i, block := range config {
		if !p.fresh && i < len(prior) && p.key != "" && schema.Get(block, p.key) == nil && reflect.DeepEqual(block, prior[i]) {
			// ignore_changes has copied the empty block that stands for one that is gone.
			blocks, masks, paired[i] = append(blocks, block), append(masks, schema.Values{}), true
			continue
		}
		if block == (schema.Unknown{}) {
			return Planned{Value: block}
		}
		var before schema.Values
		var mask Mask
		at := p.counterpart(block, i, prior, paired)
		if at >= 0 {
			before, mask, paired[at] = schema.As[schema.Values](prior[at]), maskOfItem(p.mask, at), true
		}
		planned := p.Plan(schema.As[schema.Values](block), before, mask, p.inferred)
		if blocks, masks = append(blocks, planned.Value), append(masks, planned.Mask); at >= 0 {
			replaced[at] = planned.Replaced
		}
	}
	for i, block := range prior {
		switch mask := maskOfItem(p.mask, i); {
		case paired[i]:
		case mask != nil:
			replaced[i] = mask
		case p.key != "" || len(config) == 0:
			at := min(i, len(blocks))
			blocks, masks = slices.Insert(blocks, at, block), slices.Insert(masks, at, nil)
		}
	}
	planned := Planned{Value: p.pack(blocks), Replaced: replaced}
	if len(config) > 0 {
		planned.Mask = masks
	}
	if !p.fresh && reflect.DeepEqual(blocks, prior) {
		planned.Value = p.prior
	}
	return planned
}

// counterpart returns the index of the prior block that a configured one continues, or -1.
func (p planning) counterpart(block any, i int, prior []any, paired []bool) int {
	if p.key == "" || !schema.Known(schema.Get(block, p.key)) {
		if i < len(prior) && !paired[i] {
			return i
		}
		return -1
	}
	for at, before := range prior {
		if !paired[at] && schema.Unmoved(schema.Get(before, p.key)) == schema.Unmoved(schema.Get(block, p.key)) {
			return at
		}
	}
	return -1
}

// spreadOut gives each inner block of a spreading list an outer one of its own.
func (p planning) spreadOut(blocks []any) []any {
	if !p.spread || slices.Contains(blocks, any(schema.Unknown{})) {
		return blocks
	}
	var spread []any
	for _, block := range blocks {
		for _, name := range []string{"secret", "config_map", "downward_api", "service_account_token", "cluster_trust_bundle", "pod_certificate"} {
			for _, inner := range items(schema.Get(block, name)) {
				spread = append(spread, schema.Values{name: []any{inner}})
			}
		}
	}
	return spread
}
