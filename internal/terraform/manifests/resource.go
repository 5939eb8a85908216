// Package manifests serves what works on objects of any kind: kubernetes_manifest, the data sources
// kubernetes_resource and kubernetes_resources, and the functions.
package manifests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const defaultTimeout = 10 * time.Minute

// record is the resource's private state.
type record struct {
	// Format is 0 in state that this provider has not written.
	Format   int            `json:"graft"`
	Accepted apply.Accepted `json:"accepted,omitempty"`
	// Coerced says that the manifest has values of another type than the API's.
	Coerced bool `json:"coerced,omitempty"`
}

func recordOf(state schema.State) (r record) {
	_ = json.Unmarshal(state.Private, &r) // The predecessor's is not JSON, and counts as none.
	return r
}

func (r record) encode() json.RawMessage {
	r.Format = 1
	raw, _ := json.Marshal(r) // It holds only strings.
	return raw
}

// Resource is kubernetes_manifest.
type Resource struct{}

// Definition implements [schema.Resource].
func (Resource) Definition() *schema.Definition {
	fields := &schema.Field{Name: "fields", Nesting: schema.Map, Doc: "A regular expression, or `*`, for each path."}
	return &schema.Definition{Version: 1, Family: "manifest", Identify: identify, Upgrade: upgrade, Schema: schema.Root(
		"An object of any kind. Import it by `apiVersion=v1,kind=ConfigMap,namespace=default,name=x`, or by identity.",
		&schema.Field{Name: "manifest", Kind: schema.Any, Required: true, Doc: "The object, without `status`."},
		objectField(),
		&schema.Field{Name: "live", Kind: schema.Any, ReadOnly: true, Sensitive: true, Doc: "The whole live object, without `managedFields`."},
		&schema.Field{Name: "computed_fields", Nesting: schema.List, Doc: "Paths whose drift is ignored. What the server makes of a write needs no entry."},
		&schema.Field{Name: "wait_for", Kind: schema.Object, Fields: []*schema.Field{fields}, Doc: "The older form of `wait`."},
		schema.Block("field_manager", "",
			&schema.Field{Name: "name", Doc: "`Terraform` by default."},
			&schema.Field{Name: "force_conflicts", Kind: schema.Bool, Doc: "Take fields from other server-side appliers."}),
		schema.Block("wait", "What to wait for after a write.", fields,
			&schema.Field{Name: "rollout", Kind: schema.Bool, Doc: "For a Deployment, StatefulSet or DaemonSet."},
			&schema.Field{Name: "condition", Kind: schema.Object, Nesting: schema.List, Block: true, Fields: []*schema.Field{{Name: "type"}, {Name: "status"}}}),
		schema.Block("timeouts", "Ten minutes each by default.", engine.Timeouts("create", "update", "delete")...),
	)}
}

// upgrade stands the manifest in for the predecessor's object, which Terraform drops, until the next read.
func upgrade(values schema.Values) {
	if values["live"] == nil && values["manifest"] != nil {
		values["object"] = schema.JSON(values["manifest"])
	}
}

// identify falls back on object, which is all that an import has.
func identify(values schema.Values) schema.Identity {
	if values["manifest"] != nil {
		return engine.IdentityOf(values["manifest"])
	}
	return engine.IdentityOf(values["object"])
}

func managerOf(values schema.Values) string {
	return cmp.Or(schema.As[string](values, "field_manager", "name"), ownership.ManagerTerraform)
}

