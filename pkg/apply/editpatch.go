package apply

import (
	"maps"
	"slices"
	"strings"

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
