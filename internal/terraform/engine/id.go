package engine

import (
	"fmt"
	"strings"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// FormatID returns the ID of a manifest or a partial resource.
func FormatID(id schema.Identity) string {
	text := fmt.Sprintf("apiVersion=%s,kind=%s,name=%s", id.APIVersion, id.Kind, id.Name)
	if id.Namespace != "" {
		text += ",namespace=" + id.Namespace
	}
	return text
}

// ParseID reads what FormatID writes, in any order.
func ParseID(text string) (schema.Identity, error) {
	var id schema.Identity
	parts := map[string]*string{"apiVersion": &id.APIVersion, "kind": &id.Kind, "namespace": &id.Namespace, "name": &id.Name}
	valid := true
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if part := parts[key]; part != nil && *part == "" {
			*part = value
		} else {
			valid = false
		}
	}
	if !valid || id.APIVersion == "" || Stub(id).GroupVersionKind().Kind == "" || id.Name == "" {
		return id, fmt.Errorf("the ID %q is not of the form apiVersion=v1,kind=ConfigMap,namespace=default,name=x", text)
	}
	return id, nil
}
