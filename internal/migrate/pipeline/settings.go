package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

// ParseOptions reads a JSON object of strings.
func ParseOptions(text string) (map[string]string, error) {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if text != "" && (decoder.Decode(&value) != nil || decoder.More() || value == nil) {
		return nil, errors.New(`write a JSON object of strings, such as {"registry-replacement":"a=b"}`)
	}
	return optionsOf(value)
}

func optionsOf(value any) (map[string]string, error) {
	fields, isMap := value.(map[string]any)
	if !isMap && value != nil {
		return nil, errors.New("options must be a map of names to strings")
	}
	options := map[string]string{}
	for key, value := range fields {
		if _, taken := options[strings.ToLower(key)]; taken {
			return nil, fmt.Errorf("option %q is given twice", strings.ToLower(key))
		}
		switch value.(type) {
		case map[string]any, []any:
			return nil, fmt.Errorf("option %q must be a string", key)
		case nil:
			value = ""
		}
		options[strings.ToLower(key)] = fmt.Sprint(value)
	}
	return options, nil
}

// ReadInstructions returns the stages of an instructions file, and their options.
func ReadInstructions(path string) ([]string, map[string]map[string]string, error) {
	content, err := readAsText(path)
	if err != nil {
		return nil, nil, err
	}
	fields, _ := content.(map[string]any)
	entries, _ := fields["stages"].([]any)
	if err := onlyKeys(fields, "stages"); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	} else if len(entries) == 0 {
		return nil, nil, fmt.Errorf("%s: it needs a list of stages, such as stages: [KubernetesPlugin]", path)
	}
	var names []string
	options := map[string]map[string]string{}
	for i, entry := range entries {
		name, own, err := stageEntry(entry)
		if err == nil && slices.Contains(names, name) {
			err = fmt.Errorf("%s is given twice", name)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: stages[%d]: %w", path, i, err)
		}
		names, options[name] = append(names, name), own
	}
	return names, options, nil
}

// readAsText reads a file whose scalars all stay as they are written, so that an option 1.10 does not become 1.1.
func readAsText(path string) (content any, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, manifest.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	// The reader of manifests has the limits, and the better words for a fault.
	if content, err := manifest.ReadValue(path, bytes.NewReader(text)); err != nil || content == nil {
		return nil, err
	}
	text, err = yamltext.Decode(text)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil && content == nil; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil {
			tagAsText(&document)
			err = document.Decode(&content)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

func tagAsText(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for _, inner := range node.Content {
		tagAsText(inner)
	}
}

func stageEntry(entry any) (string, map[string]string, error) {
	fields, isMap := entry.(map[string]any)
	if isMap {
		entry = fields["name"]
	}
	name, _ := entry.(string)
	if err := onlyKeys(fields, "name", "optionals"); err != nil {
		return "", nil, err
	} else if name = strings.TrimSpace(name); name == "" {
		return "", nil, errors.New("a stage needs a name")
	}
	options, err := optionsOf(fields["optionals"])
	return name, options, err
}

func onlyKeys(fields map[string]any, known ...string) error {
	for key := range fields {
		if !slices.Contains(known, key) {
			return fmt.Errorf("unknown key %q; use %s", key, strings.Join(known, " or "))
		}
	}
	return nil
}
