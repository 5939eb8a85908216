package charts

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// SchemaError says that values break a chart's schema.
type SchemaError struct {
	// Places has the path and keyword of each breach, and no value. Details may quote values.
	Places, Details []string
}

func (e *SchemaError) Error() string {
	return "the values break the chart's schema at " + strings.Join(e.Places, ", ")
}

// checkSchemas checks coalesced values against the schemas of a loaded copy and its subcharts.
// It replaces Helm's own check, which follows a $ref to any file or URL.
func (u *unpacked) checkSchemas(loaded *helmchart.Chart, values map[string]any) error {
	breaches := &SchemaError{}
	if err := u.validate(loaded, values, "", breaches); err != nil || len(breaches.Places) == 0 {
		return err
	}
	slices.Sort(breaches.Places)
	slices.Sort(breaches.Details)
	return breaches
}

func (u *unpacked) validate(chart *helmchart.Chart, values map[string]any, prefix string, breaches *SchemaError) error {
	if len(chart.Schema) > 0 {
		schema, compiled := u.schemas[string(chart.Schema)]
		if !compiled {
			var err error
			if schema, err = compileSchema(chart.Schema); err != nil {
				return fmt.Errorf("values.schema.json of chart %s: %w", chart.Name(), err)
			}
			u.schemas[string(chart.Schema)] = schema
		}
		if schema != nil {
			if breach, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
				breaches.add(prefix, breach)
			}
		}
	}
	for _, subchart := range chart.Dependencies() {
		if inner, ok := values[subchart.Name()].(map[string]any); ok {
			if err := u.validate(subchart, inner, prefix+"/"+subchart.Name(), breaches); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *SchemaError) add(prefix string, breach *jsonschema.ValidationError) {
	for _, cause := range breach.Causes {
		e.add(prefix, cause)
	}
	if len(breach.Causes) == 0 {
		e.Places = append(e.Places, fmt.Sprintf("%s/%s (%s)", prefix, strings.Join(breach.InstanceLocation, "/"), strings.Join(breach.ErrorKind.KeywordPath(), "/")))
		e.Details = append(e.Details, breach.Error())
	}
}

// compileSchema returns nil for a schema that refers to one on the web, which is then not enforced.
func compileSchema(text []byte) (*jsonschema.Schema, error) {
	const location = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(location)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		if scheme, _, _ := strings.Cut(outside.URL, ":"); scheme == "http" || scheme == "https" || scheme == "urn" {
			return nil, nil
		}
		return nil, fmt.Errorf("it refers to %q, and a $ref may not leave the schema", outside.URL)
	}
	return schema, err
}
