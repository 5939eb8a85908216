package manifests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Functions returns the provider's functions.
func Functions() map[string]*schema.Function {
	text := &schema.Field{Name: "manifest"}
	return map[string]*schema.Function{
		"manifest_decode": {Doc: "Turns one YAML or JSON manifest into an object.", Parameter: text, Result: schema.Any, Call: decodeOne},
		"manifest_decode_multi": {
			Doc: "Turns a YAML stream into a tuple of objects. It skips empty documents and unpacks a `List`.", Parameter: text, Result: schema.Any,
			Call: func(argument any) (any, error) { return decodeAll(argument) },
		},
		"manifest_encode": {
			Doc:       "Turns an object into YAML, and a list of objects into documents that each begin with `---`.",
			Parameter: &schema.Field{Name: "manifest", Kind: schema.Any}, Result: schema.String, Call: encode,
		},
	}
}

func decodeAll(text any) ([]any, error) {
	found, err := manifest.Read("manifest", strings.NewReader(schema.As[string](text)))
	objects := make([]any, len(found))
	for i, object := range found {
		if objects[i] = object.Object; object.Object["metadata"] == nil {
			return nil, fmt.Errorf("%s: the object lacks metadata", object.Place())
		}
	}
	return objects, err
}

func decodeOne(text any) (any, error) {
	objects, err := decodeAll(text)
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 {
		return nil, fmt.Errorf("the text has %d objects, and manifest_decode takes one; use manifest_decode_multi", len(objects))
	}
	return objects[0], nil
}

func encode(argument any) (any, error) {
	objects, isList := schema.Plain(argument).([]any)
	if !isList {
		objects = []any{argument}
	}
	var text strings.Builder
	for _, object := range objects {
		fields, _ := schema.Plain(object).(schema.Values)
		if fields["apiVersion"] == nil || fields["kind"] == nil || fields["metadata"] == nil {
			return nil, errors.New("a manifest must be an object with apiVersion, kind and metadata")
		}
		// The predecessor's library keeps the text the same after a switch, but would write this key as a merge.
		marshal := yaml.Marshal
		if hasKey(fields, "<<") {
			marshal = manifest.YAML
		}
		document, err := marshal(fields)
		if err != nil {
			return nil, err
		}
		if isList {
			text.WriteString("---\n")
		}
		text.Write(document)
	}
	return text.String(), nil
}

func hasKey(v any, key string) bool {
	for name, field := range schema.As[schema.Values](v) {
		if name == key || hasKey(field, key) {
			return true
		}
	}
	return slices.ContainsFunc(schema.As[[]any](v), func(item any) bool { return hasKey(item, key) })
}