// Validate implements [schema.Resource].
func (Resource) Validate(config schema.Values) error {
	_, err := waitOf(config)
	problems := []error{err, engine.ValidateTimeouts(config)}
	invalid := func(attribute, detail string) {
		problems = append(problems, &schema.Problem{Path: schema.Path{attribute}, Summary: "Invalid " + attribute, Detail: detail})
	}
	for _, path := range schema.Strings(config["computed_fields"]) {
		if _, err := engine.ParsePath(path); err != nil {
			invalid("computed_fields", err.Error())
		}
	}
	switch manifest := schema.Plain(config["manifest"]).(type) {
	case schema.Unknown:
	case schema.Values:
		for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}} {
			v := schema.Get(manifest, path...)
			if text, _ := v.(string); text == "" && schema.Known(v) {
				invalid("manifest", fmt.Sprintf("The manifest needs %s, as a string.", apply.Field(path...).String()[1:]))
			}
		}
		for _, part := range []string{"data", "stringData"} {
			// The server's own refusal would quote the value.
			if engine.IsSecret(manifest) && !isFlatMap(manifest[part]) {
				invalid("manifest", "A Secret's "+part+" must be a map of strings. Use jsonencode or yamlencode for a structured value.")
			}
		}
		if status := schema.Plain(manifest["status"]); status != nil {
			invalid("manifest", "The manifest must not have a status, which is the controller's to write.")
		}
	default:
		invalid("manifest", "The manifest must be an object. Use provider::kubernetes::manifest_decode or yamldecode for YAML text.")
	}
	return errors.Join(problems...)
}

// isFlatMap reports whether v is a map of single values, or may still become one.
func isFlatMap(v any) bool {
	entries, isMap := schema.Plain(v).(schema.Values)
	for _, entry := range entries {
		switch schema.Plain(entry).(type) {
		case schema.Values, []any:
			return false
		}
	}
	return isMap || schema.Plain(v) == nil || schema.Plain(v) == schema.Unknown{}
}

// Plan implements [schema.Resource]. It needs no cluster, so the kind need not exist yet.
func (Resource) Plan(prior schema.State, config schema.Values) (schema.Plan, error) {
	planned := maps.Clone(config)
	plan := schema.Plan{State: schema.State{Values: planned, Private: prior.Private}}
	planned["object"], planned["live"] = prior.Values["object"], prior.Values["live"]
	if reflect.DeepEqual(planned, prior.Values) {
		return plan, nil
	}
	planned["object"], planned["live"] = plannedObject(config["manifest"]), schema.Unknown{}
	if prior.Values == nil || schema.Plain(config["manifest"]) == (schema.Unknown{}) {
		return plan, nil
	}
	was, now := identify(prior.Values), identify(config)
	// Another version of the same group is the same object.
	sameKind := engine.Stub(was).GroupVersionKind().GroupKind() == engine.Stub(now).GroupVersionKind().GroupKind()
	if !sameKind || was.Name != now.Name || was.Namespace != now.Namespace || freezes(prior.Values, config) {
		if prior.Values["manifest"] == nil {
			return plan, &schema.Problem{
				Path: schema.Path{"manifest"}, Summary: "The manifest is not the imported object's",
				Detail: fmt.Sprintf("The import is of %s, and the manifest names %s.", engine.Describe(was), engine.Describe(now)),
			}
		}
		plan.Replace = []schema.Path{{"manifest"}}
	}
	return plan, nil
}

// freezes reports whether the manifest changes the data of an immutable ConfigMap or Secret.
func freezes(prior, config schema.Values) bool {
	if schema.Get(prior, "manifest", "immutable") != true || schema.Get(config, "manifest", "apiVersion") != "v1" {
		return false
	}
	was, now := intentOf(prior), intentOf(config)
	return slices.ContainsFunc([]string{"data", "stringData", "binaryData", "immutable"}, func(part string) bool {
		return !reflect.DeepEqual(was[part], now[part]) && (!schema.Empty(was[part]) || !schema.Empty(now[part]))
	})
}

// partialKeys are the fields that a partial resource may have applied under the same manager.
func partialKeys(path apply.Path) bool {
	for i := range len(path) - 1 {
		if name := path[:i+1].Name(); name == "labels" || name == "annotations" || name == "env" || (i == 0 && name == "data") {
			return true
		}
	}
	return false
}

