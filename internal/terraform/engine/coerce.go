package engine

import (
	"fmt"
	"path"
	"strconv"

	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Coerce converts strings, numbers and booleans in place to the types that the server's OpenAPI schema gives,
// as Terraform does for typed attributes. It reports whether any changed. The schema is large, so
// callers turn to this only once the server has disagreed.
func (c *Cluster) Coerce(object schema.Values) bool {
	id := IdentityOf(object)
	cached, found := c.openAPI.Load(id.APIVersion + "/" + id.Kind)
	if !found {
		discovery, err := c.Discovery()
		if err != nil {
			return false
		}
		document, err := openapi3.NewRoot(discovery.OpenAPIV3()).GVSpec(Stub(id).GroupVersionKind().GroupVersion())
		if err != nil || document.Components == nil {
			return false
		}
		cached = document.Components.Schemas
	}
	types := &coercion{definitions: cached.(map[string]*spec.Schema)}
	for _, definition := range types.definitions {
		kinds := definition.Extensions["x-kubernetes-group-version-kind"]
		if schema.Get(kinds, "kind") == id.Kind && path.Join(schema.As[string](kinds, "group"), schema.As[string](kinds, "version")) == id.APIVersion {
			c.openAPI.Store(id.APIVersion+"/"+id.Kind, cached)
			types.coerce(object, definition)
		}
	}
	return types.changed
}

type coercion struct {
	definitions map[string]*spec.Schema
	changed     bool
}

func (c *coercion) resolve(s *spec.Schema) *spec.Schema {
	if s != nil && len(s.AllOf) == 1 && len(s.Type) == 0 {
		s = &s.AllOf[0]
	}
	if s != nil && s.Ref.String() != "" {
		return c.definitions[path.Base(s.Ref.String())]
	}
	return s
}

func (c *coercion) coerce(v any, s *spec.Schema) any {
	if s = c.resolve(s); s == nil {
		return v
	}
	switch v := v.(type) {
	case schema.Values:
		for name, field := range v {
			if property, found := s.Properties[name]; found {
				v[name] = c.coerce(field, &property)
			} else if s.AdditionalProperties != nil {
				v[name] = c.coerce(field, s.AdditionalProperties.Schema)
			}
		}
	case []any:
		for i := 0; i < len(v) && s.Items != nil; i++ {
			v[i] = c.coerce(v[i], s.Items.Schema)
		}
	case nil:
	default:
		converted := convert(v, s)
		c.changed = c.changed || converted != v
		return converted
	}
	return v
}

func convert(v any, s *spec.Schema) any {
	text, isText := v.(string)
	intOrString, _ := s.Extensions.GetBool("x-kubernetes-int-or-string")
	if !isText {
		if s.Type.Contains("string") {
			return fmt.Sprint(v)
		}
		return v
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && (s.Type.Contains("integer") || intOrString || s.Format == "int-or-string") {
		return whole
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && s.Type.Contains("number") {
		return number
	}
	if s.Type.Contains("boolean") && (text == "true" || text == "false") {
		return text == "true"
	}
	return v
}
