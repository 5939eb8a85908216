package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldManager is the manager of everything that the sandbox applies.
const FieldManager = "sandbox"

// Decode returns the objects of a YAML stream.
func Decode(yamlStream []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(yamlStream)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply sends a YAML stream in order, like "kubectl apply --server-side --force-conflicts".
// The server refuses a field that its schema does not have.
func (cp *ControlPlane) Apply(ctx context.Context, yamlStream []byte) error {
	objects, err := Decode(yamlStream)
	if err != nil {
		return err
	}
	return cp.ApplyObjects(ctx, objects...)
}

// ApplyObjects is Apply for decoded objects.
func (cp *ControlPlane) ApplyObjects(ctx context.Context, objects ...*unstructured.Unstructured) error {
	c, err := client.New(cp.Config, client.Options{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}
	for _, object := range objects {
		intent := client.ApplyConfigurationFromUnstructured(object.DeepCopy())
		if err := c.Apply(ctx, intent, client.FieldOwner(FieldManager), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// InstallCRDs applies the CustomResourceDefinitions of a YAML stream, and waits until they are served.
func (cp *ControlPlane) InstallCRDs(ctx context.Context, yamlStream []byte) error {
	crds, err := Decode(yamlStream)
	if err != nil {
		return err
	}
	if err := cp.ApplyObjects(ctx, crds...); err != nil {
		return err
	}
	var resources []schema.GroupVersionResource
	for _, crd := range crds {
		resources = append(resources, servedResources(crd)...)
	}
	return Poll(ctx, func(ctx context.Context) error { return cp.serves(ctx, resources) })
}

func servedResources(crd *unstructured.Unstructured) (resources []schema.GroupVersionResource) {
	// The server has accepted the object, so its fields have the right types.
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	plural, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "plural")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		if version, _ := version.(map[string]any); version["served"] == true {
			resources = append(resources, schema.GroupVersionResource{Group: group, Version: fmt.Sprint(version["name"]), Resource: plural})
		}
	}
	return resources
}

// serves checks both forms of discovery, which the server updates separately, and a list.
func (cp *ControlPlane) serves(ctx context.Context, resources []schema.GroupVersionResource) error {
	api := cp.Client.Discovery()
	_, lists, err := api.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	discovered, err := discovery.GroupVersionResources(lists)
	if err != nil {
		return err
	}
	for _, r := range resources {
		list, err := api.ServerResourcesForGroupVersion(r.GroupVersion().String())
		if err != nil {
			return err
		}
		inGroup, err := discovery.GroupVersionResources([]*metav1.APIResourceList{list})
		if err != nil {
			return err
		}
		_, aggregated := discovered[r]
		if _, listed := inGroup[r]; !listed || !aggregated {
			return fmt.Errorf("%s is not in discovery", r.GroupResource())
		}
		if err := api.RESTClient().Get().AbsPath("/apis", r.Group, r.Version, r.Resource).Param("limit", "1").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
	}
	return nil
}
