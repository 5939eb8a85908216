package apply

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Observed is one value of an intent beside its counterpart in the live object. The tree has the
// intent's shape, so what others added to the object is not in it.
type Observed struct {
	// Path names a list item by its key, or by its index if the list has no keys.
	Path    Path
	Want    any
	Live    any
	Present bool
	// Drifted says that this value as a whole is gone or differs. What lies below it is then not compared.
	Drifted bool
	// Moved says that an item has changed places with another of the intent, in a list whose order has an effect.
	Moved  bool
	Fields map[string]*Observed
	// Items are in the intent's order.
	Items []*Observed

	// unit is the path under which managedFields tracks the value: its own, or that of an atomic value around it.
	unit Path
	view *view
}

// Accepted records where the server's answer to a write differed from the intent, because of
// defaults, canonical forms or webhooks. Those differences are no drift. It holds digests, not values.
type Accepted map[string]string

type view struct {
	managers []managerEntry
	accept   func(o *Observed, digest string) bool
}

// Observe projects a live object onto an intent.
func Observe(want map[string]any, live *unstructured.Unstructured, accepted Accepted) *Observed {
	return observe(want, live, func(o *Observed, digest string) bool { return accepted[o.Path.String()] == digest })
}

// Accept is Observe for the first look at an object. It accepts the differences that trust vouches for, and
// returns them for later calls of Observe. A nil trust suits the server's answer to a write: it accepts all.
func Accept(want map[string]any, live *unstructured.Unstructured, trust func(*Observed) bool) (*Observed, Accepted) {
	accepted := Accepted{}
	return observe(want, live, func(o *Observed, digest string) bool {
		if trust != nil && !trust(o) {
			return false
		}
		accepted[o.Path.String()] = digest
		return true
	}), accepted
}

func observe(want map[string]any, live *unstructured.Unstructured, accept func(*Observed, string) bool) *Observed {
	managers, _ := parseManagers(live) // As in Owners.
	shape := &fieldpath.Set{}
	for _, entry := range managers {
		shape = shape.Union(entry.fields)
	}
	root := &Observed{Want: want, Live: live.Object, Present: true, view: &view{managers: managers, accept: accept}}
	root.walk(shape, false)
	return root
}

func (o *Observed) walk(shape *fieldpath.Set, atomic bool) {
	switch want := o.Want.(type) {
	case map[string]any:
		o.Fields = make(map[string]*Observed, len(want))
		for name, v := range want {
			step := fieldpath.PathElement{FieldName: &name}
			live, present := child(o.Live, step)
			o.Fields[name] = o.descend(step, v, live, present, shape, atomic)
		}
		isItem := len(o.Path) > 0 && o.Path[len(o.Path)-1].FieldName == nil
		if (!o.Present && (isItem || len(want) == 0)) || (o.Live != nil && !isMap(o.Live)) {
			o.differs(nil, o.Live)
		}
	case []any:
		if shape.Empty() {
			o.walkByIndex(want, shape)
		} else {
			o.walkByKey(want, shape)
		}
	default:
		if !equal(want, o.Live) {
			o.differs(want, o.Live)
		}
	}
}

func (o *Observed) descend(step fieldpath.PathElement, want, live any, present bool, shape *fieldpath.Set, atomic bool) *Observed {
	below := &Observed{Path: o.Path.with(step), Want: want, Live: live, Present: present, view: o.view}
	inner := shape.WithPrefix(step)
	if below.unit = below.Path; atomic {
		below.unit = o.unit
	}
	below.walk(inner, atomic || (inner.Empty() && shape.Members.Has(step)))
	return below
}

