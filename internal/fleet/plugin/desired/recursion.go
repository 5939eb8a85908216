package desired

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	callsTpl  = regexp.MustCompile(`\{\{[^}]*\btpl\b[^}]*\}\}`)
	valuesRef = regexp.MustCompile(`\.Values((?:\.\w+)*)`)
)

// checkRecursion refuses values that pass themselves to tpl. Helm bounds the depth of include and not of
// tpl, so that mistake would exhaust the process's memory. It sees only values that are named outright.
func (v *Values) checkRecursion() error {
	rendered := map[string][]string{}
	collectTplCalls("", v.tree, rendered)
	// What remains, once the values that lead to no other have gone, is on a cycle or leads to one.
	leadsOn := func(targets []string) bool {
		for name := range rendered {
			if slices.ContainsFunc(targets, func(target string) bool { return strings.HasPrefix(name+".", target+".") }) {
				return true
			}
		}
		return false
	}
	const mostCalls = 200
	if len(rendered) > mostCalls {
		return obstacle(ReasonInvalidOption, "more than %d values call tpl", mostCalls)
	}
	for size := -1; size != len(rendered); {
		size = len(rendered)
		maps.DeleteFunc(rendered, func(_ string, targets []string) bool { return !leadsOn(targets) })
	}
	if len(rendered) == 0 {
		return nil
	}
	return obstacle(ReasonInvalidOption, "the value %q calls tpl on itself, directly or through others, which would never end",
		slices.Min(slices.Collect(maps.Keys(rendered)))[1:])
}

// collectTplCalls maps the name of each value that calls tpl to the names of the values in those calls.
func collectTplCalls(name string, node any, rendered map[string][]string) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			collectTplCalls(name+"."+key, child, rendered)
		}
	case []any:
		for _, child := range node {
			collectTplCalls(name, child, rendered)
		}
	case string:
		for _, call := range callsTpl.FindAllString(node, -1) {
			// A later mention is the data to render with.
			if found := valuesRef.FindStringSubmatch(call); found != nil {
				rendered[name] = append(rendered[name], found[1])
			}
		}
	}
}