// Apply implements [schema.Resource].
func (r Resource) Apply(ctx context.Context, cluster *engine.Cluster, prior, planned schema.State, _ schema.Values) (schema.State, error) {
	check, err := waitOf(planned.Values)
	if err != nil {
		return prior, err
	}
	write := engine.Write{
		Object: intentOf(planned.Values), Manager: managerOf(planned.Values), Shared: partialKeys, Amend: engine.ResolvePlaceholders,
		Force: schema.As[bool](planned.Values, "field_manager", "force_conflicts"), Override: "set field_manager.force_conflicts",
	}
	operation, send := "create", cluster.Create
	if prior.Values != nil {
		operation, send = "update", cluster.Update
	}
	if prior.Values["manifest"] != nil {
		write.Previous, write.PreviousManager = intentOf(prior.Values), managerOf(prior.Values)
		if recordOf(prior).Coerced {
			cluster.Coerce(write.Previous)
		}
	}
	ctx, cancel := engine.WithTimeout(ctx, planned.Values, operation, defaultTimeout)
	defer cancel()
	var kept record
	live, err := send(ctx, write)
	if isTypeError(err) {
		// A new kind's schema is published a moment after the kind.
		for patience := time.Now().Add(2 * time.Second); !kept.Coerced && time.Now().Before(patience); time.Sleep(100 * time.Millisecond) {
			kept.Coerced = cluster.Coerce(write.Object)
		}
		if kept.Coerced {
			live, err = send(ctx, write)
		}
	}
	if err != nil {
		return prior, engine.Rejection(err, write.Object, func([]any) schema.Path { return schema.Path{"manifest"} })
	}
	_, kept.Accepted = apply.Accept(write.Object, live, nil)
	live, err = cluster.Await(ctx, live, check)
	return stateOf(planned.Values, live, kept), err
}

func stateOf(values schema.Values, live *unstructured.Unstructured, kept record) schema.State {
	values = maps.Clone(values)
	live.SetManagedFields(nil)
	// The encoder takes from object only the parts that the schema has.
	values["object"], values["live"] = live.Object, live.Object
	return schema.State{Values: values, Private: kept.encode()}
}

// Read implements [schema.Resource]. It writes drift into manifest, so that the plan shows it field by field.
func (Resource) Read(ctx context.Context, cluster *engine.Cluster, prior schema.State) (schema.State, error) {
	id := identify(prior.Values)
	live, err := cluster.Get(ctx, id)
	if live == nil {
		return schema.State{}, err
	}
	kept := recordOf(prior)
	manifest, configured := prior.Values["manifest"].(schema.Dynamic)
	if !configured || live.GetAPIVersion() != id.APIVersion {
		return stateOf(prior.Values, live, kept), nil
	}
	want := intentOf(prior.Values)
	var writers []string
	if kept.Format == 0 {
		writers = []string{managerOf(prior.Values)}
	}
	if kept.Coerced || (kept.Format == 0 && apply.Observe(want, live, nil).Changed()) {
		kept.Coerced = cluster.Coerce(want) || kept.Coerced
	}
	var observed *apply.Observed
	observed, kept.Accepted = cluster.Observe(want, live, kept.Accepted, writers...)
	ignore(observed, schema.Strings(prior.Values["computed_fields"]))
	values, warning := maps.Clone(prior.Values), cluster.Unmanaged(want, live)
	if observed.Changed() {
		values["manifest"] = schema.Typed(driftedManifest(manifest.Value.(schema.Values), observed), manifest.Type)
	}
	return stateOf(values, live, kept), warning
}

// Delete implements [schema.Resource].
func (Resource) Delete(ctx context.Context, cluster *engine.Cluster, prior schema.State) error {
	ctx, cancel := engine.WithTimeout(ctx, prior.Values, "delete", defaultTimeout)
	defer cancel()
	return cluster.Delete(ctx, identify(prior.Values))
}

// Import implements [schema.Resource]. The manifest stays null, so the next plan is an update that claims the configured fields.
func (Resource) Import(_ context.Context, cluster *engine.Cluster, text string, id schema.Identity) (_ schema.State, err error) {
	if text != "" {
		id, err = engine.ParseID(text)
	}
	if err == nil {
		id, err = cluster.Locate(id)
	}
	return schema.State{Values: schema.Values{"object": engine.Stub(id).Object}}, err
}
