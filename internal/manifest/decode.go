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

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
)

// parsePart decodes the text between two document markers, which starts on the given line.
func parsePart(text []byte, line int) ([]Document, error) {
	inside, braced := bytes.CutPrefix(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("---"))), []byte("{"))
	if !braced || !bytes.HasPrefix(bytes.TrimSpace(inside), []byte(`"`)) {
		return parseYAML(text, line)
	}
	documents, err := parseJSON(bytes.TrimPrefix(text, []byte("---")), line)
	if err == nil {
		return documents, nil
	}
	// YAML's flow style starts like JSON, and its parser can place a duplicate key.
	documents, yamlErr := parseYAML(text, line)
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
		} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, &lineError{lineAt(int(syntax.Offset)), err.Error()}
		} else if err != nil {
			return nil, &lineError{lineAt(len(text)), "the JSON ends too early"}
		}
		document := Document{Line: lineAt(int(decoder.InputOffset()) - len(raw))}
		duplicates, err := strictjson.UnmarshalStrict(raw, &document.Value, strictjson.DisallowDuplicateFields)
		if err = errors.Join(append(duplicates, err)...); err != nil {
			return nil, &lineError{document.Line, err.Error()}
		}
		switch deep, rounded := survey(document.Value, 0); {
		case deep:
			return nil, &lineError{document.Line, tooDeep}
		case rounded:
			exact := json.NewDecoder(bytes.NewReader(raw))
			exact.UseNumber()
			_ = exact.Decode(&document.Value) // It was decoded once already.
		}
		documents = append(documents, document)
	}
}

var tooDeep = fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth)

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
	return deep || depth > maxDepth, rounded
}

func parseYAML(text []byte, line int) ([]Document, error) {
	var documents []Document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(err, text, line)
		}
		c := converter{firstLine: line}
		value := c.value(root.Content[0], 0, false)
		if c.err != nil {
			return nil, c.err
		}
		if value != nil {
			documents = append(documents, Document{Value: value, Line: line + root.Content[0].Line - 1, plain: c.aliasBytes == 0})
		}
	}
}

// syntaxError turns the parser's line in a part into the line in the file.
func syntaxError(err error, text []byte, firstLine int) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, scanErr := fmt.Sscanf(message, "line %d:", &line); scanErr == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if strings.Contains(message, "tab") || strings.Contains(message, "cannot start any token") {
		// The parser may name the line on which the value before the tab began.
		for i, content := range bytes.Split(text, newline) {
			if i+1 >= line && bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")) {
				return &lineError{firstLine + i, "a tab in the indentation; YAML needs spaces"}
			}
		}
	}
	if strings.HasPrefix(message, "unknown anchor") {
		message = "an alias without an anchor; put a value that starts with * in quotes"
	}
	return &lineError{firstLine + line - 1, message}
}

// converter turns YAML into JSON values as kubectl does, within the limits.
type converter struct {
	firstLine, aliasBytes int
	err                   error
}

func (c *converter) fail(node *yaml.Node, format string, args ...any) any {
	if c.err == nil {
		c.err = &lineError{c.firstLine + node.Line - 1, fmt.Sprintf(format, args...)}
	}
	return nil
}

func (c *converter) value(node *yaml.Node, depth int, aliased bool) any {
	const nodeCost = 16
	if aliased {
		c.aliasBytes += nodeCost + len(node.Value)
	}
	switch {
	case c.err != nil:
		return nil
	case depth > maxDepth:
		return c.fail(node, "%s", tooDeep)
	case c.aliasBytes > maxAliasBytes:
		return c.fail(node, "aliases expand beyond the limit of %d MiB", maxAliasBytes>>20)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(node.Alias, depth+1, true)
	case yaml.MappingNode:
		return c.mapping(node, depth, aliased)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = c.value(item, depth+1, aliased)
		}
		return items
	}
	return c.scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int, aliased bool) any {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], c.value(node.Content[i+1], depth+1, aliased)
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if aliased || key != node.Content[i] {
			c.aliasBytes += len(key.Value)
		}
		if _, taken := fields[key.Value]; taken {
			return c.fail(key, "key %q is given twice", key.Value)
		}
		switch list, isList := value.([]any); {
		case key.Kind != yaml.ScalarNode:
			return c.fail(key, "a key must be a text; is this a template that was not rendered?")
		case key.Tag != "!!merge":
			fields[key.Value] = value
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
