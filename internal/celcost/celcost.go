// Package celcost compiles tenants' CEL so that its cost limit also bounds memory and time.
//
// CEL's own count takes a sum of dynamic values, and a list that holds one value twice, for a step each.
// Forty such steps make a terabyte. Here each value that an expression builds is charged by its whole size.
package celcost

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// The functions that mark what is charged. Each returns its argument, and no source can name one.
const (
	built = "@built"
	// repeated marks a text that one call may copy many times.
	repeated = "@repeated"
)

const (
	bytesPerUnit         = 10
	unitsPerRepeatedByte = 10
)

// NewEnv is cel.NewEnv for [Compile].
func NewEnv(options ...cel.EnvOption) (*cel.Env, error) {
	for _, name := range []string{built, repeated} {
		same := cel.TypeParamType("T")
		options = append(options, cel.Function(name, cel.Overload(name, []*cel.Type{same}, same, cel.UnaryBinding(func(value ref.Val) ref.Val { return value }))))
	}
	return cel.NewEnv(options...)
}

// Compile is env.Compile for [Program].
func Compile(env *cel.Env, source string) (*cel.Ast, *cel.Issues) {
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, issues
	}
	factory, id := ast.NewExprFactory(), ast.MaxID(tree.NativeRep())
	places := tree.NativeRep().SourceInfo()
	mark := func(function string, e ast.Expr) {
		id++
		inner := factory.NewUnspecifiedExpr(id)
		inner.SetKindCase(e)
		if place, known := places.GetOffsetRange(e.ID()); known {
			places.SetOffsetRange(id, place)
		}
		e.SetKindCase(factory.NewCall(0, function, inner))
	}
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		call := e.AsCall()
		if at, repeats := map[string]int{"replace": 1, "join": 0}[call.FunctionName()]; repeats && at < len(call.Args()) {
			mark(repeated, call.Args()[at])
		}
		if builds(e) {
			mark(built, e)
		}
	}))
	return env.Check(tree)
}

func builds(e ast.Expr) bool {
	switch call := e.AsCall(); {
	case e.Kind() == ast.ListKind:
		return e.AsList().Size() > 0
	case e.Kind() != ast.CallKind:
		return e.Kind() == ast.MapKind
	case call.FunctionName() == operators.Add:
		// A macro's result grows by items that are charged already.
		return !strings.HasPrefix(call.Args()[0].AsIdent(), "@")
	default:
		return unicode.IsLetter(rune(call.FunctionName()[0])) && !slices.Contains([]string{"dyn", "size"}, call.FunctionName())
	}
}

// Program returns a program that fails when one evaluation costs more than limit.
func Program(env *cel.Env, tree *cel.Ast, limit uint64) (cel.Program, error) {
	program, err := env.Program(tree, cel.CostTracking(estimator(limit)), cel.CostLimit(limit), cel.CustomDecoratorV2(estimator(limit).guardMatches))
	if err != nil {
		return nil, err
	}
	return limited{program, limit}, nil
}

// limited names the limit, which CEL's own refusal does not.
type limited struct {
	cel.Program
	limit uint64
}

func (p limited) Eval(variables any) (ref.Val, *cel.EvalDetails, error) {
	result, details, err := p.Program.Eval(variables)
	if stop, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && stop.Cause == interpreter.CostLimitExceeded {
		err = fmt.Errorf("the expression passes the cost limit of %d", p.limit)
	}
	return result, details, err
}

type estimator uint64

func (limit estimator) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	switch most := uint64(limit+1) * bytesPerUnit; function {
	case built:
		return new(sizeOf(result, most) / bytesPerUnit)
	case repeated:
		return new(sizeOf(result, most) * unitsPerRepeatedByte)
	case overloads.Matches:
		return new(matchCost(args))
	}
	return nil
}

// sizeOf counts a byte for each value and for each byte of a text. It stops soon after most.
func sizeOf(value ref.Val, most uint64) uint64 {
	size := uint64(1)
	switch value := value.(type) {
	case types.String:
		return uint64(max(1, len(value)))
	case types.Bytes:
		return uint64(max(1, len(value)))
	case traits.Iterable:
		fields, isMap := value.(traits.Mapper)
		for each := value.Iterator(); size < most && each.HasNext() == types.True; {
			item := each.Next()
			if size += sizeOf(item, most-size); isMap && size < most {
				size += sizeOf(fields.Get(item), most-size)
			}
		}
	}
	return size
}
