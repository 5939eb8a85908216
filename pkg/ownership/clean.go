package ownership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ID identifies an object in a cluster.
type ID struct {
	// Kind has the group after a dot, as in Deployment.apps. A core kind stands alone.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns an object's identity.
func IDOf(obj map[string]any) ID {
	return ID{kindOf(obj), asString(dig(obj, metadataField, "namespace")), asString(dig(obj, metadataField, "name"))}
}

func kindOf(obj any) string {
	if group, _, grouped := strings.Cut(asString(dig(obj, "apiVersion")), "/"); grouped {
		return asString(dig(obj, "kind")) + "." + group
	}
	return asString(dig(obj, "kind"))
}

// String returns Kind.group/namespace/name, or Kind.group/name.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Namespace + "/" + id.Name
}

// Compare orders identities by namespace, kind and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Name, other.Name))
}

// Class groups rules that a user can turn off together.
type Class string

// The classes of the built-in rules.
const (
	ClassOwned       Class = "owned"
	ClassDerived     Class = "derived"
	ClassRBAC        Class = "rbac"
	ClassCABundle    Class = "ca-bundle"
	ClassPullSecrets Class = "pull-secrets"
)

// CleanOptions adjust [Catalogue.Clean]. The zero value suits a dump of whole namespaces.
type CleanOptions struct {
	// Alone says that the objects are cleaned apart from their companions, so that nothing follows from an absence.
	Alone bool
	// Keep turns off the rules of these classes.
	Keep []Class
	// ToCompare also takes out the machines' and tools' keys that a copy has to carry.
	ToCompare bool
}

// Outcome is what a copy keeps of one object, and why.
type Outcome struct {
	ID ID
	// Source is the object as it was given.
	Source map[string]any
	// Object is the copy, which shares nothing with Source. It is nil if the object is dropped.
	Object map[string]any
	// Verdict judges the object as a whole, and Reason says why a dropped one is dropped.
	Verdict Verdict
	Reason  string
	// Shared marks an object that a target cluster makes too. The copy then holds people's additions.
	Shared bool
	// Controller names the object's controller, if it has one.
	Controller ID
	// Removed lists the fields that the copy lacks.
	Removed []Removal
	// Notes say what a person should know or do. They never hold a Secret's value.
	Notes []string
	// Needs are requests that only some platforms answer.
	Needs []Need
}

// Removal is a field that stays behind.
type Removal struct {
	Path    Path    `json:"path"`
	Verdict Verdict `json:"verdict"`
}

// Need is a request that goes unanswered unless the target serves an API group that ends in Group.
type Need struct{ Group, Note string }

// Clean returns what people wrote in each object, in the order given. Objects explain each other, so
// clean all that belong together in one call. The objects are not changed, and cleaning the copies
// again changes nothing.
func (c *Catalogue) Clean(objects []map[string]any, options CleanOptions) []Outcome {
	set := newObjectSet(c, objects, options)
	// An account's lists depend on the fate of its Secrets, and an orphan's note on that of its controller.
	for _, m := range set.members {
		if at := slices.IndexFunc(c.objects, func(r *objectRule) bool { return r.covers(m) }); at >= 0 {
			m.rule = c.objects[at]
		}
	}
	for _, m := range set.members {
		m.clean()
	}
	outcomes := make([]Outcome, len(objects))
	for i, m := range set.members {
		m.noteOrphan()
		outcomes[i] = m.Outcome
	}
	return outcomes
}

// objectSet is the objects of one call.
type objectSet struct {
	options  CleanOptions
	members  []*member
	byID     map[ID]*member
	releases map[ID]bool        // Helm's records, by namespace and release name
	selected map[[3]string]bool // the namespace, key and value of each label that a selector names
}

// member is one object of a set while it is cleaned.
type member struct {
	*Inspection
	Outcome
	id    ID
	set   *objectSet
	rule  *objectRule
	cut   cut
	noted map[string]bool
}

func newObjectSet(c *Catalogue, objects []map[string]any, options CleanOptions) *objectSet {
	set := &objectSet{options: options, byID: make(map[ID]*member, len(objects)), releases: map[ID]bool{}, selected: map[[3]string]bool{}}
	for _, obj := range objects {
		m := &member{Inspection: c.Inspect(obj), id: IDOf(obj), set: set}
		m.Outcome = Outcome{ID: m.id, Source: obj, Controller: m.controller()}
		set.members, set.byID[m.id] = append(set.members, m), m
		if IsHelmRecord(obj) {
			set.releases[ID{Namespace: m.id.Namespace, Name: asString(dig(m.metadata, labelsField, "name"))}] = true
		}
		for _, path := range []Path{{"spec", "selector"}, {"spec", "selector", "matchLabels"}, {"spec", "podSelector", "matchLabels"}} {
			for key, value := range asMap(path.In(obj)) {
				set.selected[[3]string{m.id.Namespace, key, asString(value)}] = true
			}
		}
	}
	return set
}

