package apply

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// editPatch returns a patch that holds only for the version of before. It is a merge patch, unless
// a list has a null field: the server would drop that one, so a JSON Patch then says the same.
func editPatch(before, after client.Object) (client.Patch, error) {
	text, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	var merge map[string]any
	if err == nil {
		err = json.Unmarshal(text, &merge)
	}
	if err != nil || !hasNullInList(merge, false) {
		return client.RawPatch(types.MergePatchType, text), err
	}
	old, err := runtime.DefaultUnstructuredConverter.ToUnstructured(before)
	if err == nil {
		text, err = json.Marshal(operations("", merge, old))
	}
	return client.RawPatch(types.JSONPatchType, text), err
}

// firstField returns a field that a merge patch changes, for a message.
func firstField(patch []byte) Path {
	var node map[string]any
	_ = json.Unmarshal(patch, &node) // A JSON Patch names none.
	unstructured.RemoveNestedField(node, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(node, "metadata", "uid")
	if metadata, _ := node["metadata"].(map[string]any); len(metadata) == 0 {
		delete(node, "metadata")
	}
	var names []string
	for len(node) > 0 {
		names = append(names, slices.Min(slices.Collect(maps.Keys(node))))
		node, _ = node[names[len(names)-1]].(map[string]any)
	}
	return Field(names...)
}

func hasNullInList(node any, inList bool) bool {
	switch node := node.(type) {
	case []any:
		return slices.ContainsFunc(node, func(item any) bool { return hasNullInList(item, true) })
	case map[string]any:
		for _, field := range node {
			if (inList && field == nil) || hasNullInList(field, inList) {
				return true
			}
		}
	}
	return false
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

func operations(pointer string, merge, old map[string]any) []map[string]any {
	var list []map[string]any
	for _, key := range slices.Sorted(maps.Keys(merge)) {
		path := pointer + "/" + escapePointer.Replace(key)
		inner, merges := merge[key].(map[string]any)
		oldInner, exists := old[key].(map[string]any)
		switch {
		case merge[key] == nil:
			list = append(list, map[string]any{"op": "remove", "path": path})
		case merges && exists:
			list = append(list, operations(path, inner, oldInner)...)
		default:
			list = append(list, map[string]any{"op": "add", "path": path, "value": merge[key]})
		}
	}
	return list
}
