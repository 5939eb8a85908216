package manifest

import (
	"bytes"
	"slices"
)

// maxTokens is more than any object within maxValues has, since a list's item may be a dash and a value.
const maxTokens = 2 * maxValues

// oversized reports whether a document is sure to hold an object beyond maxValues. Parsing takes a hundred times
// the size of such a text, so this only skims it, for a long run of values in which no object begins.
func oversized(text []byte) bool {
	if len(text) < maxTokens {
		return false
	}
	s := skimmer{text: bytes.TrimPrefix(text, []byte("---"))}
	for start, count := 0, 0; s.at < len(s.text); {
		if s.next() {
			count++
		}
		if count > maxTokens {
			if !slices.ContainsFunc([]string{"metadata:", `metadata"`, "apiVersion"}, func(key string) bool { return bytes.Contains(s.text[start:s.at], []byte(key)) }) {
				return true
			}
			start, count = s.at, 0
		}
	}
	return false
}

// skimmer knows just enough of YAML and JSON to pass over comments and texts.
type skimmer struct {
	text []byte
	// line is where the current line starts, and depth counts the open brackets.
	at, line, depth int
}

// next passes one piece of the text, and reports whether it was a value or a dash.
func (s *skimmer) next() bool {
	char := s.text[s.at]
	switch s.at++; char {
	case '\n':
		s.line = s.at
	case ' ', '\t', '\r', ',', ':', '?':
	case ']', '}':
		s.depth = max(0, s.depth-1)
	case '#':
		s.skipUntil(func(next byte) bool { return next == '\n' })
	case '&', '!':
		s.skipUntil(func(next byte) bool { return next <= ' ' })
	default:
		s.value(char)
		return true
	}
	return false
}

func (s *skimmer) value(first byte) {
	switch {
	case first == '[' || first == '{':
		s.depth++
	case first == '"' || first == '\'':
		// Two single quotes stand for one.
		for s.at < len(s.text) && (s.text[s.at] != first || first == '\'' && bytes.HasPrefix(s.text[s.at:], []byte("''"))) {
			if s.text[s.at] == first || s.text[s.at] == '\\' && first == '"' {
				s.at++
			}
			s.at++
		}
		s.at = min(s.at+1, len(s.text))
	case first == '|' || first == '>':
		s.blockText()
	case first == '-' && s.spaceAt(s.at):
	default:
		s.skipUntil(func(next byte) bool {
			return next == '\n' || next == ':' && s.spaceAt(s.at+1) || next == '#' && s.spaceAt(s.at-1) ||
				s.depth > 0 && (next == ',' || next == ']' || next == '}')
		})
	}
}

// blockText passes the lines that are blank or indented further than the current one.
func (s *skimmer) blockText() {
	indentation := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }
	outer, header := indentation(s.text[s.line:]), true
	for line := range bytes.Lines(s.text[s.at:]) {
		if !header && indentation(line) <= outer && len(bytes.TrimSpace(line)) > 0 {
			break
		}
		s.at, header = s.at+len(line), false
	}
	s.line = s.at
}

func (s *skimmer) spaceAt(at int) bool { return at >= len(s.text) || s.text[at] <= ' ' }

func (s *skimmer) skipUntil(stop func(next byte) bool) {
	for s.at < len(s.text) && !stop(s.text[s.at]) {
		s.at++
	}
}
