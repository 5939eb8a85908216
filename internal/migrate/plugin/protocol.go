// Package plugin speaks crane's plugin protocol, on both sides, and has the built-in plugin.
// It imports no Kubernetes library, since a plugin starts once for each object.
package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	protocolVersion = "v1"
	maxMessageBytes = 64 << 20
)

// Metadata is a plugin's answer to an empty request.
type Metadata struct {
	Name            string   `json:"name"`
	Version         string   `json:"version"`
	RequestVersion  []string `json:"requestVersion"`
	ResponseVersion []string `json:"responseVersion"`
	OptionalFields  []Option `json:"optionalFields,omitempty"`
}

// Option describes one key of a request's extras.
type Option struct {
	FlagName string `json:"flagName"`
	Help     string `json:"help"`
	Example  string `json:"example"`
}

// Reply is a plugin's answer for one object.
type Reply struct {
	Version      string            `json:"version,omitempty"`
	IsWhiteOut   bool              `json:"isWhiteOut,omitempty"`
	Patches      []Operation       `json:"patches,omitempty"`
	NewResources []json.RawMessage `json:"newResources,omitempty"`
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Patch returns the operations that turn one object into another. No path appears twice and none depends
// on another, since crane shuffles them.
func Patch(from, to map[string]any) []Operation {
	var operations []Operation
	add := func(op string, path ownership.Path, value any) {
		raw, _ := json.Marshal(value) // It was decoded from JSON or YAML.
		operations = append(operations, Operation{Op: op, Path: path.Pointer(), Value: raw})
	}
	var walk func(path ownership.Path, from, to any)
	walk = func(path ownership.Path, from, to any) {
		oldFields, wasMap := from.(map[string]any)
		newFields, isMap := to.(map[string]any)
		oldItems, wasList := from.([]any)
		newItems, isList := to.([]any)
		switch {
		case wasMap && isMap:
			for _, name := range slices.Sorted(maps.Keys(oldFields)) {
				if value, kept := newFields[name]; kept {
					walk(path.With(name), oldFields[name], value)
				} else {
					operations = append(operations, Operation{Op: "remove", Path: path.With(name).Pointer()})
				}
			}
			for _, name := range slices.Sorted(maps.Keys(newFields)) {
				if _, had := oldFields[name]; !had {
					add("add", path.With(name), newFields[name])
				}
			}
		case wasList && isList && len(oldItems) == len(newItems):
			for i := range oldItems {
				walk(path.With(strconv.Itoa(i)), oldItems[i], newItems[i])
			}
		case !reflect.DeepEqual(from, to):
			add("replace", path, to)
		}
	}
	walk(nil, from, to)
	return operations
}

// Serve answers one request as GraftPlugin, and returns the exit code.
func Serve(stdin io.Reader, stdout, stderr io.Writer) int {
	fail := func(kind, message string, err error) int {
		_ = json.NewEncoder(stderr).Encode(map[string]string{"type": kind, "message": message, "error": err.Error()})
		return 1
	}
	var request map[string]any
	decoder := json.NewDecoder(io.LimitReader(stdin, maxMessageBytes))
	decoder.UseNumber()
	if err := decoder.Decode(&request); err != nil {
		return fail("PluginInvalidInputError", fmt.Sprintf("the request must be one JSON object of at most %d MiB", maxMessageBytes>>20), err)
	}
	var reply any = Describe(GraftName)
	if len(request) > 0 {
		extras, err := takeExtras(request)
		if err != nil {
			return fail("PluginInvalidInputError", "bad request", err)
		}
		if reply, err = answer(request, extras, stderr); err != nil {
			return fail("PluginRunError", "bad option", err)
		}
	}
	if err := json.NewEncoder(stdout).Encode(reply); err != nil {
		return fail("PluginInvalidIOError", "cannot write the reply", err)
	}
	return 0
}

func takeExtras(request map[string]any) (map[string]string, error) {
	given, isMap := request["extras"].(map[string]any)
	if !isMap && request["extras"] != nil {
		return nil, errors.New("extras must be an object")
	}
	delete(request, "extras")
	extras := map[string]string{}
	for key, value := range given {
		text, isText := value.(string)
		if !isText {
			return nil, fmt.Errorf("extras.%s must be a string", key)
		}
		extras[key] = text
	}
	for _, field := range []string{"apiVersion", "kind"} {
		if text, _ := request[field].(string); text == "" {
			return nil, fmt.Errorf("the object lacks %s", field)
		}
	}
	return extras, nil
}

func answer(object map[string]any, extras map[string]string, log io.Writer) (Reply, error) {
	builtin, err := NewBuiltin(extras)
	if err != nil {
		return Reply{}, err
	}
	catalogue := ownership.Default()
	if path := extras[rulesOption]; path != "" {
		if catalogue, err = ownership.Load(path); err != nil {
			return Reply{}, err
		}
	}
	outcome := builtin.Run(catalogue, []map[string]any{object}, true)[0]
	for _, note := range outcome.Notes {
		fmt.Fprintf(log, "level=warning msg=%q\n", outcome.ID.String()+": "+note)
	}
	if outcome.Object == nil {
		fmt.Fprintf(log, "level=info msg=%q\n", "dropped "+outcome.ID.String()+": "+outcome.Reason)
		return Reply{Version: protocolVersion, IsWhiteOut: true}, nil
	}
	return Reply{Version: protocolVersion, Patches: Patch(object, outcome.Object)}, nil
}
