// Package manifest reads Kubernetes objects from files as people save them, and writes them as YAML.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

const (
	// MaxFileBytes bounds one file or stream.
	MaxFileBytes = 256 << 20
	// maxValues bounds one object. Writing YAML takes a kilobyte of memory for each.
	maxValues = 500_000
)

var errTooManyValues = fmt.Errorf("the object has more than the limit of %d keys and values", maxValues)

// Object is an object, and the place where its document starts.
type Object struct {
	*unstructured.Unstructured
	File string
	Line int
	// Text is the object's YAML, if its file holds nothing else.
	Text []byte
}

// Place returns "file:line".
func (o Object) Place() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// Contents returns the objects as maps.
func Contents(objects []Object) []map[string]any {
	contents := make([]map[string]any, len(objects))
	for i, object := range objects {
		contents[i] = object.Object
	}
	return contents
}

// Read returns the objects of a YAML or JSON stream, with lists unpacked. name is for errors.
func Read(name string, r io.Reader) ([]Object, error) {
	text, err := readText(name, r)
	if err != nil {
		return nil, err
	}
	documents, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, document := range documents {
		found, err := unpack(document.Value, "", "")
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, document.Line, err)
		}
		for _, object := range found {
			objects = append(objects, Object{Unstructured: object, File: name, Line: document.Line})
		}
	}
	if len(objects) == 1 && len(documents) == 1 && documents[0].plain && !isList(documents[0].Value) {
		objects[0].Text = text
	}
	return objects, nil
}

// Document is one YAML or JSON value of a file.
type Document struct {
	Value any
	Line  int
	plain bool // It is YAML without aliases.
}

// ReadValue returns the one document of a file that holds no objects, such as settings. It is nil if the file is empty.
func ReadValue(name string, r io.Reader) (any, error) {
	documents, err := readDocuments(name, r)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, fmt.Errorf("%s:%d: a second document; the file must hold one", name, documents[1].Line)
	}
	return documents[0].Value, nil
}

func readDocuments(name string, r io.Reader) ([]Document, error) {
	text, err := readText(name, r)
	if err != nil {
		return nil, err
	}
	return parse(name, text)
}

func readText(name string, r io.Reader) ([]byte, error) {
	var raw bytes.Buffer
	if _, err := raw.ReadFrom(io.LimitReader(r, MaxFileBytes+1)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if raw.Len() > MaxFileBytes {
		return nil, tooLarge(name)
	}
	text, err := yamltext.Decode(raw.Bytes())
	// Files that were joined have each their own byte order mark.
	if mark := []byte("\n\ufeff"); bytes.Contains(text, mark) {
		text = bytes.ReplaceAll(text, mark, newline)
	}
	return text, inFile(name, err)
}

// inFile writes the place of a fault as compilers do.
func inFile(name string, err error) error {
	if fault, ok := errors.AsType[*yamltext.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", name, fault.Line, fault.Text)
	}
	return err
}

func tooLarge(name string) error {
	return fmt.Errorf("%s: larger than the limit of %d MiB; split it", name, MaxFileBytes>>20)
}

var newline = []byte("\n")

// parse cuts a stream at its document markers, so that all cores can share the work.
func parse(name string, text []byte) ([]Document, error) {
	type part struct{ start, end, line int }
	var parts []part
	var offset int
	current, directive, blank := part{line: 1}, false, true
	finish := func() {
		// A parser costs more than a blank document's few bytes.
		if current.end = offset; !blank {
			parts = append(parts, current)
		}
	}
	number := 1
	for line := range bytes.Lines(text) {
		rest, marked := bytes.CutPrefix(line, []byte("---"))
		switch {
		case line[0] == '%' && !directive, marked && !directive && (len(rest) == 0 || rest[0] <= ' '):
			finish()
			current, directive, blank = part{start: offset, line: number}, !marked, isBlank(rest)
		case marked:
			directive, blank = false, false
		default:
			blank = blank && isBlank(line)
		}
		offset, number = offset+len(line), number+1
	}
	finish()
	var aliasRoom atomic.Int64
	aliasRoom.Store(yamltext.AliasRoom(len(text)))
	documents, err := parallel.Map(parts, 0, func(p part) ([]Document, error) {
		return parsePart(text[p.start:p.end], p.line, &aliasRoom)
	})
	return slices.Concat(documents...), inFile(name, err)
}

// isBlank reports whether a line adds nothing to an empty document.
func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#' || string(line) == "..."
}

func isList(content any) bool {
	fields, _ := content.(map[string]any)
	kind, _ := fields["kind"].(string)
	items, hasItems := fields["items"]
	_, isSlice := items.([]any)
	_, named, _ := unstructured.NestedString(fields, "metadata", "name")
	return strings.HasSuffix(kind, "List") && (isSlice || items == nil && !named && (hasItems || kind == "List"))
}

// unpack returns the objects in a document. The items of a typed list may leave their kind to it.
func unpack(content any, apiVersion, kind string) ([]*unstructured.Unstructured, error) {
	fields, _ := content.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if fields != nil && kind != "" {
		if fields["kind"] == nil {
			object.SetKind(kind)
		}
		if fields["apiVersion"] == nil {
			object.SetAPIVersion(apiVersion)
		}
	}
	if object.GetAPIVersion() == "" || object.GetKind() == "" {
		return nil, errors.New("this is no Kubernetes object, since it lacks apiVersion or kind")
	}
	if !isList(fields) {
		return []*unstructured.Unstructured{object}, checkObject(fields)
	}
	var objects []*unstructured.Unstructured
	items, _ := fields["items"].([]any)
	for i, item := range items {
		found, err := unpack(item, object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List"))
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			count += 1 + countValues(field)
		}
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	}
	return count
}

func checkObject(fields map[string]any) error {
	if countValues(fields) > maxValues {
		return errTooManyValues
	}
	metadata, isMap := fields["metadata"].(map[string]any)
	if !isMap && fields["metadata"] != nil {
		return errors.New("metadata must be a map")
	}
	for _, key := range []string{"name", "namespace"} {
		if _, isText := metadata[key].(string); !isText && metadata[key] != nil {
			return fmt.Errorf("metadata.%s must be a text; put it in quotes", key)
		}
	}
	return nil
}
