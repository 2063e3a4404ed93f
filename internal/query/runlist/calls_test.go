package runlist

import (
	"slices"
	"testing"

	"tattle/test/sample"
)

func TestWithCall(t *testing.T) {
	store := t.TempDir()
	write(t, store, "one call", 1, "/w", "Go").End("")
	report := sample.Report(t, store)
	runs := listAll(t, store)
	passages := new(Lister).load(report, passagesPart).passages
	last := passages[slices.IndexFunc(passages, func(p passage) bool { return p.Call != "" && p.Turn > 1 })].Call
	var found []string
	for run := range WithCall(runs, last[1:]) {
		found = append(found, run.ID)
	}
	check(t, "runs with the call "+last, found, []string{report.ID})
}
