package ownership

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// remembered computes a fact about an object once, so that judging each item of a long list takes linear time.
func remembered[V any](o *object, key any, compute func() V) V {
	known, found := o.facts.Load(key)
	if !found {
		known, _ = o.facts.LoadOrStore(key, compute())
	}
	return known.(V)
}

// itemTrees has the subtrees of a keyed list's items, by their keys in one spelling.
type itemTrees struct {
	// keyFields has each distinct set of fields that the keys are made of.
	keyFields [][]string
	byKey     map[string]map[string]any
}

// itemTree finds the subtree of a keyed list's item, which is named like k:{"name":"a"}, or of a set's, named like v:"a".
func (o *object) itemTree(tree map[string]any, item any) map[string]any {
	if text, isText := item.(string); isText {
		return asMap(tree["v:"+strconv.Quote(text)])
	}
	trees := remembered(o, reflect.ValueOf(tree).UnsafePointer(), func() itemTrees { return indexItems(tree) })
	for _, fields := range trees.keyFields {
		key := make(map[string]any, len(fields))
		for _, field := range fields {
			key[field] = dig(item, field)
		}
		if subtree := trees.byKey[jsonOf(key)]; subtree != nil {
			return subtree
		}
	}
	return nil
}

func indexItems(tree map[string]any) itemTrees {
	trees, shapes := itemTrees{byKey: make(map[string]map[string]any, len(tree))}, map[string][]string{}
	for name, subtree := range tree {
		var key map[string]json.RawMessage
		if text, isKey := strings.CutPrefix(name, "k:"); isKey && json.Unmarshal([]byte(text), &key) == nil {
			fields := slices.Sorted(maps.Keys(key))
			trees.byKey[jsonOf(key)], shapes[strings.Join(fields, ",")] = asMap(subtree), fields
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(shapes)) {
		trees.keyFields = append(trees.keyFields, shapes[shape])
	}
	return trees
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value) // What has no JSON matches nothing that has.
	return string(text)
}

// sameItem finds a list item in an earlier form of its list, in which defaults may be missing.
func (o *object) sameItem(items []any, item any) any {
	if len(items) == 0 {
		return nil
	}
	byName := remembered(o, &items[0], func() map[[2]string]any {
		byName := map[[2]string]any{}
		for _, other := range slices.Backward(items) {
			for _, name := range namesOf(other) {
				byName[name] = other
			}
		}
		return byName
	})
	return byName[namesOf(item)[0]]
}

// namesOf returns the fields and values by which an item can be found, best first, or else its whole value.
func namesOf(item any) (names [][2]string) {
	for _, field := range []string{"mountPath", "name", "port", "key"} {
		if text := scalarText(dig(item, field)); text != "" {
			names = append(names, [2]string{field, text})
		}
	}
	switch {
	case names != nil:
		return names
	case asMap(item) == nil && asList(item) == nil:
		return [][2]string{{"", scalarText(item)}}
	}
	return [][2]string{{"{}", jsonOf(item)}}
}
