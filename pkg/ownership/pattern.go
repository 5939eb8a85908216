package ownership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// pattern is a name, with an optional "*" at the end for any suffix and an
// optional "*." at the start for any subdomain.
type pattern struct {
	text      string
	literal   string // text without its stars
	subdomain bool
	open      bool // ends in a star
	line      int
}

func (p *pattern) UnmarshalYAML(node *yaml.Node) error {
	var text string
	if err := node.Decode(&text); err != nil {
		return err
	}
	*p = newPattern(text, node.Line)
	if text == "" || strings.Contains(p.literal, "*") {
		return p.invalid(`write a name; "*" may only end it, or start it as "*.domain/"`)
	}
	return nil
}

func newPattern(text string, line int) pattern {
	p := pattern{text: text, line: line, subdomain: strings.HasPrefix(text, "*.") && strings.Contains(text, "/")}
	if p.subdomain {
		text = text[1:]
	}
	p.literal, p.open = strings.CutSuffix(text, "*")
	return p
}

func (p pattern) invalid(remedy string) error {
	return fmt.Errorf("line %d: bad pattern %q: %s", p.line, p.text, remedy)
}

// checkKey refuses a pattern that no label or annotation key could match.
func (p pattern) checkKey() error {
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_./", r)
	}
	switch {
	case strings.ContainsFunc(p.literal, foreign):
		return p.invalid(`a key has only letters, digits and "-_./"; patterns are not regular expressions`)
	case strings.Count(p.literal, "/") > 1 || strings.HasPrefix(p.literal, "/") || strings.Contains(p.literal, "/."):
		return p.invalid(`a key is "name" or "prefix/name", and "prefix/*" matches a whole prefix`)
	case !p.open && (p.literal == "" || strings.HasSuffix(p.literal, "/")):
		return p.invalid(`add a name, or "*" for every name`)
	}
	return nil
}

func (p pattern) matches(name string) bool {
	if p.subdomain {
		at := strings.Index(name, p.literal)
		if at <= 0 || strings.Contains(name[:at], "/") {
			return false
		}
		name = name[at:]
	}
	return name == p.literal || p.open && strings.HasPrefix(name, p.literal)
}

// specificity ranks an exact name above every wildcard, and wildcards by length.
func (p pattern) specificity() int {
	if !p.open && !p.subdomain {
		return 1 << 30
	}
	return len(p.literal)
}

// index finds the rules for a name with a few map probes, however many it holds.
type index[R any] struct {
	byLiteral   map[string][]*entry[R]
	openLengths []int // the distinct lengths of open patterns' literals, ascending
	size        int
}

type entry[R any] struct {
	pattern
	rule            R
	path            string // empty for a built-in rule
	priority, order int
}

func (x *index[R]) add(rule R, path string, priority int, lists ...[]pattern) {
	if x.byLiteral == nil {
		x.byLiteral = map[string][]*entry[R]{}
	}
	for _, p := range slices.Concat(lists...) {
		x.byLiteral[p.literal] = append(x.byLiteral[p.literal], &entry[R]{p, rule, path, priority, x.size})
		x.size++
		if at, known := slices.BinarySearch(x.openLengths, len(p.literal)); p.open && !known {
			x.openLengths = slices.Insert(x.openLengths, at, len(p.literal))
		}
	}
}

// find returns the entries that match name, best first.
func (x *index[R]) find(name string) []*entry[R] {
	found := x.probe(nil, name, false)
	for at := 1; at < strings.IndexByte(name, '/'); at++ {
		if name[at] == '.' {
			found = x.probe(found, name[at:], true)
		}
	}
	slices.SortFunc(found, func(a, b *entry[R]) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), b.specificity()-a.specificity(), a.order-b.order)
	})
	return found
}

func (x *index[R]) probe(found []*entry[R], name string, subdomain bool) []*entry[R] {
	for _, e := range x.byLiteral[name] {
		if e.subdomain == subdomain {
			found = append(found, e)
		}
	}
	for _, length := range x.openLengths {
		if length >= len(name) {
			break
		}
		for _, e := range x.byLiteral[name[:length]] {
			if e.open && e.subdomain == subdomain {
				found = append(found, e)
			}
		}
	}
	return found
}
