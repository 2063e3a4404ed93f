package patch

import (
	"cmp"
	"maps"
	"slices"

	"tattle/internal/analysis/netchange"
	"tattle/internal/query/summary"
	"tattle/internal/sys/glob"
)

// Cancelled is for a selection that has no net change. It returns the calls whose changes to
// a file cancel each other out, as an edit and a later `git reset --hard` do, oldest first.
// undoable says that undoing the last of them would bring back what it discarded.
func (r *Run) Cancelled(s netchange.Selection) (calls []*summary.Call, undoable bool) {
	lastSeq, refused := map[string]int64{}, map[string]bool{}
	for path, steps := range r.Tracker.Steps(s) {
		named := slices.ContainsFunc(s.Paths, func(dir string) bool { return glob.Within(path, dir) })
		if !named && (len(s.Paths) > 0 || r.paths.GeneratedDir(path) != "") {
			continue
		}
		steps = slices.DeleteFunc(steps, func(step netchange.Step) bool {
			before, after := step.Before, step.After
			return !step.Selected || before.FileType == after.FileType && before.Hash == after.Hash && before.Perm == after.Perm
		})
		if len(steps) < 2 {
			continue
		}
		for _, step := range steps {
			for _, id := range step.Calls {
				lastSeq[id], refused[id] = max(lastSeq[id], step.LastSeq), refused[id] || step.Reason != ""
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(lastSeq), func(a, b string) int { return cmp.Or(cmp.Compare(lastSeq[a], lastSeq[b]), cmp.Compare(a, b)) }) {
		if c := r.Summary.Call(id); c != nil {
			calls = append(calls, c)
		}
	}
	if len(calls) < 2 {
		return nil, false
	}
	return calls, r.Contents.Err == nil && !refused[calls[len(calls)-1].ID]
}
