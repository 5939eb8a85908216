package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/plugin"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Builder builds stages. Its zero value has kustomize's defaults.
type Builder struct {
	helm        bool
	helmCommand string
	environment [][2]string
}

// NewBuilder reads --kustomize-args.
func NewBuilder(args string) (Builder, error) {
	b := Builder{helmCommand: "helm"}
	words, err := splitWords(args)
	if err != nil {
		return b, err
	}
	for ; len(words) > 0; words = words[1:] {
		flag, value, hasValue := strings.Cut(words[0], "=")
		if flag != "--enable-helm" && !hasValue && len(words) > 1 {
			words, value = words[1:], words[1]
		}
		switch name, setting, isPair := strings.Cut(value, "="); {
		case flag == "--enable-helm":
			b.helm = value != "false"
		case flag == "--helm-command" && value != "":
			b.helm, b.helmCommand = true, value
		case (flag == "--env" || flag == "-e") && isPair && name != "":
			b.environment = append(b.environment, [2]string{name, setting})
		default:
			return b, fmt.Errorf("--kustomize-args: %s is not allowed; use --enable-helm, --helm-command PATH or --env KEY=VALUE", flag)
		}
	}
	return b, nil
}

// splitWords splits at spaces outside quotes. A backslash is plain text, as in a Windows path.
func splitWords(args string) ([]string, error) {
	const quoted = `"([^"]*)"|'([^']*)'`
	quotes := regexp.MustCompile(quoted)
	if strings.ContainsAny(quotes.ReplaceAllString(args, ""), `"'`) {
		return nil, errors.New("--kustomize-args: a quote is not closed")
	}
	words := regexp.MustCompile(`(?:`+quoted+`|\S)+`).FindAllString(args, -1)
	for i, word := range words {
		words[i] = quotes.ReplaceAllString(word, "$1$2")
	}
	return words, nil
}

// build returns a stage's objects. One that only lists files and patches single objects, as every generated
// one does, takes linear time here. kustomize matches each patch against each object.
func (b Builder) build(dir string, files tree) (_ []object, err error) {
	if objects, plain, err := buildPlain(dir, files); plain || err != nil {
		return objects, err
	}
	manifests, err := checkManifests(dir, files)
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	// As in crane: the stage is the user's own, and may use any file or kustomize plugin.
	options.LoadRestrictions, options.PluginConfig.PluginRestrictions = types.LoadRestrictionsNone, types.PluginRestrictionsNone
	options.PluginConfig.HelmConfig.Enabled, options.PluginConfig.HelmConfig.Command = b.helm, b.helmCommand
	if hasSortOptions(dir, files) {
		options.Reorder = krusty.ReorderOptionUnspecified // Any other draws a warning about a flag.
	}
	for _, pair := range b.environment {
		if err := os.Setenv(pair[0], pair[1]); err != nil {
			return nil, err
		}
	}
	// It panics on some objects, such as one with a comma in its name.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize: %v", cause)
		}
	}()
	result, err := krusty.MakeKustomizer(options).Run(stageFiles{filesys.MakeFsOnDisk(), manifest.RealPath(dir), manifests}, dir)
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", err)
	}
	stream, err := result.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", err)
	}
	return tree{"build.yaml": {data: bytes.ReplaceAll(stream, []byte(disguise), []byte(ownership.LocalConfigAnnotation))}}.objects(dir)
}

func (t tree) value(dir, name string) (any, error) {
	if f, found := t[name]; found && f.mode != os.ModeSymlink {
		return manifest.ReadValue(filepath.Join(dir, name), bytes.NewReader(f.data))
	}
	return manifest.ReadValueFile(filepath.Join(dir, name))
}

// buildPlain reports false for a stage that needs kustomize.
func buildPlain(dir string, files tree) (objects []object, plain bool, err error) {
	content, err := files.value(dir, kustomizationFile)
	if err != nil {
		return nil, false, err
	}
	fields, _ := content.(map[string]any)
	for key := range fields {
		if !slices.Contains([]string{"apiVersion", "kind", "resources", "patches"}, key) {
			return nil, false, nil
		}
	}
	resources := tree{}
	for _, entry := range cluster.Items(content, "resources") {
		name := cluster.Text(entry)
		f, found := files[name]
		if !found || !manifest.HoldsObjects(name) {
			return nil, false, nil
		}
		resources[name] = f
	}
	if objects, err = resources.objects(dir); err != nil {
		return nil, false, err
	}
	patches, plain, err := patchesOf(dir, files, cluster.Items(content, "patches"), objects)
	if !plain || err != nil {
		return nil, false, err
	}
	objects, err = parallel.Map(objects, 0, func(o object) (object, error) {
		patched, applied, err := applyPatch(o.content, patches[o.ref])
		if err != nil {
			return o, fmt.Errorf("%s: %w", o.id(), err)
		}
		return built(step{in: o, out: patched, patch: applied}), nil
	})
	return objects, true, err
}

