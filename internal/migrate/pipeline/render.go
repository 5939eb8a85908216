package pipeline

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/graft-fleet/graft/internal/manifest"
)

// Render writes the last selected stage's objects as files. It is crane's apply, which never contacts a cluster.
type Render struct {
	TransformDir, OutputDir               string
	Stages                                []string
	Builder                               Builder
	SkipClusterScoped, Ordered, Overwrite bool
	// Log takes a line for the user.
	Log func(line string)
}

// Run renders, and returns the number of objects.
func (r *Render) Run() (int, error) {
	if err := checkOutput(r.OutputDir, renderLayout, r.Overwrite, r.TransformDir); err != nil {
		return 0, err
	}
	stages, err := r.choose()
	if err != nil {
		return 0, err
	}
	for i, s := range stages {
		if err := s.load(); err != nil {
			return 0, err
		}
		if i > 0 {
			if err := r.checkFresh(stages[i-1], s); err != nil {
				return 0, err
			}
		}
	}
	last := stages[len(stages)-1]
	objects, err := r.objectsOf(last)
	if err != nil {
		return 0, fmt.Errorf("stage %s: %w", last.folder, err)
	} else if len(objects) == 0 {
		return 0, fmt.Errorf("stage %s has no output, as its %s lists no object", last.folder, kustomizationFile)
	}
	objects = slices.DeleteFunc(objects, func(o object) bool { return r.SkipClusterScoped && o.ref.namespace == "" })
	if !last.sortsItself() {
		sortLikeKustomize(objects)
	}
	files := tree{}
	if _, err := files.add(objects, func(o ref) (string, string) {
		if r.Ordered {
			return "resources/" + o.folder(), o.orderedFile()
		}
		return "resources/" + o.folder(), o.file()
	}); err != nil {
		return 0, err
	}
	documents := make([][]byte, len(objects))
	for i, o := range objects {
		if documents[i] = o.text; !bytes.HasSuffix(o.text, []byte("\n")) {
			documents[i] = append(slices.Clip(o.text), '\n')
		}
	}
	files["output.yaml"] = file{data: manifest.Join(documents)}
	return len(objects), replace(r.OutputDir, func(temporary string) error { return files.write(temporary, "resources") })
}

// sortsItself reports whether the kustomization chooses the order, which its build then has.
func (s *stage) sortsItself() bool {
	if s.record != nil && s.record.Generated[kustomizationFile] == s.files[kustomizationFile].digest() {
		return false
	}
	return hasSortOptions(s.dir, s.files)
}

// choose returns the stages up to the last that is selected.
func (r *Render) choose() ([]*stage, error) {
	stages, err := findStages(r.TransformDir)
	if err != nil {
		return nil, err
	} else if len(stages) == 0 {
		return nil, fmt.Errorf("%s holds no stage; run graft transform first", r.TransformDir)
	} else if len(r.Stages) == 0 {
		return stages, nil
	}
	last := 0
	for _, arg := range r.Stages {
		s, err := pick(stages, arg)
		if err != nil {
			return nil, err
		} else if s == nil {
			return nil, fmt.Errorf("%s has no stage %s", r.TransformDir, arg)
		}
		last = max(last, slices.Index(stages, s))
	}
	return stages[:last+1], nil
}

// checkFresh refuses a stage that has not seen the changes to the one before it.
func (r *Render) checkFresh(before, s *stage) error {
	output, err := readTree(before.output())
	if err != nil {
		return err
	}
	if before.record != nil && before.record.Built != before.files.digest() || s.record != nil && s.record.Source != output.digest() {
		return fmt.Errorf("stage %s is stale, as %s has changed since it was made; run graft transform, which keeps your edits", s.folder, before.folder)
	}
	if before.record != nil || len(output) == 0 {
		return nil
	}
	// crane keeps no record, so only a build can tell.
	stored, err := output.objects(before.output())
	if err != nil {
		return err
	}
	current, err := r.Builder.build(before.dir, before.files)
	if err != nil {
		return fmt.Errorf("stage %s: %w", before.folder, err)
	}
	sortLikeKustomize(stored)
	sortLikeKustomize(current)
	if !slices.EqualFunc(stored, current, func(a, b object) bool { return reflect.DeepEqual(a.content, b.content) }) {
		r.Log(fmt.Sprintf("warning: stage %s is stale, as %s was edited after it was made; run graft transform --overwrite", s.folder, before.folder))
	}
	return nil
}

// objectsOf takes an untouched stage's output as it is, and builds any other.
func (r *Render) objectsOf(s *stage) ([]object, error) {
	if s.record != nil && len(s.edits()) == 0 && s.record.Built == s.files.digest() {
		if output, err := readTree(s.output()); err == nil && output.digest() == s.record.Output {
			return output.objects(s.output())
		}
	}
	return r.Builder.build(s.dir, s.files)
}
