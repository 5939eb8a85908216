package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// waitOf returns the check that all which wait and wait_for ask for holds.
func waitOf(values schema.Values) (engine.Check, error) {
	var checks []engine.Check
	for _, block := range []string{"wait", "wait_for"} {
		fields := schema.As[schema.Values](values, block, "fields")
		for _, path := range slices.Sorted(maps.Keys(fields)) {
			check, err := fieldMatches(path, schema.As[string](fields[path]))
			if err != nil {
				return nil, &schema.Problem{Path: schema.Path{block}, Summary: "Invalid wait", Detail: err.Error()}
			}
			checks = append(checks, check)
		}
	}
	for _, condition := range schema.As[[]any](values, "wait", "condition") {
		checks = append(checks, conditionIs(schema.As[string](condition, "type"), cmp.Or(schema.As[string](condition, "status"), "True")))
	}
	if schema.As[bool](values, "wait", "rollout") {
		if kind := identify(values).Kind; !slices.Contains([]string{"", "Deployment", "StatefulSet", "DaemonSet"}, kind) {
			return nil, &schema.Problem{Path: schema.Path{"wait"}, Summary: "Invalid wait", Detail: "A " + kind + " has no rollout; wait for a condition or for fields."}
		}
		checks = append(checks, engine.Rollout)
	}
	return func(object schema.Values) (string, error) {
		for _, check := range checks {
			if pending, err := check(object); pending != "" || err != nil {
				return pending, err
			}
		}
		return "", nil
	}, nil
}

func fieldMatches(path, pattern string) (engine.Check, error) {
	steps, err := engine.ParsePath(path)
	if err != nil {
		return nil, err
	}
	if pattern == "*" {
		pattern = ""
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return func(object schema.Values) (string, error) {
		var v any = object
		for _, step := range steps {
			items, isList := v.([]any)
			if index, isIndex := step.(int); isIndex && index < len(items) {
				v = items[index]
			} else if v = schema.Get(v, fmt.Sprint(step)); isList {
				v = nil
			}
		}
		if v == nil {
			return path + " is not set", nil
		}
		if !expression.MatchString(fmt.Sprint(v)) {
			return fmt.Sprintf("%s does not match %q", path, pattern), nil
		}
		return "", nil
	}, nil
}

func conditionIs(conditionType, status string) engine.Check {
	return func(object schema.Values) (string, error) {
		condition := engine.Condition(object, conditionType)
		seen, tracked := schema.Get(condition, "observedGeneration").(int64)
		if schema.Get(condition, "status") != status || (tracked && seen < schema.As[int64](object, "metadata", "generation")) {
			return fmt.Sprintf("the condition %s is not %s", conditionType, status), nil
		}
		return "", nil
	}
}
