package celcost

import (
	"regexp/syntax"

	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
)

const matchStepsPerUnit = 100

// matchCost goes by the pattern with its counted repetitions written out. CEL's own count takes "a{1000}" for seven letters.
func matchCost(args []ref.Val) uint64 {
	text, _ := args[0].(types.String)
	pattern, _ := args[1].(types.String)
	size := uint64(len(pattern))
	if tree, err := syntax.Parse(string(pattern), syntax.Perl); err == nil {
		size = max(size, writtenOut(tree))
	}
	return 1 + size/bytesPerUnit + size*uint64(len(text))/matchStepsPerUnit
}

func writtenOut(tree *syntax.Regexp) uint64 {
	size := uint64(1)
	if tree.Op == syntax.OpLiteral {
		size = uint64(len(tree.Rune))
	}
	for _, part := range tree.Sub {
		size += writtenOut(part)
	}
	if tree.Op == syntax.OpRepeat {
		size *= uint64(max(1, tree.Min, tree.Max))
	}
	return size
}

// guardMatches keeps a match that alone passes the limit from running, since CEL charges a call only once it has ended.
func (limit estimator) guardMatches(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := step.(interpreter.InterpretableCall)
	if !isCall || call.Function() != overloads.Matches {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, isText := args[0].(types.String)
		switch {
		case !isText:
			return types.NewErr("no such overload: %s", overloads.Matches)
		case matchCost(args) > uint64(limit):
			return types.NewErr("not run") // Its charge ends the evaluation.
		}
		return text.Match(args[1])
	}), nil
}
