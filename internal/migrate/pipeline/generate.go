package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/plugin"
	"github.com/graft-fleet/graft/internal/parallel"
)

// step is what a stage does to one object.
type step struct {
	in object
	// out is nil for a whiteout.
	out   map[string]any
	patch []plugin.Operation
	// made marks an object that a plugin created. in is then its skeleton.
	made bool
}

// generate writes a stage anew from its source. What a person edited stays.
func (t *Transform) generate(ctx context.Context, s *stage, source tree, from string, options map[string]string) error {
	objects, err := source.objects(from)
	if err != nil {
		return err
	} else if len(objects) == 0 {
		return fmt.Errorf("%s holds no objects", from)
	}
	steps, err := t.stepsOf(ctx, s, objects, options)
	if err != nil {
		return err
	}
	files, plan, err := layOut(steps)
	if err != nil {
		return err
	}
	fresh := &record{Version: recordVersion, Options: options, Source: source.digest(), Resources: plan.resources, Generated: map[string]string{}}
	for name, f := range files {
		fresh.Generated[name] = f.digest()
	}
	edited, err := t.keepEdits(s, files, plan, fresh)
	if err != nil {
		return err
	}
	s.files, s.record = files, fresh
	var output []object
	if !edited {
		output = []object{}
		for _, step := range steps {
			if step.out != nil {
				output = append(output, built(step))
			}
		}
	}
	if err := s.store(output, t.Builder); err != nil {
		return err
	}
	t.Log(fmt.Sprintf("stage %s: %d objects kept, %d dropped", s.folder, len(plan.resources), len(plan.whiteouts)))
	return ctx.Err()
}

func built(s step) object {
	if !dropEmptyAnnotations(s.out) && len(s.patch) == 0 {
		return s.in
	}
	return newObject(s.out, nil)
}

func (t *Transform) stepsOf(ctx context.Context, s *stage, objects []object, options map[string]string) ([]step, error) {
	steps, contents := make([]step, len(objects)), make([]map[string]any, len(objects))
	for i, o := range objects {
		steps[i], contents[i] = step{in: o, out: o.content}, o.content
	}
	if !s.isPlugin() {
		return steps, nil
	}
	p, err := t.pluginFor(s)
	if err != nil {
		return nil, err
	}
	if p.path != "" {
		return t.askAll(ctx, p, objects, options)
	}
	builtin, err := plugin.NewBuiltin(options)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.ContainsFunc(t.Plugins, func(p Plugin) bool {
			return slices.ContainsFunc(p.OptionalFields, func(o plugin.Option) bool { return strings.EqualFold(o.FlagName, name) })
		}) {
			t.Log(fmt.Sprintf("warning: no plugin has the option %q; graft transform optionals lists them", name))
		}
	}
	outcomes := builtin.Run(t.Catalogue, contents, false)
	t.Outcomes(outcomes)
	for i, o := range outcomes {
		if steps[i].out = o.Object; o.Object != nil {
			steps[i].patch = plugin.Patch(o.Source, o.Object)
		}
	}
	return steps, nil
}

// askAll runs a binary plugin once for each object, several at a time.
func (t *Transform) askAll(ctx context.Context, p Plugin, objects []object, options map[string]string) ([]step, error) {
	type answer struct {
		steps []step
		log   []string
	}
	answers, err := parallel.Map(objects, 0, func(o object) (a answer, err error) {
		reply, log, err := p.ask(ctx, o, options, t.Debug)
		if err == nil {
			if a.steps, err = stepsOfReply(o, reply); err != nil {
				err = fmt.Errorf("%s: plugin %s: %w", o.id(), p.Name, err)
			}
		}
		a.log = log
		return a, err
	})
	var steps []step
	kept := map[ref]int{}
	for _, a := range answers {
		for _, line := range a.log {
			t.Log(line)
		}
		for _, s := range a.steps {
			// A plugin may make the same object for several inputs, or replace one that it drops.
			if at, taken := kept[s.in.ref]; taken && s.out != nil {
				t.Log(fmt.Sprintf("warning: %s appears twice; the later one is used", s.in.id()))
				steps[at] = s
				continue
			} else if s.out != nil {
				kept[s.in.ref] = len(steps)
			}
			steps = append(steps, s)
		}
	}
	return steps, err
}

