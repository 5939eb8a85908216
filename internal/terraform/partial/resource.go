// Package partial serves the resources that manage a part of an object that exists.
//
// Several of them may write to one object under one field manager: each write carries along what the others applied.
package partial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// part is one attribute of a partial resource, and where its content lies in the object.
type part struct {
	*shape.Node
	// place wraps the content in the objects around it.
	place func(values, content schema.Values) schema.Values
	// find follows place in an observation.
	find func(values schema.Values, observed *apply.Observed) *apply.Observed
}

// holder is the node of the object that the part is a field of.
func (p part) holder() *shape.Node {
	holder := &shape.Node{}
	holder.SetChildren(p.Node)
	return holder
}

type resource struct {
	doc string
	// kind is empty if the configuration names it.
	kind  string
	parts []part
	// settings are attributes that say where the parts go.
	settings []*schema.Field
	validate func(config schema.Values) error
}

// record is a resource's private state.
type record struct {
	Format   int            `json:"graft"`
	Accepted apply.Accepted `json:"accepted,omitempty"`
}

func (r *resource) root() *shape.Node {
	namespace := &schema.Field{Name: "namespace"}
	fields := []*schema.Field{
		{Name: "id", Computed: true},
		{Name: "force", Kind: schema.Bool, Doc: "Take fields from other server-side appliers."},
		{Name: "field_manager", Default: ownership.ManagerTerraform},
		schema.Block("metadata", "", &schema.Field{Name: "name", Required: true}, namespace).Require(),
	}
	switch r.kind {
	case "":
		fields = append(fields, &schema.Field{Name: "api_version", Required: true}, &schema.Field{Name: "kind", Required: true})
	case "Node":
		fields[3].Fields = fields[3].Fields[:1]
	}
	root := &shape.Node{Field: *schema.Root(r.doc)}
	for _, field := range append(fields, r.settings...) {
		root.Add(shape.Local(*field))
	}
	for _, p := range r.parts {
		root.Add(p.Node)
	}
	return root
}

func (r *resource) Definition() *schema.Definition {
	return &schema.Definition{Schema: &r.root().Field, Family: r.doc}
}

func (r *resource) identify(values schema.Values) schema.Identity {
	return schema.Identity{
		APIVersion: cmp.Or(schema.As[string](values["api_version"]), "v1"), Kind: cmp.Or(r.kind, schema.As[string](values["kind"])),
		Namespace: schema.As[string](values, "metadata", "namespace"), Name: schema.As[string](values, "metadata", "name"),
	}
}

func (r *resource) Validate(config schema.Values) error {
	_, err := r.root().Expand(config, shape.All)
	if r.validate != nil {
		err = errors.Join(err, r.validate(config))
	}
	return err
}

func (r *resource) Plan(prior schema.State, config schema.Values) (schema.Plan, error) {
	// All that is in the state was configured, apart from the empty values that the predecessor stored.
	planned := r.root().Plan(config, prior.Values, shape.All, true).Value.(schema.Values)
	plan := schema.Plan{State: schema.State{Values: planned, Private: prior.Private}}
	if prior.Values == nil {
		return plan, nil
	}
	// The predecessor stored "default" for a namespace that was left out.
	was, now := r.identify(prior.Values), r.identify(config)
	if was.Name == now.Name && cmp.Or(was.Namespace, "default") == cmp.Or(now.Namespace, "default") && schema.Known(config["metadata"]) {
		planned["metadata"] = prior.Values["metadata"]
	}
	for _, name := range []string{"metadata", "api_version", "kind"} {
		if !reflect.DeepEqual(planned[name], prior.Values[name]) {
			plan.Replace = append(plan.Replace, schema.Path{name})
		}
	}
	return plan, nil
}

// intent returns the object that holds the parts in values. It has no parts if values is nil.
func (r *resource) intent(id schema.Identity, values schema.Values, expand func(*shape.Node) schema.Values) schema.Values {
	object := engine.Stub(id).Object
	for _, p := range r.parts {
		if content := expand(p.holder()); len(content) > 0 {
			merge(object, p.place(values, content))
		}
	}
	return object
}

func (r *resource) sent(id schema.Identity, values schema.Values) schema.Values {
	return r.intent(id, values, func(holder *shape.Node) schema.Values {
		content, _ := holder.Expand(values, shape.All) // Validate has seen it.
		return content
	})
}

func (r *resource) followed(id schema.Identity, values schema.Values) schema.Values {
	return r.intent(id, values, func(holder *shape.Node) schema.Values { return holder.Followed(values, nil) })
}

