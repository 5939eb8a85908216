package onboarding

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/celcost"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
)

// celCostLimit bounds one evaluation. An expression that walks a Shoot's workers costs a few hundred.
const celCostLimit = 100_000

var celEnv = sync.OnceValues(func() (*cel.Env, error) { return celcost.NewEnv(cel.Variable("object", cel.DynType)) })

// selector chooses Shoots by label, and then by expression.
type selector struct {
	labels  labels.Selector
	program cel.Program
	// problem is why nothing can be selected.
	problem string
	// compileErr is set if the expression is that problem.
	compileErr error
}

// selection is a selector's answer for one Shoot.
type selection struct {
	matchesLabels, selected bool
	// undecided means that the selector failed, and so has not said no.
	undecided bool
	why       remark
}

func newSelector(spec *shootgrafter.ShootSelector) *selector {
	s := &selector{labels: labels.Everything()}
	if spec == nil {
		return s
	}
	if spec.LabelSelector != nil {
		var err error
		if s.labels, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
			return &selector{labels: labels.Nothing(), problem: fmt.Sprintf("spec.shootSelector.labelSelector: correct it: %v", err)}
		}
	}
	if strings.TrimSpace(spec.Expression) != "" {
		if s.program, s.compileErr = compileExpression(spec.Expression); s.compileErr != nil {
			s.problem = fmt.Sprintf("spec.shootSelector.expression: correct the CEL expression, in which the Shoot is \"object\": %v", s.compileErr)
		}
	}
	return s
}

func compileExpression(expression string) (cel.Program, error) {
	env, err := celEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := celcost.Compile(env, expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the result is of type %s, not bool", result)
	}
	return celcost.Program(env, ast, celCostLimit)
}

func (s *selector) matchesLabels(shoot *gardener.Shoot) bool {
	return s.labels.Matches(labels.Set(shoot.Labels))
}

func (s *selector) choose(shoot *gardener.Shoot) selection {
	out := selection{matchesLabels: s.matchesLabels(shoot)}
	if s.problem != "" && s.compileErr == nil {
		out.undecided, out.why = true, remark{text: s.problem}
		return out
	}
	if !out.matchesLabels {
		out.why = remark{text: "no longer matches the label selector; its Cluster is kept"}
		return out
	}
	switch matches, err := s.evaluate(shoot); {
	case err != nil:
		out.undecided, out.why = true, remark{warning: reasonCELFilterError, text: "CEL evaluation failed: " + err.Error()}
	case !matches:
		out.why = remark{text: "filtered out by CEL expression"}
	default:
		out.selected = true
	}
	return out
}

func (s *selector) evaluate(shoot *gardener.Shoot) (bool, error) {
	if s.program == nil {
		return s.compileErr == nil, s.compileErr
	}
	result, _, err := s.program.Eval(map[string]any{"object": shoot.Content()})
	if err != nil {
		return false, err
	}
	matches, isBool := result.Value().(bool)
	if !isBool {
		return false, errors.New("the result is of type " + result.Type().TypeName() + ", not bool")
	}
	return matches, nil
}
