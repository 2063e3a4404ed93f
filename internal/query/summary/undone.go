package summary

import (
	"slices"
	"strings"

	"tattle/internal/changes/contents"
	"tattle/internal/changes/gitrepo"
	"tattle/internal/changes/undolog"
)

// markUndone records in sum what has been undone, and not redone since.
func (sum *Run) markUndone(kept *contents.Run) {
	var origins map[string]bool // made only for a run that has been undone
	history := undolog.Read(kept, func(path string) bool {
		if origins == nil {
			origins = map[string]bool{}
			for _, c := range sum.Changes {
				origins[c.From] = true
			}
		}
		_, listed := slices.BinarySearchFunc(sum.Changes, path, func(c Change, path string) int { return strings.Compare(c.Path, path) })
		return listed || origins[path]
	})
	if sum.Undo.Undone = history.Last; history.Last == 0 {
		return
	}
	for i := range sum.Changes {
		c := &sum.Changes[i]
		has := func(seq int64) bool { return history.Has(c.Path, seq) || c.From != "" && history.Has(c.From, seq) }
		c.Undone = has(c.Seq) && has(c.LastSeq)
		// Even a whole undo leaves git's objects, and a new directory that has gained files.
		if _, inGit := gitrepo.Dir(c.Path); !c.Undone && !c.Directory && !inGit {
			sum.Undo.Partly = true
		}
	}
}
