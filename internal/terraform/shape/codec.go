package shape

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// codec is how Terraform spells a single API value.
type codec int

const (
	verbatim codec = iota
	// decimal and octal are integers that Terraform holds as strings.
	decimal
	octal
	intOrString
	quantity
	// plainBytes is text in Terraform, and base64 in the API.
	plainBytes
)

// encode returns the API's form of a known value.
func (n *Node) encode(v any) (any, error) {
	text, isText := v.(string)
	if n.Kind == schema.Number {
		if _, whole := v.(int64); !whole {
			return nil, fmt.Errorf("%v is no whole number", v)
		}
	}
	if !isText || text == "" || text == schema.Hidden {
		return v, nil
	}
	if n.API == "name" {
		return schema.Unmoved(v), nil
	}
	switch n.codec {
	case decimal:
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return nil, fmt.Errorf("%q is no whole number", text)
	case octal:
		if mode, err := strconv.ParseInt(text, 8, 32); err == nil && text[0] == '0' && mode <= 0o777 {
			return mode, nil
		}
		return nil, fmt.Errorf(`%q is no file mode; write an octal one with a leading zero, in quotes, such as "0644"`, text)
	case intOrString:
		if whole, err := strconv.ParseInt(text, 10, 32); err == nil {
			return whole, nil
		}
	case quantity:
		amount, err := parseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf(`%q is no quantity such as "500m" or "2Gi"`, text)
		}
		return amount.String(), nil
	case plainBytes:
		return base64.StdEncoding.EncodeToString([]byte(text)), nil
	}
	return v, nil
}

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d\d`)

// parseQuantity refuses an exponent whose number the library would take hours to write out.
func parseQuantity(text string) (resource.Quantity, error) {
	if hugeExponent.MatchString(text) {
		return resource.Quantity{}, resource.ErrSuffix
	}
	return resource.ParseQuantity(text)
}

// decode returns Terraform's form of an API value.
func (n *Node) decode(v any) any {
	switch {
	case v == nil || n.Kind != schema.String:
		return v
	case n.codec == octal:
		return fmt.Sprintf("0%o", v)
	case n.codec == plainBytes:
		plain, _ := base64.StdEncoding.DecodeString(schema.As[string](v)) // The server has encoded it.
		return strings.ToValidUTF8(string(plain), "\uFFFD")
	}
	return fmt.Sprint(v)
}

// sameScalar reports whether two single values mean the same.
func (n *Node) sameScalar(a, b any) bool {
	if a == b || n.codec == verbatim || a == nil || b == nil {
		return a == b
	}
	if n.codec == quantity {
		x, errX := parseQuantity(schema.As[string](a))
		y, errY := parseQuantity(schema.As[string](b))
		return errX == nil && errY == nil && x.Cmp(y) == 0
	}
	x, errX := n.encode(a)
	y, errY := n.encode(b)
	return errX == nil && errY == nil && x == y
}

// unset reports whether a value means no more than leaving the attribute out.
func (n *Node) unset(v any) bool {
	return v == nil || (schema.Empty(v) && (!n.keepsZero || n.Kind == schema.String || n.Nesting != schema.One))
}

// same reports whether two values of an attribute, or two sets of blocks, mean the same.
func (n *Node) same(a, b any) bool {
	x, _ := a.([]any)
	y, _ := b.([]any)
	switch {
	case !schema.Known(a) || !schema.Known(b):
		return false
	case n.unset(a) || n.unset(b):
		return n.unset(a) && n.unset(b)
	case n.Nesting == schema.One:
		return n.sameScalar(a, b)
	case n.Nesting == schema.List:
		return slices.EqualFunc(x, y, n.sameScalar)
	}
	e := &expansion{}
	return reflect.DeepEqual(e.value(n, a, All, nil), e.value(n, b, All, nil))
}

// zero returns the empty value of an attribute's type.
func (n *Node) zero() any {
	switch n.Nesting {
	case schema.Map:
		return schema.Values{}
	case schema.List, schema.Set:
		return []any{}
	}
	return map[schema.Kind]any{schema.String: "", schema.Number: int64(0), schema.Bool: false}[n.Kind]
}

// items returns the objects in a block's value, and pack is its inverse. A nested attribute holds its one object bare.
func items(v any) []any {
	if object, bare := v.(schema.Values); bare {
		return []any{object}
	}
	list, _ := v.([]any)
	return list
}

func (n *Node) pack(objects []any) any {
	switch {
	case len(objects) == 0 && n.Nested:
		return nil
	case len(objects) == 0:
		return []any{}
	case n.Nesting == schema.One:
		return objects[0]
	}
	return objects
}
