package ownership

import (
	"cmp"
	"fmt"
	"slices"
)

// Inspection judges the keys of one metadata block of an object.
type Inspection struct {
	catalogue *Catalogue
	object    *object
	path      []string // to the parent of metadata; empty for the object's own
	metadata  map[string]any

	configuredLabels []string
	certain          bool // Skip the rules that have a condition.
}

// Inspect looks at obj, which must not change while the inspection is in use.
// It reads managedFields and the last-applied record at most once, when first
// needed, and ignores what is malformed in them.
func (c *Catalogue) Inspect(obj map[string]any) *Inspection {
	return &Inspection{catalogue: c, object: &object{content: obj}, metadata: asMap(obj[metadataField])}
}

// Nested inspects the metadata of the template at path, such as "spec",
// "template". A step into a list is its index. Configured keys do not carry over.
func (in *Inspection) Nested(path ...string) *Inspection {
	path = slices.Concat(in.path, path)
	metadata := asMap(dig(dig(in.object.content, path...), metadataField))
	return &Inspection{catalogue: in.catalogue, object: in.object, path: path, metadata: metadata}
}

// WithConfiguredLabels returns an inspection in which the user asked for these
// labels by name, which makes them a person's. Names are exact: a wildcard
// configures nothing.
func (in *Inspection) WithConfiguredLabels(names ...string) *Inspection {
	out := *in
	out.configuredLabels = slices.Concat(in.configuredLabels, names)
	return &out
}

// Label judges a label. The object need not have it.
func (in *Inspection) Label(name string) Verdict {
	k := key{in, labelsField, name}
	v := k.judge(&in.catalogue.labels, in.configuredLabels)
	if len(in.path) > 0 && k.inSelector() {
		v.Selected = true
		v.Evidence = append(v.Evidence, Evidence{SourceSelector, "selects the template by this label"})
	}
	return v
}

// Annotation judges an annotation. The object need not have it.
func (in *Inspection) Annotation(name string) Verdict {
	return key{in, annotationsField, name}.judge(&in.catalogue.annotations, nil)
}

// key is one label or annotation under inspection.
type key struct {
	*Inspection
	section, name string
}

func (k key) judge(rules *index[*keyRule], configured []string) Verdict {
	if slices.Contains(configured, k.name) {
		return Verdict{Owner: Person, Evidence: []Evidence{{SourceConfigured, "asked for by name"}}}
	}
	v := k.catalogue.byManagers(k.managers())
	// Only a rule can show that a machine's label is mere bookkeeping.
	v.Informational = v.Owner == Machine && k.section == labelsField
	for _, match := range rules.find(k.name) {
		r := match.rule
		if k.certain && r.When != nil && r.Owner != Person || !r.When.holds(k) {
			continue
		}
		v.Evidence = slices.Insert(v.Evidence, 0, ruleEvidence(match))
		if r.Owner == either {
			v.Informational = false
			break
		}
		// A rule outranks the managers: they credit a client with the server's
		// defaults, and a deployment tool with its own tracking keys.
		if r.Owner != Person || v.Owner != Person {
			v.Writer = ""
		}
		v.Owner, v.Writer = r.Owner, cmp.Or(r.Writer, v.Writer)
		v.Informational, v.Unverified = r.Informational, r.Unverified
		return v
	}
	if v.Owner == Unknown && k.inRecord() {
		v.Owner = Person
		v.Evidence = append(v.Evidence, Evidence{SourceLastApplied, "in the applied manifest"})
	}
	return v
}

// byManagers gives a key to a machine only if all its managers are machines.
func (c *Catalogue) byManagers(names []string) Verdict {
	claim := func(o Owner) int { return slices.Index([]Owner{Machine, Unknown, Person}, o) }
	v := Verdict{Owner: Unknown}
	for i, name := range names {
		m := c.FieldManager(name)
		if i == 0 || claim(m.Owner) > claim(v.Owner) {
			v.Owner, v.Writer, v.Unverified = m.Owner, m.Writer, m.Unverified
		}
		v.Evidence = append(v.Evidence, m.Evidence...)
	}
	return v
}

func ruleEvidence(match *entry[*keyRule]) Evidence {
	detail := match.text
	if match.path != "" {
		detail = fmt.Sprintf("%s at %s:%d", detail, match.path, match.line)
	}
	if match.rule.Reason != "" {
		detail += ", " + match.rule.Reason
	}
	return Evidence{SourceCatalogue, detail}
}

func (k key) fieldPath() []string {
	return slices.Concat(k.path, []string{metadataField, k.section, k.name})
}

func (k key) value() string { return asString(dig(k.metadata, k.section, k.name)) }

func (k key) managers() []string { return k.object.managersOf(k.fieldPath()) }

func (k key) writtenBy(manager pattern) bool {
	return slices.ContainsFunc(k.managers(), manager.matches)
}

func (k key) inRecord() bool { return dig(k.object.lastApplied(), k.fieldPath()...) != nil }

// unowned reports the mark of admission: the object tracks its writers and has
// the key, yet nobody sent it.
func (k key) unowned() bool {
	return len(k.object.managedFields()) > 0 && dig(k.metadata, k.section, k.name) != nil &&
		len(k.managers()) == 0 && !k.inRecord()
}

// inSelector looks at the selector beside a template, or else at spec.selector.
func (k key) inSelector() bool {
	if k.section != labelsField {
		return false
	}
	parent := []string{"spec"}
	if len(k.path) > 0 {
		parent = k.path[:len(k.path)-1]
	}
	return selects(dig(dig(k.object.content, parent...), "selector"), k.name, k.value())
}
