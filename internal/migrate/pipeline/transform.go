package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/migrate/plugin"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Transform turns an export into stages.
type Transform struct {
	ExportDir, TransformDir string
	Catalogue               *ownership.Catalogue
	Plugins                 []Plugin
	Skip                    []string
	// Stages are the arguments. With Instructed, they are the whole pipeline, in order.
	Stages     []string
	Instructed bool
	// Options are for every stage, and StageOptions for the stage of that name.
	Options      map[string]string
	StageOptions map[string]map[string]string
	Builder      Builder
	Overwrite    bool
	Debug        bool
	// Log takes a line for the user, and Outcomes the built-in plugin's verdicts.
	Log      func(line string)
	Outcomes func([]ownership.Outcome)
}

// Run generates, refreshes or rebuilds the selected stages. After a failure, none that it made is left.
func (t *Transform) Run(ctx context.Context) (err error) {
	if info, err := os.Stat(t.ExportDir); err != nil || !info.IsDir() {
		return fmt.Errorf("export folder %s does not exist; run graft export first", t.ExportDir)
	}
	onDisk, err := findStages(t.TransformDir)
	if err != nil {
		return err
	}
	all, selected, err := t.choose(onDisk)
	if err != nil {
		return err
	}
	_, statErr := os.Stat(t.TransformDir)
	defer func() {
		for _, s := range all {
			if err != nil && !slices.Contains(onDisk, s) {
				err = errors.Join(err, os.RemoveAll(s.dir))
			}
		}
		if err != nil && statErr != nil {
			_ = os.Remove(t.TransformDir) // It goes only if it is empty.
		}
	}()
	worked, last := false, slices.Index(all, selected[len(selected)-1])
	for i, s := range all[:last+1] {
		from := t.ExportDir
		if i > 0 {
			from = all[i-1].output()
		}
		did, err := t.runStage(ctx, s, from, slices.Contains(selected, s))
		if err != nil {
			return fmt.Errorf("stage %s: %w", s.folder, err)
		}
		worked = worked || did
	}
	if !worked {
		return fmt.Errorf("stage %s is already filled; pass --overwrite to generate it again", selected[0].folder)
	}
	for _, s := range all[last+1:] {
		t.Log(fmt.Sprintf("warning: stage %s comes later and may be stale now; graft transform brings it up to date", s.folder))
	}
	return t.setAside(slices.DeleteFunc(slices.Clone(onDisk), func(s *stage) bool { return slices.Contains(all, s) }))
}

// choose returns the pipeline, and the stages of it that were asked for.
func (t *Transform) choose(onDisk []*stage) (all, selected []*stage, err error) {
	all = slices.Clone(onDisk)
	switch {
	case t.Instructed:
		all, err = t.instructed(onDisk)
		selected = all
	case len(t.Stages) > 0:
		all, selected, err = t.named(all)
	case len(onDisk) == 0:
		for _, p := range slices.SortedFunc(slices.Values(t.Plugins), func(a, b Plugin) int { return strings.Compare(a.Name, b.Name) }) {
			if s, valid := parseStage(t.TransformDir, fmt.Sprint(10+5*len(all), "_", p.Name)); valid && s.isPlugin() {
				all = append(all, s)
			}
		}
		fallthrough
	default:
		selected = all
	}
	if err != nil {
		return nil, nil, err
	} else if len(selected) == 0 {
		return nil, nil, errors.New("there is no stage to run, as every plugin is skipped")
	}
	for name := range t.StageOptions {
		if !slices.ContainsFunc(selected, func(s *stage) bool { return s.name == name || s.folder == name }) {
			return nil, nil, fmt.Errorf("options are given for stage %q, which is not among those to run", name)
		}
	}
	return all, selected, nil
}

func badStageName(name string) error {
	return fmt.Errorf("%q is no valid name for a stage; use letters, digits, - and _", name)
}

func (t *Transform) instructed(onDisk []*stage) (all []*stage, _ error) {
	for i, name := range t.Stages {
		s, valid := parseStage(t.TransformDir, fmt.Sprint(10*(i+1), "_", name))
		if !valid {
			return nil, badStageName(name)
		}
		if at := slices.IndexFunc(onDisk, func(other *stage) bool { return other.folder == s.folder }); at >= 0 {
			s = onDisk[at]
		}
		all = append(all, s)
	}
	for _, s := range onDisk {
		if !slices.Contains(all, s) && !t.Overwrite {
			return nil, fmt.Errorf("stage %s is not in the instructions file; pass --overwrite to remove it", s.folder)
		}
	}
	return all, nil
}

