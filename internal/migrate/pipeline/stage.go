package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	kustomizationFile = "kustomization.yaml"
	outputFolder      = "output"
	recordFile        = ".graft-stage.json"
	recordVersion     = 1
)

// stage is a folder NUMBER_NAME of the transform folder.
type stage struct {
	number       int
	name, folder string
	dir          string

	// files has all but the output and the record, once loaded. record is nil for a stage that crane made.
	files  tree
	record *record
}

// record is what graft notes in a stage, to tell a person's edits from its own files, and to see when a stage is stale.
type record struct {
	Version int               `json:"version"`
	Options map[string]string `json:"options,omitempty"`
	// Source is the digest of what the stage was generated from.
	Source string `json:"source"`
	// Built is the digest of the stage's files when Output, the digest of its output, was made.
	Built  string `json:"built"`
	Output string `json:"output"`
	// Resources lists what the generated kustomization listed, and Generated has each generated file's digest.
	Resources []string          `json:"resources"`
	Generated map[string]string `json:"generated"`
}

func parseStage(root, folder string) (*stage, bool) {
	match := regexp.MustCompile(`^([0-9]+)_([A-Za-z0-9_-]+)$`).FindStringSubmatch(folder)
	if match == nil {
		return nil, false
	}
	number, err := strconv.Atoi(match[1])
	return &stage{number: number, name: match[2], folder: folder, dir: filepath.Join(root, folder)}, err == nil
}

func (s *stage) isPlugin() bool { return strings.HasSuffix(s.name, "Plugin") }

func (s *stage) output() string { return filepath.Join(s.dir, outputFolder) }

func sortStages(stages []*stage) {
	slices.SortFunc(stages, func(a, b *stage) int { return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.folder, b.folder)) })
}

// findStages returns the stages on disk, in order.
func findStages(root string) ([]*stage, error) {
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var stages []*stage
	for _, entry := range entries {
		if s, isStage := parseStage(root, entry.Name()); isStage && !entry.Type().IsRegular() {
			stages = append(stages, s)
		}
	}
	sortStages(stages)
	return stages, nil
}

// StageNames returns the folders of the stages on disk, for completion.
func StageNames(root string) []string {
	stages, _ := findStages(root)
	names := make([]string, len(stages))
	for i, s := range stages {
		names[i] = s.folder
	}
	return names
}

// pick finds the stage that an argument names, by folder or by name. It returns nil if there is none.
func pick(stages []*stage, arg string) (*stage, error) {
	arg = strings.TrimSuffix(arg, "/")
	matches := slices.DeleteFunc(slices.Clone(stages), func(s *stage) bool { return s.folder != arg && s.name != arg })
	switch len(matches) {
	case 0:
		return nil, nil
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("both %s and %s are called %s; name the folder", matches[0].folder, matches[1].folder, arg)
}

func (s *stage) load() (err error) {
	if s.files, err = readTree(s.dir, outputFolder, recordFile); err != nil {
		return err
	}
	path := filepath.Join(s.dir, recordFile)
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, &s.record); err != nil || s.record == nil {
		return fmt.Errorf("%s is damaged; delete it, and the stage is taken as one that crane made", path)
	} else if s.record.Version > recordVersion {
		return fmt.Errorf("%s needs a newer graft", path)
	}
	return nil
}

// edits returns the files that a person changed, added or deleted.
func (s *stage) edits() []string {
	var edited []string
	for name, f := range s.files {
		if s.record.Generated[name] != f.digest() {
			edited = append(edited, name)
		}
	}
	for name := range s.record.Generated {
		if _, present := s.files[name]; !present {
			edited = append(edited, name)
		}
	}
	slices.Sort(edited)
	return edited
}

// store writes a stage's files, builds them unless objects are given, and then puts the folder in place.
func (s *stage) store(objects []object, builder Builder) error {
	return replace(s.dir, func(temporary string) (err error) {
		files := tree{}
		if objects == nil {
			if err := s.files.write(temporary); err != nil {
				return err
			}
			if objects, err = builder.build(temporary, s.files); err != nil {
				return err
			}
		} else {
			for name, f := range s.files {
				files[name] = f
			}
		}
		output := tree{}
		if _, err := output.add(objects, func(r ref) (string, string) { return r.folder(), r.file() }); err != nil {
			return err
		} else if len(objects) == 0 {
			return errors.New("it has no output, as no object is left")
		}
		for name, f := range output {
			files[outputFolder+"/"+name] = f
		}
		if s.record != nil {
			s.record.Built, s.record.Output = s.files.digest(), output.digest()
			raw, err := json.MarshalIndent(s.record, "", " ")
			if err != nil {
				return err
			}
			files[recordFile] = file{data: append(raw, '\n')}
		}
		return files.write(temporary, "input", "patches")
	})
}
