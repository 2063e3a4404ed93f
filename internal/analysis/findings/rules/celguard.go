package rules

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// These are the functions of which a single call can take far longer than it took to make
// its arguments.
var (
	// listReaders go through all that a list holds. That can be exponential in the cost of
	// making the list, as [a, a] and a + a do not copy a.
	listReaders = []string{operators.Equals, operators.NotEquals, operators.In, "join", "format"}
	// textSearchers take the product of the lengths of two texts.
	textSearchers = []string{"replace", "indexOf", "lastIndexOf", overloads.Matches, "glob"}
)

// guardCalls cuts an evaluation short before a call that would alone cost more than maxCost.
// CEL's own limit counts a call only when it has returned.
func guardCalls(env *cel.Env, checked *cel.Ast) cel.ProgramOption {
	return cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if !ok || !needsGuard(call, checked) {
			return node, nil
		}
		name := call.Function()
		run, err := implementation(env, name)
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			if predictCost(name, args) > maxCost {
				panic(cost.LimitExceededError{Message: name + " would pass the cost limit"}) // as CEL's limit does; Eval recovers
			}
			return run(args...)
		}), err
	})
}

// needsGuard leaves out the calls that are known to take linear time, which CEL can then optimise.
func needsGuard(call interpreter.InterpretableCall, checked *cel.Ast) bool {
	switch name, args := call.Function(), call.Args(); name {
	case operators.Equals, operators.NotEquals:
		kind := checked.NativeRep().GetType(args[0].ID()).Kind()
		return kind != types.StringKind && kind != types.IntKind && kind != types.BoolKind
	case operators.In, overloads.Matches, "glob":
		_, isConstant := args[1].(interpreter.InterpretableConst)
		return !isConstant
	default:
		return slices.Contains(listReaders, name) || slices.Contains(textSearchers, name)
	}
}

// implementation returns what CEL runs for a function, whichever of its overloads applies.
func implementation(env *cel.Env, name string) (functions.FunctionOp, error) {
	if name == operators.Equals || name == operators.NotEquals { // the interpreter has these built in
		return func(args ...ref.Val) ref.Val {
			return types.Bool((types.Equal(args[0], args[1]) == types.True) == (name == operators.Equals))
		}, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	b := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == name })]
	return func(args ...ref.Val) ref.Val {
		switch {
		case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
			return types.NoSuchOverloadErr()
		case len(args) == 2 && b.Binary != nil:
			return b.Binary(args[0], args[1])
		}
		return b.Function(args...)
	}, nil
}

// predictCost returns about how many steps a call of a guarded function will take.
func predictCost(function string, args []ref.Val) uint64 {
	text := func(i int) string {
		s, _ := args[min(i, len(args)-1)].(types.String)
		return string(s)
	}
	switch function {
	case operators.Equals, operators.NotEquals: // these stop at the end of the smaller value
		return deepSize(args[1], deepSize(args[0], maxCost+1))
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			return deepSize(args[0], maxCost+1)
		}
		return deepSize(args[1], maxCost+1)
	case "format":
		return deepSize(args[1], maxCost+1)
	case "join":
		return cost.SafeAdd(deepSize(args[0], maxCost+1), cost.SafeMultiply(cost.ActualSize(args[0]), uint64(len(text(1))))/10)
	case "replace":
		return uint64(strings.Count(text(0), text(1))) * uint64(len(text(2)))
	}
	return uint64(len(text(0))) * uint64(len(text(1))) / 10
}

// deepSize returns the steps that it takes to read all of v, or limit if that is less.
func deepSize(v ref.Val, limit uint64) uint64 {
	size := uint64(1)
	switch v := v.(type) {
	case types.String:
		size += uint64(len(v)) / 10
	case types.Bytes:
		size += uint64(len(v)) / 10
	case traits.Iterable:
		entries, isMap := v.(traits.Mapper)
		for items := v.Iterator(); size < limit && items.HasNext() == types.True; {
			item := items.Next()
			if isMap {
				item = entries.Get(item)
			}
			size += deepSize(item, limit-size)
		}
	}
	return min(size, limit)
}
