package terminal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/changes/undo"
	"tattle/internal/query/summary"
)

func TestALargeUndoIsShownInAFewLines(t *testing.T) {
	sum := new(summary.Run)
	sum.Home, sum.Workspace = "/home/me", "/home/me/app"
	var r undo.Report
	add := func(action undo.Action, name, from string) {
		r.Items = append(r.Items, undo.Item{Path: "/home/me/" + strings.TrimSuffix(name, "/"), Action: action, From: from, Dir: strings.HasSuffix(name, "/")})
	}
	add(undo.Restore, "Documents/", "")
	add(undo.Restore, "app/src/", "")
	add(undo.Remove, "app/lib/", "")
	add(undo.Remove, "app/node_modules/", "")
	add(undo.Revert, "app/.git/index", "")
	add(undo.Remove, "app/.git/ORIG_HEAD", "")
	add(undo.Merge, "app/main.go", "")
	add(undo.Restore, "app/\x1b[2J", "")
	for i := range 20 {
		add(undo.Restore, fmt.Sprint("Documents/", i), "")
		add(undo.Remove, fmt.Sprint("app/node_modules/", i), "")
		add(undo.Move, fmt.Sprint("app/src/", i), fmt.Sprint("/home/me/app/lib/", i))
		add(undo.Chmod, fmt.Sprintf("app/%02d.sh", i), "")
	}
	slices.SortFunc(r.Items, func(a, b undo.Item) int { return strings.Compare(a.Path, b.Path) })
	r.Left = []undo.Left{
		{Path: "/home/me/app/new", Reason: "it still holds a", Harmless: true},
		{Path: "/home/me/app/new/a", Reason: "it cannot go back to /home/me/app/a", Conflict: true},
	}
	var out strings.Builder
	UndoPlan(NewPrinter(&out), sum, &r, false)
	want := `  merge     main.go (keeps later edits)
  restore   ~/Documents/ (20 files)
  restore   \x1b[2J
  revert    .git/ (2 files)
  move      lib/ → src/ (20 files)
  mode      00.sh
  mode      01.sh
  mode      02.sh
  mode      03.sh
  mode      04.sh
  mode      05.sh
  mode      06.sh
  mode      07.sh
  mode      and 12 more (--full lists them)
  remove    lib/
  remove    node_modules/ (20 files)
  conflict  new/a: it cannot go back to a
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("the plan mismatch (-want +got):\n%s", diff)
	}
	if got, want := UndoTotals(sum, &r, false), "1 file merged, 21 restored, 2 reverted, 20 moved back, 20 with the old mode, 20 removed"; got != want {
		t.Errorf("got the totals %q, want %q", got, want)
	}
	out.Reset()
	UndoPlan(NewPrinter(&out), sum, &r, true)
	if got, want := strings.Count(out.String(), "\n"), len(r.Items)+1; got != want {
		t.Errorf("got %d lines in full, want %d", got, want)
	}
}
