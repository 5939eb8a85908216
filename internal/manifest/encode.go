package manifest

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/graft-fleet/graft/internal/parallel"
)

// YAML returns a JSON value as one document with sorted keys, which every YAML version reads back the same.
func YAML(value any) ([]byte, error) {
	node, err := nodeOf(value)
	if err != nil {
		return nil, err
	}
	return EncodeNode(node)
}

// EncodeNode writes a document in kubectl's indentation.
func EncodeNode(node *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// Stream returns objects as one YAML stream.
func Stream(objects []map[string]any) ([]byte, error) {
	documents, err := parallel.Map(objects, 0, func(object map[string]any) ([]byte, error) { return YAML(object) })
	return Join(documents), err
}

// Join makes a stream of documents.
func Join(documents [][]byte) []byte { return bytes.Join(documents, []byte("---\n")) }

func nodeOf(value any) (*yaml.Node, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	add := func(child any) error {
		childNode, err := nodeOf(child)
		node.Content = append(node.Content, childNode)
		return err
	}
	switch value := value.(type) {
	case map[string]any:
		node.Kind, node.Content = yaml.MappingNode, make([]*yaml.Node, 0, 2*len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, textNode(key))
			if err := add(value[key]); err != nil {
				return nil, err
			}
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			if err := add(item); err != nil {
				return nil, err
			}
		}
	case string:
		return textNode(value), nil
	case int64:
		node.Value = strconv.FormatInt(value, 10)
	case nil, bool, int, float64, json.Number:
		raw, err := json.Marshal(value)
		node.Value = string(raw)
		return node, err
	default:
		raw, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		var plain any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&plain); err != nil {
			return nil, err
		}
		return nodeOf(plain)
	}
	return node, nil
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	_, isBool := boolean(text)
	sexagesimal := strings.Contains(text, ":") && strings.Trim(text, "0123456789:._+-") == ""
	// A block scalar cannot safely start with white space, or hold another kind of line break.
	fragile := text != "" && text[0] <= ' ' || strings.ContainsAny(text, "\r\u0085\u2028\u2029\ufeff")
	if isBool || sexagesimal || fragile || text == "=" || text == "<<" {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
