// Package drift finds the differences in what people wrote, without those that defaults and controllers make.
package drift

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Side is one of the two objects to compare.
type Side struct {
	// Clean is what people wrote, and Source the object that it came from.
	Clean, Source map[string]any
	// Schema is a custom kind's OpenAPI schema, for its defaults. It may be nil.
	Schema map[string]any
}

// Field is a value that differs. Op says what happens to it on the way from the left side to the right.
type Field struct {
	Path  ownership.Path `json:"path"`
	Op    apply.Op       `json:"op"`
	Left  any            `json:"left,omitempty"`
	Right any            `json:"right,omitempty"`
}

func (f Field) String() string {
	if f.Op == apply.OpReorder {
		f.Op = apply.OpSet // The values are the items' names, in order.
	}
	return f.Op.Line(f.Path, f.Left, f.Right)
}

// Compare returns the fields in which two forms of one object differ. Secret values are masked.
func Compare(catalogue *ownership.Catalogue, left, right Side) []Field {
	c := comparison{kind: ownership.IDOf(left.Clean).Kind}
	for i, side := range []Side{left, right} {
		c.sides[i], c.inspections[i] = side, catalogue.Inspect(side.Source)
	}
	c.walk(place{}, [2]any{left.Clean, right.Clean})
	secret := slices.ContainsFunc([]map[string]any{left.Source, right.Source}, ownership.HoldsSecrets)
	for i := range c.fields {
		if f := &c.fields[i]; secret && f.Path[0] != "type" && !f.Path.HasPrefix(ownership.Path{"metadata", "labels"}) {
			f.Left, f.Right = mask(f.Left), mask(f.Right)
		}
	}
	return c.fields
}

func mask(value any) any {
	if value == nil {
		return nil
	}
	return apply.Masked
}

// place is a field's path on each side. They part where lists are in different orders.
type place [2]ownership.Path

func (p place) with(left, right string) place { return place{p[0].With(left), p[1].With(right)} }

type comparison struct {
	kind        string
	sides       [2]Side
	inspections [2]*ownership.Inspection
	fields      []Field
}

func (c *comparison) walk(at place, values [2]any) {
	if reflect.DeepEqual(values[0], values[1]) || c.exempt(at[0]) {
		return
	}
	leftMap, _ := values[0].(map[string]any)
	rightMap, _ := values[1].(map[string]any)
	leftList, _ := values[0].([]any)
	rightList, _ := values[1].([]any)
	oneSided := values[0] == nil || values[1] == nil
	switch {
	case leftMap != nil && rightMap != nil, oneSided && len(leftMap)+len(rightMap) > 0:
		names := slices.AppendSeq(slices.Collect(maps.Keys(leftMap)), maps.Keys(rightMap))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			c.walk(at.with(name, name), [2]any{leftMap[name], rightMap[name]})
		}
	case (leftList != nil && rightList != nil || oneSided && len(leftList)+len(rightList) > 0) && c.walkList(at, [2][]any{leftList, rightList}):
	case oneSided:
		c.onOneSide(at, values)
	case !SameJSON(values[0], values[1]) && !c.byMachine(0, at) && !c.byMachine(1, at):
		c.fields = append(c.fields, Field{at[0], apply.OpSet, values[0], values[1]})
	}
}

// exempt passes over the identity, and over the suspension that keeps a finished Job from running again.
func (c *comparison) exempt(path ownership.Path) bool {
	return slices.Equal(path, ownership.Path{"metadata", "namespace"}) ||
		slices.Equal(path, ownership.Path{"spec", "suspend"}) && (ownership.JobFinished(c.sides[0].Source) || ownership.JobFinished(c.sides[1].Source))
}

// SameJSON reports whether two values are written alike, whatever Go types their numbers have.
func SameJSON(a, b any) bool {
	rawA, _ := json.Marshal(a)
	rawB, _ := json.Marshal(b)
	return string(rawA) == string(rawB)
}

// byMachine reports whether a controller, such as an autoscaler, has taken a field over.
func (c *comparison) byMachine(side int, at place) bool {
	return at[side][0] == "spec" && c.kind != "PersistentVolumeClaim" && c.inspections[side].Field(at[side]).Owner == ownership.Machine
}

func (c *comparison) onOneSide(at place, values [2]any) {
	has, op := 0, apply.OpRemove
	if values[0] == nil {
		has, op = 1, apply.OpAdd
	}
	path, value := at[has], values[has]
	// Nobody owns a key that was sent as stringData, yet it is a person's.
	injected := path[0] != "data" && path[0] != "binaryData" && c.inspections[has].Unowned(path)
	_, inList := strconv.Atoi(path[len(path)-1])
	uncleaned := inList != nil && SameJSON(at[1-has].In(c.sides[1-has].Source), value)
	if !injected && !uncleaned && !c.byMachine(has, at) && !c.isDefault(has, path, value) {
		c.fields = append(c.fields, Field{path, op, values[0], values[1]})
	}
}

// walkList compares lists item by item, and reports false if their items cannot be paired.
func (c *comparison) walkList(at place, lists [2][]any) bool {
	name := at[0][len(at[0])-1]
	left, leftKeyed := KeysOf(name, lists[0])
	right, rightKeyed := KeysOf(name, lists[1])
	if !leftKeyed || !rightKeyed {
		for i := 0; len(lists[0]) == len(lists[1]) && i < len(lists[0]); i++ {
			c.walk(at.with(strconv.Itoa(i), strconv.Itoa(i)), [2]any{lists[0][i], lists[1][i]})
		}
		return len(lists[0]) == len(lists[1])
	}
	var order []int
	unpaired := make(map[string]int, len(right))
	for j, key := range right {
		unpaired[key] = j
	}
	for i, key := range left {
		j, found := unpaired[key]
		if delete(unpaired, key); !found {
			c.onOneSide(at.with(strconv.Itoa(i), "-"), [2]any{lists[0][i], nil})
			continue
		}
		order = append(order, j)
		c.walk(at.with(strconv.Itoa(i), strconv.Itoa(j)), [2]any{lists[0][i], lists[1][j]})
	}
	for j, key := range right {
		if _, alone := unpaired[key]; alone {
			c.onOneSide(at.with("-", strconv.Itoa(j)), [2]any{nil, lists[1][j]})
		}
	}
	if !slices.IsSorted(order) && !slices.Contains(unordered, name) {
		c.fields = append(c.fields, Field{at[0], apply.OpReorder, left, right})
	}
	return true
}

var unordered = []string{"subjects", "secrets", "imagePullSecrets", "volumes", "volumeMounts", "ports", "containers", "tolerations", "finalizers"}

// KeysOf names each item of a list, and reports whether the names tell them apart.
func KeysOf(list string, items []any) ([]string, bool) {
	fields, known := map[string][]string{
		"subjects": {"kind", "name", "namespace"}, "volumeMounts": {"mountPath"}, "ports": {"name", "port", "containerPort"},
		"tolerations": {"key", "effect", "value"},
	}[list]
	if !known {
		fields = []string{"name"}
	}
	keys, seen := make([]string, len(items)), map[string]bool{}
	for i, item := range items {
		var parts []string
		for _, field := range fields {
			if value := (ownership.Path{field}).In(item); value != nil && value != "" {
				parts = append(parts, fmt.Sprint(value))
			}
		}
		if keys[i] = strings.Join(parts, "/"); keys[i] == "" || seen[keys[i]] {
			return nil, false
		}
		seen[keys[i]] = true
	}
	return keys, true
}
