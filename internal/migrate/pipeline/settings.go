package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/manifest"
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
		case map[string]any, []any, nil:
			return nil, fmt.Errorf("option %q must be a string", key)
		}
		options[strings.ToLower(key)] = fmt.Sprint(value)
	}
	return options, nil
}

// ReadInstructions returns the stages of an instructions file, and their options.
func ReadInstructions(path string) ([]string, map[string]map[string]string, error) {
	content, err := manifest.ReadValueFile(path)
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
