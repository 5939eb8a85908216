package desired

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxNameDepth = 30
	maxListIndex = 1000
)

// valuePath is an option's name, parsed. Each step is a map's key (string) or a list's index (int).
type valuePath []any

// parseName reads a name as helm --set-json does: dots nest, a backslash escapes, and [n] indexes.
func parseName(name string) (valuePath, error) {
	var path valuePath
	for rest, more := name, true; more; {
		var key string
		if key, rest = cutKey(rest); key == "" {
			return nil, errors.New("the name has an empty part")
		}
		path = append(path, key)
		for strings.HasPrefix(rest, "[") {
			digits, after, closed := strings.Cut(rest[1:], "]")
			index, err := strconv.Atoi(digits)
			if !closed || err != nil || index < 0 || index > maxListIndex {
				return nil, fmt.Errorf("a list index must be a number from 0 to %d in brackets", maxListIndex)
			}
			path, rest = append(path, index), after
		}
		if rest, more = strings.CutPrefix(rest, "."); !more && rest != "" {
			return nil, fmt.Errorf("the name has a stray %q; put a backslash before it", []rune(rest)[0])
		}
		if len(path) > maxNameDepth {
			return nil, fmt.Errorf("the name has more than %d parts", maxNameDepth)
		}
	}
	return path, nil
}

func cutKey(text string) (key, rest string) {
	var bytes []byte
	i := 0
	for ; i < len(text) && !strings.ContainsRune(".[=,", rune(text[i])); i++ {
		if text[i] == '\\' {
			if i+1 == len(text) {
				break
			}
			i++
		}
		bytes = append(bytes, text[i])
	}
	return string(bytes), text[i:]
}

// set returns node with value at the path. Maps are changed in place.
func (p valuePath) set(node, value any) (_ any, err error) {
	if len(p) == 0 {
		return value, nil
	}
	if key, isKey := p[0].(string); isKey {
		fields, isMap := node.(map[string]any)
		if !isMap && node != nil {
			return node, fmt.Errorf("another option sets what holds %q to something that is not a map", key)
		}
		if fields == nil {
			fields = map[string]any{}
		}
		fields[key], err = p[1:].set(fields[key], value)
		return fields, err
	}
	index, _ := p[0].(int)
	items, isList := node.([]any)
	if !isList && node != nil {
		return node, fmt.Errorf("another option sets what holds [%d] to something that is not a list", index)
	}
	if index >= len(items) {
		items = append(items, make([]any, index+1-len(items))...)
	}
	items[index], err = p[1:].set(items[index], value)
	return items, err
}

// get returns the value at the path, or nil.
func (p valuePath) get(node any) any {
	for _, step := range p {
		switch step := step.(type) {
		case string:
			fields, _ := node.(map[string]any)
			node = fields[step]
		case int:
			items, _ := node.([]any)
			if step >= len(items) {
				return nil
			}
			node = items[step]
		}
	}
	return node
}
