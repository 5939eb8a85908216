package typed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func (r *resource) withTimeout(ctx context.Context, values schema.Values, operation string) (context.Context, context.CancelFunc) {
	return engine.WithTimeout(ctx, values, operation, cmp.Or(r.timeout, 10*time.Minute))
}

func (r *resource) removed() error {
	return &schema.Problem{
		Summary: fmt.Sprintf("Kubernetes no longer serves %s in %s", r.kindName, r.apiVersion),
		Detail:  fmt.Sprintf("Use %s%s instead. A moved block keeps an existing object.", prefix, r.successor),
	}
}

// expand returns the object to send for the masked part of values.
func (r *resource) expand(values schema.Values, mask shape.Mask) (schema.Values, error) {
	object, err := r.root().Expand(values, mask)
	id, whole := r.identify(values), &unstructured.Unstructured{Object: object}
	whole.SetAPIVersion(id.APIVersion)
	whole.SetKind(id.Kind)
	whole.SetNamespace(id.Namespace)
	whole.SetName(id.Name)
	if r.send != nil {
		r.send(object)
	}
	return object, err
}

func (r *resource) Apply(ctx context.Context, cluster *engine.Cluster, prior, planned schema.State, config schema.Values) (schema.State, error) {
	kept, creating := recordOf(planned), prior.Values == nil
	next, replaced, withheld := kept.Next, kept.Replaced, kept.Withheld
	kept.Next, kept.Replaced, kept.Withheld, kept.Exposed = nil, nil, nil, nil
	prior.Private = kept.encode()
	if withheld != nil {
		values, err := schema.Decode(&tfprotov6.DynamicValue{MsgPack: withheld})
		if err != nil {
			return prior, err
		}
		planned.Values = schema.As[schema.Values](values)
	}
	if r.successor != "" {
		return prior, r.removed()
	}
	if !creating && (r.issue != nil || !r.writes(prior.Values, planned.Values)) {
		return schema.State{Values: planned.Values, Private: prior.Private}, nil
	}
	ctx, cancel := r.withTimeout(ctx, planned.Values, map[bool]string{true: "create", false: "update"}[creating])
	defer cancel()

	planned.Values, next = r.root().Align(planned.Values, next)
	write := engine.Write{Manager: ownership.ManagerGraftTerraform, Force: true, MadeBy: kept.MadeBy}
	var err error
	if !creating && kept.Import == notImported {
		if write.Live, err = cluster.Get(ctx, r.identify(prior.Values)); err != nil {
			return prior, err
		}
		next, replaced = r.yield(planned.Values, prior.Values, next, kept, write.Live), r.yield(prior.Values, prior.Values, replaced, kept, write.Live)
	}
	if write.Object, err = r.expand(planned.Values, next); err != nil {
		return prior, err
	}
	if r.issue != nil {
		return r.request(ctx, cluster, write.Object, planned.Values, next)
	}
	write.Amend = func(intent schema.Values, live *unstructured.Unstructured) {
		engine.ResolvePlaceholders(intent, live)
		r.root().KeepOrder(apply.Observe(intent, live, nil))
	}
	write.Previous, _ = r.expand(prior.Values, replaced) // What is in state is valid.
	if spec(write.Object)["replicas"] == nil && spec(write.Previous)["replicas"] == nil {
		// A write that state has no record of may have claimed it, and only a planned removal may scale down.
		write.Disown = []apply.Path{apply.Field("spec", "replicas")}
	}
	if r.kindName == "Secret" {
		if kept.WriteOnly, err = r.addWriteOnly(&write, prior.Values, config, kept.WriteOnly); err != nil {
			return prior, err
		}
	}
	live, err := r.write(ctx, cluster, write, creating)
	if err != nil {
		return prior, engine.Rejection(err, write.Object, r.root().Locate)
	}
	// A write that only records an import starts nothing to wait for.
	onlyRecorded := kept.Import != notImported && live.GetGeneration() == schema.As[int64](prior.Values, "metadata", "generation")
	kept = record{Format: 1, Mask: next, WriteOnly: kept.WriteOnly, MadeBy: kept.MadeBy}
	want := r.root().Followed(planned.Values, next)
	_, kept.Accepted = apply.Accept(want, r.viewOf(live), r.sentIn(planned.Values, next, live))
	if !onlyRecorded {
		live, err = r.await(ctx, cluster, live, planned.Values, creating)
	}
	live = r.viewOf(live)
	observed, _ := cluster.Observe(want, live, kept.Accepted)
	return r.refreshed(planned.Values, kept, observed, live), err
}

// yield returns the mask of planned without what only ignore_changes has put there.
func (r *resource) yield(planned, prior schema.Values, mask shape.Mask, kept record, live *unstructured.Unstructured) shape.Mask {
	// Where managedFields were cleared, all would look like a webhook's.
	if live == nil || len(live.GetManagedFields()) == 0 {
		return mask
	}
	observed, authors := apply.Observe(r.root().Followed(planned, mask), r.viewOf(live), nil), slices.Concat(engine.Creators, kept.MadeBy)
	return r.root().Yield(planned, prior, mask, kept.Mask, observed, func(o *apply.Observed) bool { return engine.OwnedBy(o, authors...) })
}

