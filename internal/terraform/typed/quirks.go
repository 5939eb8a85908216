package typed

import (
	"reflect"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
)

// This file has the exceptions that belong to one kind.

func dropping(names ...string) func(*shape.Node) *shape.Node {
	return func(root *shape.Node) *shape.Node { return root.With("", func(n *shape.Node) { n.Drop(names...) }) }
}

func adding(root *shape.Node, path string, children ...*shape.Node) *shape.Node {
	return root.With(path, func(n *shape.Node) { n.Add(children...) })
}

func accountShape(root *shape.Node) *shape.Node {
	return adding(root, "", shape.Local(schema.Field{Name: "default_secret_name", ReadOnly: true, Doc: "Empty since Kubernetes 1.24."}))
}

func defaultAccountShape(root *shape.Node) *shape.Node {
	return accountShape(root).With("metadata.name", shape.Default("default")).With("metadata", func(n *shape.Node) { n.Drop("generate_name") })
}

// loadBalancerStatus keeps of the status only the load balancer's addresses.
func loadBalancerStatus(addresses ...string) func(*shape.Node) *shape.Node {
	return func(root *shape.Node) *shape.Node {
		status := shape.Of(corev1.Service{}).Child("status").
			With("", func(n *shape.Node) { n.Keep("load_balancer") }).
			With("load_balancer.ingress", func(n *shape.Node) { n.Keep(addresses...) })
		return adding(root, "", status.Everywhere(shape.Result))
	}
}

// controllerShape drops the pod defaults that the predecessor's ReplicationController lacks.
func controllerShape(root *shape.Node) *shape.Node {
	for _, name := range []string{"dns_policy", "host_ipc", "host_network", "host_pid", "restart_policy", "termination_grace_period_seconds"} {
		root = root.With("spec.template.spec."+name, func(n *shape.Node) { n.Default, n.Computed = nil, true })
	}
	return root
}

// policyShape has nested attributes with plural names where the other kinds have blocks.
func policyShape(root *shape.Node) *shape.Node {
	root = root.With("spec.match_constraints.object_selector", func(n *shape.Node) {
		inner := *n
		inner.Name, inner.API = "label_selector", ""
		n.SetChildren(&inner)
	})
	root = adding(root, "metadata", shape.Local(schema.Field{Name: "namespace", Doc: "Has no effect."}))
	return root.Everywhere(func(n *shape.Node) {
		n.Computed = n.Computed || n.Name == "match_policy" || n.Name == "scope" || n.Name == "failure_policy"
		if n.Default = nil; n.Nesting == schema.Set {
			n.Nesting = schema.List
		}
		if n.Kind == schema.Object && n.Name != "" {
			if n.Block, n.Nested = false, true; n.Single {
				n.Nesting = schema.One
			}
		}
	})
}

func spec(object schema.Values) schema.Values { return schema.As[schema.Values](object["spec"]) }

// The server takes allocateLoadBalancerNodePorts and loadBalancerClass only on a load balancer.
func sendService(service schema.Values) {
	if spec(service)["type"] != "LoadBalancer" {
		delete(spec(service), "allocateLoadBalancerNodePorts")
		delete(spec(service), "loadBalancerClass")
	}
}

func viewService(service schema.Values) {
	if spec(service)["type"] != "LoadBalancer" {
		spec(service)["allocateLoadBalancerNodePorts"] = true
	}
}

// Modules often keep a rolling_update block beside a variable type.
func sendDeployment(deployment schema.Values) {
	if strategy := schema.As[schema.Values](deployment, "spec", "strategy"); strategy["type"] == "Recreate" {
		delete(strategy, "rollingUpdate")
	}
}

// viewPod hides the tolerations that admission appends to every Pod.
func viewPod(pod schema.Values) {
	spec(pod)["tolerations"] = slices.DeleteFunc(schema.As[[]any](pod, "spec", "tolerations"), func(toleration any) bool {
		key := schema.Get(toleration, "key")
		return (key == corev1.TaintNodeNotReady || key == corev1.TaintNodeUnreachable) && schema.Get(toleration, "tolerationSeconds") == int64(300)
	})
}

const cpuTarget = "targetCPUUtilizationPercentage"

