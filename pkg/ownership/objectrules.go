package ownership

import (
	"slices"
	"strings"
)

// scope says which objects a rule is about.
type scope struct {
	Kinds      []glob `yaml:"kinds"`
	Names      []glob `yaml:"names"`
	When       *test  `yaml:"when"`
	Writer     string `yaml:"writer"`
	Reason     string `yaml:"reason"`
	Note       string `yaml:"note"`
	Unverified bool   `yaml:"unverified"`
	Class      Class  `yaml:"class"`
}

// objectRule judges a whole object. The first rule that holds decides.
type objectRule struct {
	scope `yaml:",inline"`
	Owner Owner `yaml:"owner"`
	// Shared marks an object that every cluster makes, and that people may add to.
	Shared   bool      `yaml:"shared"`
	Injected []pointer `yaml:"injected"`
	Original []pointer `yaml:"original"`
}

// fieldRule acts on fields of an object. Every rule that holds applies.
type fieldRule struct {
	scope  `yaml:",inline"`
	Paths  []pointer `yaml:"paths"`
	Values []glob    `yaml:"values"`
	Except []glob    `yaml:"except"`
	Action string    `yaml:"action"`
	Unsure string    `yaml:"unsure"`
	Needs  string    `yaml:"needs"`
}

const (
	actionRemove         = "remove"
	actionRemoveUnchosen = "remove-unchosen"
	actionKeep           = "keep"
)

func (r *objectRule) problem() string {
	switch {
	case r == nil || len(r.Kinds) == 0:
		return "the rule needs kinds"
	case r.Owner != Person && r.Owner != Machine:
		return "an object's owner must be person or machine"
	case r.Owner == Machine && r.Reason == "":
		return "a rule that drops objects needs a reason"
	case !r.Shared && len(r.Injected)+len(r.Original) > 0:
		return "injected and original need shared: true"
	case slices.ContainsFunc(r.Injected, pointer.reachesIdentity):
		return "a rule cannot act on an object's kind or name"
	}
	return ""
}

func (r *fieldRule) problem() string {
	switch {
	case r == nil || len(r.Kinds) == 0 || len(r.Paths) == 0:
		return "the rule needs kinds and paths"
	case !slices.Contains([]string{actionRemove, actionRemoveUnchosen, actionKeep}, r.Action):
		return "action must be remove, remove-unchosen or keep"
	case r.Unsure != "" && r.Unsure != actionRemove && r.Unsure != actionKeep:
		return "unsure must be remove or keep"
	case r.Needs != "" && r.Note == "":
		return "needs goes with a note"
	case slices.ContainsFunc(r.Paths, pointer.reachesIdentity):
		return "a rule cannot act on an object's kind or name"
	}
	return ""
}

var identityPaths = []Path{{"apiVersion"}, {"kind"}, {metadataField, "name"}, {metadataField, "namespace"}}

func (p pointer) reachesIdentity() bool {
	return slices.ContainsFunc(identityPaths, func(id Path) bool {
		return len(p.steps) <= len(id) && slices.EqualFunc(p.steps, id[:len(p.steps)], func(step, name string) bool { return step == name || step == "*" })
	})
}

// DropsAll reports whether every object of a kind, such as Event.events.k8s.io, is a machine's, whatever it holds.
func (c *Catalogue) DropsAll(kind string) bool {
	for _, r := range c.objects {
		switch {
		case !anyMatches(r.Kinds, kind):
		case r.Owner != Machine || r.Shared:
			return false
		case len(r.Names) == 0 && r.When == nil:
			return true
		}
	}
	return false
}

func (s *scope) covers(m *member) bool {
	return anyMatches(s.Kinds, m.id.Kind) && (len(s.Names) == 0 || anyMatches(s.Names, m.id.Name)) &&
		!slices.Contains(m.set.options.Keep, s.Class) && s.When.holds(m)
}

