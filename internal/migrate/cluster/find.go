package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// worthAList is the number of objects from which one list costs less than reading each.
const worthAList = 4

// Find returns those of the wanted objects that the cluster has, in the versions that they are written in.
// If it may not read some types, it returns the rest with that error.
func (c *Cluster) Find(ctx context.Context, wanted []map[string]any) (map[ownership.ID]map[string]any, error) {
	type place struct{ apiVersion, kind, namespace string }
	groups := map[place]map[string]bool{}
	for _, object := range wanted {
		id := ownership.IDOf(object)
		at := place{Text(object, "apiVersion"), Text(object, "kind"), id.Namespace}
		if groups[at] == nil {
			groups[at] = map[string]bool{}
		}
		groups[at][id.Name] = true
	}
	var forbidden error
	var once sync.Once
	lists, err := parallel.Map(slices.Collect(maps.Keys(groups)), c.Concurrency, func(at place) ([]map[string]any, error) {
		t, served := c.Types.Of(map[string]any{"apiVersion": at.apiVersion, "kind": at.kind})
		if !served {
			return nil, nil
		}
		objects, err := c.findNamed(ctx, t, at.namespace, groups[at])
		if apierrors.IsForbidden(err) {
			once.Do(func() { forbidden = err })
		} else if apierrors.IsNotFound(err) {
			return nil, nil // Its CRD is yet to come.
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", t, err)
		}
		return objects, nil
	})
	found := map[ownership.ID]map[string]any{}
	for _, object := range slices.Concat(lists...) {
		if object != nil {
			found[ownership.IDOf(object)] = object
		}
	}
	return found, cmp.Or(err, forbidden)
}

func (c *Cluster) findNamed(ctx context.Context, t Type, namespace string, names map[string]bool) ([]map[string]any, error) {
	if len(names) >= worthAList && t.KindName() != CRDKind {
		if objects, err := c.List(ctx, t, namespace, ""); !apierrors.IsForbidden(err) {
			return slices.DeleteFunc(objects, func(object map[string]any) bool { return !names[Text(object, "metadata", "name")] }), err
		}
	}
	return parallel.Map(slices.Collect(maps.Keys(names)), 1, func(name string) (map[string]any, error) { return c.Get(ctx, t, namespace, name) })
}

// Schema returns the OpenAPI schema of a custom object, or nil for any other. It needs no right to read CRDs.
func (c *Cluster) Schema(ctx context.Context, object map[string]any) (map[string]any, error) {
	t, served := c.Types.Of(object)
	if !served || !(Query{}).wantsCRDs(t.Group) || t.KindName() == CRDKind || t.Group == "admissionregistration.k8s.io" {
		return nil, nil
	}
	if crd, err := c.GetKind(ctx, ownership.ID{Kind: CRDKind, Name: t.String()}); !apierrors.IsForbidden(err) {
		for _, version := range Items(crd, "spec", "versions") {
			if schema, isMap := (ownership.Path{"schema", "openAPIV3Schema"}).In(version).(map[string]any); isMap && Text(version, "name") == t.Version {
				return schema, nil
			}
		}
		return nil, err
	}
	body, err := c.rest.Get().AbsPath("/openapi/v3/apis", t.GroupVersion()).SetHeader("Accept", "application/json").DoRaw(ctx)
	var document struct {
		Components struct {
			Schemas map[string]map[string]any `json:"schemas"`
		} `json:"components"`
	}
	if err == nil {
		err = json.Unmarshal(body, &document)
	}
	for _, schema := range document.Components.Schemas {
		if Text(schema, "x-kubernetes-group-version-kind", "0", "kind") == t.Kind {
			return schema, nil
		}
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}