// patchesOf returns each object's operations, or false if an entry is anything but a JSON patch for one object.
func patchesOf(dir string, files tree, entries []any, objects []object) (map[ref][]plugin.Operation, bool, error) {
	patches, targets := make(map[ref][]plugin.Operation, len(objects)), make([]ref, len(entries))
	for _, o := range objects {
		patches[o.ref] = nil
	}
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		target, _ := fields["target"].(map[string]any)
		r, exact := refOf(target)
		if _, known := patches[r]; !exact || !known || len(fields) != 2 || cluster.Text(entry, "path") == "" {
			return nil, false, nil
		}
		targets[i] = r
	}
	lists, err := parallel.Map(entries, 0, func(entry any) (operations []plugin.Operation, _ error) {
		value, err := files.value(dir, cluster.Text(entry, "path"))
		if _, isList := value.([]any); err != nil || !isList {
			return nil, err
		}
		raw, err := json.Marshal(value)
		if err == nil && json.Unmarshal(raw, &operations) != nil {
			err = fmt.Errorf("%s is no JSON patch", filepath.Join(dir, cluster.Text(entry, "path")))
		}
		return operations, err
	})
	for i, operations := range lists {
		if operations == nil {
			return nil, false, nil
		}
		patches[targets[i]] = append(patches[targets[i]], operations...)
	}
	return patches, err == nil, err
}

const maxCopyBytes = 16 << 20

var errTooManyCopies = fmt.Errorf("the patch copies more than the limit of %d MiB", maxCopyBytes>>20)

// A copy can double an object at each step.
func init() { jsonpatch.AccumulatedCopySizeLimit = maxCopyBytes }

// applyPatch returns the patched object, and the operations without those that remove what is not there.
func applyPatch(content map[string]any, operations []plugin.Operation) (patched map[string]any, applied []plugin.Operation, err error) {
	if len(operations) == 0 {
		return content, nil, nil
	}
	document, err := json.Marshal(content)
	if err != nil {
		return nil, nil, err
	}
	run := func(operations ...plugin.Operation) (err error) {
		// The library does not expect null in some places.
		defer func() {
			if recover() != nil {
				err = errors.New("the operation does not fit the object")
			}
		}()
		raw, err := json.Marshal(operations)
		if err != nil {
			return err
		}
		patch, err := jsonpatch.DecodePatch(raw)
		if err != nil {
			return err
		}
		next, err := patch.Apply(document)
		if err == nil {
			document, applied = next, append(applied, operations...)
		}
		return err
	}
	err = run(operations...)
	if _, tooLarge := errors.AsType[*jsonpatch.AccumulatedCopySizeError](err); tooLarge {
		return nil, nil, errTooManyCopies
	} else if err != nil {
		for _, operation := range operations {
			if err := run(operation); err != nil && operation.Op != "remove" {
				return nil, nil, fmt.Errorf("cannot %s %s: %w", operation.Op, operation.Path, err)
			} else if len(document) > maxPluginBytes {
				return nil, nil, errTooManyCopies
			}
		}
	}
	if kjson.Unmarshal(document, &patched) != nil || ownership.IDOf(patched).Name == "" || cluster.Text(patched, "kind") == "" {
		return nil, nil, errors.New("the patch leaves no object with a kind and a name")
	}
	return patched, applied, nil
}

// dropEmptyAnnotations does as kustomize does, and reports whether it changed the object.
func dropEmptyAnnotations(content map[string]any) bool {
	metadata, _ := content["metadata"].(map[string]any)
	value, present := metadata["annotations"]
	if annotations, _ := value.(map[string]any); present && len(annotations) == 0 {
		delete(metadata, "annotations")
		return true
	}
	return false
}

func hasSortOptions(dir string, files tree) bool {
	content, _ := files.value(dir, kustomizationFile) // The build reports a broken one.
	fields, _ := content.(map[string]any)
	return fields["sortOptions"] != nil
}