func (t *Transform) named(all []*stage) (_, selected []*stage, _ error) {
	for _, arg := range t.Stages {
		s, err := pick(all, arg)
		if err != nil {
			return nil, nil, err
		}
		if s == nil {
			highest, valid := 0, false
			if len(all) > 0 {
				highest = all[len(all)-1].number
			}
			if s, valid = parseStage(t.TransformDir, arg); !valid {
				if s, valid = parseStage(t.TransformDir, fmt.Sprint(highest+10, "_", arg)); !valid {
					return nil, nil, badStageName(arg)
				}
			}
			all = append(all, s)
			sortStages(all)
		}
		selected = append(selected, s)
	}
	sortStages(selected)
	return all, selected, nil
}

// setAside takes stages out of the pipeline. One that may hold a person's work is only hidden.
func (t *Transform) setAside(stages []*stage) error {
	for _, s := range stages {
		if err := s.load(); err != nil {
			return err
		}
		if s.record == nil || len(s.edits()) > 0 {
			if err := t.keepCopy(s); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(s.dir); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transform) keepCopy(s *stage) error {
	dir, err := os.MkdirTemp(t.TransformDir, "."+s.folder+".kept-")
	if err != nil {
		return err
	}
	t.Log(fmt.Sprintf("a copy of stage %s as it was is in %s", s.folder, dir))
	return s.files.write(dir)
}

// runStage does what a stage needs, and reports whether that was anything.
func (t *Transform) runStage(ctx context.Context, s *stage, from string, selected bool) (bool, error) {
	if err := s.load(); err != nil {
		return false, err
	}
	// An export's failures are no objects. In a stage's output, a folder of that name is a namespace.
	var except []string
	if from == t.ExportDir {
		except = []string{"failures"}
	}
	source, err := readTree(from, except...)
	if err != nil {
		return false, err
	}
	options := map[string]string{}
	for _, given := range []map[string]string{t.Options, t.StageOptions[s.name], t.StageOptions[s.folder]} {
		maps.Copy(options, given)
	}
	if !s.isPlugin() {
		clear(options)
	}
	_, filled := s.files[kustomizationFile]
	again := selected && t.Overwrite
	if s.record != nil && !again {
		if selected && len(options) > 0 && !maps.Equal(options, s.record.Options) {
			return false, errors.New("it was generated with other options; pass --overwrite to generate it again")
		}
		options = s.record.Options
	}
	switch {
	case !filled || again:
	case s.record == nil && selected && len(options) > 0:
		return false, errors.New("it is already filled; pass --overwrite to generate it with these options")
	case s.record != nil && s.record.Source != source.digest():
		t.Log(fmt.Sprintf("stage %s was stale, as what comes before it has changed", s.folder))
	case s.record == nil || len(s.edits()) > 0 || !s.hasItsOutput():
		t.Log(fmt.Sprintf("stage %s is built from its files as they are", s.folder))
		return true, s.store(nil, t.Builder)
	default:
		return false, nil
	}
	return true, t.generate(ctx, s, source, from, options)
}

func (s *stage) hasItsOutput() bool {
	output, err := readTree(s.output())
	return err == nil && s.record.Built == s.files.digest() && s.record.Output == output.digest()
}

// pluginFor returns a stage's plugin. graft's own stands in for those that it makes needless.
func (t *Transform) pluginFor(s *stage) (Plugin, error) {
	if at := slices.IndexFunc(t.Plugins, func(p Plugin) bool { return p.Name == s.name }); at >= 0 {
		return t.Plugins[at], nil
	}
	if slices.Contains(t.Skip, s.name) {
		return Plugin{}, fmt.Errorf("plugin %s is skipped; remove its stage, or stop skipping it", s.name)
	}
	if s.name == plugin.OpenShiftName || s.name == plugin.GraftName {
		return Plugin{Metadata: plugin.Describe(s.name)}, nil
	}
	return Plugin{}, fmt.Errorf("no plugin %s is installed; a stage to edit by hand needs a name that does not end in Plugin", s.name)
}
