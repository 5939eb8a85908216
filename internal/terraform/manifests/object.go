package manifests

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// The parts of object. Terraform never tells a provider which values are sensitive, so any of these may hold one.
var (
	objectParts   = []string{"spec", "data", "binaryData", "type", "rules", "subjects", "roleRef", "webhooks"}
	metadataParts = []string{"labels", "annotations"}
)

func objectField() *schema.Field {
	nested := func(name string, parts []string, plain ...string) *schema.Field {
		field := &schema.Field{Name: name, Kind: schema.Object, Nested: true, ReadOnly: true}
		for _, name := range plain {
			field.Fields = append(field.Fields, &schema.Field{Name: name, ReadOnly: true})
		}
		for _, name := range parts {
			field.Fields = append(field.Fields, &schema.Field{Name: name, Kind: schema.Any, ReadOnly: true, Sensitive: true})
		}
		return field
	}
	object := nested("object", objectParts, "apiVersion", "kind")
	object.Fields = append(object.Fields, nested("metadata", metadataParts, "name", "namespace"))
	object.Doc = "The usual parts of the live object."
	return object
}

// plannedObject knows what the manifest says of the object's identity, and nothing else.
func plannedObject(manifest any) schema.Values {
	text := func(path ...string) any {
		if v := schema.Get(manifest, path...); v != "" {
			return v
		}
		return nil
	}
	metadata := schema.Values{"name": text("metadata", "name"), "namespace": text("metadata", "namespace")}
	object := schema.Values{"apiVersion": text("apiVersion"), "kind": text("kind"), "metadata": metadata}
	for _, part := range objectParts {
		object[part] = schema.Unknown{}
	}
	for _, part := range metadataParts {
		metadata[part] = schema.Unknown{}
	}
	return object
}

// intentOf returns the manifest as it is sent: a Secret's stringData is part of its data.
func intentOf(values schema.Values) schema.Values {
	object := schema.As[schema.Values](schema.JSON(values["manifest"]))
	unmove(object)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		delete(schema.As[schema.Values](object, "metadata"), name)
	}
	plain := schema.As[schema.Values](object, "stringData")
	if plain == nil || !engine.IsSecret(object) {
		return object
	}
	data := schema.Values{}
	maps.Copy(data, schema.As[schema.Values](object, "data"))
	for key, v := range plain {
		if data[key] = v; v != schema.Hidden {
			data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, v))
		}
	}
	object["data"] = data
	delete(object, "stringData")
	return object
}

func isTypeError(err error) bool {
	return err != nil && slices.ContainsFunc([]string{"expected ", "must be of type", "cannot unmarshal", "must contain at least one letter"},
		func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// ignore clears the drift at and below the paths.
func ignore(observed *apply.Observed, paths []string) {
	for _, path := range paths {
		steps, _ := engine.ParsePath(path) // Validate has seen it.
		at := observed
		for _, step := range steps {
			if index, isIndex := step.(int); isIndex && at != nil && index < len(at.Items) {
				at = at.Items[index]
			} else {
				at = at.At(fmt.Sprint(step))
			}
		}
		if at != nil {
			*at = apply.Observed{Present: true}
		}
	}
}

// driftedManifest returns the manifest with each drifted value replaced by the live one.
func driftedManifest(manifest schema.Values, observed *apply.Observed) any {
	if !engine.IsSecret(manifest) {
		return withDrift(manifest, observed, nil)
	}
	if data := observed.At("data"); data != nil {
		plain := &apply.Observed{Fields: map[string]*apply.Observed{}}
		for key, o := range data.Fields {
			if o.Live = schema.Hidden; schema.Get(manifest, "stringData", key) != nil {
				plain.Fields[key] = o
				delete(data.Fields, key)
			}
		}
		observed.Fields["stringData"] = plain
	}
	return withDrift(manifest, observed, nil)
}

// withDrift moves no configured value, since Terraform marks sensitive ones by their place: an item that
// is gone leaves a null, and a text that has moved within a list is hidden. around holds that list.
func withDrift(v any, o *apply.Observed, around any) any {
	if o == nil || !o.Changed() {
		return v
	}
	configured, isList := schema.Plain(v).([]any)
	if isList && !o.Keyed() && schema.Holds(configured, schema.Hidden) {
		return v // What was hidden stays so until the apply.
	}
	if o.Drifted {
		return schema.Conceal(inTypesOf(o.Live, v), v, around)
	}
	if isList {
		items := make([]any, len(configured))
		for i, item := range o.Items {
			items[i] = withDrift(configured[i], item, around)
		}
		return items
	}
	fields := maps.Clone(schema.As[schema.Values](v))
	for name, field := range fields {
		part := o.Fields[name]
		switch _, isList := schema.Plain(field).([]any); {
		case part != nil && part.Drifted && !part.Present:
			delete(fields, name)
		case isList && around == nil && part != nil && !part.Keyed():
			fields[name] = withDrift(field, part, v)
		default:
			fields[name] = withDrift(field, part, around)
		}
	}
	if o.Moved {
		fields["name"] = fmt.Sprint(schema.Get(o.Want, "name")) + schema.Moved
	}
	return fields
}

// inTypesOf returns the live value with a string wherever one is configured, so that the map around it keeps its type.
func inTypesOf(live, configured any) any {
	switch live := live.(type) {
	case []any:
		items, was := slices.Clone(live), schema.As[[]any](configured)
		for i := range min(len(items), len(was)) {
			items[i] = inTypesOf(live[i], was[i])
		}
		return items
	case schema.Values:
		fields := schema.Values{}
		for name, field := range live {
			fields[name] = inTypesOf(field, schema.Get(configured, name))
		}
		return fields
	case int64, float64, bool:
		if _, isText := schema.Plain(configured).(string); isText {
			return fmt.Sprint(live)
		}
	}
	return live
}

// unmove takes the mark of a moved item off each name in a manifest.
func unmove(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			unmove(item)
		}
	case schema.Values:
		for name, field := range v {
			if unmove(field); name == "name" {
				v[name] = schema.Unmoved(field)
			}
		}
	}
}
