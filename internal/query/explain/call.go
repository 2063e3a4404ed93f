package explain

import (
	"slices"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
)

// OfCall explains the call with that id: the prompt behind it, what it did beyond the routine,
// and how it ended.
func OfCall(ix *index.Index, id string) (*Explanation, error) {
	sum := ix.Summary().WithContents(ix.Run())
	c := sum.Call(id)
	var seqs []int64
	for _, f := range sum.FindingsOf(id) {
		seqs = append(seqs, f.Events...)
	}
	for _, item := range itemsToExplain(c.Effects) {
		seqs = append(seqs, item.Seq)
	}
	events, err := ix.Collect(index.Filter{Seqs: append([]int64{}, seqs...), Call: id})
	if err != nil {
		return nil, err
	}
	omitted := max(len(events)-maxEvents, 0)
	if omitted > 0 { // seqs has the most important first
		ranked := slices.SortedFunc(slices.Values(events), func(a, b *event.Attributed) int { return slices.Index(seqs, a.Seq) - slices.Index(seqs, b.Seq) })
		events = slices.DeleteFunc(events, func(e *event.Attributed) bool { return !slices.Contains(ranked[:maxEvents], e) })
	}
	x, err := buildTree(ix, id, slices.DeleteFunc(events, func(e *event.Attributed) bool { return e.Kind == event.Model }))
	if err != nil {
		return nil, err
	}
	if len(x.Steps) == 0 {
		for depth, step := range callPath(sum, c, len(sum.Agents)) {
			step.Depth = depth
			x.Steps = append(x.Steps, step)
		}
	}
	x.Call, x.Omitted = c, omitted
	return x, nil
}

// itemsToExplain returns the effects that are worth a step, the most important first. A call with
// only routine ones gets its first reads, or else its last program, so that its processes show.
func itemsToExplain(fx summary.Effects) []summary.Item {
	items := fx.Changed.Without(func(item summary.Item) bool { return item.Routine && item.IsFolded() }).Items
	for _, list := range []summary.List{fx.Other, fx.Hosts, fx.Read, fx.Commands} {
		items = append(items, list.WithoutRoutine().Items...)
	}
	const maxReads = 3
	switch reads, commands := fx.Read.Items, fx.Commands.Items; {
	case len(items) > 0:
		return items
	case len(reads) > 0:
		return reads[:min(len(reads), maxReads)]
	default:
		return commands[max(len(commands)-1, 0):]
	}
}
