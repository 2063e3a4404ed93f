package terminal

import (
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// onScreen returns what write prints on a screen of that width, and checks that it fits.
func onScreen(t *testing.T, width int, write func(*Printer)) string {
	t.Helper()
	var out strings.Builder
	p := NewPrinter(&out)
	p.Screen, p.Colour, p.Width = true, false, width
	write(p)
	for line := range strings.SplitSeq(out.String(), "\n") {
		if safetext.Width(line) > width {
			t.Errorf("got the line %q, want at most %d columns", line, width)
		}
	}
	return out.String()
}

func TestRunsFitAnyScreen(t *testing.T) {
	long := strings.Repeat("字 words ", 20)
	run := runlist.Run{
		RunInfo: summary.RunInfo{ID: "d36b2vuee2xw", Command: "/bin/claude -p", Workspace: "/srv/a/long/way/down/to/the/shop", Exit: new(0), Protected: true},
		Touches: []runlist.Touch{{Access: runlist.Access{Name: "/" + long + "/main.go", Op: event.Write}, Seq: 7}},
		Matches: []runlist.Match{{Place: runlist.Place{In: "prompt", Turn: 1}, Before: long, Text: "needle", After: long}},
	}
	run.Prompt, run.Changes, run.Findings, run.Worst = "Fix the\nbuild "+long, new(1234), 3, event.Critical
	for width := 40; width <= 200; width += 4 {
		out := onScreen(t, width, func(p *Printer) { Runs(p, []runlist.Run{run}) })
		for _, want := range []string{run.ID, "exit 0, protected", "1,234", "3, critical", "/shop", "claude: Fix the build", "main.go  #7", "needle"} {
			if width >= 80 && !strings.Contains(out, want) {
				t.Errorf("at %d columns: got\n%s\nwant %q", width, out, want)
			}
		}
	}
}

func TestUsageFitsAndMarksLowerBounds(t *testing.T) {
	const name = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
	total := runlist.Total{Name: name, Runs: 1200, Turns: 90000, CostAtLeastUSD: 12345.678, UncountedTurns: 2, Unpriced: []string{"mine"}}
	total.Input, total.CacheRead, total.CacheWrite, total.Output = 98e9, 97e9, 999e6, 321e6
	for width := 40; width <= 200; width += 4 {
		out := onScreen(t, width, func(p *Printer) {
			Usage(p, runlist.Report{Groups: []runlist.Total{total}, Total: total}, runlist.ByModel, "")
		})
		for _, want := range []string{name, "≥98,000", "≥$12345.68", "2 turns had no token counts", "without a price: mine"} {
			if width >= 80 && (!strings.Contains(out, want) || strings.Contains(out, "…")) {
				t.Errorf("at %d columns: got\n%s\nwant %q, and nothing cut", width, out, want)
			}
		}
	}
}
