package apply

import (
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// comparison walks an intent beside the live object and its managedFields.
type comparison struct {
	live     map[string]any
	mine     *fieldpath.Set
	others   []managerEntry
	repeated bool
	keyMaps  []Path
	// stored is the intent's canonical form, or nil. It is built only when a value differs.
	stored func() map[string]any

	wanted  *fieldpath.Set
	changes []FieldChange
}

// identity is not tracked in managedFields.
var identity = fieldpath.NewSet(
	fieldpath.Path(Field("apiVersion")), fieldpath.Path(Field("kind")),
	fieldpath.Path(Field("metadata", "name")), fieldpath.Path(Field("metadata", "namespace")),
)

// compare returns what an apply by manager would change. The values are left for the caller to fill in.
func (p *plan) compare(manager string, repeated bool, stored func() map[string]any) []FieldChange {
	want, live := p.want.Object, p.live
	c := comparison{live: live, mine: &fieldpath.Set{}, repeated: repeated, keyMaps: keyMapsOf(p.Object), stored: sync.OnceValue(stored), wanted: &fieldpath.Set{}}
	shape := &fieldpath.Set{}
	for _, entry := range p.managers {
		shape = shape.Union(entry.fields)
		if entry.isApplyOf(manager) {
			c.mine = entry.fields
		} else {
			c.others = append(c.others, entry)
		}
	}
	if _, served := live["status"]; served && !(managerEntry{fields: c.mine}).touches(Field("status")) {
		// The server ignores a status that it keeps in a subresource.
		want = maps.Clone(want)
		delete(want, "status")
	}
	c.walkMap(nil, want, live, shape)
	c.findDropped()
	return c.changes
}

// walk visits one value of the intent. parent is what all managers own beside it, which tells its shape.
func (c *comparison) walk(path Path, want, live any, present bool, parent *fieldpath.Set) {
	if identity.Has(fieldpath.Path(path)) {
		return
	}
	c.wanted.Insert(fieldpath.Path(path))
	step := path[len(path)-1]
	shape := parent.WithPrefix(step)
	ownedWhole := parent.Members.Has(step) && shape.Empty() && !slices.ContainsFunc(c.keyMaps, func(m Path) bool { return m.HasPrefix(path) })
	switch want := want.(type) {
	case nil:
		// Where keys or items have owners of their own, null adds none, and takes none from others.
		if !shape.Empty() {
			return
		}
	case map[string]any:
		if !ownedWhole && (present || step.FieldName != nil) {
			c.walkMap(path, want, live, shape)
			if len(want) > 0 || present {
				return
			}
		}
	case []any:
		if !shape.Empty() {
			c.walkList(path, want, live, shape)
			return
		}
	}
	c.compareValue(path, want, live, present)
}

func (c *comparison) walkMap(path Path, want map[string]any, live any, shape *fieldpath.Set) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		step := fieldpath.PathElement{FieldName: &name}
		liveChild, present := child(live, step)
		c.walk(path.with(step), want[name], liveChild, present, shape)
	}
}

func (c *comparison) walkList(path Path, want []any, live any, shape *fieldpath.Set) {
	liveItems, _ := live.([]any)
	var positions []int
	next := 0
	for i, step := range itemSteps(want, shape, below(c.mine, path)) {
		// Both lists mostly have one order, and a search for each item would be quadratic.
		at := next
		if step.Key == nil || at == len(liveItems) || matchKey(liveItems[at], *step.Key) != keyExact {
			at = indexOf(liveItems, step)
		}
		if at < 0 {
			c.walk(path.with(step), want[i], nil, false, shape)
			continue
		}
		positions, next = append(positions, at), at+1
		c.walk(path.with(step), want[i], liveItems[at], true, shape)
	}
	if !slices.IsSorted(positions) && !path.HasPrefix(Field("metadata")) {
		c.changes = append(c.changes, FieldChange{Path: path, Op: OpReorder})
	}
}

