// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Object is an object, and the place where its document starts.
type Object struct {
	*unstructured.Unstructured
	File string
	Line int
}

// Place returns "file:line".
func (o Object) Place() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

var (
	separator  = regexp.MustCompile(`(?m)^---[ \t]*(#.*)?\r?$`)
	lineNumber = regexp.MustCompile(`line (\d+)`)
)

// Read returns the objects of a YAML stream or a JSON document, with lists unpacked. name is for errors.
func Read(name string, r io.Reader) ([]Object, error) {
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var objects []Object
	start, line := 0, 1
	for _, end := range append(separator.FindAllIndex(text, -1), []int{len(text), len(text)}) {
		document := text[start:end[0]]
		found, err := decode(document)
		if err != nil {
			return nil, placed(name, line, err)
		}
		for _, object := range found {
			objects = append(objects, Object{object, name, line})
		}
		start, line = end[1], line+bytes.Count(document, []byte("\n"))
	}
	return objects, nil
}

// placed turns the parser's line in a document into the line in the file.
func placed(name string, firstLine int, err error) error {
	if !lineNumber.MatchString(err.Error()) {
		return fmt.Errorf("%s:%d: %w", name, firstLine, err)
	}
	return fmt.Errorf("%s: %s", name, lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return fmt.Sprint("line ", firstLine+line-1)
	}))
}

func decode(document []byte) ([]*unstructured.Unstructured, error) {
	raw, err := yaml.YAMLToJSONStrict(document)
	if err != nil {
		return nil, err
	}
	var content any
	if err := json.Unmarshal(raw, &content); err != nil || content == nil {
		return nil, err
	}
	return unpack(content)
}

func unpack(content any) ([]*unstructured.Unstructured, error) {
	fields, _ := content.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, errors.New("this is no Kubernetes object, since it lacks apiVersion or kind")
	}
	items, hasItems := fields["items"].([]any)
	if !hasItems || !strings.HasSuffix(object.GetKind(), "List") {
		return []*unstructured.Unstructured{object}, nil
	}
	var objects []*unstructured.Unstructured
	for i, item := range items {
		found, err := unpack(item)
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
