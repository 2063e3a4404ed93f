package rules

import (
	"fmt"
	"math"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// Costs are in CEL's unit: about one operation, or ten bytes of text scanned.
const (
	// maxEstimatedCost is the most that a rule may cost on an ordinary event, as estimated
	// when the config loads.
	maxEstimatedCost = 100_000
	// In an ordinary event, each text and each list is at most this long.
	ordinaryText, ordinaryList = 128, 16

	// maxCost is the cost at which an evaluation is cut short. It lets a rule go once
	// through the longest command line that is recorded.
	maxCost = 5_000_000
	// maxCutShort is how often that may happen to a rule before it is turned off for the
	// rest of the run.
	maxCutShort = 3
)

// checkCost returns an error if an expression is too costly on an ordinary event.
func checkCost(env *cel.Env, checked *cel.Ast) error {
	estimate, err := env.EstimateCost(checked, eventSizes{ordinaryText, ordinaryList})
	if err == nil && estimate.Max > maxEstimatedCost {
		return fmt.Errorf("it may cost %d steps on an ordinary event, and the limit is %d: nest fewer of all(), exists(), filter() and map(), or split the rule",
			estimate.Max, maxEstimatedCost)
	}
	return err
}

// costLimit returns the options that cut an evaluation short at maxCost. Counting takes
// time on every event, so there are none if no event can cost that much.
func costLimit(env *cel.Env, checked *cel.Ast) []cel.ProgramOption {
	if estimate, err := env.EstimateCost(checked, eventSizes{math.MaxUint32, math.MaxUint32}); err == nil && estimate.Max <= maxEstimatedCost {
		return nil
	}
	return []cel.ProgramOption{cel.CostLimit(maxCost), cel.CostTracking(textCosts{})}
}

// textCosts corrects CEL's count for calls on a long text. CEL charges size() one step,
// and scans both texts of a comparison to work out its small cost.
type textCosts struct{}

func (textCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if len(args) == 0 {
		return nil
	}
	first, ok1 := args[0].(types.String)
	last, ok2 := args[len(args)-1].(types.String)
	if !ok1 || !ok2 {
		return nil
	}
	switch function {
	case overloads.Size, overloads.StartsWith, overloads.EndsWith,
		operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return new(uint64(1 + min(len(first), len(last))/10))
	}
	return nil
}

// eventSizes is a cost.Estimator that gives the sizes that an expression does not.
type eventSizes struct{ text, list uint64 }

func (s eventSizes) EstimateSize(node cost.AstNode) *cost.SizeEstimate {
	switch node.Type().Kind() {
	case types.StringKind, types.BytesKind:
		return &cost.SizeEstimate{Max: s.text}
	case types.ListKind, types.MapKind, types.DynKind:
		return &cost.SizeEstimate{Max: s.list}
	}
	return &cost.SizeEstimate{Max: 1}
}

func (eventSizes) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil // CEL's own
}

// globCost charges glob() for a scan of its text and its pattern.
func globCost() cel.EnvOption {
	return cel.CostModel(cost.MemberOverload(globOverload,
		cost.EvalCost(cost.Sum(cost.Const(cost.CallCost), cost.StringScan(cost.Length(cost.Target())), cost.Length(cost.Arg(0))))))
}