func stepsOfReply(o object, reply plugin.Reply) (steps []step, err error) {
	own := step{in: o}
	if !reply.IsWhiteOut {
		if own.out, own.patch, err = applyPatch(o.content, reply.Patches); err != nil {
			return nil, err
		}
	}
	steps = append(steps, own)
	for _, raw := range reply.NewResources {
		found, err := manifest.Read("a new resource", bytes.NewReader(raw))
		if err != nil {
			return nil, err
		} else if len(found) != 1 || found[0].GetName() == "" {
			return nil, errors.New("a new resource has no name")
		}
		metadata := map[string]any{"name": found[0].GetName()}
		if namespace := found[0].GetNamespace(); namespace != "" {
			metadata["namespace"] = namespace
		}
		skeleton := map[string]any{"apiVersion": found[0].GetAPIVersion(), "kind": found[0].GetKind(), "metadata": metadata}
		steps = append(steps, step{in: newObject(skeleton, nil), out: found[0].Object, patch: plugin.Patch(skeleton, found[0].Object), made: true})
	}
	return steps, nil
}

// layOut returns a stage's files.
func layOut(steps []step) (tree, *kustomization, error) {
	// Most objects of a kind get the same patch.
	var patches sync.Map
	texts, err := parallel.Map(steps, 0, func(s step) (texts [2][]byte, err error) {
		if texts[0], err = s.in.yaml(); err == nil && len(s.patch) > 0 {
			key, _ := json.Marshal(s.patch) // YAML reports a fault in it.
			text, _ := patches.LoadOrStore(string(key), sync.OnceValues(func() ([]byte, error) { return manifest.YAML(s.patch) }))
			texts[1], err = text.(func() ([]byte, error))()
		}
		return texts, err
	})
	if err != nil {
		return nil, nil, err
	}
	files, names, plan := tree{}, namer{}, &kustomization{}
	namesakes := map[ref]int{}
	anyGroup := func(r ref) ref { r.Group = ""; return r }
	for _, s := range steps {
		namesakes[anyGroup(s.in.ref)]++
	}
	for i, s := range steps {
		folder := "input"
		if s.made {
			folder = "new"
		}
		path := names.claim(folder, s.in.ref.file(), s.in.ref)
		if files[path] = (file{data: texts[i][0]}); s.out == nil {
			plan.whiteouts = append(plan.whiteouts, path)
			continue
		}
		if plan.resources = append(plan.resources, path); len(s.patch) > 0 {
			path := names.claim("patches", s.in.ref.patchFile(), s.in.ref)
			files[path] = file{data: texts[i][1]}
			plan.patches = append(plan.patches, patchEntry{path, targetOf(s.in.ref, namesakes[anyGroup(s.in.ref)] > 1)})
		}
	}
	text, err := plan.encode()
	files[kustomizationFile] = file{data: text}
	return files, plan, err
}

// keepEdits carries a person's changes to a stage over to its new files, and reports whether there are any.
func (t *Transform) keepEdits(s *stage, files tree, plan *kustomization, fresh *record) (bool, error) {
	if len(s.files) == 0 {
		return false, nil
	}
	if s.record == nil {
		if _, filled := s.files[kustomizationFile]; filled {
			if err := t.keepCopy(s); err != nil {
				return false, err
			}
		}
		s.record = guessRecord(s)
	}
	edits := s.edits()
	for _, name := range edits {
		f, present := s.files[name]
		switch before := s.record.Generated[name]; {
		case name == kustomizationFile && present:
			merged, err := plan.mergeInto(f.data, s.record)
			if err != nil {
				return false, err
			}
			files[name] = file{data: merged}
		case name == kustomizationFile:
		case !present:
			delete(files, name)
		default:
			if files[name] = f; before != "" && before != fresh.Generated[name] {
				t.Log(fmt.Sprintf("warning: %s/%s keeps your edits, and is stale: what it was made from has changed; delete it and %s to start over",
					s.folder, name, recordFile))
			}
		}
	}
	if len(edits) > 0 {
		t.Log(fmt.Sprintf("stage %s keeps your edits to %s", s.folder, strings.Join(edits[:min(len(edits), 5)], ", ")))
	}
	return len(edits) > 0, nil
}

// guessRecord takes for generated those files of crane's stage that have the names that crane gives.
func guessRecord(s *stage) *record {
	guess := &record{Generated: map[string]string{}}
	for name, f := range s.files {
		folder, base, _ := strings.Cut(name, "/")
		isObject := (folder == "input" || folder == "new") && strings.Count(base, "_") >= 4
		if isObject || s.isPlugin() && folder == "patches" && strings.Contains(base, "--") && strings.HasSuffix(base, ".patch.yaml") {
			guess.Generated[name] = f.digest()
		}
		if isObject {
			guess.Resources = append(guess.Resources, name)
		}
	}
	return guess
}
