package partial

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Resources returns the partial resources by type name.
func Resources() map[string]engine.Resource {
	metadata := shape.Of(metav1.ObjectMeta{})
	own := func(schema.Values) []string { return []string{"metadata"} }
	top := func(schema.Values) []string { return nil }
	required := func(n *shape.Node) { n.Required, n.Computed = true, false }
	return map[string]engine.Resource{
		"kubernetes_labels": &resource{doc: "Labels on an object that exists.", parts: []part{at(metadata.Child("labels").With("", required), own)}},
		"kubernetes_annotations": &resource{
			doc: "Annotations on an object that exists, or on its pod template.",
			parts: []part{
				at(metadata.Child("annotations"), own),
				at(metadata.Child("annotations").With("", func(n *shape.Node) { n.Name = "template_annotations" }),
					func(values schema.Values) []string { return append(templateOf(values), "metadata") }),
			},
			validate: func(config schema.Values) error {
				if config["annotations"] == nil && config["template_annotations"] == nil {
					return &schema.Problem{Summary: "Set annotations, template_annotations or both"}
				}
				return nil
			},
		},
		"kubernetes_config_map_v1_data": &resource{
			doc: "Keys of a ConfigMap that exists.", kind: "ConfigMap",
			parts: []part{at(shape.Of(corev1.ConfigMap{}).Child("data").With("", required), top)},
		},
		"kubernetes_secret_v1_data": &resource{
			doc: "Keys of a Secret that exists, as plain text.", kind: "Secret",
			parts: []part{at(shape.Of(corev1.Secret{}).Child("data").With("", required).With("", func(n *shape.Node) { n.Sensitive = true }), top)},
		},
		"kubernetes_env": &resource{
			doc:      "Environment variables of a container in a workload that exists. Import it by the ID of `kubernetes_manifest`.",
			parts:    []part{{Node: shape.Of(corev1.Container{}).Child("env").With("", required), place: placeInContainer, find: findContainer}},
			settings: []*schema.Field{{Name: "container"}, {Name: "init_container"}},
			validate: func(config schema.Values) error {
				if (config["container"] == nil) == (config["init_container"] == nil) && schema.Known(config["container"]) && schema.Known(config["init_container"]) {
					return &schema.Problem{Summary: "Set one of container and init_container"}
				}
				return nil
			},
		},
		"kubernetes_node_taint": taints{&resource{
			doc: "Taints of a node.", kind: "Node",
			parts: []part{{Node: shape.Of(corev1.NodeSpec{}).Child("taints").With("", func(n *shape.Node) {
				n.Name, n.Required = "taint", true
				n.Drop("time_added")
			})}},
		}},
	}
}

// at returns the part that is a field of the object at path.
func at(node *shape.Node, path func(schema.Values) []string) part {
	return part{
		Node:  node,
		place: func(values, content schema.Values) schema.Values { return nest(path(values), content) },
		find: func(values schema.Values, observed *apply.Observed) *apply.Observed {
			return observed.At(path(values)...)
		},
	}
}

func nest(path []string, content schema.Values) schema.Values {
	for _, name := range slices.Backward(path) {
		content = schema.Values{name: content}
	}
	return content
}

func templateOf(values schema.Values) []string {
	switch values["kind"] {
	case "Pod":
		return nil
	case "CronJob":
		return []string{"spec", "jobTemplate", "spec", "template"}
	}
	return []string{"spec", "template"}
}

func containerOf(values schema.Values) (list, name string) {
	if name := schema.As[string](values["init_container"]); name != "" {
		return "initContainers", name
	}
	return "containers", schema.As[string](values["container"])
}

func placeInContainer(values, content schema.Values) schema.Values {
	list, name := containerOf(values)
	content["name"] = name
	return nest(append(templateOf(values), "spec"), schema.Values{list: []any{content}})
}

func findContainer(values schema.Values, observed *apply.Observed) *apply.Observed {
	list, _ := containerOf(values)
	if containers := observed.At(append(templateOf(values), "spec", list)...); containers != nil && len(containers.Items) > 0 {
		return containers.Items[0]
	}
	return nil
}
