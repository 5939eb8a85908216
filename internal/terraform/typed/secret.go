package typed

import (
	"encoding/base64"
	"maps"
	"slices"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
)

// A Secret's data has four attributes: as text or base64, and each kept in state or write-only.
var dataAttributes = []string{"data", "binary_data"}

const (
	writeOnly = "_wo"
	revision  = "_wo_revision"
)

func secretShape(root *shape.Node) *shape.Node {
	root = root.With("data", func(n *shape.Node) { n.Sensitive, n.Doc = true, "Plain text." })
	root = adding(root, "", root.Child("data").With("", func(n *shape.Node) {
		n.Name, n.Computed, n.Doc = "binary_data", false, "Base64."
		shape.Base64(n)
	}))
	for _, name := range dataAttributes {
		root = adding(root, "",
			shape.Local(schema.Field{Name: name + writeOnly, Nesting: schema.Map, WriteOnly: true, Doc: "`" + name + "` that stays out of plans and state."}),
			shape.Local(schema.Field{Name: name + revision, Kind: schema.Number, Doc: "Change it to write `" + name + writeOnly + "` again."}))
	}
	return root
}

func validateWriteOnly(config schema.Values) error {
	for _, name := range dataAttributes {
		if config[name] != nil && config[name+writeOnly] != nil {
			return &schema.Problem{Path: schema.Path{name + writeOnly}, Summary: "Set " + name + " or " + name + writeOnly + ", not both"}
		}
		if config[name+revision] != nil && config[name+writeOnly] == nil {
			return &schema.Problem{Path: schema.Path{name + revision}, Summary: name + revision + " needs " + name + writeOnly}
		}
	}
	return nil
}

// addWriteOnly puts the configuration's write-only data into a write, and returns its keys by attribute.
// While the revision stays, the live values stay: an ephemeral source may give another on each run.
func (r *resource) addWriteOnly(write *engine.Write, prior, config schema.Values, written map[string][]string) (map[string][]string, error) {
	keys := map[string][]string{}
	var held []string
	for _, name := range dataAttributes {
		for _, key := range written[name] {
			setData(write.Previous, key, "")
		}
		secret, err := r.root().Expand(schema.Values{name: config[name+writeOnly]}, shape.All)
		if err != nil {
			return nil, err
		}
		for key, v := range schema.As[schema.Values](secret["data"]) {
			setData(write.Object, key, v)
			keys[name] = append(keys[name], key)
		}
		if slices.Sort(keys[name]); prior != nil && schema.As[int64](prior[name+revision]) == schema.As[int64](config[name+revision]) {
			held = append(held, keys[name]...)
		}
	}
	write.Amend = func(object schema.Values, live *unstructured.Unstructured) {
		for _, key := range held {
			if v := schema.Get(live.Object, "data", key); v != nil {
				setData(object, key, v)
			}
		}
	}
	return keys, nil
}

func setData(secret schema.Values, key string, v any) {
	if secret["data"] == nil {
		secret["data"] = schema.Values{}
	}
	schema.As[schema.Values](secret["data"])[key] = v
}

// refreshSecret keeps in data only what no other attribute holds. A write-only key that is gone, or that
// someone else has written, clears the revision, so that the next plan writes it again.
func refreshSecret(values schema.Values, kept *record, observed *apply.Observed, owners func(key string) []string) {
	live := schema.As[schema.Values](observed.Live, "data")
	data := schema.As[schema.Values](values["data"])
	maps.DeleteFunc(data, func(key string, _ any) bool { return schema.Get(values, "binary_data", key) != nil })
	ours := func(key string) bool {
		return live[key] != nil && slices.ContainsFunc(owners(key), func(owner string) bool { return slices.Contains(engine.Writers, owner) })
	}
	for _, name := range dataAttributes {
		if schema.Empty(values[name+revision]) && len(kept.WriteOnly[name]) == 0 {
			continue
		}
		maps.DeleteFunc(data, func(key string, _ any) bool { return schema.Get(kept.Mask, "data", key) == nil })
		if kept.WriteOnly == nil {
			// The predecessor kept no list of these keys.
			kept.WriteOnly = map[string][]string{name: slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(key string) bool {
				return !ours(key) || data[key] != nil || schema.Get(values, "binary_data", key) != nil
			})}
		}
		if slices.ContainsFunc(kept.WriteOnly[name], func(key string) bool { return !ours(key) }) {
			values[name+revision] = nil
		}
	}
}

// splitBinary leaves each key of a flattened Secret in data if it is text, and otherwise in binary_data.
func splitBinary(values schema.Values) {
	text, binary := schema.As[schema.Values](values["data"]), schema.As[schema.Values](values["binary_data"])
	for key, encoded := range binary {
		if plain, _ := base64.StdEncoding.DecodeString(schema.As[string](encoded)); utf8.Valid(plain) {
			delete(binary, key)
		} else {
			delete(text, key)
		}
	}
}
