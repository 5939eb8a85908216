package apply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/graft-fleet/graft/pkg/ownership"
)

// Ref names an object.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func refOf(obj *unstructured.Unstructured) Ref {
	return Ref{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// String returns Kind/namespace/name, or Kind/name.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

func (r Ref) isSecret() bool { return r.Group == "" && r.Kind == "Secret" }

// Action is what happens to an object.
type Action string

// The actions.
const (
	Unchanged  Action = "unchanged"
	Created    Action = "created"
	Configured Action = "configured"
	Deleted    Action = "deleted"
)

// Op is what happens to a field.
type Op string

// The operations. OpClaim and OpDisown change who owns a field, and not its value.
const (
	OpAdd     Op = "add"
	OpSet     Op = "set"
	OpRemove  Op = "remove"
	OpReorder Op = "reorder"
	OpClaim   Op = "claim"
	OpDisown  Op = "disown"
)

// Masked stands for each secret value in a Change.
const Masked = "(sensitive)"

// Change is what one write does, or would do, to one object.
type Change struct {
	Object Ref    `json:"object"`
	Action Action `json:"action"`
	// Adopted is true if fields are taken over from a predecessor.
	Adopted bool          `json:"adopted,omitempty"`
	Fields  []FieldChange `json:"fields,omitempty"`
}

// FieldChange is what happens to one field.
type FieldChange struct {
	Path Path `json:"path"`
	Op   Op   `json:"op"`
	Old  any  `json:"old,omitempty"`
	New  any  `json:"new,omitempty"`
	// Owners are the other managers that own the field before the write.
	Owners []string `json:"owners,omitempty"`
}

// ChangesValue reports whether a reader of the object would see the change.
func (f FieldChange) ChangesValue() bool { return f.Op != OpClaim && f.Op != OpDisown }

// String returns one line of a diff.
func (f FieldChange) String() string {
	line := f.Op.Line(f.Path, f.Old, f.New)
	if f.Op == OpSet && len(f.Owners) > 0 {
		line += fmt.Sprintf(" (set by %s)", strings.Join(f.Owners, ", "))
	}
	return line
}

// Line writes what happens to the field at a path as one line of a diff, with values as JSON.
func (op Op) Line(path fmt.Stringer, before, after any) string {
	switch op {
	case OpAdd:
		return fmt.Sprintf("+ %s: %s", path, asJSON(after))
	case OpRemove:
		return fmt.Sprintf("- %s: %s", path, asJSON(before))
	case OpSet:
		return fmt.Sprintf("~ %s: %s -> %s", path, asJSON(before), asJSON(after))
	default:
		return fmt.Sprintf("  %s: %s", path, op)
	}
}

// ChangesValues reports whether the object appears, goes, or gets another value.
func (c Change) ChangesValues() bool {
	return c.Action == Created || c.Action == Deleted || slices.ContainsFunc(c.Fields, FieldChange.ChangesValue)
}

// String names the object, the action and the fields whose values change. It holds no value, so it suits events.
func (c Change) String() string {
	const mostPaths = 8
	var paths []string
	for _, field := range c.Fields {
		if c.Action == Configured && field.ChangesValue() {
			paths = append(paths, field.Path.String())
		}
	}
	if len(paths) > mostPaths {
		paths = append(paths[:mostPaths], fmt.Sprintf("and %d more", len(paths)-mostPaths))
	}
	if len(paths) == 0 {
		return fmt.Sprintf("%s %s", c.Object, c.Action)
	}
	return fmt.Sprintf("%s %s: %s", c.Object, c.Action, strings.Join(paths, ", "))
}

// fillValues sets the old and new value of each field that changes.
func (c *Change) fillValues(live, want map[string]any) {
	if len(c.Fields) > 0 && (ownership.HoldsSecrets(want) || ownership.HoldsSecrets(live)) {
		live, want = maskSecret(live), maskSecret(want)
	}
	for i := range c.Fields {
		if field := &c.Fields[i]; field.ChangesValue() && field.Op != OpReorder {
			field.Old, _ = field.Path.Lookup(live)
			field.New, _ = field.Path.Lookup(want)
		}
	}
}

// maskSecret hides an object's data, and each annotation in which a tool keeps a copy of the object.
func maskSecret(secret map[string]any) map[string]any {
	secret = runtime.DeepCopyJSON(secret)
	for _, field := range []string{"data", "stringData", "binaryData"} {
		if data, ok := secret[field].(map[string]any); ok {
			for key := range data {
				data[key] = Masked
			}
		} else if secret[field] != nil {
			secret[field] = Masked
		}
	}
	found, _ := Field("metadata", "annotations").Lookup(secret)
	annotations, _ := found.(map[string]any)
	for key, v := range annotations {
		if text, _ := v.(string); strings.Contains(text, `"data"`) || strings.Contains(text, `"stringData"`) {
			annotations[key] = Masked
		}
	}
	return secret
}

func asJSON(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSuffix(text.String(), "\n")
}