// autoscalerShape adds version 1's short form of a CPU metric.
func autoscalerShape(root *shape.Node) *shape.Node {
	return adding(root, "spec", shape.Of(autoscalingv1.HorizontalPodAutoscalerSpec{}).Child(shape.SnakeCase(cpuTarget)))
}

func sendAutoscaler(autoscaler schema.Values) {
	if target := spec(autoscaler)[cpuTarget]; target != nil && spec(autoscaler)["metrics"] == nil {
		spec(autoscaler)["metrics"] = []any{schema.Values{"type": "Resource", "resource": schema.Values{
			"name": "cpu", "target": schema.Values{"type": "Utilization", "averageUtilization": target},
		}}}
	}
	delete(spec(autoscaler), cpuTarget)
}

func viewAutoscaler(autoscaler schema.Values) {
	for _, metric := range schema.As[[]any](autoscaler, "spec", "metrics") {
		if target := schema.Get(metric, "resource", "target", "averageUtilization"); target != nil && schema.Get(metric, "resource", "name") == "cpu" {
			spec(autoscaler)[cpuTarget] = target
		}
	}
}

// frozenData replaces an immutable ConfigMap or Secret whose data changes.
func frozenData(prior, planned schema.Values) []schema.Path {
	if prior["immutable"] != true {
		return nil
	}
	return changed(prior, planned, "data", "binary_data", "immutable", "data_wo_revision", "binary_data_wo_revision")
}

// serviceAddress replaces a Service that is to have another address, but not one that gains or gives up a pinned one.
func serviceAddress(prior, planned schema.Values) []schema.Path {
	var paths []schema.Path
	for _, name := range []string{"cluster_ip", "health_check_node_port", "load_balancer_class"} {
		was, now := schema.Get(prior, "spec", name), schema.Get(planned, "spec", name)
		balancerStays := schema.Get(prior, "spec", "type") == "LoadBalancer" && schema.Get(planned, "spec", "type") == "LoadBalancer"
		if name == "load_balancer_class" && balancerStays || name != "load_balancer_class" && !schema.Empty(was) && schema.Known(now) {
			paths = append(paths, changed(prior, planned, "spec."+name)...)
		}
	}
	if kind := schema.Get(planned, "spec", "type"); schema.Get(planned, "spec", "cluster_ip") == "None" && (kind == "NodePort" || kind == "LoadBalancer") {
		paths = append(paths, changed(prior, planned, "spec.type")...)
	}
	was, now := schema.Strings(prior, "spec", "cluster_ips"), schema.Strings(planned, "spec", "cluster_ips")
	if len(was) > 0 && len(now) > 0 && was[0] != now[0] {
		paths = append(paths, schema.Path{"spec", 0, "cluster_ips"})
	}
	return paths
}

// volumeAffinity replaces a volume whose node affinity changes. The server lets one be added.
func volumeAffinity(prior, planned schema.Values) []schema.Path {
	if schema.Empty(schema.Get(prior, "spec", "node_affinity")) {
		return nil
	}
	return changed(prior, planned, "spec.node_affinity")
}

func shrunkClaim(prior, planned schema.Values) []schema.Path {
	was, errWas := apiresource.ParseQuantity(schema.As[string](prior, "spec", "resources", "requests", "storage"))
	now, errNow := apiresource.ParseQuantity(schema.As[string](planned, "spec", "resources", "requests", "storage"))
	if errWas != nil || errNow != nil || now.Cmp(was) >= 0 {
		return nil
	}
	return []schema.Path{{"spec", 0, "resources", 0, "requests"}}
}

// changed returns those of the dotted paths at which the two states differ.
func changed(prior, planned schema.Values, paths ...string) []schema.Path {
	var found []schema.Path
	for _, dotted := range paths {
		var path schema.Path
		var was, now any = prior, planned
		for name := range strings.SplitSeq(dotted, ".") {
			if _, inBlock := was.([]any); inBlock {
				path = append(path, 0)
			}
			path, was, now = append(path, name), schema.Get(was, name), schema.Get(now, name)
		}
		if !reflect.DeepEqual(was, now) {
			found = append(found, path)
		}
	}
	return found
}
