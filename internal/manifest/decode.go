package manifest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"

	"github.com/graft-fleet/graft/pkg/yamltext"
)

// parsePart decodes the text between two document markers, which starts on the given line.
func parsePart(text []byte, line int, aliasRoom *atomic.Int64) ([]Document, error) {
	if oversized(text) {
		return nil, faultAt(line, errTooManyValues.Error())
	}
	inside, braced := bytes.CutPrefix(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("---"))), []byte("{"))
	if !braced || !bytes.HasPrefix(bytes.TrimSpace(inside), []byte(`"`)) {
		return parseYAML(text, line, aliasRoom)
	}
	documents, err := parseJSON(bytes.TrimPrefix(text, []byte("---")), line)
	if err == nil {
		return documents, nil
	}
	// YAML's flow style starts like JSON, and its parser can place a duplicate key.
	documents, yamlErr := parseYAML(text, line, aliasRoom)
	if yamlErr != nil && !strings.Contains(yamlErr.Error(), "given twice") {
		return nil, err
	}
	return documents, yamlErr
}

func parseJSON(text []byte, line int) ([]Document, error) {
	var documents []Document
	decoder, counted := json.NewDecoder(bytes.NewReader(text)), 0
	lineAt := func(offset int) int {
		offset = max(counted, min(offset, len(text)))
		line, counted = line+bytes.Count(text[counted:offset], newline), offset
		return line
	}
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && strings.Contains(err.Error(), "exceeded max depth") {
			return nil, faultAt(lineAt(int(syntax.Offset)), yamltext.TooDeep)
		} else if ok {
			return nil, faultAt(lineAt(int(syntax.Offset)), err.Error())
		} else if err != nil {
			return nil, faultAt(lineAt(len(text)), "the JSON ends too early")
		}
		document := Document{Line: lineAt(int(decoder.InputOffset()) - len(raw))}
		duplicates, err := strictjson.UnmarshalStrict(raw, &document.Value, strictjson.DisallowDuplicateFields)
		if err = errors.Join(append(duplicates, err)...); err != nil {
			return nil, faultAt(document.Line, err.Error())
		}
		switch deep, rounded := survey(document.Value, 0); {
		case deep:
			return nil, faultAt(document.Line, yamltext.TooDeep)
		case rounded:
			exact := json.NewDecoder(bytes.NewReader(raw))
			exact.UseNumber()
			_ = exact.Decode(&document.Value) // It was decoded once already.
		}
		documents = append(documents, document)
	}
}

// survey reports whether a value is nested too deeply, and whether it has a number beyond 64 bits.
func survey(value any, depth int) (deep, rounded bool) {
	visit := func(child any) {
		d, r := survey(child, depth+1)
		deep, rounded = deep || d, rounded || r
	}
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			visit(child)
		}
	case []any:
		for _, child := range value {
			visit(child)
		}
	case float64:
		rounded = math.Abs(value) >= math.MaxInt64
	}
	return deep || depth > yamltext.MaxDepth, rounded
}

func parseYAML(text []byte, line int, aliasRoom *atomic.Int64) ([]Document, error) {
	roots, err := yamltext.Parse(text)
	if fault, ok := errors.AsType[*yamltext.Error](err); ok {
		return nil, faultAt(line+fault.Line-1, fault.Text)
	}
	var documents []Document
	for _, root := range roots {
		c, aliased := converter{firstLine: line}, yamltext.AliasBytes(root)
		if aliased > 0 && aliasRoom.Add(-aliased) < 0 {
			c.fail(root, yamltext.TooManyAliases)
		}
		value := c.value(root, 0)
		if c.err != nil {
			return nil, c.err
		}
		if value != nil {
			documents = append(documents, Document{Value: value, Line: line + root.Line - 1, plain: aliased == 0})
		}
	}
	return documents, nil
}

func faultAt(line int, text string) error { return &yamltext.Error{Line: line, Text: text} }

// converter turns YAML into JSON values as kubectl does.
type converter struct {
	firstLine int
	err       error
}

func (c *converter) fail(node *yaml.Node, format string, args ...any) any {
	if c.err == nil {
		c.err = faultAt(c.firstLine+node.Line-1, fmt.Sprintf(format, args...))
	}
	return nil
}

func (c *converter) value(node *yaml.Node, depth int) any {
	switch {
	case c.err != nil:
		return nil
	case depth > yamltext.MaxDepth:
		return c.fail(node, yamltext.TooDeep)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = c.value(item, depth+1)
		}
		return items
	}
	return c.scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int) any {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], c.value(node.Content[i+1], depth+1)
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return c.fail(key, "a key must be a text; is this a template that was not rendered?")
		}
		name := c.key(key)
		_, taken := fields[name]
		switch list, isList := value.([]any); {
		case taken && name != key.Value:
			return c.fail(key, "key %q is given twice, since %s without quotes means that", name, key.Value)
		case taken:
			return c.fail(key, "key %q is given twice", name)
		case key.Tag != "!!merge":
			fields[name] = value
		case isList:
			merged = append(merged, list...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		more, isMap := source.(map[string]any)
		if !isMap {
			return c.fail(node, "<< needs a map or a list of maps")
		}
		for name, value := range more {
			if _, taken := fields[name]; !taken {
				fields[name] = value
			}
		}
	}
	return fields
}

// key reads a key as a value, and writes that as text: on is "true", 010 is "8" and 1.10 is "1.1".
func (c *converter) key(node *yaml.Node) string {
	switch value := c.scalar(node).(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32)
	case nil:
		c.fail(node, "a key must be a text; put it in quotes")
		return ""
	default:
		return fmt.Sprint(value)
	}
}

func (c *converter) scalar(node *yaml.Node) any {
	switch node.Tag {
	case "!!null":
		return nil
	case "!!binary":
		raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return c.fail(node, "the binary value is not base64")
		}
		return string(raw)
	case "!!int", "!!float":
		digits := strings.ReplaceAll(node.Value, "_", "")
		if whole, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return whole
		}
		if strings.Trim(strings.TrimPrefix(digits, "-"), "0123456789") == "" && json.Valid([]byte(digits)) {
			return json.Number(digits)
		}
		number, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			return c.fail(node, "JSON has no such number; put it in quotes")
		}
		return number
	}
	if node.Style == 0 || node.Tag == "!!bool" {
		if truth, isBool := boolean(node.Value); isBool {
			return truth
		}
	}
	return node.Value
}

// boolean knows the words of YAML 1.1, which kubectl reads.
func boolean(text string) (truth, isBool bool) {
	switch text {
	case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}
