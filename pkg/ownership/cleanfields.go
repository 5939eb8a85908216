package ownership

import (
	"maps"
	"slices"
	"strings"
)

var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "selfLink", "managedFields",
	"deletionTimestamp", "deletionGracePeriodSeconds",
}

func (m *member) cleanServerFields() {
	server := machine("API server", "describes the object in its own cluster")
	if _, present := m.Source["status"]; present {
		m.remove(Path{"status"}, server)
	}
	for _, field := range serverMetadata {
		if _, present := m.metadata[field]; present {
			m.remove(Path{metadataField, field}, server)
		}
	}
	if m.metadata["deletionTimestamp"] != nil {
		m.note("it is being deleted at the source")
	}
	if refs := asList(m.metadata["ownerReferences"]); len(refs) > 0 {
		m.remove(Path{metadataField, "ownerReferences"}, machine("API server", "an owner's uid from another cluster gets the copy deleted"))
		if m.rule == nil || m.rule.Owner == Person {
			m.note("its reference to its owner, %s %s, was removed", dig(refs[0], "kind"), dig(refs[0], "name"))
		}
	}
}

func (m *member) cleanByRules() {
	for _, r := range m.catalogue.fields {
		if !r.covers(m) {
			continue
		}
		for _, p := range r.Paths {
			for _, path := range pathsIn(m.Source, p.steps...) {
				text := scalarText(path.In(m.Source))
				if !m.cut.covers(path) && (len(r.Values) == 0 || anyMatches(r.Values, text)) && !anyMatches(r.Except, text) {
					m.cleanField(r, path, text)
				} else if r.Action == actionKeep && path[0] == "status" && anyMatches(r.Values, text) {
					m.cleanField(r, path, text) // A status is never copied, but can call for a note.
				}
			}
		}
	}
}

func (m *member) cleanField(r *fieldRule, path Path, value string) {
	if HoldsSecrets(m.Source) && path[0] != metadataField {
		value = "(sensitive)"
	}
	switch r.Action {
	case actionRemove:
		m.remove(path, r.verdict(Machine))
	case actionRemoveUnchosen:
		choice, evidence := m.choiceOf(path)
		if choice == unchosen || choice == unsure && r.Unsure == actionRemove {
			why := r.verdict(Machine)
			why.Evidence = append(why.Evidence, evidence)
			m.remove(path, why)
			return
		}
		if choice == unsure {
			m.note("%s is kept, though nothing shows whether a person chose it; export with --show-managed-fields", path)
		}
	}
	note := strings.NewReplacer("$VALUE", value, "$PATH", path.String()).Replace(m.fill(r.Note))
	switch {
	case r.Needs != "":
		m.Needs = append(m.Needs, Need{r.Needs, note})
	case note != "":
		m.note("%s", note)
	}
}

// cleanFinalizers keeps those that the object's author sent. A controller adds its own again.
func (m *member) cleanFinalizers() {
	for _, path := range pathsIn(m.Source, metadataField, "finalizers", "*") {
		choice, evidence := m.choiceOf(path)
		switch {
		case m.cut.covers(path):
		case choice == unchosen || choice == chosen && m.addedLater(path):
			m.remove(path, machine("", "a controller's finalizer", evidence))
		case choice == unsure:
			m.note("finalizer %s is kept; without its controller on the target, it blocks deletion", path.In(m.Source))
		}
	}
}

// addedLater reports whether a field's managers are strangers, none of which is the object's main author.
func (m *member) addedLater(path Path) bool {
	managers := m.object.managersOf(path)
	if len(managers) == 0 || m.object.recorded(path) || m.catalogue.byManagers(managers).Owner == Person {
		return false
	}
	return !slices.Contains(managers, remembered(m.object, "author", m.object.mainAuthor))
}

// mainAuthor returns the manager that owns the most content.
func (o *object) mainAuthor() (author string) {
	most := 0
	for _, set := range o.managedFields() {
		if size := set.size(); set.hasContent() && size > most {
			author, most = set.manager, size
		}
	}
	return author
}

// size counts the fields of the object's content that the entry owns.
func (s fieldSet) size() int {
	var count func(tree map[string]any) int
	count = func(tree map[string]any) int {
		n := len(tree)
		for _, subtree := range tree {
			n += count(asMap(subtree))
		}
		return n
	}
	return count(s.tree) - count(asMap(s.tree["f:status"]))
}

func (m *member) cleanKeys() {
	m.cleanFinalizers()
	own := *m.Inspection
	// Conditions guess from a live object's traces, which a manifest lacks.
	own.certain = !m.Stored()
	m.cleanKeysOf(&own)
	if !m.set.options.ToCompare {
		return
	}
	for _, path := range []Path{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}} {
		m.cleanKeysOf(m.Nested(path...))
	}
}

func (m *member) cleanKeysOf(in *Inspection) {
	for _, section := range []string{labelsField, annotationsField} {
		for _, name := range slices.Sorted(maps.Keys(asMap(in.metadata[section]))) {
			k := key{in, section, name}
			judge := in.Annotation
			if section == labelsField {
				judge = in.Label
			}
			v := judge(name)
			if m.set.options.ToCompare && name == HelmManagedByLabel && k.value() == HelmManagedByValue {
				v.Owner = Tracking
			} else if !v.Bookkeeping() || m.needs(k, v) {
				continue
			}
			m.remove(k.fieldPath(), v)
			if v.Owner == Tracking {
				m.note("%s's tracking keys were removed, so it will not take the copy for its own", v.Writer)
			}
		}
	}
}

// needs reports whether a copy depends on a key that is not a person's.
func (m *member) needs(k key, v Verdict) bool {
	switch {
	case v.Owner == Machine && v.Evidence[0].Source == SourceCatalogue && !strings.Contains(k.name, "/") && k.section == labelsField &&
		(v.Writer == "Job controller" || v.Writer == "workload controllers"):
		// Away from these kinds, a label such as job-name is a person's word.
		return !slices.Contains([]string{"Pod", "Job.batch", "ControllerRevision.apps"}, m.id.Kind)
	case v.Owner != Tracking || m.set.options.ToCompare:
		return false
	case k.inSelector(), k.section == labelsField && m.id.Kind == "Pod" && (m.set.options.Alone || m.set.selected[[3]string{m.id.Namespace, k.name, k.value()}]):
		return true
	case v.Writer == "Helm":
		annotations := asMap(m.metadata[annotationsField])
		release := ID{Namespace: asString(annotations[HelmReleaseNamespaceAnnotation]), Name: asString(annotations[HelmReleaseNameAnnotation])}
		// Without a release's name the label is only a chart's text, as after helm template.
		return m.set.options.Alone || release.Name == "" || m.set.releases[release]
	}
	return false
}
