package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The protocol's values are MessagePack. They are read and written here without tftypes, which
// checks each value against its whole type and so takes most of a plan's time on a Deployment.

// Decode returns the value of a message. It needs no schema, since only a dynamic value holds bytes: its type.
func Decode(value *tfprotov6.DynamicValue) (any, error) {
	if value == nil || len(value.MsgPack) == 0 {
		return nil, nil
	}
	return decode(msgpack.NewDecoder(bytes.NewReader(value.MsgPack)), nil)
}

// decode reads one value. t is its type if it lies in a dynamic value, and otherwise nil.
func decode(d *msgpack.Decoder, t any) (any, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsExt(code):
		return Unknown{}, d.Skip()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return decodeMap(d, t)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return decodeArray(d, t)
	}
	v, err := d.DecodeInterfaceLoose()
	switch v := v.(type) {
	case uint64:
		return number(strconv.FormatUint(v, 10)), err
	case float64:
		return number(strconv.FormatFloat(v, 'f', -1, 64)), err
	case string:
		if t == "number" {
			return number(v), err
		}
	}
	return v, err
}

func number(text string) any {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole
	}
	return json.Number(text)
}

func decodeMap(d *msgpack.Decoder, t any) (any, error) {
	form, inner := splitType(t)
	size, err := d.DecodeMapLen()
	fields := make(Values, size)
	for ; size > 0 && err == nil; size-- {
		var name string
		if name, err = d.DecodeString(); err == nil {
			fields[name], err = decode(d, partType(form, inner, name))
		}
	}
	return fields, err
}

func decodeArray(d *msgpack.Decoder, t any) (any, error) {
	size, err := d.DecodeArrayLen()
	if err != nil {
		return nil, err
	}
	if code, _ := d.PeekCode(); size == 2 && msgpcode.IsBin(code) {
		var dynamic Dynamic
		raw, err := d.DecodeBytes()
		if err = errors.Join(err, json.Unmarshal(raw, &dynamic.Type)); err == nil {
			dynamic.Value, err = decode(d, dynamic.Type)
		}
		return dynamic, err
	}
	form, inner := splitType(t)
	items := make([]any, size)
	for i := 0; i < size && err == nil; i++ {
		items[i], err = decode(d, partType(form, inner, strconv.Itoa(i)))
	}
	return items, err
}

// Encode returns v as a value of the field. A missing attribute is null, and a missing list of blocks is empty.
func (f *Field) Encode(v any) *tfprotov6.DynamicValue {
	var buffer bytes.Buffer
	encoder{msgpack.NewEncoder(&buffer)}.field(f, v)
	return &tfprotov6.DynamicValue{MsgPack: buffer.Bytes()}
}

// encoder drops the errors of its methods: it writes plain values to memory, which cannot fail.
type encoder struct{ *msgpack.Encoder }

func (e encoder) field(f *Field, v any) {
	items, isList := v.([]any)
	switch {
	case f.Kind == Any:
		e.dynamic(v)
	case f.Kind != Object:
		e.plain(v)
	case isList || (v == nil && f.Block && f.Nesting != One):
		_ = e.EncodeArrayLen(len(items))
		for _, item := range items {
			e.object(f, item)
		}
	default:
		e.object(f, v)
	}
}

func (e encoder) object(f *Field, v any) {
	fields, _ := v.(Values)
	if fields == nil {
		e.plain(v)
		return
	}
	_ = e.EncodeMapLen(len(f.Fields))
	for _, c := range f.Fields {
		_ = e.EncodeString(c.Name)
		e.field(c, fields[c.Name])
	}
}

func (e encoder) dynamic(v any) {
	if _, typed := v.(Dynamic); !typed && v != nil && v != (Unknown{}) {
		v = Typed(v, nil)
	}
	e.plain(v)
}

func (e encoder) plain(v any) {
	switch v := v.(type) {
	case Unknown:
		_, _ = e.Writer().Write([]byte{msgpcode.FixExt1, 0, 0})
	case Dynamic:
		raw, _ := json.Marshal(v.Type)
		_ = e.EncodeArrayLen(2)
		_ = e.EncodeBytes(raw)
		e.plain(v.Value)
	case string:
		_ = e.EncodeString(strings.ToValidUTF8(v, "\uFFFD"))
	case json.Number:
		_ = e.EncodeString(string(v))
	case float64:
		// As text, 0.1 equals the 0.1 of a configuration, which is more exact than a float.
		_ = e.EncodeString(strconv.FormatFloat(v, 'f', -1, 64))
	case []any:
		_ = e.EncodeArrayLen(len(v))
		for _, item := range v {
			e.plain(item)
		}
	case Values:
		if v == nil {
			_ = e.EncodeNil()
			return
		}
		_ = e.EncodeMapLen(len(v))
		for name, field := range v {
			_ = e.EncodeString(name)
			e.plain(field)
		}
	default:
		_ = e.Encode(v)
	}
}

// Restore reads stored state, whichever version of this provider or of its predecessor wrote it.
// Attributes that the schema lacks are dropped. A resource that had no identity has none to restore.
func (f *Field) Restore(state []byte) (Values, error) {
	if len(state) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(state))
	decoder.UseNumber()
	var stored Values
	if err := decoder.Decode(&stored); err != nil {
		return nil, fmt.Errorf("read the stored state: %w", err)
	}
	return As[Values](f.restoreOne(stored)), nil
}

func (f *Field) restore(v any) any {
	items, isList := v.([]any)
	switch {
	case v == nil:
		return nil
	case f.Nesting == Map && isList:
		// Early versions kept a container's limits and requests as blocks.
		if len(items) == 0 {
			return nil
		}
		return f.restore(JSON(items[0]))
	case f.Nesting == Map:
		return v
	case f.Nesting == One:
		return f.restoreOne(v)
	}
	restored := make([]any, len(items))
	for i, item := range items {
		restored[i] = f.restoreOne(item)
	}
	return restored
}

func (f *Field) restoreOne(v any) any {
	fields, isObject := v.(Values)
	switch {
	case v == nil:
		return nil
	case f.Kind == Any && isObject && len(fields) == 2 && fields["type"] != nil:
		return Dynamic{Type: fields["type"], Value: restoreDynamic(fields["value"], fields["type"])}
	case f.Kind == Object && isObject:
		restored := make(Values, len(f.Fields))
		for _, c := range f.Fields {
			restored[c.Name] = c.restore(fields[c.Name])
		}
		return restored
	case f.Kind == Object:
		return nil
	case f.Kind == String:
		return fmt.Sprint(v)
	}
	return v
}

// restoreDynamic unwraps the values that state keeps with a type of their own.
func restoreDynamic(v, t any) any {
	form, inner := splitType(t)
	switch v := v.(type) {
	case Values:
		if form == "dynamic" {
			return Dynamic{Type: v["type"], Value: restoreDynamic(v["value"], v["type"])}
		}
		for name, field := range v {
			v[name] = restoreDynamic(field, partType(form, inner, name))
		}
	case []any:
		for i, item := range v {
			v[i] = restoreDynamic(item, partType(form, inner, strconv.Itoa(i)))
		}
	}
	return v
}
