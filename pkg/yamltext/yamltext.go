// Package yamltext has what every reader of people's YAML needs: the text, the line of a fault, and a bound on aliases.
package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is a fault at a line.
type Error struct {
	Line int
	Text string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Text) }

// Decode returns a file's text in UTF-8, without a byte order mark.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	isBinary := func(text []byte) bool { return !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 }
	if err != nil || isBinary(text) {
		return nil, &Error{max(1, 1+slices.IndexFunc(slices.Collect(bytes.Lines(text)), isBinary)), "this is not UTF-8 text; save the file as UTF-8"}
	}
	return text, nil
}

// Parse returns the root of each document. Its errors are of type [*Error].
func Parse(text []byte) ([]*yaml.Node, error) {
	roots, err := parse(text)
	if err != nil {
		return nil, locate(err, text)
	}
	return roots, nil
}

func parse(text []byte) (roots []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
		}
		roots = append(roots, document.Content[0])
	}
}

// locate puts the parser's error in plain words. The parser names the line on which the value or block around a
// fault began, so the fault's own line is the first that is enough to cause the same error.
func locate(fault error, text []byte) error {
	const mostSearched = 2 << 20
	message, line := strings.TrimPrefix(fault.Error(), "yaml: "), 1
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	lines := slices.Collect(bytes.Lines(text))
	line = max(1, min(line, len(lines)))
	if len(text) <= mostSearched {
		line += sort.Search(len(lines)-line, func(more int) bool {
			_, err := parse(slices.Concat(lines[:line+more]...))
			return err != nil && err.Error() == fault.Error()
		})
	}
	indentation := lines[line-1][:len(lines[line-1])-len(bytes.TrimLeft(lines[line-1], " \t-"))]
	switch {
	case strings.Contains(message, "tab character"), bytes.Contains(indentation, []byte("\t")) && strings.Contains(message, "cannot start any token"):
		message = "a tab in the indentation; YAML needs spaces"
	case bytes.Contains(slices.Concat(lines[max(0, line-2):line]...), []byte("\u00a0")):
		message += "; there is a no-break space here or on the line before, and YAML needs plain ones"
	case strings.HasPrefix(message, "unknown anchor"):
		message = "an alias without an anchor; put a value that starts with * in quotes"
	case strings.HasPrefix(message, "exceeded max depth"):
		message = TooDeep
	}
	return &Error{line, message}
}

// MaxDepth bounds nesting, and TooDeep says so.
const (
	MaxDepth = 200
	TooDeep  = "nested deeper than the limit of 200 levels"
)

const (
	aliasAllowance = 8 << 20
	aliasFactor    = 10
	// nodeBytes is what a value counts for beside its text.
	nodeBytes = 16
)

// AliasRoom returns how many bytes the aliases of a text of some size may add to it.
func AliasRoom(size int) int64 { return aliasAllowance + aliasFactor*int64(size) }

// TooManyAliases says that they add more.
const TooManyAliases = "aliases expand beyond the limit of 8 MiB and ten times the text's size"

// AliasBytes returns what its aliases add to a document, without expanding them. The parser's own
// bound counts values, and so lets a long text be repeated into gigabytes.
func AliasBytes(root *yaml.Node) int64 {
	const endless = 1 << 40
	anchored := map[*yaml.Node]int64{}
	var added int64
	var size func(*yaml.Node) int64
	size = func(node *yaml.Node) int64 {
		if node.Kind == yaml.AliasNode {
			added = min(added+anchored[node.Alias], endless)
			return anchored[node.Alias]
		}
		if node.Anchor != "" {
			anchored[node] = endless // An alias within it never ends.
		}
		total := int64(nodeBytes + len(node.Value))
		for _, child := range node.Content {
			total = min(total+size(child), endless)
		}
		if node.Anchor != "" {
			anchored[node] = total
		}
		return total
	}
	size(root)
	return added
}

// CheckAliases is for a text that another library is about to decode, and leaves broken syntax to that one.
func CheckAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	roots, _ := parse(text)
	room := AliasRoom(len(text))
	for _, root := range roots {
		if room -= AliasBytes(root); room < 0 {
			return &Error{root.Line, TooManyAliases}
		}
	}
	return nil
}
