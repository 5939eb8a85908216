package apply

import (
	"encoding/base64"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Intent is all that a manager wants an object to have.
type Intent struct {
	// Object is an apply configuration, a typed or unstructured object, or a map. It is never modified.
	// Metadata that the server sets is ignored, and so is a typed object's status.
	Object any
	// Force takes fields from other managers. Set it only for values that a user configured.
	Force bool
	// ForceUpdates takes fields from those who wrote them by update, such as kubectl edit, and from no
	// other applier. The write may then fail with the server's conflict if the object changes meanwhile.
	ForceUpdates bool
	// Adopt names the fields to take over from predecessors first.
	Adopt []Adoption
	// Disown names fields that the manager gives up first, so that they stay although the intent lacks them.
	Disown []Path
	// Repeated says that the manager last applied this same intent. A field that it still owns is then
	// right, even if defaults or a webhook made it differ: whoever changes a value takes its ownership.
	Repeated bool
	// IfUnchanged is for an intent that rests on the live object's content. The write then fails with the
	// server's conflict if the object has changed since it was read.
	IfUnchanged bool
}

var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "selfLink",
}

// normalize returns a copy of an intent's object, in the form in which it is compared and sent.
func normalize(object any, scheme *runtime.Scheme) (*unstructured.Unstructured, error) {
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encode the object: %w", err)
	}
	want := &unstructured.Unstructured{}
	if err := json.Unmarshal(raw, &want.Object); err != nil {
		return nil, fmt.Errorf("decode the object: %w", err)
	}
	_, isUnstructured := object.(runtime.Unstructured)
	if typed, ok := object.(runtime.Object); ok && !isUnstructured {
		gvk, err := apiutil.GVKForObject(typed, scheme)
		if err != nil {
			return nil, err
		}
		want.SetGroupVersionKind(gvk)
		delete(want.Object, "status")
	}
	if want.GetAPIVersion() == "" || want.GetKind() == "" {
		return nil, errors.New("the object needs an apiVersion and a kind")
	}
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(want.Object, "metadata", field)
	}
	if refOf(want).isSecret() {
		if err := FoldStringData(want.Object); err != nil {
			return nil, fmt.Errorf("%s: %w", refOf(want), err)
		}
	}
	return want, nil
}

// FoldStringData moves a Secret's stringData into data. The server does the same, but then records no
// owner in data: a dropped key would stay, and another manager's key would be overwritten without a conflict.
func FoldStringData(secret map[string]any) error {
	plain, ok := secret["stringData"].(map[string]any)
	if !ok {
		return nil
	}
	data, _ := secret["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, v := range plain {
		text, isText := v.(string)
		if !isText && v != nil {
			return fmt.Errorf("stringData.%s is not a string; put its value in quotes", key)
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret, "stringData")
	if len(data) > 0 {
		secret["data"] = data
	}
	return nil
}

// canonical returns the object as its Go type would store it: "1000m" as "1", and without omitted zero values.
// It returns nil for an unknown kind or field, whose stored form only the server knows.
func canonical(want *unstructured.Unstructured, scheme *runtime.Scheme) map[string]any {
	typed, err := scheme.New(want.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(want.Object, typed, true) != nil {
		return nil
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil
	}
	return stored
}
