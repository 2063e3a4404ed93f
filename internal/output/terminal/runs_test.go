package terminal

import (
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

func TestRunsFitAnyScreen(t *testing.T) {
	run := summary.RunInfo{ID: "d36b2vuee2xw", Command: strings.Repeat("make ", 40), Exit: new(0), Protected: true}
	run.Findings, run.Worst = 3, event.Critical
	for width := 40; width <= 130; width++ {
		var out strings.Builder
		p := NewPrinter(&out)
		p.Screen, p.Colour, p.Width = true, false, width
		Runs(p, []runlist.Run{{RunInfo: run}})
		for line := range strings.SplitSeq(out.String(), "\n") {
			if safetext.Width(line) > width {
				t.Errorf("got the line %q, want at most %d columns", line, width)
			}
		}
		if width >= 80 && strings.Count(out.String(), "…") != 1 {
			t.Errorf("at %d columns: got\n%s\nwant only the command cut", width, &out)
		}
	}
}
