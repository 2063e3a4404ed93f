package runlist

import (
	"context"
	"iter"
	"slices"
	"strings"

	"tattle/internal/journal"
)

// WithCall yields those of the runs that have a call whose id ends with suffix, in the order given.
func WithCall(runs []*journal.Run, suffix string) iter.Seq[*journal.Run] {
	var l Lister
	hasCall := func(run *journal.Run) bool {
		return slices.ContainsFunc(l.load(run, passagesPart).passages, func(p passage) bool { return strings.HasSuffix(p.Call, suffix) })
	}
	return func(yield func(*journal.Run) bool) {
		for run, found := range inParallel(context.Background(), runs, hasCall) {
			if found && !yield(run) {
				return
			}
		}
	}
}