// sentIn accepts the server's answer for what was sent. All else in the state is stale, and follows the object.
func (r *resource) sentIn(values schema.Values, mask shape.Mask, live *unstructured.Unstructured) func(*apply.Observed) bool {
	sent := map[string]bool{}
	apply.Observe(r.root().Configured(values, mask), r.viewOf(live), nil).Walk(func(o *apply.Observed) bool {
		sent[o.Path.String()] = true
		return true
	})
	return func(o *apply.Observed) bool {
		// An absent zero needs no record: it reads back as the same.
		return (sent[o.Path.String()] || o.Atomic()) && (o.Present || (o.Want != "" && o.Want != int64(0) && o.Want != false))
	}
}

func (r *resource) write(ctx context.Context, cluster *engine.Cluster, write engine.Write, creating bool) (*unstructured.Unstructured, error) {
	if creating && !r.preexisting {
		return cluster.Create(ctx, write)
	}
	if id := engine.IdentityOf(write.Object); creating {
		err := engine.Poll(ctx, engine.Describe(id), func() (string, error) {
			if live, err := cluster.Get(ctx, id); live != nil || err != nil {
				return "", err
			}
			return "the cluster has not created it", nil
		})
		if err != nil {
			return nil, err
		}
	}
	return cluster.Update(ctx, write)
}

func (r *resource) await(ctx context.Context, cluster *engine.Cluster, live *unstructured.Unstructured, values schema.Values, creating bool) (*unstructured.Unstructured, error) {
	if r.wait == nil || (!creating && !r.wait.onUpdate) {
		return live, nil
	}
	setting := values[r.wait.attribute.Name]
	if r.wait.attribute.Kind == schema.Bool && setting != true {
		return live, nil
	}
	live, err := cluster.Await(ctx, live, func(object schema.Values) (string, error) {
		return r.wait.check(waiting{ctx: ctx, cluster: cluster, setting: setting}, object)
	})
	if r.wait.goneIsDone && errors.Is(err, engine.ErrGone) {
		err = nil
	}
	return live, err
}

func (r *resource) viewOf(live *unstructured.Unstructured) *unstructured.Unstructured {
	if r.view != nil {
		live = live.DeepCopy()
		r.view(live.Object)
	}
	return live
}

func (r *resource) refreshed(values schema.Values, kept record, observed *apply.Observed, live *unstructured.Unstructured) schema.State {
	values, kept.Mask = r.root().Refresh(values, kept.Mask, observed)
	values["id"] = idOf(engine.IdentityOf(live.Object))
	if r.root().Child("default_secret_name") != nil {
		values["default_secret_name"] = schema.As[string](values["default_secret_name"])
	}
	if r.kindName == "Secret" {
		refreshSecret(values, &kept, observed, func(key string) []string { return apply.Owners(live, apply.Field("data", key)) })
	}
	return schema.State{Values: values, Private: kept.encode()}
}

func (r *resource) Read(ctx context.Context, cluster *engine.Cluster, prior schema.State) (schema.State, error) {
	if r.issue != nil {
		return prior, nil
	}
	ctx, cancel := engine.WithTimeout(ctx, prior.Values, "read", 10*time.Minute)
	defer cancel()
	live, err := cluster.Get(ctx, r.identify(prior.Values))
	if live == nil {
		return schema.State{}, err
	}
	if live.GetAPIVersion() != r.apiVersion {
		return prior, nil
	}
	live = r.viewOf(live)
	values, kept := prior.Values, recordOf(prior)
	applied := apply.Manages(live, ownership.ManagerGraftTerraform)
	var trusted []string
	if kept.Format == 0 {
		if trusted = engine.Writers; !applied {
			kept.MadeBy = cluster.MadeBy(live)
		}
	}
	if values["id"] == nil {
		kept.Import, kept.Guessed = justImported, !applied
		values, trusted = r.imported(cluster, live, kept), kept.authors()
	} else if kept.Import != notImported {
		kept.Import = min(kept.Import+1, settled)
	}
	var observed *apply.Observed
	observed, kept.Accepted = cluster.Observe(r.root().Followed(values, kept.Mask), live, kept.Accepted, trusted...)
	if kept.Format == 0 {
		kept.Format, kept.Inferred = 1, true
		kept.Mask = r.root().Infer(values, observed, func(o *apply.Observed) bool { return engine.OwnedBy(o, kept.authors()...) })
	}
	return r.refreshed(values, kept, observed, live), cluster.Unmanaged(r.root().Followed(values, kept.Mask), live)
}

func (r *resource) Delete(ctx context.Context, cluster *engine.Cluster, prior schema.State) error {
	if r.issue != nil {
		return nil
	}
	ctx, cancel := r.withTimeout(ctx, prior.Values, "delete")
	defer cancel()
	return cluster.Delete(ctx, r.identify(prior.Values))
}
