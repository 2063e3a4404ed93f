package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tattle/internal/event"
	"tattle/test/sample"
)

const storyBox = `document.querySelector(".view .scroll")`

// storyTexts returns the text of each element that matches selector.
func (p tab) storyTexts(selector string) []string {
	p.t.Helper()
	return eval[[]string](p, `[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector)
}

// waitInView waits until an element that matches selector and contains text is on screen, and
// is not covered or scrolled out of its box.
func (p tab) waitInView(selector, text string) {
	p.t.Helper()
	p.until(`((e) => {
		const box = e?.getClientRects()[0];
		return box && e.contains(document.elementFromPoint(box.x + 2, box.y + box.height / 2));
	})(`+find+`)`, selector, text)
}

// frames waits for long enough that the page has stopped holding its scroll position.
func (p tab) frames() {
	eval[bool](p, `(async () => { for (let i = 0; i < 12; i++) await new Promise(requestAnimationFrame); return true })()`)
}

// steps writes calls that print "step N done", for each N from first to last.
func steps(r *sample.Run, first, last int) {
	for n := first; n <= last; n++ {
		r.Shell("", fmt.Sprint("step ", n), func(int) string { return fmt.Sprint("step ", n, " done") })
	}
}

// failingTests writes a call whose command is killed after it has printed 500 lines.
func failingTests(r *sample.Run) {
	r.Call("Now the tests.", "Bash", map[string]string{"command": "make test", "description": "Look for a Needle\nin the tests"}, func() string {
		shell := r.Exec(1, "/usr/bin/bash", "-c", "make test")
		test := r.Exec(shell, "/usr/bin/make", "test")
		r.Add(test, event.Event{Kind: event.Net, Op: event.Connect, Target: "127.0.0.1:5432", Proto: "tcp", Error: "ECONNREFUSED"})
		r.Exit(r.Exec(test, "/usr/bin/pytest"))
		r.Add(test, event.Event{Kind: event.Process, Op: event.Exit, Exit: new(137), Signal: "SIGKILL"})
		r.Add(shell, event.Event{Kind: event.Process, Op: event.Exit, Exit: new(137)})
		return "first line\n" + strings.Repeat("\x1b[32mok\x1b[0m   a test that passes\n", 250) + "the nee\x1b[1mdle\x1b[0m (a+b)\n" +
			strings.Repeat("ok   another that passes\n", 250) + "\x1b[31;8mFAIL\x1b[0m cart\b \x1b]0;title\a"
	})
}

func TestTheStoryOfALongRun(t *testing.T) {
	store := t.TempDir()
	r := sample.Begin(t, store, "long", sample.Start)
	r.Prompt("Find the needle")
	steps(r, 1, 108)
	r.Shell("", "make test", func(int) string { return "ok" })
	r.Call("", "Write", map[string]string{"file_path": sample.Workspace + "/cart.py", "content": "tax = 0\nfee = 1\n"}, func() string {
		r.File(1, event.Write, "cart.py")
		return "written"
	})
	failingTests(r)
	steps(r, 112, 160)
	id := r.End("There is no needle.").ID

	for name, url := range map[string]string{"served": serve(t, store, id), "exported": export(t, store, id)} {
		t.Run(name, func(t *testing.T) {
			p := open(t, url)
			p.click(".switcher a", "Failed calls (1)")
			p.waitFor(".notice", "Only the calls that failed")
			for selector, want := range map[string][]string{
				".call .status":                {"killed by SIGKILL"},
				".call .asked .chips > .muted": {"ran 12 ms"},
				".call .effects li:has(.op)":   {"could not reach127.0.0.1:5432 (connect: ECONNREFUSED)", "ranpytest"},
				".result pre":                  {strings.Repeat("ok   another that passes\n", 11) + `FAIL cart\u{8} \u{1b}]0;title\u{7}`},
			} {
				if got := p.storyTexts(selector); !slices.Equal(got, want) {
					t.Errorf("%s: got %q, want %q", selector, got, want)
				}
			}
			p.click(".result button", "Show all")
			p.waitFor(".result pre", "first line\nok   a test that passes\n")
			p.waitFor(".regression", "This passed in turn 109.")
			p.click(".regression a", "cart.py (turn 110)")
			p.waitInView(".chosen .edit", "+2")

			// The matches are in a prompt, an argument, the middle of a long result, and the last turn.
			p.click("input", "")
			p.do(chromedp.KeyEvent("NEEDLE"))
			for i, inside := range []string{".prompt", ".argument", ".result", ".said"} {
				p.waitFor("output", fmt.Sprint(i+1, " of 4"))
				p.waitInView(inside+" mark.current", "eedle")
				p.do(chromedp.KeyEvent(kb.Enter))
			}
			p.waitFor("output", "1 of 4")
			p.click(".toolbar button", "↑")
			p.until(`location.hash.endsWith("search=NEEDLE&match=4")`)
			p.visit("#/run/%s/story?search=e+(a%%2Bb)", id)
			p.waitInView(".result mark.current", "e (a+b)")
			p.visit("#/run/%s/story?search=haystack", id)
			p.waitFor("output", "No matches")
		})
	}

	p := open(t, serve(t, store, id))
	t.Run("every turn is printed", func(t *testing.T) {
		p := tab{t, p.ctx}
		p.waitFor(".result", "step 1 done")
		if drawn := len(p.storyTexts(".turn")); drawn > 60 {
			t.Errorf("%d turns are drawn, want only those near the view", drawn)
		}
		eval[bool](p, `matchMedia("print").onchange = (e) => {
			if (e.matches) window.printed = [document.querySelectorAll(".turn").length, `+storyBox+`.scrollHeight - `+storyBox+`.clientHeight];
		}, true`)
		_, err := chromedp.Run(p.ctx, chromedp.PrintToPDF(chromedp.PDFPageRanges("1")))
		check(t, err)
		if got := eval[[2]int](p, "window.printed"); got != [2]int{161, 0} {
			t.Errorf("the print has %d turns and hides %d pixels, want 161 and 0", got[0], got[1])
		}
	})
	t.Run("Back and a reload return to the same place", func(t *testing.T) {
		p := tab{t, p.ctx}
		p.click(".toolbar button", "Go to end")
		p.waitInView(".said p", "There is no needle.")
		p.visit("#/run/%s/story?call=call_111", id)
		p.waitInView(".chosen .name", "Bash")
		p.click(".chosen summary", "Arguments")
		p.click(".chosen button", "Show all")
		p.waitFor(".chosen .result", "first line")
		eval[bool](p, storyBox+`.scrollBy(0, 170), true`)
		const place = `Math.round(document.querySelector(".chosen .result")?.getBoundingClientRect().top)`
		want := eval[int](p, place)
		isRestored := func() {
			t.Helper()
			p.waitFor(".chosen .result", "first line")
			p.waitFor(".chosen .argument", "Look for a Needle\nin the tests")
			p.until(`Math.abs(`+place+` - %d) <= 1`, want)
		}

		p.click(".top nav a", "log")
		p.waitFor(".row", "start")
		eval[bool](p, `document.querySelector(".list").scrollTop = 2600, history.back(), true`)
		isRestored()
		eval[bool](p, `history.forward(), true`)
		p.until(`document.querySelector(".list")?.scrollTop === 2600`)
		eval[bool](p, `history.back(), true`)
		isRestored()
		p.do(chromedp.Reload())
		isRestored()
	})
}

func TestTheStoryFollowsALiveRunOnlyFromItsEnd(t *testing.T) {
	store := t.TempDir()
	r := sample.Begin(t, store, "live", time.Now().Add(-time.Minute))
	r.Prompt("Take every step")
	r.Flush()
	p := open(t, serve(t, store, r.ID))
	p.waitFor(".verdict", "No findings so far")
	steps(r, 1, 12)
	r.Flush()
	p.waitInView(".call pre", "step 12")

	eval[bool](p, storyBox+`.scrollTop = 100, true`)
	steps(r, 13, 15)
	r.Flush()
	p.waitFor(".call pre", "step 15")
	p.frames()
	if top := eval[int](p, storyBox+".scrollTop"); top != 100 {
		t.Errorf("the story moved to %d, want it to stay at 100 where the reader left it", top)
	}

	exported := export(t, store, r.ID)
	p.click(".toolbar button", "Follow")
	p.waitInView(".call pre", "step 15")
	p.frames()
	steps(r, 16, 20)
	r.End("That was the last.")
	p.waitInView(".said p", "That was the last.")

	snapshot := open(t, exported)
	for _, view := range []string{"story", "findings"} {
		snapshot.visit("#/run/%s/%s", r.ID, view)
		snapshot.waitFor(".notice.snapshot", "This is a snapshot")
		snapshot.waitFor(".verdict", "Inconclusive")
		if got := snapshot.storyTexts(".top .badge, .notice.bad"); !slices.Equal(got, []string{"snapshot"}) {
			t.Errorf("the export's %s has the status and warnings %q, want only snapshot", view, got)
		}
	}
}

func TestTurnsOfAKilledRun(t *testing.T) {
	store := t.TempDir()
	r := sample.Begin(t, store, "killed", sample.Start)
	exchange := func(n int, messages []event.Message, response event.Event) {
		request := event.Event{Kind: event.Model, Op: event.Request, Target: "claude-sonnet-4-5", Provider: "anthropic", Conn: 1, Exchange: n}
		response.Kind, response.Op, response.Target, response.Provider, response.Conn, response.Exchange = event.Model, event.Response, request.Target, request.Provider, 1, n
		request.Follows, request.Messages, request.Tools = n-1, messages, []string{"Bash"}
		r.Add(1, request)
		r.Add(1, response)
	}
	exchange(1, []event.Message{{Role: event.RoleUser, Text: "Think"}}, event.Event{Status: 529, Error: "Overloaded"})
	exchange(2, nil, event.Event{Thinking: strings.Repeat("On the one hand. ", 200) + "So be it.", Usage: &event.Usage{Input: 10000, CacheRead: 9000, CacheWrite: 400, Output: 50}})
	r.Add(0, event.Event{Kind: event.Gap, Op: event.Lost, Target: "events", Reason: "the ring buffer was full", Count: 12})
	r.Kill()

	p := open(t, export(t, store, r.ID))
	p.waitFor(".top .badge", "killed by SIGKILL")
	p.waitFor(".figures", "10,050 tokens, 90% of input cached")
	want := []string{
		"The request failed: Overloadedclaude-sonnet-4-5 · 1 ms",
		"Thinking retry of turn 1 · claude-sonnet-4-5 · 10,000 in (9,000 cached, 400 written to cache), 50 out · $0.0067 · 1 ms",
	}
	if got := p.storyTexts(".said"); !slices.Equal(got, want) {
		t.Errorf("got the turns\n%q\nwant\n%q", got, want)
	}
	p.click("summary", "Thinking")
	p.waitFor(".thinking", "So be it.")
	p.visit("#/run/%s/findings", r.ID)
	p.waitFor(".verdict", "Inconclusive. Findings may be missing: 12 events were lost.")
}

// BenchmarkStoryOfThousandsOfCalls times what a reader does in a run of 5,000 calls, each with a result of 5 kB.
func BenchmarkStoryOfThousandsOfCalls(b *testing.B) {
	store := b.TempDir()
	r := sample.Begin(b, store, "thousands", sample.Start)
	r.Prompt("Take every step")
	for n := range 5000 {
		r.Shell("", fmt.Sprint("step ", n), func(int) string {
			return fmt.Sprintf("began %d.\n%s", n, strings.Repeat("a line of a long result\n", 210))
		})
	}
	id := r.End("That was the last.").ID
	tattle(b, store, "view", id) // builds the index
	url := serve(b, store, id)
	totals := map[string]time.Duration{}
	timed := func(name string, do func()) {
		start := time.Now()
		do()
		totals[name] += time.Since(start)
	}
	for b.Loop() {
		var p tab
		timed("open", func() { p = open(b, url); p.waitFor(".call", "step 0") })
		timed("end", func() { p.click("button", "Go to end"); p.waitInView(".said p", "That was the last.") })
		timed("search", func() { p.visit("#/run/%s/story?search=began+2500.", id); p.waitInView("mark.current", "2500") })
		timed("next-search", func() { p.visit("#/run/%s/story?search=line&match=99999", id); p.waitInView("mark.current", "line") })
	}
	for name, total := range totals {
		b.ReportMetric(total.Seconds()/float64(b.N), "s/"+name)
	}
}
