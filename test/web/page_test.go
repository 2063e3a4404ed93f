package web

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/harness"
	"tattle/test/sample"
)

var views = []string{"story", "findings", "timeline", "processes", "files", "hosts", "log", "graph", "skills"}

func demo(t *testing.T) (store, id string) {
	store = t.TempDir()
	harness.Tattle(t) // it is built in the usual TMPDIR
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	tattle(t, store, "demo")
	run, err := journal.Stores(store).Find("last")
	check(t, err)
	return store, run.ID
}

func TestFromTheRunsToTheReadBehindTheDemosFinding(t *testing.T) {
	store, id := demo(t)
	sample.Report(t, store)
	p := open(t, serve(t, store))
	p.waitFor(".runs .badge", "critical")
	p.click(".runs .badge", "sample=report")
	p.until(`document.querySelectorAll(".runs tbody tr").length === 1`)
	p.do(chromedp.KeyEvent("/"))
	eval[bool](p, `document.activeElement.select(), true`)
	p.do(chromedp.KeyEvent("critical"))
	p.click(`.runs a.name[href*="`+id+`"]`, "")

	p.waitFor(".notice", "now restored")
	p.waitFor(".undone .command", "tattle redo "+id)
	p.click(".findings a", "critical")
	p.waitFor(".chain .node.prompt", "sales.csv")
	p.waitFor(".chain .node.process", "curl")
	p.click(".chain .node.action", ".ssh/id_ed25519")
	p.waitFor(".panel .headline .read", "read")
	p.waitFor(".panel .fields", "/.ssh/id_ed25519")

	// A reload restores all of that from the URL.
	p.do(chromedp.Reload())
	p.waitFor(".chain .node.action", ".ssh/id_ed25519")
	p.click(".panel a", "Files")
	p.waitFor(`.row[aria-selected="true"]`, "id_ed25519")
}

func TestLiveRun(t *testing.T) {
	store := t.TempDir()
	run := sample.Begin(t, store, "live", time.Now().Add(-time.Minute))
	run.Flush()
	p := open(t, serve(t, store))
	p.waitFor(".runs .badge", "live")
	p.click(".runs a.name", "live")
	p.waitFor(".notice", "No findings so far")

	run.Prompt("Look around")
	run.Shell("", "cat /srv/private/ledger", func(proc int) string {
		run.File(proc, event.Read, "/srv/private/ledger")
		return "figures"
	})
	run.Flush()
	p.waitFor(".call pre", "cat /srv/private/ledger")
	p.waitFor(".findings a", "/srv/private/ledger")
	p.waitFor(".call .effects", "/srv/private/ledger")

	p.visit("#/run/%s/log?kind=run", run.ID)
	p.waitFor(".total", "1 event")
	run.End("Nothing here.")
	p.waitFor(".row", "exit 0")
	p.waitFor(".top .badge", "exit 0")
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `</script><script>window.owned=1</script><img/src=x/onerror=window.owned=1>`
	store := t.TempDir()
	id := sample.Hostile(t, store, markup+"\u202e").ID
	for name, url := range map[string]string{"served": serve(t, store), "exported": export(t, store, id)} {
		t.Run(name, func(t *testing.T) {
			p := open(t, url)
			p.visit("#/run/%s/story", id)
			for _, selector := range []string{".prompt", ".said", ".call pre", ".effects .target"} {
				p.waitFor(selector, markup+`\u{202e}`)
			}
			for _, view := range views {
				p.visit("#/run/%s/%s?event=4", id, view)
				p.waitFor(".panel", "Event 4")
				if eval[bool](p, `Boolean(window.owned || document.querySelector("#app img, #app script") || document.body.innerText.includes("\u202e"))`) {
					t.Errorf("the view %s ran a script, made an element or reordered text, want the agent's text shown as text", view)
				}
			}
			p.visit("#/run/%s/log", id)
			p.waitFor(".row", markup)
		})
	}
}

// An exported page has its own implementation of the filters, in snapshot.ts.
func TestExportedLogAgreesWithTheServer(t *testing.T) {
	store := t.TempDir()
	id := sample.Report(t, store).ID
	filters := []string{
		"kind=FILE,net", "op=exec&cause=call", "call=call_2", "proc=3", "exact=/home/me/shop/report.md",
		"target=sales.csv", "target=ales.csv", "target=*.csv", "target=./[!m]*.cs?", "target=~/**/sales.csv", "target=*.example.com",
		"contains=SALES", "contains=cat sales", "contains=argv", "contains=enoent", "contains=lineage",
		"since=30.5ms&until=0.0605s", "until=2026-01-31T14:00:00.010Z", "since=2027-01-01",
	}
	list := func(url string) (logs []string) {
		p := open(t, url)
		p.do(chromedp.EmulateViewport(1280, 1400))
		for _, filter := range filters {
			p.visit("#/run/%s/log?%s", id, filter)
			logs = append(logs, eval[string](p, `document.querySelector(".list, .empty").textContent`))
		}
		return logs
	}
	served, exported := list(serve(t, store)), list(export(t, store, id))
	for i, filter := range filters {
		if served[i] != exported[i] {
			t.Errorf("%s: the server gives\n%s\nand the file\n%s", filter, served[i], exported[i])
		}
	}
	if !strings.Contains(served[0], "sales.csv") || served[6] != "No events match." {
		t.Errorf("got the logs %q, want sales.csv in the first and no events in the seventh", served)
	}
}

