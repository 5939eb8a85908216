package pipeline

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/graft-fleet/graft/internal/manifest"
)

// coreGroup is the pattern for the empty group. Without one, kustomize takes any group.
const coreGroup = "^$"

// kustomization is what a generated stage lists.
type kustomization struct {
	resources, whiteouts []string
	patches              []patchEntry
}

type patchEntry struct {
	path   string
	target map[string]any
}

func (p patchEntry) value() map[string]any { return map[string]any{"path": p.path, "target": p.target} }

// targetOf selects exactly one object. kustomize reads each part as a pattern.
func targetOf(r ref, hasNamesakes bool) map[string]any {
	target := map[string]any{"version": regexp.QuoteMeta(r.Version), "kind": regexp.QuoteMeta(r.Kind), "name": regexp.QuoteMeta(r.name)}
	if r.namespace != "" {
		target["namespace"] = regexp.QuoteMeta(r.namespace)
	}
	switch {
	case !hasNamesakes && r.Group != "":
		target["group"] = r.Group
	case r.Group != "":
		target["group"] = regexp.QuoteMeta(r.Group)
	case hasNamesakes:
		target["group"] = coreGroup
	}
	return target
}

// refOf is the reverse of targetOf. It also reads crane's targets, which have the names as they are.
func refOf(target map[string]any) (r ref, exact bool) {
	parts := map[string]*string{"group": &r.Group, "version": &r.Version, "kind": &r.Kind, "namespace": &r.namespace, "name": &r.name}
	for key, value := range target {
		text, isText := value.(string)
		if parts[key] == nil || !isText {
			return r, false
		}
		for i := 0; i < len(text) && text != coreGroup; i++ {
			if text[i] == '\\' && i+1 < len(text) {
				i++
			}
			*parts[key] += text[i : i+1]
		}
	}
	return r, true
}

func (k *kustomization) encode() ([]byte, error) {
	slices.Sort(k.resources)
	slices.Sort(k.whiteouts)
	slices.SortFunc(k.patches, func(a, b patchEntry) int { return strings.Compare(a.path, b.path) })
	var resources, patches []any
	for _, name := range k.resources {
		resources = append(resources, name)
	}
	for _, patch := range k.patches {
		patches = append(patches, patch.value())
	}
	content := map[string]any{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources}
	if len(patches) > 0 {
		content["patches"] = patches
	}
	text, err := manifest.YAML(content)
	if len(k.whiteouts) > 0 {
		text = append(text, "\n# Dropped. To keep one as it is, make its line an item of resources.\n# - "+strings.Join(k.whiteouts, "\n# - ")+"\n"...)
	}
	return text, err
}

// mergeInto brings the generated entries of a person's kustomization up to date, and leaves the rest.
func (k *kustomization) mergeInto(text []byte, before *record) ([]byte, error) {
	// The reader of manifests has the better words for a fault.
	if _, err := manifest.ReadValue(kustomizationFile, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	var document yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode; {
		if document = (yaml.Node{}); decoder.Decode(&document) != nil {
			return nil, errors.New(kustomizationFile + " is no kustomization")
		}
	}
	resources, patches := map[string]any{}, map[string]any{}
	for _, name := range k.resources {
		resources[name] = name
	}
	for _, patch := range k.patches {
		patches[patch.path] = patch.value()
	}
	listed, generated := map[string]bool{}, map[string]bool{}
	for _, name := range before.Resources {
		listed[name] = true
	}
	for name := range before.Generated {
		generated[name] = true
	}
	// Of a stage that crane made, the record is a guess: all that graft keeps is listed, and the targets are written anew.
	guessed := before.Version == 0
	root := document.Content[0]
	if err := errors.Join(mergeList(root, "resources", listed, resources, guessed), mergeList(root, "patches", generated, patches, guessed)); err != nil {
		return nil, err
	}
	return manifest.EncodeNode(&document)
}

// mergeList removes the entries that are no longer generated, and adds those that are new, ahead of a person's own.
func mergeList(root *yaml.Node, key string, before map[string]bool, now map[string]any, guessed bool) error {
	list := child(root, key)
	if list == nil {
		if len(now) == 0 {
			return nil
		}
		list = &yaml.Node{}
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, list)
	}
	present := map[string]bool{}
	list.Kind, list.Tag, list.Value, list.Style = yaml.SequenceNode, "", "", 0
	list.Content = slices.DeleteFunc(list.Content, func(entry *yaml.Node) bool {
		name := entry.Value
		if path := child(entry, "path"); path != nil {
			name = path.Value
		}
		gone := before[name] && (guessed || now[name] == nil)
		present[name] = present[name] || !gone
		return gone
	})
	var added []*yaml.Node
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if !present[name] && (guessed || !before[name]) {
			entry := &yaml.Node{}
			if err := entry.Encode(now[name]); err != nil {
				return err
			}
			added = append(added, entry)
		}
	}
	list.Content = append(added, list.Content...)
	return nil
}

func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}
