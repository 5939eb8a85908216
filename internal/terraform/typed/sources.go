package typed

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
)

// Sources returns the typed data sources by type name.
func Sources() map[string]*engine.Source {
	sources := map[string]*engine.Source{prefix + "all_namespaces": allNamespaces(), prefix + "nodes": nodes(), prefix + "server_version": serverVersion()}
	for _, k := range kinds {
		if !k.readable {
			continue
		}
		source := newResource(k).source()
		sources[prefix+k.name] = source
		if k.alias != "" {
			sources[prefix+k.alias] = &engine.Source{Schema: source.Schema, Read: source.Read, AliasOf: prefix + k.name}
		}
	}
	return sources
}

var idField = &schema.Field{Name: "id", Computed: true}

// sourceShape is the resource's, with all but the metadata computed.
func (r *resource) sourceShape() *shape.Node {
	root := r.root().With("", func(n *shape.Node) {
		var children []*shape.Node
		for _, c := range n.Children {
			switch {
			case c.Name == "metadata" || c.Name == "id" || (c.Local && c.ReadOnly):
				children = append(children, c)
			case c.Kind == schema.Object && !c.Local:
				children = append(children, c.Everywhere(shape.Result))
			case !c.Local:
				children = append(children, c.With("", func(n *shape.Node) { n.Computed, n.Default = true, nil }))
			}
		}
		n.SetChildren(children...)
	})
	for _, name := range []string{"labels", "annotations"} {
		root = root.With("metadata."+name, func(n *shape.Node) { n.Computed = true })
	}
	if !slices.Contains([]string{"Endpoints", "EndpointSlice", "PersistentVolumeClaim", "Pod", "Secret"}, r.kindName) {
		// An output of the whole metadata stays as the predecessor gave it.
		root = root.With("metadata", func(n *shape.Node) { n.Drop("generate_name") })
	}
	switch r.kindName {
	case "Namespace":
		return adding(root, "", shape.Of(corev1.Namespace{}).Child("spec").Everywhere(shape.Result))
	case "Pod":
		return adding(root, "", shape.Local(schema.Field{Name: "status", ReadOnly: true, Doc: "The phase."}))
	case "ServiceAccount":
		asList := func(n *shape.Node) { n.Nesting = schema.List }
		return root.With("secret", asList).With("image_pull_secret", asList)
	}
	return root
}

func (r *resource) source() *engine.Source {
	root := r.sourceShape()
	doc := "Reads one `" + r.kindName + "`, with all its keys. If there is none, the results are null."
	return &engine.Source{Schema: schema.Root(doc, root.Fields...), Read: func(ctx context.Context, cluster *engine.Cluster, config schema.Values) (schema.Values, error) {
		if r.successor != "" {
			return nil, r.removed()
		}
		id := r.identify(config)
		if id.Name == "" {
			return nil, &schema.Problem{Path: schema.Path{"metadata", 0}, Summary: "The data source needs metadata.name"}
		}
		live, err := cluster.Get(ctx, id)
		if config["id"] = idOf(id); live == nil {
			return config, err
		}
		values := root.Flatten(live.Object, true)
		values["id"], values["default_secret_name"] = config["id"], ""
		switch r.kindName {
		case "Pod":
			values["status"] = schema.Get(live.Object, "status", "phase")
		case "Secret":
			// The configuration names the keys to return as base64.
			binary := schema.As[schema.Values](values["binary_data"])
			maps.DeleteFunc(binary, func(key string, _ any) bool { return schema.Get(config, "binary_data", key) == nil })
			maps.DeleteFunc(schema.As[schema.Values](values["data"]), func(key string, _ any) bool { return binary[key] != nil })
		}
		return values, nil
	}}
}

func digest(v any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, v))) }

func allNamespaces() *engine.Source {
	return &engine.Source{
		Schema: schema.Root("The names of all namespaces.", idField, &schema.Field{Name: "namespaces", Nesting: schema.List, ReadOnly: true}),
		Read: func(ctx context.Context, cluster *engine.Cluster, _ schema.Values) (schema.Values, error) {
			found, err := cluster.List(ctx, schema.Identity{APIVersion: "v1", Kind: "Namespace"}, "", "", 0)
			names, joined := make([]any, len(found)), ""
			for i := range found {
				names[i], joined = found[i].GetName(), joined+found[i].GetName()
			}
			return schema.Values{"id": digest(joined), "namespaces": names}, err
		},
	}
}

func nodes() *engine.Source {
	node := shape.Of(corev1.Node{}).
		With("status", func(n *shape.Node) { n.Keep("addresses", "allocatable", "capacity", "conditions", "node_info") }).
		With("", func(n *shape.Node) { n.Name = "nodes" }).Everywhere(shape.Result)
	filter := schema.Block("metadata", "", &schema.Field{Name: "labels", Nesting: schema.Map, Required: true})
	return &engine.Source{
		Schema: schema.Root("The nodes that have the labels.", idField, filter, &node.Field),
		Read: func(ctx context.Context, cluster *engine.Cluster, config schema.Values) (schema.Values, error) {
			wanted := labels.Set{}
			for key, v := range schema.As[schema.Values](config, "metadata", "labels") {
				wanted[key] = schema.As[string](v)
			}
			selector, err := labels.ValidatedSelectorFromSet(wanted)
			if err != nil {
				return nil, &schema.Problem{Path: schema.Path{"metadata", 0, "labels"}, Summary: "Invalid labels", Detail: err.Error()}
			}
			found, err := cluster.List(ctx, schema.Identity{APIVersion: "v1", Kind: "Node"}, selector.String(), "", 0)
			flattened, names := make([]any, len(found)), make([]string, len(found))
			for i := range found {
				flattened[i], names[i] = node.Flatten(found[i].Object, true), found[i].GetName()
			}
			config["id"], config["nodes"] = digest(names), flattened
			return config, err
		},
	}
}

func serverVersion() *engine.Source {
	info := shape.Of(version.Info{}).Everywhere(shape.Result)
	short := &schema.Field{Name: "version", ReadOnly: true, Doc: "`git_version` without its `v`."}
	return &engine.Source{
		Schema: schema.Root("The API server's version.", append(info.Fields, idField, short)...),
		Read: func(ctx context.Context, cluster *engine.Cluster, _ schema.Values) (schema.Values, error) {
			discovery, err := cluster.Discovery()
			if err != nil {
				return nil, err
			}
			var answer schema.Values
			raw, err := discovery.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
			if err == nil {
				err = json.Unmarshal(raw, &answer)
			}
			values := info.Flatten(answer, true)
			values["version"] = strings.TrimPrefix(schema.As[string](answer["gitVersion"]), "v")
			values["id"] = values["version"]
			return values, err
		},
	}
}
