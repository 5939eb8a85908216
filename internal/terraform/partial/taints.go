package partial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// taints edits its items in place: a node's taints are one atomic list, so an apply would claim everyone's.
type taints struct{ *resource }

func indexOfTaint(list []any, taint any) int {
	return slices.IndexFunc(list, func(other any) bool {
		return schema.Get(other, "key") == schema.Get(taint, "key") && schema.Get(other, "effect") == schema.Get(taint, "effect")
	})
}

// edit removes the taints in prior that next lacks, and sets those in next.
func (t taints) edit(ctx context.Context, cluster *engine.Cluster, settings schema.Values, prior, next []any) error {
	id := t.identify(settings)
	return retry.OnError(engine.RaceBackoff, apierrors.IsConflict, func() error {
		node, err := cluster.Get(ctx, id)
		if err != nil {
			return err
		}
		if node == nil {
			return fmt.Errorf("%s %w", engine.Describe(id), engine.ErrGone)
		}
		all := slices.DeleteFunc(slices.Clone(schema.As[[]any](node.Object, "spec", "taints")), func(taint any) bool {
			return indexOfTaint(prior, taint) >= 0 && indexOfTaint(next, taint) < 0
		})
		for _, taint := range next {
			if at := indexOfTaint(all, taint); at < 0 {
				all = append(all, schema.JSON(taint))
			} else if schema.As[string](all[at], "value") != schema.As[string](taint, "value") {
				all[at] = schema.JSON(taint)
			}
		}
		kube, _ := cluster.Client() // Get has connected.
		_, err = apply.New(kube, managerOf(settings)).Edit(ctx, node, func() {
			_ = unstructured.SetNestedSlice(node.Object, all, "spec", "taints") // A node's spec is an object.
		})
		return err
	})
}

func (t taints) Apply(ctx context.Context, cluster *engine.Cluster, prior, planned schema.State, _ schema.Values) (schema.State, error) {
	values := maps.Clone(planned.Values)
	next := schema.As[[]any](values["taint"])
	if err := t.edit(ctx, cluster, values, schema.As[[]any](prior.Values["taint"]), next); err != nil {
		return prior, engine.Rejection(err, engine.Stub(t.identify(values)).Object, func([]any) schema.Path { return schema.Path{"taint", 0} })
	}
	if prior.Values == nil {
		id := t.identify(values).Name
		for _, taint := range next {
			id += fmt.Sprintf(",%s=%s:%s", schema.Get(taint, "key"), schema.As[string](taint, "value"), schema.Get(taint, "effect"))
		}
		values["id"] = id
	}
	return schema.State{Values: values}, nil
}

func (t taints) Read(ctx context.Context, cluster *engine.Cluster, prior schema.State) (schema.State, error) {
	node, err := cluster.Get(ctx, t.identify(prior.Values))
	if node == nil {
		return schema.State{}, err
	}
	live, found := schema.As[[]any](node.Object, "spec", "taints"), []any{}
	for _, taint := range schema.As[[]any](prior.Values["taint"]) {
		if at := indexOfTaint(live, taint); at >= 0 && schema.As[string](live[at], "value") == schema.As[string](taint, "value") {
			found = append(found, taint)
		} else if at >= 0 {
			found = append(found, live[at])
		}
	}
	values := maps.Clone(prior.Values)
	values["taint"] = found
	return schema.State{Values: values}, nil
}

func (t taints) Delete(ctx context.Context, cluster *engine.Cluster, prior schema.State) error {
	if err := t.edit(ctx, cluster, prior.Values, schema.As[[]any](prior.Values["taint"]), nil); !errors.Is(err, engine.ErrGone) {
		return err
	}
	return nil
}
