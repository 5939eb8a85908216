package desired

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/celcost"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

const (
	featureFlags = "greenhouse-feature-flags"
	// maxExpressionCost is per placeholder and cluster, in CEL's units of about one operation.
	maxExpressionCost    = 10_000
	maxPlaceholderLength = 4096
	maxPlaceholders      = 1000
	maxExpressionBytes   = 256 << 10
)

var (
	placeholder = regexp.MustCompile(`\$\{([^}]+)\}`)
	celEnv      = sync.OnceValues(func() (*cel.Env, error) {
		return celcost.NewEnv(cel.Variable("global", cel.DynType), ext.Strings(), cel.ParserExpressionSizeLimit(maxPlaceholderLength))
	})
	errTooLong = fmt.Errorf("the result is longer than %d KiB", maxExpressionBytes>>10)
)

// checkExpressionsEnabled follows Greenhouse's feature flags. Where there are none, expressions are on.
func (s Settings) checkExpressionsEnabled(ctx context.Context, hub client.Reader) error {
	key := client.ObjectKey{Namespace: s.adminNamespace(), Name: featureFlags}
	var flags corev1.ConfigMap
	if err := hub.Get(ctx, key, &flags); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read ConfigMap %s: %w", key, err)
	}
	var preset struct {
		Enabled bool `json:"expressionEvaluationEnabled"`
	}
	if yaml.Unmarshal([]byte(flags.Data["pluginPreset"]), &preset) != nil || !preset.Enabled {
		return fmt.Errorf("expressions are off; in ConfigMap %s, set the key pluginPreset to %q", key, "expressionEvaluationEnabled: true")
	}
	return nil
}

// evaluator compiles each placeholder once for all clusters.
type evaluator map[string]func() (cel.Program, error)

// evaluate pastes the placeholders' results into the text, and reads that as YAML.
func (e evaluator) evaluate(expression string, variables map[string]any) (*apiextensionsv1.JSON, error) {
	var text []byte
	end := 0
	places := placeholder.FindAllStringSubmatchIndex(expression, maxPlaceholders+1)
	if len(places) > maxPlaceholders {
		return nil, fmt.Errorf("it has more than %d placeholders", maxPlaceholders)
	}
	for _, at := range places {
		source := expression[at[2]:at[3]]
		result, err := e.run(source, variables)
		if err != nil {
			return nil, fmt.Errorf("${%.80s}: %w", source, err)
		}
		text, end = append(append(text, expression[end:at[0]]...), result...), at[1]
		if len(text) > maxExpressionBytes {
			return nil, errTooLong
		}
	}
	text = append(text, expression[end:]...)
	if err := yamltext.CheckAliases(text); err != nil {
		return nil, fmt.Errorf("the result: %w", err)
	}
	raw, err := yaml.YAMLToJSON(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the result is not YAML: %w", err)
	case len(raw) > maxExpressionBytes:
		return nil, errTooLong
	case string(raw) == "null":
		return nil, errors.New("the result is empty; put the placeholder in quotes to get an empty string")
	}
	// The API server stores an object that is too deep to be read as part of a list, and nobody can then list Plugins.
	result := &apiextensionsv1.JSON{Raw: raw}
	if value := decode(result); value == nil || deeperThan(yamltext.MaxDepth, value) {
		return nil, errors.New("the result is " + yamltext.TooDeep)
	}
	return result, nil
}

func deeperThan(levels int, value any) bool {
	var inner []any
	switch value := value.(type) {
	case []any:
		inner = value
	case map[string]any:
		inner = slices.Collect(maps.Values(value))
	default:
		return false
	}
	return levels == 0 || slices.ContainsFunc(inner, func(each any) bool { return deeperThan(levels-1, each) })
}

func (e evaluator) run(source string, variables map[string]any) ([]byte, error) {
	if e[source] == nil {
		e[source] = sync.OnceValues(func() (cel.Program, error) { return compile(source) })
	}
	program, err := e[source]()
	if err != nil {
		return nil, err
	}
	result, _, err := program.Eval(variables)
	if err != nil {
		return nil, err
	}
	if text, isText := result.Value().(string); isText {
		return []byte(text), nil
	}
	budget := maxExpressionBytes
	value := native(result, &budget)
	if budget < 0 {
		return nil, errTooLong
	}
	return json.Marshal(value)
}

func compile(source string) (cel.Program, error) {
	env, err := celEnv()
	if err != nil {
		return nil, err
	}
	tree, issues := celcost.Compile(env, source)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	return celcost.Program(env, tree, maxExpressionCost)
}

// native converts a result with its integers exact. CEL shares equal parts, so a cheap result can be huge.
func native(value ref.Val, budget *int) any {
	*budget--
	switch value := value.(type) {
	case traits.Mapper:
		fields := map[string]any{}
		for keys := value.Iterator(); *budget >= 0 && keys.HasNext().Value() == true; {
			key := keys.Next()
			fields[fmt.Sprint(native(key, budget))] = native(value.Get(key), budget)
		}
		return fields
	case traits.Lister:
		items := []any{}
		for each := value.Iterator(); *budget >= 0 && each.HasNext().Value() == true; {
			items = append(items, native(each.Next(), budget))
		}
		return items
	}
	if value.Type() == cel.NullType {
		return nil
	}
	if text, isText := value.Value().(string); isText {
		*budget -= len(text)
	}
	return value.Value()
}
