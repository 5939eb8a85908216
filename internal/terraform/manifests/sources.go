package manifests

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Sources returns the data sources for objects of any kind.
func Sources() map[string]*engine.Source {
	apiVersion, kind := &schema.Field{Name: "api_version", Required: true}, &schema.Field{Name: "kind", Required: true}
	namespace := &schema.Field{Name: "namespace", Doc: "`default` if the kind is namespaced."}
	return map[string]*engine.Source{
		"kubernetes_resource": {Version: 1, Read: readOne, Schema: schema.Root("One object of any kind.", apiVersion, kind,
			schema.Block("metadata", "", &schema.Field{Name: "name", Required: true}, namespace).Require(),
			&schema.Field{Name: "object", Kind: schema.Any, Computed: true, Doc: "The object with its status, or null if there is none."})},
		"kubernetes_resources": {Version: 1, Read: readMany, Schema: schema.Root("The objects of one kind.", apiVersion, kind, namespace,
			&schema.Field{Name: "label_selector"}, &schema.Field{Name: "field_selector"},
			&schema.Field{Name: "limit", Kind: schema.Number, Doc: "The most objects to return."},
			&schema.Field{Name: "objects", Kind: schema.Any, Computed: true})},
	}
}

func kindOf(config schema.Values) schema.Identity {
	return schema.Identity{APIVersion: schema.As[string](config["api_version"]), Kind: schema.As[string](config["kind"])}
}

func readOne(ctx context.Context, cluster *engine.Cluster, config schema.Values) (schema.Values, error) {
	id := kindOf(config)
	id.Name, id.Namespace = schema.As[string](config, "metadata", "name"), schema.As[string](config, "metadata", "namespace")
	id, err := cluster.Locate(id)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", engine.Describe(id), err)
	}
	live, err := cluster.Get(ctx, id)
	if config["object"] = nil; live != nil {
		config["object"] = content(live)
	}
	return config, err
}

func readMany(ctx context.Context, cluster *engine.Cluster, config schema.Values) (schema.Values, error) {
	id := kindOf(config)
	id.Namespace = schema.As[string](config["namespace"])
	items, err := cluster.List(ctx, id, schema.As[string](config["label_selector"]), schema.As[string](config["field_selector"]), schema.As[int64](config["limit"]))
	objects := make([]any, len(items))
	for i := range items {
		objects[i] = content(&items[i])
	}
	config["objects"] = objects
	return config, err
}

func content(object *unstructured.Unstructured) schema.Values {
	object.SetManagedFields(nil)
	return object.Object
}
