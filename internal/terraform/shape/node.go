// Package shape derives Terraform schemas from the Kubernetes API's Go types, and converts, refreshes and
// plans values of those schemas. What a derivation cannot know is in the table of exceptions.
package shape

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Node is an attribute or block, and its place in the API object. Nodes are shared, so edit a copy: see [Node.With].
type Node struct {
	schema.Field
	// API is the field's name in the object. It is empty for a block that the API lacks, whose fields then lie in the parent's.
	API string
	// Local marks what exists only in Terraform.
	Local    bool
	Children []*Node

	codec codec
	// keepsZero says that the API tells false or 0 from no value.
	keepsZero bool
	// repeated says that a block is a list in the API, and key names the attribute that tells its items apart.
	repeated bool
	key      string
	// sticky keeps a value that leaves the configuration, because removing it would take a new object.
	sticky bool
	// scaled claims no value that the object has already: ignore_changes makes any value look configured.
	scaled bool
	// spread lets one block hold what the API wants in an item each.
	spread bool
}

// Child returns the child of that name, or nil.
func (n *Node) Child(name string) *Node {
	if i := slices.IndexFunc(n.Children, func(c *Node) bool { return c.Name == name }); i >= 0 {
		return n.Children[i]
	}
	return nil
}

// SetChildren replaces the children.
func (n *Node) SetChildren(children ...*Node) {
	n.Children, n.Fields = children, make([]*schema.Field, len(children))
	for i, child := range children {
		n.Fields[i] = &child.Field
	}
}

// Add appends children.
func (n *Node) Add(children ...*Node) { n.SetChildren(slices.Concat(n.Children, children)...) }

// Keep drops all children but those named.
func (n *Node) Keep(names ...string) {
	n.SetChildren(slices.DeleteFunc(slices.Clone(n.Children), func(c *Node) bool { return !slices.Contains(names, c.Name) })...)
}

// Drop drops the children named.
func (n *Node) Drop(names ...string) {
	n.SetChildren(slices.DeleteFunc(slices.Clone(n.Children), func(c *Node) bool { return slices.Contains(names, c.Name) })...)
}

// With returns a copy in which edit has changed the node at the dotted path.
func (n *Node) With(path string, edit func(*Node)) *Node {
	edited := *n
	if path == "" {
		edit(&edited)
		return &edited
	}
	name, rest, _ := strings.Cut(path, ".")
	children := slices.Clone(n.Children)
	at := slices.Index(children, n.Child(name))
	children[at] = children[at].With(rest, edit)
	edited.SetChildren(children...)
	return &edited
}

// Everywhere returns a copy in which edit has changed each node, children first.
func (n *Node) Everywhere(edit func(*Node)) *Node {
	edited := *n
	children := make([]*Node, len(n.Children))
	for i, child := range n.Children {
		children[i] = child.Everywhere(edit)
	}
	if !n.Local {
		edited.SetChildren(children...)
	}
	edit(&edited)
	return &edited
}

// Result makes a node read-only. A block becomes an attribute, which can be unknown until it is read.
func Result(n *Node) { n.ReadOnly, n.Block, n.Required, n.Default = true, false, false, nil }

// Fixed is the edit for a node whose change replaces the object. What the cluster computes in it then keeps
// its value when it leaves the configuration.
func Fixed(n *Node) { *n = *n.Everywhere(func(n *Node) { n.sticky = n.Computed }) }

// Local returns a node that exists only in Terraform.
func Local(field schema.Field) *Node { return &Node{Field: field, Local: true} }

// Of returns the node of an API type.
func Of(object any) *Node {
	t := reflect.TypeOf(object)
	n := &Node{Field: schema.Field{Kind: schema.Object, Nesting: schema.List, Block: true, Single: true, TypeName: t.Name()}}
	n.SetChildren(childrenOf(t)...)
	return n
}

var derived sync.Map

func childrenOf(t reflect.Type) []*Node {
	if children, found := derived.Load(t); found {
		return children.([]*Node)
	}
	var children []*Node
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		id := t.Name() + "." + cmp.Or(name, field.Name)
		switch {
		case omitted[id] || name == "-" || field.Type == reflect.TypeFor[metav1.TypeMeta]():
		case name == "" && renamed[id] == "":
			children = append(children, childrenOf(field.Type)...)
		default:
			children = append(children, derive(id, name, field))
		}
	}
	children = append(children, inert(t.Name())...)
	derived.Store(t, children)
	return children
}

func derive(id, name string, field reflect.StructField) *Node {
	n := &Node{API: name, sticky: sticky[id], scaled: scaled[id], Field: schema.Field{Name: cmp.Or(renamed[id], renamed[name], SnakeCase(name)), Computed: computed[id], Default: defaults[id]}}
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t, n.keepsZero = t.Elem(), !zeroIsUnset[id]
	}
	switch {
	case t.Kind() == reflect.Map:
		t, n.Nesting = t.Elem(), schema.Map
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		t, n.Nesting, n.repeated = t.Elem(), schema.List, true
		if sets[id] {
			n.Nesting = schema.Set
		}
	}
	n.Kind, n.codec = scalarOf(t)
	if special, found := codecs[id]; found {
		n.Kind, n.codec = schema.String, special
	}
	if n.Kind == schema.Object {
		n.Block, n.Single, n.TypeName, n.spread = true, !n.repeated && !spreadable[id], t.Name(), spreading[id]
		n.Nesting = max(n.Nesting, schema.List)
		n.SetChildren(childrenOf(t)...)
		if key := field.Tag.Get("patchMergeKey"); key != "" {
			n.key = SnakeCase(key)
		}
	}
	if edit := edits[id]; edit != nil {
		edit(n)
	}
	return n
}

func scalarOf(t reflect.Type) (schema.Kind, codec) {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return schema.String, quantity
	case reflect.TypeFor[intstr.IntOrString]():
		return schema.String, intOrString
	case reflect.TypeFor[metav1.Time]():
		return schema.String, verbatim
	}
	switch t.Kind() {
	case reflect.Struct:
		return schema.Object, verbatim
	case reflect.Slice:
		return schema.String, plainBytes
	case reflect.Bool:
		return schema.Bool, verbatim
	case reflect.Int32, reflect.Int64:
		return schema.Number, verbatim
	}
	return schema.String, verbatim
}

var (
	pluralAcronym = strings.NewReplacer("IPs", "Ips", "URLs", "Urls", "CIDRs", "Cidrs")
	wordStart     = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
)

// SnakeCase turns an API name such as hostIPC into host_ipc.
func SnakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(pluralAcronym.Replace(name), "${1}${3}_${2}${4}"))
}

// Locate returns the attribute that a path of the API object leads to, or the nearest above it.
func (n *Node) Locate(steps []any) schema.Path {
	if len(steps) == 0 {
		return nil
	}
	for _, c := range n.Children {
		var path schema.Path
		rest := steps
		if c.Local || (c.API != "" && c.API != steps[0]) {
			continue
		} else if c.API != "" {
			rest = steps[1:]
		}
		index := 0
		if len(rest) > 0 {
			if i, isIndex := rest[0].(int); isIndex {
				index, rest = i, rest[1:]
			}
		}
		inner := c.Locate(rest)
		if path = append(path, c.Name); c.API == "" && inner == nil {
			continue
		}
		if c.Kind == schema.Object && c.Nesting == schema.List {
			path = append(path, index)
		}
		if c.Nesting == schema.Set {
			return path
		}
		return append(path, inner...)
	}
	return nil
}