func TestThePanelShowsTheStartEventsDirs(t *testing.T) {
	store := t.TempDir()
	id := sample.BeginAs(t, store, event.Event{Time: event.At(sample.Start), Dirs: map[string]string{"TMPDIR": "/scratch"}}).End("Done.").ID
	for name, url := range map[string]string{"served": serve(t, store), "exported": export(t, store, id)} {
		t.Run(name, func(t *testing.T) {
			p := open(t, url)
			p.visit("#/run/%s/log?contains=/scratch&event=1", id)
			p.waitFor(".total", "1 event")
			p.waitFor(".panel .fields", `"TMPDIR": "/scratch"`)
		})
	}
}

func TestKeyboard(t *testing.T) {
	store := t.TempDir()
	run := sample.Large(t, store, 3000)
	p := open(t, export(t, store, run.ID))
	p.waitFor(".prompt", "Build every package")
	press := func(keys string) { p.do(chromedp.KeyEvent(keys)) }
	focus := func(selector string) {
		p.settle()
		eval[bool](p, `document.querySelector(%q).focus(), true`, selector)
	}

	press("7")
	focus(".list")
	press(kb.End)
	p.waitFor(".panel h2", fmt.Sprint("Event ", run.End().Seq))
	press(kb.ArrowUp)
	p.waitFor(".panel h2", fmt.Sprint("Event ", run.End().Seq-1))
	press(kb.Escape)
	p.until(`!document.querySelector(".panel")`)

	press("4")
	focus(".list")
	press(kb.ArrowDown)
	p.waitFor(`.row[aria-selected="true"]`, "agent")
	press(kb.ArrowLeft)
	p.until(`document.querySelectorAll(".row").length === 1`)

	press("3")
	focus("canvas")
	press(kb.ArrowUp)
	p.until(`/timeline\?from=.*&to=/.test(location.hash)`)
}

func TestTheTimelineOfSeveralAgentsByKeyboard(t *testing.T) {
	store := t.TempDir()
	p := open(t, export(t, store, sample.SubAgent(t, store).ID))
	p.waitFor(".notice", "models.example.com")
	p.waitFor(".call .did", "Started agent-2")
	p.screenshot("story-gaps")
	p.do(chromedp.KeyEvent("3"))
	p.waitFor("canvas", "")
	p.settle()
	eval[bool](p, `document.querySelector("canvas").focus(), true`)
	stepTo := func(text string) {
		t.Helper()
		for range 50 {
			p.do(chromedp.KeyEvent("j"))
			if p.settle(); eval[bool](p, `document.querySelector(".caption").textContent.includes(%q)`, text) {
				return
			}
		}
		t.Fatalf("no step shows %q", text)
	}
	stepTo("lock on " + sample.Workspace + "/build.lock")
	p.screenshot("timeline-picked")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.waitFor(".panel", "build.lock")
	stepTo("unread: models.example.com")
}

// With TATTLE_SCREENSHOTS set to a directory, this test leaves a picture of each view
// there. TATTLE_RUN names an exported run to show in place of the demo.
func TestEveryViewFits(t *testing.T) {
	var url string
	if file := os.Getenv("TATTLE_RUN"); file != "" {
		url = serve(t, t.TempDir(), file)
	} else {
		store, id := demo(t)
		url = serve(t, store, id)
	}
	p := open(t, url)
	run := strings.TrimSuffix(url[strings.Index(url, "#"):], "story")
	for _, width := range []int64{1280, 400} {
		p.do(chromedp.EmulateViewport(width, 860))
		for _, theme := range []string{"light", "dark"} {
			eval[bool](p, `document.documentElement.dataset.theme = %q, true`, theme)
			for _, view := range append(views, "runs") {
				if view == "runs" {
					p.visit("#/runs")
					p.until(`!document.querySelector("tbody").innerText.includes("…")`)
				} else {
					p.visit("%s%s", run, view)
				}
				if eval[bool](p, `[...document.querySelectorAll("html, .scroll, .top nav")].some((e) => e.scrollWidth > e.clientWidth)`) {
					t.Errorf("the view %s overflows, want it to fit %d pixels", view, width)
				}
				p.screenshot(fmt.Sprintf("%s-%s-%d", view, theme, width))
			}
		}
	}
}

func TestADamagedRunSaysSoInEveryView(t *testing.T) {
	store := t.TempDir()
	run := sample.Begin(t, store, "cut", sample.Start).End("Done.")
	file := run.Dir + "/journal.jsonl.zst"
	data, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file, data[:len(data)-20], 0o600))
	p := open(t, serve(t, store))
	p.waitFor(".runs .badge", "damaged")
	p = open(t, export(t, store, run.ID))
	for _, view := range views {
		p.visit("#/run/%s/%s", run.ID, view)
		p.waitFor(".notice.bad", "cut off")
	}
	p.visit("#/run/%s/log", run.ID)
	p.waitFor(".row", "unverified")
	p.visit("#/run/%s/findings", run.ID)
	p.waitFor(".empty", "Findings may be missing: the journal is damaged")
}