func merge(object, more schema.Values) {
	for name, v := range more {
		if inner, both := object[name].(schema.Values); both {
			merge(inner, schema.As[schema.Values](v))
		} else {
			object[name] = v
		}
	}
}

func managerOf(values schema.Values) string {
	return cmp.Or(schema.As[string](values["field_manager"]), ownership.ManagerTerraform)
}

// write changes the object from having the parts in prior to having those in next. Either may be nil.
func (r *resource) write(ctx context.Context, cluster *engine.Cluster, id schema.Identity, prior, next schema.Values) (*unstructured.Unstructured, error) {
	settings := next
	if next == nil {
		settings = prior
	}
	write := engine.Write{
		Object: r.sent(id, next), Previous: r.sent(id, prior), Manager: managerOf(settings), Partial: true,
		Force: settings["force"] == true, Override: "set force",
		// An empty map is a leftover of keys that are gone.
		Shared: func(path apply.Path) bool {
			return !slices.Contains([]string{"labels", "annotations", "data"}, path.Name()) || len(path) == 3
		},
		Amend: engine.ResolvePlaceholders,
	}
	if prior != nil {
		write.PreviousManager = managerOf(prior)
	}
	live, err := cluster.Update(ctx, write)
	if err != nil && !errors.Is(err, engine.ErrGone) {
		err = engine.Rejection(err, write.Object, func([]any) schema.Path { return schema.Path{r.parts[0].Name} })
	}
	return live, err
}

func (r *resource) Apply(ctx context.Context, cluster *engine.Cluster, prior, planned schema.State, _ schema.Values) (schema.State, error) {
	id, err := cluster.Locate(r.identify(planned.Values))
	if err != nil {
		return prior, err
	}
	live, err := r.write(ctx, cluster, id, prior.Values, planned.Values)
	if err != nil {
		return prior, err
	}
	values := maps.Clone(planned.Values)
	if values["id"] = engine.FormatID(r.identify(values)); r.kind != "" {
		values["id"] = id.Namespace + "/" + id.Name
	}
	_, accepted := apply.Accept(r.followed(id, values), live, nil)
	return stateOf(values, accepted), nil
}

func stateOf(values schema.Values, accepted apply.Accepted) schema.State {
	private, _ := json.Marshal(record{Format: 1, Accepted: accepted}) // It holds only strings.
	return schema.State{Values: values, Private: private}
}

func (r *resource) Read(ctx context.Context, cluster *engine.Cluster, prior schema.State) (schema.State, error) {
	id := r.identify(prior.Values)
	// A cluster-wide kind ignores the namespace, and Get copes with a kind that is gone.
	id.Namespace = cmp.Or(id.Namespace, "default")
	live, err := cluster.Get(ctx, id)
	if live == nil {
		return schema.State{}, err
	}
	var kept record
	_ = json.Unmarshal(prior.Private, &kept) // Another provider's record counts as none.
	observed, _ := cluster.Observe(r.followed(id, prior.Values), live, kept.Accepted)
	values := maps.Clone(prior.Values)
	for _, p := range r.parts {
		if holder := p.find(values, observed); holder != nil && holder.Changed() {
			fresh, _ := p.holder().Refresh(values, shape.All, holder)
			values[p.Name] = fresh[p.Name]
		}
	}
	if r.kind == "Secret" {
		for key, v := range schema.As[schema.Values](values["data"]) {
			if v != schema.Get(prior.Values, "data", key) {
				schema.As[schema.Values](values["data"])[key] = schema.Hidden
			}
		}
	}
	return stateOf(values, kept.Accepted), nil
}

func (r *resource) Delete(ctx context.Context, cluster *engine.Cluster, prior schema.State) error {
	id := r.identify(prior.Values)
	id.Namespace = cmp.Or(id.Namespace, "default")
	live, err := cluster.Get(ctx, id)
	if live == nil {
		return err
	}
	if _, err = r.write(ctx, cluster, engine.IdentityOf(live.Object), prior.Values, nil); errors.Is(err, engine.ErrGone) {
		return nil
	}
	return err
}

// Import starts with no parts, so the next apply claims the configured ones.
func (r *resource) Import(_ context.Context, _ *engine.Cluster, text string, _ schema.Identity) (schema.State, error) {
	if r.kind != "" {
		return schema.State{}, errors.New("this resource needs no import: creating it takes over the configured keys")
	}
	id, err := engine.ParseID(text)
	return schema.State{Values: schema.Values{
		"id": text, "api_version": id.APIVersion, "kind": id.Kind, "field_manager": ownership.ManagerTerraform,
		"metadata": []any{schema.Values{"name": id.Name, "namespace": id.Namespace}},
	}}, err
}