func (o *Observed) walkByKey(want []any, shape *fieldpath.Set) {
	live, _ := o.Live.([]any)
	var found []*Observed
	var places []int
	for i, step := range itemSteps(want, shape, &fieldpath.Set{}) {
		at := indexOf(live, step)
		if step.Key != nil && len(*step.Key) == 0 {
			at = -1 // An item without its key is no live one.
		}
		// Only an update can store two items of one key. Each then pairs with the one in its place.
		if at >= 0 && at < i && i < len(live) && indexOf(live[i:i+1], step) == 0 {
			at = i
		}
		if o.addItem(step, i, live, at, shape, false); at >= 0 {
			found, places = append(found, o.Items[i]), append(places, at)
		}
	}
	if slices.Contains(orderedLists, o.Path.Name()) && !slices.IsSorted(places) {
		o.markMoved(found, places)
	}
}

// orderedLists have keys, and yet an order with an effect: a variable can refer only to earlier ones, and
// init containers run in turn.
var orderedLists = []string{"env", "initContainers"}

// markMoved marks the items whose places in the live list are out of order, unless that order is accepted.
func (o *Observed) markMoved(items []*Observed, places []int) {
	sorted := slices.Sorted(slices.Values(places))
	ranks := make([]int, len(places))
	for i, at := range places {
		ranks[i] = slices.Index(sorted, at)
	}
	if o.view.accept(o, digestOf(nil, ranks)) {
		return
	}
	for i, item := range items {
		item.Moved = places[i] != sorted[i]
	}
}

// walkByIndex visits a list that is owned whole. Fields that its items have gained are not drift, but a new length is.
func (o *Observed) walkByIndex(want []any, shape *fieldpath.Set) {
	live, _ := o.Live.([]any)
	if len(live) != len(want) {
		if o.differs(len(want), o.Live); o.Drifted {
			return
		}
	}
	for i := range want {
		at := i
		if len(live) != len(want) {
			at = slices.IndexFunc(live, func(item any) bool { return contains(item, want[i]) })
		}
		o.addItem(fieldpath.PathElement{Index: &i}, i, live, at, shape, true)
	}
}

func (o *Observed) addItem(step fieldpath.PathElement, index int, live []any, at int, shape *fieldpath.Set, atomic bool) {
	var counterpart any
	if at >= 0 {
		counterpart = live[at]
	}
	o.Items = append(o.Items, o.descend(step, o.Want.([]any)[index], counterpart, at >= 0, shape, atomic))
}

func (o *Observed) differs(want, live any) { o.Drifted = !o.view.accept(o, digestOf(want, live)) }

func digestOf(want, live any) string {
	raw, _ := json.Marshal([]any{want, live}) // Both were decoded from JSON.
	digest := sha256.Sum256(raw)
	return base64.RawStdEncoding.EncodeToString(digest[:9])
}

// Owners returns the managers that own the value or a part of it, sorted.
func (o *Observed) Owners() []string { return ownersAmong(o.view.managers, o.unit) }

// Atomic reports whether managedFields tracks the value only as a part of one around it.
func (o *Observed) Atomic() bool { return len(o.unit) < len(o.Path) }

// Keyed reports whether the value is a list whose items managedFields tracks one by one.
func (o *Observed) Keyed() bool { return len(o.Items) > 0 && !o.Items[0].Atomic() }

// Walk visits the value and, while visit returns true, those below it.
func (o *Observed) Walk(visit func(*Observed) bool) {
	if !visit(o) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(o.Fields)) {
		o.Fields[name].Walk(visit)
	}
	for _, item := range o.Items {
		item.Walk(visit)
	}
}

// Changed reports whether the value, or anything in it, has drifted or moved.
func (o *Observed) Changed() bool {
	changed := false
	o.Walk(func(part *Observed) bool {
		changed = changed || part.Drifted || part.Moved
		return !changed
	})
	return changed
}

// At returns the value that the map keys lead to, or nil if the intent lacks it.
func (o *Observed) At(names ...string) *Observed {
	for _, name := range names {
		if o == nil {
			return nil
		}
		o = o.Fields[name]
	}
	return o
}

// contains reports whether whole has each field of part, with lists of equal length.
func contains(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, v := range part {
			if !contains(fields[name], v) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(items, part, contains)
	}
	return equal(whole, part)
}
