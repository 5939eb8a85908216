// Package typed serves the resources and data sources that have a schema of their own kind. One
// implementation serves them all, from the table in kinds.go.
package typed

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
)

// record is a resource's private state.
type record struct {
	// Format is 0 in state that this provider has not written.
	Format int `json:"graft"`
	// Mask marks what was configured at the last write. Until the first, it is Inferred from managedFields.
	Mask     shape.Mask     `json:"mask,omitempty"`
	Inferred bool           `json:"inferred,omitempty"`
	Accepted apply.Accepted `json:"accepted,omitempty"`
	// WriteOnly has the keys that each write-only attribute wrote.
	WriteOnly map[string][]string `json:"writeOnly,omitempty"`
	// Import is the stage of an import, and Guessed says that no apply of this provider's vouches for its mask.
	Import  stage `json:"import,omitempty"`
	Guessed bool  `json:"guessed,omitempty"`
	// MadeBy has the managers that made the object before Terraform took it over. A removal holds against them too.
	MadeBy []string `json:"madeBy,omitempty"`

	// Next and Replaced go from a plan to its apply.
	Next     shape.Mask `json:"next,omitempty"`
	Replaced shape.Mask `json:"replaced,omitempty"`
	// Withheld goes with them. It has the planned values, if the plan does not show them all.
	Withheld []byte `json:"withheld,omitempty"`
	// Exposed goes to the second plan of a replacement. It names the lists whose secrets that plan could print.
	Exposed []string `json:"exposed,omitempty"`
}

func (r record) authors() []string { return slices.Concat(engine.Writers, r.MadeBy) }

func recordOf(state schema.State) (r record) {
	_ = json.Unmarshal(state.Private, &r) // Another provider's record counts as none.
	return r
}

func (r record) encode() json.RawMessage {
	raw, _ := json.Marshal(r) // It was built from JSON values.
	return raw
}

type resource struct {
	*kind
	kindName string
	root     func() *shape.Node
}

func newResource(k *kind) *resource {
	return &resource{kind: k, kindName: reflect.TypeOf(k.object).Name(), root: sync.OnceValue(k.derive)}
}

func (k *kind) derive() *shape.Node {
	root := dropping("status")(shape.Of(k.object)).With("metadata", func(n *shape.Node) {
		if n.Required = true; k.clusterScoped {
			n.Drop("namespace")
		} else {
			*n = *n.With("namespace", shape.Default("default"))
		}
	})
	if k.shape != nil {
		root = k.shape(root)
	}
	for _, path := range k.fixedPaths(root) {
		root = root.With(path, shape.Fixed)
	}
	return root.With("", func(n *shape.Node) {
		n.Nesting = schema.One
		n.Add(shape.Local(schema.Field{Name: "id", Computed: true}), shape.Local(schema.Field{
			Name: "timeouts", Kind: schema.Object, Block: true, TypeName: "Timeouts", Fields: engine.Timeouts("create", "read", "update", "delete"),
		}))
		if k.wait != nil && k.wait.attribute.Name != "" {
			n.Add(shape.Local(k.wait.attribute))
		}
	})
}

func (r *resource) Definition() *schema.Definition {
	root := r.root().Field
	root.Doc = "`" + r.kindName + "` in `" + r.apiVersion + "`."
	if r.successor != "" {
		root.Doc += " Kubernetes has removed this API: use `" + prefix + r.successor + "`."
	}
	if fixed := strings.Fields(r.fixed); len(fixed) > 0 {
		root.Doc += " A change of `" + strings.Join(fixed, "`, `") + "` replaces it"
		if r.mutable != "" {
			root.Doc += ", except for `" + strings.Join(strings.Fields(r.mutable), "`, `") + "`"
		}
		root.Doc += "."
	}
	definition := &schema.Definition{Schema: &root, Version: r.version, Family: r.kindName, ClusterScoped: r.clusterScoped}
	if r.issue == nil {
		definition.Identify = r.identify
	}
	return definition
}

func (r *resource) identify(values schema.Values) schema.Identity {
	id := schema.Identity{APIVersion: r.apiVersion, Kind: r.kindName, Name: schema.As[string](values, "metadata", "name")}
	if !r.clusterScoped {
		id.Namespace = cmp.Or(schema.As[string](values, "metadata", "namespace"), "default")
	}
	return id
}

func (r *resource) Validate(config schema.Values) error {
	_, err := r.root().Expand(config, shape.All)
	if name := schema.Get(config, "metadata", "name"); r.preexisting && name != nil && schema.Known(name) && name != "default" {
		err = errors.Join(err, &schema.Problem{Path: schema.Path{"metadata", 0, "name"}, Summary: `The default service account is named "default"`})
	}
	return errors.Join(err, engine.ValidateTimeouts(config), validateWriteOnly(config))
}