// itemSteps names each item of a list the way managedFields does.
func itemSteps(items []any, shape, mine *fieldpath.Set) []fieldpath.PathElement {
	// The manager's own items come first, so that an item without its defaulted key field finds its own.
	known := slices.Concat(stepsOf(mine), stepsOf(shape))
	steps := make([]fieldpath.PathElement, len(items))
	if known[0].Key == nil {
		for i, item := range items {
			steps[i].Value = new(value.NewValueInterface(item))
		}
		return steps
	}
	full := *slices.MaxFunc(known, func(a, b fieldpath.PathElement) int { return keyLength(a) - keyLength(b) }).Key
	var incomplete []int
	for i, item := range items {
		if key := keyLike(item, full); len(*key) == len(full) {
			steps[i].Key = key
		} else {
			incomplete = append(incomplete, i)
		}
	}
	for _, quality := range []keyMatch{keyExact, keyDefaulted} {
		for _, i := range incomplete {
			at := slices.IndexFunc(known, func(step fieldpath.PathElement) bool {
				return steps[i].Key == nil && step.Key != nil && matchKey(items[i], *step.Key) == quality && !slices.ContainsFunc(steps, step.Equals)
			})
			if at >= 0 {
				steps[i] = known[at]
			}
		}
	}
	for _, i := range incomplete {
		if steps[i].Key == nil {
			steps[i].Key = keyLike(items[i], full)
		}
	}
	return steps
}

func keyLength(step fieldpath.PathElement) int {
	if step.Key == nil {
		return 0
	}
	return len(*step.Key)
}

func stepsOf(set *fieldpath.Set) []fieldpath.PathElement {
	var steps []fieldpath.PathElement
	collect := func(step fieldpath.PathElement) { steps = append(steps, step) }
	set.Members.Iterate(collect)
	set.Children.Iterate(collect)
	return steps
}

// keyLike builds a new item's key from the fields that key its siblings.
func keyLike(item any, sibling value.FieldList) *value.FieldList {
	fields, _ := item.(map[string]any)
	key := value.FieldList{}
	for _, part := range sibling {
		if v, found := fields[part.Name]; found {
			key = append(key, value.Field{Name: part.Name, Value: value.NewValueInterface(v)})
		}
	}
	return &key
}

func (c *comparison) compareValue(path Path, want, live any, present bool) {
	owned := c.mine.Has(fieldpath.Path(path))
	if owned && c.repeated {
		return
	}
	change := FieldChange{Path: path}
	switch {
	case isEmpty(want) && isEmpty(live) && (present || owned || !isMap(want)):
		return
	case equal(want, live) || c.storedAs(path, live, present):
		if owned {
			return
		}
		change.Op = OpClaim
	case present:
		change.Op = OpSet
	default:
		change.Op = OpAdd
	}
	change.Owners = ownersAmong(c.others, path)
	c.changes = append(c.changes, change)
}

// storedAs reports whether the server would store the intent's value exactly as the live one.
func (c *comparison) storedAs(path Path, live any, present bool) bool {
	stored := c.stored()
	if stored == nil {
		return false
	}
	v, found := path.Lookup(stored)
	return found == present && equal(v, live)
}

// findDropped reports the fields that the manager owns and no longer wants. A dropped list item is reported once.
func (c *comparison) findDropped() {
	var items []Path
	c.mine.Difference(c.wanted).Iterate(func(p fieldpath.Path) {
		path := Path(p.Copy())
		if slices.ContainsFunc(items, path.HasPrefix) {
			return
		}
		if path[len(path)-1].FieldName == nil {
			items = append(items, path)
		} else if !below(c.mine, path).Empty() {
			return
		}
		change := FieldChange{Path: path, Op: OpRemove, Owners: ownersAmong(c.others, path)}
		if _, present := path.Lookup(c.live); !present || len(change.Owners) > 0 {
			change.Op = OpDisown
		}
		c.changes = append(c.changes, change)
	})
}

func isMap(v any) bool {
	_, ok := v.(map[string]any)
	return ok
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil
}
