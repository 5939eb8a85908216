package ownership

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/graft-fleet/graft/pkg/yamltext"
)

const (
	formatVersion = 1
	maxRulesBytes = 4 << 20
)

// rulesFile is the format of the built-in catalogue and of users' files.
type rulesFile struct {
	Version  int            `yaml:"version"`
	Metadata []*keyRule     `yaml:"metadata"`
	Managers []*managerRule `yaml:"managers"`
	Objects  []*objectRule  `yaml:"objects"`
	Fields   []*fieldRule   `yaml:"fields"`

	path string
}

type keyRule struct {
	Owner         Owner      `yaml:"owner"`
	Writer        string     `yaml:"writer"`
	Reason        string     `yaml:"reason"`
	Unverified    bool       `yaml:"unverified"`
	Informational bool       `yaml:"informational"`
	Priority      int        `yaml:"priority"`
	When          *condition `yaml:"when"`
	Keys          []pattern  `yaml:"keys"`
	Labels        []pattern  `yaml:"labels"`
	Annotations   []pattern  `yaml:"annotations"`
}

type managerRule struct {
	Owner      Owner     `yaml:"owner"`
	Writer     string    `yaml:"writer"`
	Unverified bool      `yaml:"unverified"`
	Names      []pattern `yaml:"names"`
}

func readRules(path string) (*rulesFile, error) {
	f, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxRulesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxRulesBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB; split it", maxRulesBytes>>20)
	}
	file, err := parseRules(data)
	if err != nil {
		return nil, err
	}
	file.path = path
	return file, nil
}

func parseRules(raw []byte) (*rulesFile, error) {
	data, err := yamltext.Decode(raw)
	var roots []*yaml.Node
	if err == nil {
		roots, err = yamltext.Parse(data)
	}
	if err = cmp.Or(err, yamltext.CheckAliases(data), checkWidth(roots)); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var file *rulesFile
	for {
		var doc *rulesFile
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && file == nil:
			return nil, fmt.Errorf(`line 1: the file is empty; start it with "version: %d"`, formatVersion)
		case errors.Is(err, io.EOF):
			return file, file.validate(data)
		case doc != nil && doc.Version > formatVersion: // Explains any unknown fields, so it comes first.
			return nil, fmt.Errorf("line %d: version %d needs a newer graft; this one reads version %d",
				lineOf(data, 0, "version", -1), doc.Version, formatVersion)
		case err != nil:
			return nil, inUsersTerms(err)
		case doc != nil && file != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; merge it into the first, or give it its own file",
				lineOf(data, 1, "", -1))
		case doc != nil:
			file = doc
		}
	}
}

// checkWidth refuses a map that no rule could be, as the decoder compares each of its keys with each other.
func checkWidth(nodes []*yaml.Node) error {
	const mostKeys = 50
	for _, node := range nodes {
		if node.Kind == yaml.MappingNode && len(node.Content) > 2*mostKeys {
			return fmt.Errorf("line %d: a map with more than %d keys; is this a rules file?", node.Line, mostKeys)
		}
		if err := checkWidth(node.Content); err != nil {
			return err
		}
	}
	return nil
}

// inUsersTerms takes Go's type names out of a decoding error.
func inUsersTerms(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = strings.Join(typeErr.Errors, "; ")
	}
	text = regexp.MustCompile(`mapping key (".*?") already defined at line \d+`).ReplaceAllString(text, "key $1 is given twice")
	return errors.New(strings.NewReplacer(
		"type ownership.", "", "[]*ownership.keyRule", "a list", "[]*ownership.managerRule", "a list",
		"[]*ownership.objectRule", "a list", "[]*ownership.fieldRule", "a list", "[]ownership.glob", "a list", "[]ownership.pointer", "a list",
		"[]ownership.pattern", "a list", "[]ownership.companion", "a list", "[]string", "a list", "ownership.", "",
	).Replace(text))
}

func (f *rulesFile) validate(data []byte) error {
	if f.Version != formatVersion {
		return fmt.Errorf(`line %d: the file needs "version: %d"`, lineOf(data, 0, "version", -1), formatVersion)
	}
	labels, annotations, names := claims{}, claims{}, claims{}
	for i, r := range f.Metadata {
		if problem := r.problem(); problem != "" {
			return fmt.Errorf("line %d: %s", lineOf(data, 0, "metadata", i), problem)
		}
		for _, p := range slices.Concat(r.Keys, r.Labels, r.Annotations) {
			if err := p.checkKey(); err != nil {
				return err
			}
		}
		if err := labels.claim(r.Priority, r.When == nil, r.Keys, r.Labels); err != nil {
			return err
		}
		if err := annotations.claim(r.Priority, r.When == nil, r.Keys, r.Annotations); err != nil {
			return err
		}
	}
	for i, r := range f.Managers {
		if problem := r.problem(); problem != "" {
			return fmt.Errorf("line %d: %s", lineOf(data, 0, "managers", i), problem)
		}
		if err := names.claim(0, true, r.Names); err != nil {
			return err
		}
	}
	return cmp.Or(firstProblem(data, "objects", f.Objects), firstProblem(data, "fields", f.Fields))
}

func firstProblem[R interface{ problem() string }](data []byte, section string, rules []R) error {
	for i, r := range rules {
		if problem := r.problem(); problem != "" {
			return fmt.Errorf("line %d: %s", lineOf(data, 0, section, i), problem)
		}
	}
	return nil
}

func (r *keyRule) problem() string {
	switch {
	case r == nil || len(r.Keys)+len(r.Labels)+len(r.Annotations) == 0:
		return "the rule needs keys, labels or annotations"
	case !slices.Contains([]Owner{Person, Machine, Tracking, OneShot, either}, r.Owner):
		return fmt.Sprintf("owner %q must be person, machine, tracking, one-shot or either", r.Owner)
	case r.Informational && r.Owner != Machine:
		return "informational needs owner machine"
	}
	return ""
}

func (r *managerRule) problem() string {
	switch {
	case r == nil || len(r.Names) == 0:
		return "the rule needs names"
	case !slices.Contains([]Owner{Person, Machine, Unknown}, r.Owner):
		return fmt.Sprintf("a manager's owner %q must be person, machine or unknown", r.Owner)
	}
	return ""
}

// claims holds the lines of the patterns that a file has settled for good, as
// a later rule for one of them could never apply.
type claims map[claimed]int

type claimed struct {
	text     string
	priority int
}

func (c claims) claim(priority int, final bool, lists ...[]pattern) error {
	for _, p := range slices.Concat(lists...) {
		if line, taken := c[claimed{p.text, priority}]; taken {
			return fmt.Errorf("line %d: %q is already decided on line %d; remove one, or put the rule with a condition first",
				p.line, p.text, line)
		}
		if final {
			c[claimed{p.text, priority}] = p.line
		}
	}
	return nil
}

// lineOf locates a section of the nth non-empty document, or an item of that
// section. Strict decoding keeps no positions, so errors parse the file again.
func lineOf(data []byte, nth int, section string, item int) int {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for nth >= 0 {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil || len(doc.Content) == 0 {
			return 1
		}
		if root = doc.Content[0]; root.Kind == yaml.MappingNode {
			nth--
		}
	}
	for i := 0; i+1 < len(root.Content); i += 2 {
		if key, value := root.Content[i], root.Content[i+1]; key.Value == section {
			if item >= 0 && item < len(value.Content) {
				return value.Content[item].Line
			}
			return key.Line
		}
	}
	return root.Line
}
