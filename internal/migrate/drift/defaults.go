package drift

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/graft-fleet/graft/pkg/ownership"
)

// defaults holds the values that the API server fills in, by the field's name, which a parent's name or
// the kind may narrow. managedFields cannot tell them, since it credits them to the object's creator.
var defaults = map[string]string{
	"replicas": "1", "revisionHistoryLimit": "10", "progressDeadlineSeconds": "600",
	"strategy.type": "RollingUpdate", "updateStrategy.type": "RollingUpdate", "partition": "0",
	"Deployment.apps maxSurge": "25%", "Deployment.apps maxUnavailable": "25%",
	"DaemonSet.apps maxSurge": "0", "DaemonSet.apps maxUnavailable": "1", "StatefulSet.apps maxUnavailable": "1",
	"podManagementPolicy": "OrderedReady", "whenDeleted": "Retain", "whenScaled": "Retain",
	"volumeClaimTemplates.apiVersion": "v1", "volumeClaimTemplates.kind": "PersistentVolumeClaim", "volumeMode": "Filesystem",
	"dnsPolicy": "ClusterFirst", "spec.restartPolicy": "Always", "schedulerName": "default-scheduler",
	"terminationGracePeriodSeconds": "30", "enableServiceLinks": "true", "Pod serviceAccountName": "default",
	"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File", "protocol": "TCP",
	"livenessProbe.timeoutSeconds": "1", "readinessProbe.timeoutSeconds": "1", "startupProbe.timeoutSeconds": "1",
	"webhooks.timeoutSeconds": "10", "periodSeconds": "10", "successThreshold": "1", "failureThreshold": "3",
	"httpGet.scheme": "HTTP", "httpGet.path": "/", "grpc.service": "", "fieldRef.apiVersion": "v1", "divisor": "0",
	"defaultMode": "420", "expirationSeconds": "3600", "hostPath.type": "",
	"backoffLimit": "6", "completions": "1", "parallelism": "1", "completionMode": "NonIndexed", "suspend": "false",
	"manualSelector": "false", "podReplacementPolicy": "TerminatingOrFailed", "concurrencyPolicy": "Allow",
	"successfulJobsHistoryLimit": "3", "failedJobsHistoryLimit": "1", "minReplicas": "1",
	"Service type": "ClusterIP", "sessionAffinity": "None", "clientIP.timeoutSeconds": "10800",
	"internalTrafficPolicy": "Cluster", "externalTrafficPolicy": "Cluster", "allocateLoadBalancerNodePorts": "true",
	"clusterIPs": "[None]", "Secret type": "Opaque",
	"subjects.apiGroup": "rbac.authorization.k8s.io", "roleRef.apiGroup": "rbac.authorization.k8s.io",
	"conversion.strategy": "None", "failurePolicy": "Fail", "matchPolicy": "Equivalent", "reinvocationPolicy": "Never",
	"rules.scope": "*", "service.port": "443", "preemptionPolicy": "PreemptLowerPriority",
	"reclaimPolicy": "Delete", "persistentVolumeReclaimPolicy": "Retain", "volumeBindingMode": "Immediate",
	"to.weight": "100", "to.kind": "Service", "wildcardPolicy": "None",
	"iscsiInterface": "default", "rbd.keyring": "/etc/ceph/keyring", "rbd.pool": "rbd", "rbd.user": "admin",
	"azureDisk.cachingMode": "ReadWrite", "azureDisk.fsType": "ext4", "azureDisk.kind": "Shared", "azureDisk.readOnly": "false",
	"ports.name": "", "onPodConditions.status": "True", "allocationMode": "ExactCount", "exactly.count": "1", "firstAvailable.count": "1",
	"targetCPUUtilizationPercentage": "80", "selectPolicy": "Max", "scaleUp.stabilizationWindowSeconds": "0",
}

// listDefaults holds the defaults that are lists, as JSON.
var listDefaults = map[string]string{
	"spec.metrics":       `[{"resource":{"name":"cpu","target":{"averageUtilization":80,"type":"Utilization"}},"type":"Resource"}]`,
	"scaleDown.policies": `[{"periodSeconds":15,"type":"Percent","value":100}]`,
	"scaleUp.policies":   `[{"periodSeconds":15,"type":"Pods","value":4},{"periodSeconds":15,"type":"Percent","value":100}]`,
}

// alwaysPresent are the fields that the server stores as {} when they are not sent.
var alwaysPresent = []string{
	"resources", "securityContext", "strategy", "updateStrategy", "metadata", "labels", "annotations", "spec", "status", "data",
	"objectSelector", "selector", "nodeSelector", "matchLabels", "limits", "requests", "conditions",
}

