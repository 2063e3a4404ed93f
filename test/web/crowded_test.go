//go:build full

package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tattle/internal/event"
	"tattle/test/sample"
)

func TestLogChoosesAmongThousandsOfCalls(t *testing.T) {
	store := t.TempDir()
	r := beginTimed(t, store, sample.Start)
	var commands []string
	for i := range 2000 {
		commands = append(commands, fmt.Sprint("make part", i))
	}
	for turn, some := range slices.Collect(slices.Chunk(commands, 100)) {
		calls, _ := bashCalls(some...)
		r.request(float64(turn), doIt)
		r.respond(float64(turn), event.Event{Calls: calls})
	}
	r.shell(100, 2, "make part1999")
	r.add(101, 2, event.Event{Kind: event.File, Op: event.Write, Target: sample.Workspace + "/part.o"})
	r.exit(102, 2)
	id := r.end(200)

	servedAndExported(t, store, id, func(t *testing.T, p tab) {
		const chosen = `document.querySelector("[role=combobox]").value === %q`
		p.visit("#/run/%s/log?kind=file,process", id)
		p.click("[role=combobox]", "")
		p.waitFor("#calls .row", "turn 1 Bash make part0")
		if rows := len(p.texts("#calls .row", "none")); rows > 50 {
			t.Errorf("the list has %d elements, want only those in view", rows)
		}
		p.do(chromedp.KeyEvent("t1999"))
		p.until(`document.querySelectorAll("#calls .row").length === 1`)
		p.do(chromedp.KeyEvent(kb.Enter))
		p.waitFor(".total", "4 events")
		p.waitFor(".row", "part.o")
		p.until(chosen, "Bash make part1999")

		// The list opens at the chosen call, and Escape leaves the choice as it is.
		p.do(chromedp.KeyEvent(kb.ArrowDown))
		p.waitFor(`#calls [aria-selected="true"]`, "part1999")
		p.do(chromedp.KeyEvent(kb.Escape))
		p.until(chosen, "Bash make part1999")
		p.do(chromedp.KeyEvent("nothing"))
		p.waitFor(".options", "No call matches")
		p.do(chromedp.KeyEvent(strings.Repeat(kb.Backspace, len("nothing"))))
		p.click("#calls .row", "Any call")
		p.waitFor(".total", "6 events")
	})
}

func TestTimelineHidesNoBarWithoutSayingSo(t *testing.T) {
	store := t.TempDir()
	r := beginTimed(t, store, sample.Start)
	var commands []string
	for i := range 20 {
		commands = append(commands, fmt.Sprint("job ", i))
	}
	calls, results := bashCalls(commands...)
	r.request(0, doIt)
	r.respond(1000, event.Event{Calls: calls})
	r.request(50_000, results...)
	r.respond(50_001, event.Event{Error: "Overloaded"})
	r.request(50_002)
	r.respond(50_003, event.Event{Text: "Done."})
	id := r.end(100_000)

	p := open(t, export(t, store, id))
	p.visit("#/run/%s/timeline", id)
	const modelRow, lastCallRow = 28 + 26 + 6 + 10, 28 + 26 + 34 + 6 + 16*22 + 10
	p.waitFor(".overlap", "1 short")
	at := p.pointAt(0.5, modelRow)
	p.waitFor(".tip", "2 bars overlap")
	p.do(chromedp.MouseClickXY(at[0]+1, at[1]))
	p.until(`location.hash.includes("timeline?from=") && !document.querySelector(".overlap")`)

	p.click("button", "Whole run")
	p.waitFor(".overlap", "1 short")
	at = p.pointAt(0.25, lastCallRow)
	p.waitFor(".tip", "4 more overlapping")
	p.screenshot("timeline-overlap")
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	p.waitFor(".total", "20 rows")
	p.waitFor(".row", "job 19")
}