func (r *resource) Plan(prior schema.State, config schema.Values) (schema.Plan, error) {
	kept := recordOf(prior)
	if prior.Values == nil {
		if len(kept.Exposed) > 0 {
			return schema.Plan{}, refuseToExpose(kept.Exposed, "apply once without replacing it")
		}
		kept = record{}
	}
	planned := r.root().Plan(config, prior.Values, kept.Mask, kept.Inferred)
	write := prior.Values != nil && r.writes(prior.Values, planned.Value.(schema.Values))
	var doubt error
	if kept.Guessed {
		if sparing := r.root().Plan(config, prior.Values, nil, true); kept.Import <= firstPlan {
			// What the object has beyond the configuration stays, and the write records what is configured.
			planned, write = sparing, write || kept.Import == justImported
		} else if write && !reflect.DeepEqual(planned.Value, sparing.Value) {
			doubt = errGuessedRemoval
		}
	}
	values := planned.Value.(schema.Values)
	kept.Next, kept.Replaced = planned.Mask, planned.Replaced
	if prior.Values == nil {
		return schema.Plan{State: schema.State{Values: values, Private: kept.encode()}}, nil
	}
	plan, err := r.planChange(prior.Values, values, kept, write)
	return plan, errors.Join(err, doubt)
}

// planChange completes the plan of an object that exists.
func (r *resource) planChange(prior, planned schema.Values, kept record, write bool) (schema.Plan, error) {
	imported, shown := kept.Import != notImported, planned
	var displaced []shape.Displaced
	if write || imported {
		shown, displaced = r.root().Withhold(planned, prior, kept.Next, imported)
	}
	if imported {
		// The write puts the items in their places, before any later plan can print them.
		write = write || len(displaced) > 0
		kept.Exposed = namesOf(displaced, func(list shape.Displaced) bool { return list.Confidential })
	}
	if kept.Import == justImported && len(kept.Exposed) > 0 {
		return schema.Plan{}, refuseToExpose(kept.Exposed, "use the import command, which prints no values, in place of an import block")
	}
	plan := schema.Plan{State: schema.State{Values: planned, Private: kept.encode()}, Replace: r.replacements(prior, planned)}
	switch {
	case write && r.issue == nil:
		r.expectWrite(planned)
		if lists := namesOf(displaced, func(list shape.Displaced) bool { return list.Changed }); len(lists) > 0 && len(plan.Replace) == 0 {
			r.expectWrite(shown)
			return r.withhold(planned, shown, lists, kept)
		}
	case kept.Inferred && r.wait != nil && prior[r.wait.attribute.Name] == nil:
		// An import cannot know how to wait, and that is no reason for an update.
		delete(planned, r.wait.attribute.Name)
	}
	return plan, nil
}

// writes reports whether a change reaches the object, unlike one of a wait or a timeout.
func (r *resource) writes(prior, planned schema.Values) bool {
	return slices.ContainsFunc(r.root().Children, func(c *shape.Node) bool {
		return (!c.Local || strings.HasSuffix(c.Name, revision)) && !reflect.DeepEqual(prior[c.Name], planned[c.Name])
	})
}

// expectWrite makes unknown what each write changes.
func (r *resource) expectWrite(planned schema.Values) {
	metadata := schema.Values{"resource_version": schema.Unknown{}, "generation": schema.Unknown{}}
	for _, field := range r.root().Child("metadata").Children {
		if metadata[field.Name] == nil {
			metadata[field.Name] = schema.Get(planned, "metadata", field.Name)
		}
	}
	if planned["metadata"] = metadata; r.root().Child("metadata").Block {
		planned["metadata"] = []any{metadata}
	}
}

// fixedPaths returns the dotted paths in root whose change replaces the object.
func (k *kind) fixedPaths(root *shape.Node) (paths []string) {
	for path := range strings.FieldsSeq(k.fixed) {
		block, all := strings.CutSuffix(path, ".*")
		if !all {
			paths = append(paths, path)
			continue
		}
		for _, c := range root.Child(block).Children {
			if !slices.Contains(strings.Fields(k.mutable), c.Name) {
				paths = append(paths, block+"."+c.Name)
			}
		}
	}
	return paths
}

func (r *resource) replacements(prior, planned schema.Values) []schema.Path {
	paths := []string{"metadata.name", "metadata.namespace"}
	if !schema.Empty(schema.Get(planned, "metadata", "generate_name")) {
		paths = append(paths, "metadata.generate_name")
	}
	found := changed(prior, planned, append(paths, r.fixedPaths(r.root())...)...)
	if r.issue != nil {
		found = append(found, changed(prior, planned, "metadata.labels", "metadata.annotations")...)
	}
	if r.replaces != nil {
		found = append(found, r.replaces(prior, planned)...)
	}
	return found
}
