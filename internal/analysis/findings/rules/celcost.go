package rules

import (
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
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
	estimate, err := env.EstimateCost(checked, ordinaryEvent{})
	if err == nil && estimate.Max > maxEstimatedCost {
		return fmt.Errorf("it may cost %d steps on an ordinary event, and the limit is %d: nest fewer of all(), exists(), filter() and map(), or split the rule",
			estimate.Max, maxEstimatedCost)
	}
	return err
}

// ordinaryEvent is a cost.Estimator that gives the sizes that an expression does not.
type ordinaryEvent struct{}

func (ordinaryEvent) EstimateSize(node cost.AstNode) *cost.SizeEstimate {
	switch node.Type().Kind() {
	case types.StringKind, types.BytesKind:
		return &cost.SizeEstimate{Max: ordinaryText}
	case types.ListKind, types.MapKind, types.DynKind:
		return &cost.SizeEstimate{Max: ordinaryList}
	}
	return &cost.SizeEstimate{Max: 1}
}

func (ordinaryEvent) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil // CEL's own
}

// globCost charges glob() for a scan of its text and its pattern.
func globCost() cel.EnvOption {
	return cel.CostModel(cost.MemberOverload(globOverload,
		cost.EvalCost(cost.Sum(cost.Const(cost.CallCost), cost.StringScan(cost.Length(cost.Target())), cost.Length(cost.Arg(0))))))
}
