package ownership

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Path locates a value in an object. A step into a list is the item's index.
type Path []string

// Pointer returns the path as a JSON pointer.
func (p Path) Pointer() string {
	var text strings.Builder
	for _, step := range p {
		text.WriteByte('/')
		text.WriteString(strings.ReplaceAll(strings.ReplaceAll(step, "~", "~0"), "/", "~1"))
	}
	return text.String()
}

// String writes the path for people: spec.ports[0].port, metadata.labels["example.com/a"].
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		switch {
		case step != "" && strings.Trim(step, "0123456789") == "":
			text.WriteString("[" + step + "]")
		case step == "" || strings.ContainsAny(step, `./ "[]`):
			text.WriteString("[" + strconv.Quote(step) + "]")
		case text.Len() > 0:
			text.WriteString("." + step)
		default:
			text.WriteString(step)
		}
	}
	return text.String()
}

// MarshalText makes a path a string in JSON.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// With returns a path that is longer by the given steps.
func (p Path) With(steps ...string) Path { return append(slices.Clip(p), steps...) }

// HasPrefix reports whether p is prefix, or lies below it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// In returns the value at the path, or nil.
func (p Path) In(value any) any { return dig(value, p...) }

// Expand returns the paths that value has, of those that p stands for. The step "*" is every item or key.
func (p Path) Expand(value any) []Path { return pathsIn(value, p...) }

// pointer is a JSON pointer in a rule. The step "*" stands for every item or key.
type pointer struct{ steps Path }

func (p *pointer) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode || len(node.Value) < 2 || node.Value[0] != '/' {
		return fmt.Errorf("line %d: bad path %q: write a JSON pointer, such as /spec/ports/*/nodePort", node.Line, node.Value)
	}
	p.steps = strings.Split(node.Value[1:], "/")
	for i, step := range p.steps {
		p.steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return nil
}

// pathsIn returns the paths that steps stand for, and that root has.
func pathsIn(root any, steps ...string) []Path {
	var found []Path
	var walk func(value any, at Path, rest []string)
	walk = func(value any, at Path, rest []string) {
		switch {
		case len(rest) == 0:
			found = append(found, at)
		case rest[0] == "*":
			for i, item := range asList(value) {
				walk(item, at.With(strconv.Itoa(i)), rest[1:])
			}
			for _, name := range slices.Sorted(maps.Keys(asMap(value))) {
				walk(dig(value, name), at.With(name), rest[1:])
			}
		default:
			if next, present := asMap(value)[rest[0]]; present {
				walk(next, at.With(rest[0]), rest[1:])
			} else if item := dig(asList(value), rest[0]); item != nil {
				walk(item, at.With(rest[0]), rest[1:])
			}
		}
	}
	walk(root, nil, steps)
	return found
}

// glob is a shell pattern for a kind, a name or a value. "*" also matches slashes.
type glob string

func (g *glob) UnmarshalYAML(node *yaml.Node) error {
	if _, err := path.Match(node.Value, ""); err != nil || node.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: bad pattern %q: write a text in which * and ? are wildcards", node.Line, node.Value)
	}
	*g = glob(node.Value)
	return nil
}

func (g glob) matches(text string) bool {
	if !strings.ContainsAny(string(g), "*?[") {
		return string(g) == text
	}
	matched, _ := path.Match(strings.ReplaceAll(string(g), "/", "\x00"), strings.ReplaceAll(text, "/", "\x00"))
	return matched
}

func anyMatches(globs []glob, text string) bool {
	return slices.ContainsFunc(globs, func(g glob) bool { return g.matches(text) })
}

// scalarText is a value as a rule would spell it. Maps and lists have no spelling.
func scalarText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case nil, map[string]any, []any:
		return ""
	}
	return fmt.Sprint(value)
}

// cut is a set of paths to leave out of a copy.
type cut struct {
	whole bool
	below map[string]*cut
}

func (c *cut) add(path Path) {
	for _, step := range path {
		if c.below == nil {
			c.below = map[string]*cut{}
		}
		if c.below[step] == nil {
			c.below[step] = &cut{}
		}
		c = c.below[step]
	}
	c.whole = true
}

func (c *cut) covers(path Path) bool {
	for _, step := range path {
		if c = c.step(step); c != nil && c.whole {
			return true
		}
	}
	return false
}

func (c *cut) step(name string) *cut {
	if c == nil {
		return nil
	}
	return c.below[name]
}

// copy returns value without the cut paths, and whether anything is left. What the cut empties goes
// too. What was empty before stays, since {} often has a meaning.
func (c *cut) copy(value any) (any, bool) {
	if c != nil && c.whole {
		return nil, false
	}
	if list, isList := value.([]any); isList {
		out := make([]any, 0, len(list))
		for i, item := range list {
			if item, left := c.step(strconv.Itoa(i)).copy(item); left {
				out = append(out, item)
			}
		}
		return out, len(out) > 0 || len(list) == 0
	}
	fields := asMap(value)
	if fields == nil {
		return value, true
	}
	out := make(map[string]any, len(fields))
	for name, field := range fields {
		if field, left := c.step(name).copy(field); left {
			out[name] = field
		}
	}
	return out, len(out) > 0 || len(fields) == 0
}
