package ownership

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// condition limits a rule. Every field that is set must hold, and a list holds
// if any of its items does.
type condition struct {
	Kinds         []string    `yaml:"kinds"`
	ControlledBy  []string    `yaml:"controlledBy"`
	Values        []string    `yaml:"values"`
	Managers      []pattern   `yaml:"managers"`
	With          []companion `yaml:"with"`
	Without       []companion `yaml:"without"`
	Template      *bool       `yaml:"template"`
	InSelector    *bool       `yaml:"inSelector"`
	ManagedFields *bool       `yaml:"managedFields"`
	LastApplied   *bool       `yaml:"lastApplied"`
	Unowned       *bool       `yaml:"unowned"`
}

func (c *condition) holds(k key) bool {
	if c == nil {
		return true
	}
	nested := len(k.path) > 0
	switch {
	case len(c.Kinds) > 0 && (nested || !slices.Contains(c.Kinds, k.object.kind())),
		len(c.ControlledBy) > 0 && (nested || !slices.Contains(c.ControlledBy, k.object.controllerKind())),
		len(c.Values) > 0 && !slices.Contains(c.Values, k.value()),
		len(c.Managers) > 0 && !slices.ContainsFunc(c.Managers, k.writtenBy),
		len(c.With) > 0 && !slices.ContainsFunc(c.With, k.has),
		slices.ContainsFunc(c.Without, k.has),
		c.Template != nil && *c.Template != nested,
		c.InSelector != nil && *c.InSelector != k.inSelector(),
		c.ManagedFields != nil && *c.ManagedFields != (len(k.object.managedFields()) > 0),
		c.LastApplied != nil && *c.LastApplied != k.inRecord(),
		c.Unowned != nil && *c.Unowned != k.unowned():
		return false
	}
	return true
}

// companion is another key of the same metadata block: "pattern" or "pattern=value".
type companion struct {
	key      pattern
	value    string
	hasValue bool
}

func (c *companion) UnmarshalYAML(node *yaml.Node) error {
	var text string
	if err := node.Decode(&text); err != nil {
		return err
	}
	text, c.value, c.hasValue = strings.Cut(text, "=")
	c.key = newPattern(text, node.Line)
	return c.key.checkKey()
}

func (in *Inspection) has(c companion) bool {
	const few = 16
	if len(asMap(in.metadata[labelsField]))+len(asMap(in.metadata[annotationsField])) <= few {
		return in.search(c)
	}
	return remembered(in.object, [2]any{Path(in.path).Pointer(), c}, func() bool { return in.search(c) })
}

func (in *Inspection) search(c companion) bool {
	for _, section := range []string{labelsField, annotationsField} {
		for name, value := range asMap(in.metadata[section]) {
			if c.key.matches(name) && (!c.hasValue || value == c.value) {
				return true
			}
		}
	}
	return false
}