func (c *comparison) isDefault(side int, path ownership.Path, value any) bool {
	name := path[len(path)-1]
	if list, isList := value.([]any); isList && len(list) == 0 {
		return true
	}
	if c.kind == "PodDisruptionBudget.policy" && name == "selector" {
		return false // An empty one selects every Pod, and a missing one none.
	}
	if fields, isMap := value.(map[string]any); isMap && len(fields) == 0 && (slices.Contains(alwaysPresent, name) || c.kind == "NetworkPolicy.networking.k8s.io" && len(path) == 2) {
		return true
	}
	names := slices.DeleteFunc(slices.Clone(path), func(step string) bool { return strings.Trim(step, "0123456789") == "" })
	parent := ""
	if len(names) > 1 {
		parent = names[len(names)-2]
	}
	holder, _ := path[:len(path)-1].In(c.sides[side].Clean).(map[string]any)
	switch {
	case c.sides[0].Schema != nil || c.sides[1].Schema != nil:
		return schemaDefault(c.sides[0].Schema, path, value) || schemaDefault(c.sides[1].Schema, path, value)
	case parent == "labels" && c.kind == "Job.batch", (parent == "labels" || parent == "selector") && c.kind == "ReplicationController":
		return ownership.Path{"spec", "template", "metadata", "labels", name}.In(c.sides[side].Clean) == value
	case slices.Contains([]string{"labels", "annotations", "data", "binaryData", "matchLabels", "selector", "nodeSelector"}, parent):
		return false
	}
	for _, key := range []string{name, parent + "." + name, c.kind + " " + name} {
		if known, found := defaults[key]; found && slices.Contains(strings.Split(known, " "), fmt.Sprint(value)) {
			return true
		}
	}
	if known, found := listDefaults[parent+"."+name]; found {
		return SameJSON(json.RawMessage(known), value)
	}
	return c.isDerived(side, name, holder, value) || c.isDerivedAmount(side, path, parent, value)
}

// isDerivedAmount knows the amounts of a resource that follow from others, or from a LimitRange.
func (c *comparison) isDerivedAmount(side int, path ownership.Path, parent string, value any) bool {
	name := path[len(path)-1]
	equals := func(sibling string) bool {
		return SameJSON(path[:len(path)-2].With(sibling, name).In(c.sides[side].Clean), value)
	}
	switch c.kind + " " + parent {
	case "LimitRange default":
		return equals("max")
	case "LimitRange defaultRequest":
		return equals("default") || equals("min")
	case "Pod requests":
		return equals("limits") || ownership.SetByLimitRange(c.sides[side].Source, path)
	case "Pod limits":
		return ownership.SetByLimitRange(c.sides[side].Source, path)
	}
	return false
}

// isDerived knows the defaults that follow from the fields beside them.
func (c *comparison) isDerived(side int, name string, holder map[string]any, value any) bool {
	switch name {
	case "imagePullPolicy":
		image, _ := holder["image"].(string)
		if strings.HasSuffix(image, ":latest") || !strings.Contains(image[strings.LastIndexByte(image, '/')+1:], ":") {
			return value == "Always"
		}
		return value == "IfNotPresent"
	case "emptyDir":
		return SameJSON(value, map[string]any{})
	case "hostPort":
		return c.kind == "Pod" && ownership.Path{"spec", "hostNetwork"}.In(c.sides[side].Clean) == true && SameJSON(value, holder["containerPort"])
	case "backoffLimit":
		return holder["backoffLimitPerIndex"] != nil && SameJSON(value, math.MaxInt32)
	case "podReplacementPolicy":
		return holder["podFailurePolicy"] != nil && value == "Failed"
	case "targetPort":
		return SameJSON(value, holder["port"])
	case "serviceAccount":
		return value == holder["serviceAccountName"]
	case "serviceAccountName":
		return value == holder["serviceAccount"]
	case "policyTypes":
		if egress, _ := holder["egress"].([]any); len(egress) > 0 {
			return fmt.Sprint(value) == "[Ingress Egress]"
		}
		return fmt.Sprint(value) == "[Ingress]"
	case "listKind":
		return value == fmt.Sprint(holder["kind"], "List")
	case "singular":
		return value == strings.ToLower(fmt.Sprint(holder["kind"]))
	case "namespaceSelector":
		return strings.HasSuffix(c.kind, ".admissionregistration.k8s.io") && SameJSON(value, map[string]any{})
	case "namespace":
		return holder["kind"] == "ServiceAccount" && value == ownership.IDOf(c.sides[side].Clean).Namespace
	}
	return false
}

// schemaDefault reports whether a custom kind's schema has the value as a default, alone or inside a parent's.
func schemaDefault(schema any, path ownership.Path, value any) bool {
	for i := 0; schema != nil; i++ {
		if given := (ownership.Path{"default"}).With(path[i:]...).In(schema); given != nil && SameJSON(given, value) {
			return true
		}
		if i == len(path) {
			break
		}
		parent := schema
		for _, step := range []ownership.Path{{"additionalProperties"}, {"items"}, {"properties", path[i]}} {
			if next := step.In(parent); next != nil || step[0] == "additionalProperties" {
				schema = next
			}
		}
	}
	return false
}

// Canonical returns a manifest as the server would store it: "1000m" as "1", stringData as data, and
// without the zero values that it omits.
func Canonical(object map[string]any) map[string]any {
	object = maps.Clone(object)
	if plain, isMap := object["stringData"].(map[string]any); isMap && ownership.IDOf(object).Kind == "Secret" {
		given, _ := object["data"].(map[string]any)
		data := map[string]any{}
		maps.Copy(data, given)
		for key, value := range plain {
			data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
		}
		object["data"] = data
		delete(object, "stringData")
	}
	typed, err := scheme.Scheme.New((&unstructured.Unstructured{Object: object}).GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, typed, true) != nil {
		return object
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return object
	}
	canonical, _ := within(stored, object).(map[string]any)
	return canonical
}

// within drops the fields that a Go type added to what was written.
func within(stored, written any) any {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := written.(map[string]any)
		for name, value := range stored {
			if fields[name] == nil {
				delete(stored, name)
			} else {
				stored[name] = within(value, fields[name])
			}
		}
	case []any:
		if items, _ := written.([]any); len(items) == len(stored) {
			for i := range stored {
				stored[i] = within(stored[i], items[i])
			}
		}
	}
	return stored
}
