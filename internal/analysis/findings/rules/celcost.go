package rules

import (
	"fmt"
	"math"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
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
	// There, split() gives this many parts of this length.
	ordinaryParts, ordinaryPart = 8, 32

	// maxTypeDepth is how deep a rule may nest the lists and maps that it builds, and
	// maxComputedMaps how many of its maps may have keys that are not literals.
	maxTypeDepth, maxComputedMaps = 4, 8

	// maxCost is the cost at which an evaluation is cut short. It lets a rule go once
	// through the longest command line that is recorded.
	maxCost = 5_000_000
	// maxCutShort is how often that may happen to a rule before it is turned off for the
	// rest of the run.
	maxCutShort = 3
)

// checkCost returns an error if an expression is too costly on an ordinary event.
func checkCost(env *cel.Env, checked *cel.Ast) error {
	for _, t := range checked.NativeRep().TypeMap() {
		if typeDepth(t) > maxTypeDepth {
			return fmt.Errorf("it builds lists or maps that are nested more than %d deep", maxTypeDepth)
		}
	}
	env, err := env.Extend(ordinaryResults())
	if err != nil {
		return err
	}
	estimate, err := env.EstimateCost(checked, eventSizes{ordinaryText, ordinaryList})
	if err == nil && estimate.Max > maxEstimatedCost {
		return fmt.Errorf("it may cost %d steps on an ordinary event, and the limit is %d: nest fewer of all(), exists(), filter() and map(), or split the rule",
			estimate.Max, maxEstimatedCost)
	}
	return err
}

// typeDepth returns how many lists and maps lie within each other in t.
func typeDepth(t *types.Type) (depth int) {
	for _, inner := range t.Parameters() {
		depth = max(depth, 1+typeDepth(inner))
	}
	return depth
}

// checkMapKeys guards the type checker. Each {a: a} doubles the size of a type, so a
// short expression could otherwise keep it busy for hours.
func checkMapKeys(parsed *cel.Ast) error {
	computed := 0
	ast.PreOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		isComputed := func(entry ast.EntryExpr) bool { return entry.AsMapEntry().Key().Kind() != ast.LiteralKind }
		if e.Kind() == ast.MapKind && slices.ContainsFunc(e.AsMap().Entries(), isComputed) {
			computed++
		}
	}))
	if computed > maxComputedMaps {
		return fmt.Errorf("it builds %d maps with computed keys, and the limit is %d", computed, maxComputedMaps)
	}
	return nil
}

// ordinaryResults gives split() and replace() the results that they have on an ordinary
// event. CEL assumes the worst: as many parts as characters, each as long as the whole
// text, and a replacement at every character.
func ordinaryResults() cel.EnvOption {
	scan := cost.EvalCost(cost.Sum(cost.Const(cost.CallCost), cost.Length(cost.Target())))
	parts := cost.ResultSize(cost.List(cost.AtMost(cost.Const(ordinaryParts)), cost.AtMost(cost.Const(ordinaryPart))))
	replaced := cost.ResultSize(cost.AtMost(cost.Sum(cost.Length(cost.Target()), cost.Length(cost.Arg(1)))))
	return cel.CostModel(
		cost.MemberOverload("string_split_string", scan, parts), cost.MemberOverload("string_split_string_int", scan, parts),
		cost.MemberOverload("string_replace_string_string", scan, replaced), cost.MemberOverload("string_replace_string_string_int", scan, replaced),
	)
}

// costLimit returns the options that cut an evaluation short at maxCost. Counting takes
// time on every event, so there are none if no event can cost that much. With a loop, that
// cannot be told, since the estimate overlooks what nested lists hold.
func costLimit(env *cel.Env, checked *cel.Ast) []cel.ProgramOption {
	loops := ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.ComprehensionKind))
	if estimate, err := env.EstimateCost(checked, eventSizes{math.MaxUint32, math.MaxUint32}); err == nil && estimate.Max <= maxEstimatedCost && len(loops) == 0 {
		return nil
	}
	return []cel.ProgramOption{cel.CostLimit(maxCost), cel.CostTracking(callCosts{}), guardCalls(env, checked)}
}

// callCosts corrects CEL's count for calls on a long text or on nested lists. CEL charges
// size() one step, scans both texts of a comparison to work out its small cost, and counts
// only the outermost list.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if len(args) == 0 {
		return nil
	}
	first, ok1 := args[0].(types.String)
	last, ok2 := args[len(args)-1].(types.String)
	if !ok1 || !ok2 {
		if slices.Contains(listReaders, function) {
			return new(1 + predictCost(function, args))
		}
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