func (m *member) namespace() *member { return m.set.byID[ID{Kind: "Namespace", Name: m.id.Namespace}] }

func (m *member) controller() ID {
	for _, ref := range asList(m.metadata["ownerReferences"]) {
		if dig(ref, "controller") == true {
			return ID{kindOf(ref), m.id.Namespace, asString(dig(ref, "name"))}
		}
	}
	return ID{}
}

// droppedWhole reports whether nothing that a person adds could save the object.
func (m *member) droppedWhole() bool {
	return m.rule != nil && m.rule.Owner == Machine && !m.rule.Shared
}

func (m *member) clean() {
	if m.droppedWhole() {
		m.drop()
		return
	}
	m.cleanServerFields()
	m.cleanByRules()
	m.cleanKind()
	m.cleanKeys()
	m.Verdict = Verdict{Owner: Unknown}
	if m.authored() || !m.Stored() {
		m.Verdict.Owner = Person
	}
	if r := m.rule; r != nil {
		m.Shared, m.Verdict = r.Shared, r.verdict(Person)
		for _, p := range r.Injected {
			for _, path := range pathsIn(m.Source, p.steps...) {
				m.remove(path, r.verdict(Machine))
			}
		}
		if r.Owner == Machine && !m.hasAdditions() {
			m.drop()
			return
		}
		if r.Owner == Machine {
			m.Verdict = Verdict{Owner: Person, Evidence: []Evidence{{SourceCatalogue, "made by " + r.Writer + ", and someone added to it"}}}
		} else if r.Note != "" {
			m.note("%s", m.fill(r.Note))
		}
	}
	copied, _ := m.cut.copy(m.Source)
	m.Object = asMap(copied)
	m.finishJob()
}

// hasAdditions reports whether anything is left of a shared object besides what the platform made.
func (m *member) hasAdditions() bool {
	var made cut
	for _, removal := range m.Removed {
		made.add(removal.Path)
	}
	for _, path := range identityPaths {
		made.add(path)
	}
	for _, p := range m.rule.Original {
		made.add(p.steps)
	}
	for name := range asMap(m.metadata[labelsField]) {
		if !m.Label(name).Travels() {
			made.add(Path{metadataField, labelsField, name})
		}
	}
	rest, _ := made.copy(m.Source)
	for name, value := range asMap(rest) {
		if name == metadataField {
			for _, field := range asMap(value) {
				if !isBlank(field) {
					return true
				}
			}
		} else if !isBlank(value) {
			return true
		}
	}
	return false
}

func (m *member) drop() {
	m.Reason, m.Verdict = m.fill(m.rule.Reason), m.rule.verdict(Machine)
	m.Verdict.Evidence[0].Detail = m.Reason
	m.Removed, m.Notes, m.Needs, m.noted = nil, nil, nil, nil
	if m.rule.Note != "" {
		m.note("%s", m.fill(m.rule.Note))
	}
}

// noteOrphan speaks up for a dropped object that nothing on the target will make again.
func (m *member) noteOrphan() {
	if m.Object != nil || m.rule.Class != ClassOwned || m.set.options.Alone || m.Controller == (ID{}) {
		return
	}
	clusterWide := ID{Kind: m.Controller.Kind, Name: m.Controller.Name}
	if m.set.byID[m.Controller] == nil && m.set.byID[clusterWide] == nil {
		m.note("its controller %s is not among the objects, so nothing will make it again", m.Controller)
	}
}

func (m *member) remove(path Path, why Verdict) {
	if !m.cut.covers(path) {
		m.cut.add(path)
		m.Removed = append(m.Removed, Removal{path, why})
	}
}

func (m *member) note(format string, args ...any) {
	if m.noted == nil {
		m.noted = map[string]bool{}
	}
	if text := fmt.Sprintf(format, args...); !m.noted[text] {
		m.Notes, m.noted[text] = append(m.Notes, text), true
	}
}

func machine(writer, reason string, more ...Evidence) Verdict {
	return Verdict{Owner: Machine, Writer: writer, Evidence: append([]Evidence{{SourceCatalogue, reason}}, more...)}
}
