//go:build full

package runlist

import (
	"testing"

	"tattle/internal/event"
	"tattle/test/sample"
)

func TestRunWithMorePathsThanAnEntryHolds(t *testing.T) {
	store := t.TempDir()
	var last string
	for e, err := range sample.Flood(t, store, event.Write, maxKept+100).Events() {
		if must(t, err); e.Op == event.Write {
			last = e.Target
		}
	}
	runs := listAll(t, store)
	if e := new(Lister).load(runs[0], allParts); !e.row.TouchesCut || len(e.changes.Unlisted) == 0 {
		t.Fatal("got an entry with every path, want one that has left some out")
	}
	for path, want := range map[string]int{last: 1, last + "x": 0} {
		changed := 0
		for _, err := range Changed(runs, path) {
			must(t, err)
			changed++
		}
		check(t, "runs that changed "+path, changed, want)
		check(t, "runs that touched "+path, find(t, store, Filter{Touched: path}).Total, want)
	}
}
