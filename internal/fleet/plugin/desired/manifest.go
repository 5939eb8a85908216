package desired

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/graft-fleet/graft/pkg/ownership"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

// ParseManifest returns the objects of a YAML stream, with lists flattened.
func ParseManifest(manifest io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for documents := yaml.NewYAMLReader(bufio.NewReader(manifest)); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		obj := &unstructured.Unstructured{}
		if err == nil {
			err = yamltext.CheckAliases(document)
		}
		if err == nil {
			err = yaml.Unmarshal(document, &obj.Object)
		}
		if err == nil && len(obj.Object) > 0 {
			objects, err = appendFlat(objects, obj)
		}
		if err != nil {
			return nil, err
		}
	}
}

func appendFlat(objects []*unstructured.Unstructured, obj *unstructured.Unstructured) (_ []*unstructured.Unstructured, err error) {
	content, hasItems := obj.Object["items"]
	items, isList := content.([]any)
	if !strings.HasSuffix(obj.GetKind(), "List") || !hasItems || (!isList && content != nil) {
		return append(objects, obj), checkObject(obj)
	}
	first := len(objects)
	for _, each := range items {
		fields, isMap := each.(map[string]any)
		if !isMap {
			return nil, fmt.Errorf("an item of a %s is no object", obj.GetKind())
		}
		item := &unstructured.Unstructured{Object: fields}
		// The items of a list such as ConfigMapList need not repeat their type.
		if item.GetAPIVersion() == "" && item.GetKind() == "" {
			item.SetGroupVersionKind(obj.GroupVersionKind().GroupVersion().WithKind(strings.TrimSuffix(obj.GetKind(), "List")))
		}
		if objects, err = appendFlat(objects, item); err != nil {
			return nil, err
		}
	}
	// Helm's uninstall goes by the document's policy, which is the list's.
	if policy, set := obj.GetAnnotations()[ownership.HelmResourcePolicyAnnotation]; set {
		for _, item := range objects[first:] {
			metadata := metav1.ObjectMeta{Annotations: item.GetAnnotations()}
			if !metav1.HasAnnotation(metadata, ownership.HelmResourcePolicyAnnotation) {
				metav1.SetMetaDataAnnotation(&metadata, ownership.HelmResourcePolicyAnnotation, policy)
				item.SetAnnotations(metadata.Annotations)
			}
		}
	}
	return objects, nil
}

func checkObject(obj *unstructured.Unstructured) error {
	if obj.GetAPIVersion() == "" || obj.GetKind() == "" {
		return errors.New("an object lacks its apiVersion or kind")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field); err != nil {
			return fmt.Errorf("the %s of a %s must all be strings", field, obj.GetKind())
		}
	}
	return nil
}