func (s *scope) verdict(owner Owner) Verdict {
	return Verdict{Owner: owner, Writer: s.Writer, Unverified: s.Unverified, Evidence: []Evidence{{SourceCatalogue, s.Reason}}}
}

// test is a condition on a whole object. Every field that is set must hold.
type test struct {
	With          []companion `yaml:"with"`
	Fields        []fieldTest `yaml:"fields"`
	Managers      []pattern   `yaml:"managers"`
	ControlledBy  []glob      `yaml:"controlledBy"`
	Authored      *bool       `yaml:"authored"`
	Stored        *bool       `yaml:"stored"`
	GeneratedName *bool       `yaml:"generatedName"`
	Alone         *bool       `yaml:"alone"`
	Namespace     *test       `yaml:"namespace"`
	Beside        *peerTest   `yaml:"beside"`
	AnyOf         []*test     `yaml:"anyOf"`
	Not           *test       `yaml:"not"`
}

// fieldTest holds if the object has a value at the path that matches, or any value if none is given.
type fieldTest struct {
	Path pointer `yaml:"path"`
	Is   []glob  `yaml:"is"`
}

// peerTest is about another object of the same namespace, by default one of the same name.
type peerTest struct {
	Kind string `yaml:"kind"`
	Name string `yaml:"name"`
	When *test  `yaml:"when"`
}

func (t *test) holds(m *member) bool {
	if t == nil {
		return true
	}
	fails := func(want *bool, got func() bool) bool { return want != nil && *want != got() }
	switch {
	case len(t.With) > 0 && !slices.ContainsFunc(t.With, m.has),
		slices.ContainsFunc(t.Fields, func(f fieldTest) bool { return !f.holds(m) }),
		len(t.Managers) > 0 && !slices.ContainsFunc(t.Managers, m.hasManager),
		len(t.ControlledBy) > 0 && (m.object.controllerKind() == "" || !anyMatches(t.ControlledBy, m.object.controllerKind())),
		fails(t.Authored, m.authored),
		fails(t.Stored, m.Stored),
		fails(t.GeneratedName, m.hasGeneratedName),
		fails(t.Alone, func() bool { return m.set.options.Alone }),
		t.Namespace != nil && (m.namespace() == nil || !t.Namespace.holds(m.namespace())),
		t.Beside != nil && !t.Beside.holds(m),
		len(t.AnyOf) > 0 && !slices.ContainsFunc(t.AnyOf, func(one *test) bool { return one.holds(m) }),
		t.Not != nil && t.Not.holds(m):
		return false
	}
	return true
}

func (f fieldTest) holds(m *member) bool {
	return slices.ContainsFunc(pathsIn(m.object.content, f.Path.steps...), func(path Path) bool {
		value := path.In(m.object.content)
		if len(f.Is) == 0 {
			return !isBlank(value)
		}
		return slices.ContainsFunc(f.Is, func(g glob) bool { return glob(m.fill(string(g))).matches(scalarText(value)) })
	})
}

func (p *peerTest) holds(m *member) bool {
	id := ID{Kind: p.Kind, Namespace: m.id.Namespace, Name: p.Name}
	if id.Name == "" {
		id.Name = m.id.Name
	}
	peer := m.set.byID[id]
	return peer != nil && p.When.holds(peer)
}

// fill replaces the variables of a rule's pattern or message.
func (m *member) fill(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	requester := ""
	if namespace := m.namespace(); namespace != nil {
		requester = asString(dig(namespace.metadata, annotationsField, requesterAnnotation))
	}
	return strings.NewReplacer("$NAMESPACE", m.id.Namespace, "$NAME", m.id.Name, "$REQUESTER", requester,
		"$SUBJECT", asString(dig(m.object.content, "subjects", "0", "name")), "$CONTROLLER", m.controller().String()).Replace(text)
}

func isBlank(value any) bool {
	return scalarText(value) == "" && len(asMap(value)) == 0 && len(asList(value)) == 0
}
