package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// proposed returns what an object of a manifest would be once applied, or nil if no controller reads its kind.
func proposed(ctx context.Context, hub client.Reader, from manifest.Object, namespace string) (client.Object, error) {
	created, err := scheme.Get().New(from.GroupVersionKind())
	if want, misspelt := servedVersion(from.GroupVersionKind()); err != nil && misspelt {
		return nil, fmt.Errorf("the hub has no such kind in %s; check the kind, and set apiVersion to %s", from.GetAPIVersion(), want)
	}
	switch created.(type) {
	case *greenhouse.ClusterPluginDefinition:
		from.SetNamespace("")
	case *shootgrafter.CareInstruction, *greenhouse.Cluster, *greenhouse.PluginDefinition, *greenhouse.PluginPreset, *greenhouse.Plugin, *corev1.Secret, *corev1.ConfigMap:
		from.SetNamespace(cmp.Or(from.GetNamespace(), namespace))
	default:
		return nil, nil
	}
	if from.GetName() == "" {
		return nil, errors.New("metadata.name is missing")
	}
	if faults := validation.IsDNS1123Subdomain(from.GetName()); len(faults) > 0 {
		return nil, fmt.Errorf("metadata.name: %s", faults[0])
	}
	obj, live := created.(client.Object), created.DeepCopyObject().(client.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(from.Object, obj, true); err != nil {
		return nil, err
	}
	if err := hub.Get(ctx, client.ObjectKeyFromObject(obj), live); client.IgnoreNotFound(err) != nil && !apimeta.IsNoMatchError(err) {
		return nil, err
	}
	return obj, applyOver(obj, live)
}

// servedVersion returns the API that an unknown kind was probably meant for. Ignoring it would preview no change.
func servedVersion(kind schema.GroupVersionKind) (schema.GroupVersion, bool) {
	if kind.Group == shootgrafter.GroupVersion.Group || kind.Kind == "CareInstruction" {
		return shootgrafter.GroupVersion, true
	}
	outOfScope := strings.HasPrefix(kind.Kind, "Team") || kind.Kind == "Catalog"
	return greenhouse.GroupVersion, strings.HasPrefix(kind.Group, "greenhouse") && !outOfScope
}

// applyOver gives obj what it would keep from the live object. The manifest's spec replaces the live one.
func applyOver(obj, live client.Object) error {
	var last metav1.PartialObjectMetadata
	_ = json.Unmarshal([]byte(live.GetAnnotations()[ownership.LastAppliedAnnotation]), &last) // Without a record, no key is dropped.
	obj.SetLabels(mergeKeys(live.GetLabels(), last.Labels, obj.GetLabels()))
	obj.SetAnnotations(mergeKeys(live.GetAnnotations(), last.Annotations, obj.GetAnnotations()))
	obj.SetUID(live.GetUID())
	obj.SetResourceVersion(live.GetResourceVersion())
	obj.SetCreationTimestamp(live.GetCreationTimestamp())
	obj.SetDeletionTimestamp(live.GetDeletionTimestamp())
	obj.SetFinalizers(live.GetFinalizers())
	obj.SetOwnerReferences(live.GetOwnerReferences())
	obj.SetManagedFields(live.GetManagedFields())

	switch obj := obj.(type) {
	case *corev1.Secret:
		obj.Type, obj.Data = cmp.Or(obj.Type, live.(*corev1.Secret).Type), mergeKeys(live.(*corev1.Secret).Data, nil, obj.Data)
		for key, value := range obj.StringData {
			obj.Data[key] = []byte(value)
		}
	case *greenhouse.Cluster:
		obj.Spec.Mode, obj.Status = cmp.Or(obj.Spec.Mode, live.(*greenhouse.Cluster).Spec.Mode), live.(*greenhouse.Cluster).Status
	case *greenhouse.PluginDefinition:
		obj.Status = live.(*greenhouse.PluginDefinition).Status
	case *greenhouse.ClusterPluginDefinition:
		obj.Status = live.(*greenhouse.ClusterPluginDefinition).Status
	case *greenhouse.PluginPreset:
		obj.Status = live.(*greenhouse.PluginPreset).Status
	case *greenhouse.Plugin:
		return keepRelease(obj, live.(*greenhouse.Plugin))
	case *shootgrafter.CareInstruction:
		if stored := live.(*shootgrafter.CareInstruction); stored.UID != "" && stored.Spec.ClusterNameTemplate != obj.Spec.ClusterNameTemplate {
			return errors.New("spec.clusterNameTemplate is immutable")
		}
	}
	return nil
}

// keepRelease keeps the release's name and namespace, which the controller has written into the spec.
func keepRelease(plugin, live *greenhouse.Plugin) error {
	spec, stored := &plugin.Spec, live.Spec
	spec.ReleaseName, spec.ReleaseNamespace = cmp.Or(spec.ReleaseName, stored.ReleaseName), cmp.Or(spec.ReleaseNamespace, stored.ReleaseNamespace)
	plugin.Status = live.Status
	moved := spec.ReleaseName != cmp.Or(stored.ReleaseName, spec.ReleaseName) || spec.ReleaseNamespace != cmp.Or(stored.ReleaseNamespace, spec.ReleaseNamespace)
	if live.UID != "" && (moved || spec.ClusterName != stored.ClusterName) {
		return fmt.Errorf("clusterName, releaseName and releaseNamespace are immutable, and are %q, %q and %q", stored.ClusterName, stored.ReleaseName, stored.ReleaseNamespace)
	}
	return nil
}

// mergeKeys does to a map what kubectl apply does.
func mergeKeys[V any](live, lastApplied, wanted map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, live)
	for key := range lastApplied {
		delete(merged, key)
	}
	maps.Copy(merged, wanted)
	return merged
}
