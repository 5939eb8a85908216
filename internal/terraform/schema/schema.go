// Package schema describes Terraform attributes and blocks, and moves their values to and from the wire.
//
// Values are plain Go: nil, bool, string, int64, json.Number, []any and map[string]any, with [Unknown]
// and [Dynamic] for what JSON lacks.
package schema

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Kind is the type of a single value.
type Kind int

// The kinds. Any is Terraform's dynamic type.
const (
	String Kind = iota
	Number
	Bool
	Any
	Object
)

// Nesting says how many values a field holds.
type Nesting int

// The nestings.
const (
	One Nesting = iota
	List
	Set
	Map
)

// Field is an attribute or a block. It is optional unless it is Required or ReadOnly.
type Field struct {
	Name    string
	Kind    Kind
	Nesting Nesting
	// Fields are an Object's.
	Fields []*Field
	// Block makes an Object a block, and Nested makes it an attribute whose fields have flags of their own.
	Block, Nested bool
	// Single limits a list of blocks to one.
	Single bool

	Required, Computed, ReadOnly bool
	Sensitive, WriteOnly         bool
	Default                      any
	// TypeName is the API type that an Object was derived from.
	TypeName string
	// Doc goes into the reference pages. Terraform reads the schema on every run, so it gets no copy.
	Doc string
}

// Root returns the top level of a resource or provider.
func Root(doc string, fields ...*Field) *Field {
	return &Field{Kind: Object, Block: true, Doc: doc, Fields: fields}
}

// Block returns a block that may be given once. Its value is a list, as in the predecessor.
func Block(name, doc string, fields ...*Field) *Field {
	return &Field{Name: name, Kind: Object, Nesting: List, Block: true, Single: true, Doc: doc, Fields: fields}
}

// Require makes the field required, and returns it.
func (f *Field) Require() *Field {
	f.Required = true
	return f
}

// Field returns the field of that name, or nil.
func (f *Field) Field(name string) *Field {
	if i := slices.IndexFunc(f.Fields, func(c *Field) bool { return c.Name == name }); i >= 0 {
		return f.Fields[i]
	}
	return nil
}

// Converter turns schemas into the protocol's form. It converts a block once, however many schemas share it.
type Converter map[*Field]*tfprotov6.SchemaBlock

// Schema converts a root.
func (c Converter) Schema(root *Field, version int64) *tfprotov6.Schema {
	return &tfprotov6.Schema{Version: version, Block: c.block(root)}
}

var blockModes = map[Nesting]tfprotov6.SchemaNestedBlockNestingMode{
	One: tfprotov6.SchemaNestedBlockNestingModeSingle, List: tfprotov6.SchemaNestedBlockNestingModeList, Set: tfprotov6.SchemaNestedBlockNestingModeSet,
}

func (c Converter) block(f *Field) *tfprotov6.SchemaBlock {
	if c[f] != nil {
		return c[f]
	}
	block := &tfprotov6.SchemaBlock{}
	for _, field := range f.Fields {
		if !field.Block {
			block.Attributes = append(block.Attributes, c.attribute(field))
			continue
		}
		nested := &tfprotov6.SchemaNestedBlock{TypeName: field.Name, Block: c.block(field), Nesting: blockModes[field.Nesting]}
		if field.Single {
			nested.MaxItems = 1
		}
		if field.Required && field.Nesting != One {
			nested.MinItems = 1
		}
		block.BlockTypes = append(block.BlockTypes, nested)
	}
	c[f] = block
	return block
}

func (c Converter) attribute(f *Field) *tfprotov6.SchemaAttribute {
	attribute := &tfprotov6.SchemaAttribute{
		Name: f.Name, Required: f.Required, Optional: !f.Required && !f.ReadOnly,
		Computed: f.Computed || f.ReadOnly, Sensitive: f.Sensitive, WriteOnly: f.WriteOnly,
	}
	if !f.Nested {
		attribute.Type = f.Type()
		return attribute
	}
	attribute.NestedType = &tfprotov6.SchemaObject{Nesting: tfprotov6.SchemaObjectNestingModeSingle, Attributes: c.block(f).Attributes}
	if f.Nesting == List {
		attribute.NestedType.Nesting = tfprotov6.SchemaObjectNestingModeList
	}
	return attribute
}

// Type returns the type of the field's value.
func (f *Field) Type() tftypes.Type {
	var element tftypes.Type
	if f.Kind == Object {
		types := make(map[string]tftypes.Type, len(f.Fields))
		for _, c := range f.Fields {
			types[c.Name] = c.Type()
		}
		element = tftypes.Object{AttributeTypes: types}
	} else {
		element = [...]tftypes.Type{tftypes.String, tftypes.Number, tftypes.Bool, tftypes.DynamicPseudoType}[f.Kind]
	}
	switch f.Nesting {
	case List:
		return tftypes.List{ElementType: element}
	case Set:
		return tftypes.Set{ElementType: element}
	case Map:
		return tftypes.Map{ElementType: element}
	}
	return element
}
