package runlist

import (
	"context"
	"iter"
	"slices"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/glob"
)

// Changed yields those of the runs that made a net change at or below any of the paths, in
// the order given. The paths must be clean and absolute. Either end of a rename counts.
//
// A run that cannot be read is yielded with the error, and the others follow.
func Changed(runs []*journal.Run, paths ...string) iter.Seq2[*journal.Run, error] {
	paths = event.EscapeAll(paths)
	isWanted := func(changed string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return glob.Within(changed, path) })
	}
	mayHoldWanted := func(dir string) bool {
		return isWanted(dir) || slices.ContainsFunc(paths, func(path string) bool { return glob.Within(path, dir) })
	}
	var l Lister
	check := func(run *journal.Run) (changed bool, err error) {
		e := l.load(run, changesPart)
		switch {
		case e.deleted(run):
			return false, nil
		case slices.ContainsFunc(e.changes.Paths, isWanted):
			return true, nil
		case !slices.ContainsFunc(e.changes.Unlisted, mayHoldWanted):
			return false, e.err
		}
		_, tracker, err := summary.ReadChanges(run, nil, nil)
		return err == nil && slices.ContainsFunc(changesOf(tracker).Paths, isWanted), err
	}
	type result struct {
		changed bool
		err     error
	}
	return func(yield func(*journal.Run, error) bool) {
		for run, r := range inParallel(context.Background(), runs, func(run *journal.Run) (r result) {
			r.changed, r.err = check(run)
			return r
		}) {
			if (r.changed || r.err != nil) && !yield(run, r.err) {
				return
			}
		}
	}
}
