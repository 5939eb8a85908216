package ownership

import (
	"fmt"
	"strconv"
	"sync"
)

// builtinRules is catalogue.yaml as static data, since parsing it would triple the crane plugin's run time.
//go:generate go test -run TestCompiledCatalogueIsCurrent -update

var builtin struct {
	once      sync.Once
	catalogue *Catalogue
}

// Catalogue holds the rules for keys, field managers, objects and fields. It never changes.
type Catalogue struct {
	labels, annotations index[*keyRule]
	managers            index[*managerRule]
	objects             []*objectRule
	fields              []*fieldRule
}

// Default returns the built-in catalogue, which is indexed on first use.
func Default() *Catalogue {
	builtin.once.Do(func() { builtin.catalogue = newCatalogue(builtinRules) })
	return builtin.catalogue
}

// Load returns the built-in catalogue extended by the rules files at paths.
// The most specific pattern wins; for equal patterns, the last file does.
func Load(paths ...string) (*Catalogue, error) {
	base := Default()
	if len(paths) == 0 {
		return base, nil
	}
	files := []*rulesFile{builtinRules}
	for _, path := range paths {
		file, err := readRules(path)
		if err != nil {
			return nil, fmt.Errorf("rules file %s: %w", path, err)
		}
		files = append(files, file)
	}
	return newCatalogue(files...), nil
}

func newCatalogue(files ...*rulesFile) *Catalogue {
	c := &Catalogue{}
	// The index prefers what was added first, so later files go in first.
	for i := len(files) - 1; i >= 0; i-- {
		file := files[i]
		for _, r := range file.Metadata {
			c.labels.add(r, file.path, r.Priority, r.Labels, r.Keys)
			c.annotations.add(r, file.path, r.Priority, r.Annotations, r.Keys)
		}
		c.objects, c.fields = append(c.objects, file.Objects...), append(c.fields, file.Fields...)
		for _, r := range file.Managers {
			c.managers.add(r, file.path, 0, r.Names)
		}
	}
	return c
}

// FieldManager judges a manager's name from managedFields. Tools that carry
// people's manifests count as [Person]; a name that is not listed is [Unknown].
func (c *Catalogue) FieldManager(name string) Verdict {
	v := Verdict{Owner: Unknown, Evidence: []Evidence{{SourceManagedFields, "manager " + strconv.Quote(name)}}}
	if found := c.managers.find(name); len(found) > 0 {
		r := found[0].rule
		v.Owner, v.Writer, v.Unverified = r.Owner, r.Writer, r.Unverified
	}
	return v
}

// Returns reports whether a manager is known to come back to the fields that it wrote, as a machine or a
// deployment tool does, and a single command does not.
func (c *Catalogue) Returns(manager string) bool {
	v := c.FieldManager(manager)
	return v.Owner == Machine || v.Owner == Person && v.Writer != "kubectl" && v.Writer != "oc"
}
