package web

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/sample"
)

// servedAndExported runs test on the served page of a run, and on its exported file.
func servedAndExported(t *testing.T, store, id string, test func(*testing.T, tab)) {
	for name, url := range map[string]string{"served": serve(t, store), "exported": export(t, store, id)} {
		t.Run(name, func(t *testing.T) { test(t, open(t, url)) })
	}
}

// texts returns the text of each element that matches selector, with its children parted by " | ".
func (p tab) texts(selector, children string) []string {
	p.t.Helper()
	return eval[[]string](p, `[...document.querySelectorAll(%q)].map((e) =>
		[...e.querySelectorAll(%q)].map((child) => child.textContent).filter(Boolean).join(" | ") || e.textContent.trim())`, selector, children)
}

func (p tab) wantTexts(selector, children string, want ...string) {
	p.t.Helper()
	if diff := cmp.Diff(want, p.texts(selector, children)); diff != "" {
		p.t.Errorf("%s mismatch (-want +got):\n%s", selector, diff)
	}
}

// A timedRun is a made-up run whose events come at given milliseconds. Its process 1 is the agent.
type timedRun struct {
	t    *testing.T
	w    *journal.Writer
	turn int
}

func beginTimed(t *testing.T, store string, start time.Time) *timedRun {
	w, err := journal.OpenStore(store).Create(event.AssertRedacted(&event.Event{
		Kind: event.Run, Op: event.Start, Time: event.At(start), Target: "agent", Format: event.Format,
		Sensor: "ebpf", Home: sample.Home, Workspace: sample.Workspace,
	}))
	check(t, err)
	r := &timedRun{t: t, w: w}
	r.add(0, 1, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/agent", Argv: []string{"agent"}, Cwd: sample.Workspace})
	return r
}

func (r *timedRun) add(ms float64, proc int, e event.Event) {
	e.Time, e.Proc, e.PID = r.w.Run().Start.Time.Add(time.Duration(ms*1e6)), proc, proc
	check(r.t, r.w.Append(event.AssertRedacted(&e)))
}

func (r *timedRun) request(ms float64, messages ...event.Message) {
	r.turn++
	r.add(ms, 1, event.Event{Kind: event.Model, Op: event.Request, Target: "model", Exchange: r.turn, Follows: r.turn - 1, Messages: messages, Tools: []string{"Bash"}})
}

func (r *timedRun) respond(ms float64, e event.Event) {
	if e.Kind, e.Op, e.Target, e.Exchange = event.Model, event.Response, "model", r.turn; e.Error == "" {
		e.Stop, e.Usage = "end_turn", &event.Usage{Input: 1000, CacheRead: 800, Output: 50}
	}
	r.add(ms, 1, e)
}

func (r *timedRun) shell(ms float64, proc int, command string) {
	r.add(ms, proc, event.Event{Kind: event.Process, Op: event.Fork, Parent: 1})
	r.add(ms, proc, event.Event{Kind: event.Process, Op: event.Exec, Parent: 1, Target: "/usr/bin/bash", Argv: []string{"bash", "-c", command}})
}

func (r *timedRun) exit(ms float64, proc int) {
	r.add(ms, proc, event.Event{Kind: event.Process, Op: event.Exit, Exit: new(0)})
}

func (r *timedRun) end(ms float64) (id string) {
	r.exit(ms, 1)
	r.add(ms, 0, event.Event{Kind: event.Run, Op: event.End, Exit: new(0)})
	check(r.t, r.w.Seal())
	return r.w.Run().ID
}

// bashCalls returns a call for each command, and a result for each call. A command is its call's id.
func bashCalls(commands ...string) (calls []event.Call, results []event.Message) {
	for _, command := range commands {
		calls = append(calls, event.Call{ID: command, Name: "Bash", Arguments: fmt.Appendf(nil, `{"command":%q}`, command)})
		results = append(results, event.Message{Role: event.RoleTool, Call: command})
	}
	return calls, results
}

var doIt = event.Message{Role: event.RoleUser, Text: "Do it."}

const spanCells = ".target, .time, .waited, .notes"

func TestTimelineShowsWaitingApartFromRunning(t *testing.T) {
	store := t.TempDir()
	r := beginTimed(t, store, sample.Start)
	calls, results := bashCalls("sleep 7", "sleep 2", "echo hi")
	r.request(0, doIt)
	r.respond(2000, event.Event{Thinking: "Hm.", Calls: calls})
	r.shell(2100, 2, "sleep 7")
	r.shell(3000, 3, "sleep 2")
	r.exit(5000, 3)
	r.exit(9100, 2)
	r.shell(9200, 4, "echo hi")
	r.exit(9214, 4)
	r.request(9500, results...)
	r.respond(9600, event.Event{Error: "Overloaded", Status: 529})
	r.request(12_600)
	r.respond(13_000, event.Event{Calls: []event.Call{{ID: "todo", Name: "Plan", Arguments: json.RawMessage(`{"step":"serve"}`)}}})
	r.request(13_300, event.Message{Role: event.RoleTool, Call: "todo"})
	calls, results = bashCalls("serve")
	r.respond(13_400, event.Event{Calls: calls})
	r.shell(13_400, 5, "serve")
	r.request(13_500, results...)
	r.respond(14_000, event.Event{Text: "Done."})
	r.request(18_000, doIt)
	id := r.end(20_000)

	servedAndExported(t, store, id, func(_ *testing.T, p tab) {
		p.visit("#/run/%s/timeline", id)
		p.wantTexts(".legend li", "none",
			"Model 3.0 s", "Failed requests 100 ms", "No reply 1 request", "Calls running 7.1 s (they overlap, and add up to 9.1 s)",
			"Calls waiting 486 ms with none running", "Running time unknown 1 call",
			"Waiting for a prompt 4.0 s", "Waiting to retry 3.0 s", "Processes", "Housekeeping")

		// The third row of calls is the echo's. It is painted in full only where it ran.
		const echoRow = 28 + 26 + 34 + 6 + 2*22 + 4
		if solid := p.solidTimes(echoRow, 20_000); len(solid) == 0 || solid[0] < 9150 || solid[len(solid)-1] > 9260 {
			p.t.Errorf("the echo's bar covers the milliseconds %v, want those from 9200 to 9214", solid)
		}
		p.pointAt(5000.0/20_000, echoRow)
		p.waitFor(".tip", "Bash echo hi ran 14 ms, waited 7.5 s")
		p.screenshot("timeline-waiting")

		p.click(".switcher a", "Table")
		p.waitFor(".row", "turn 1")
		const tokens = "1,000 in (800 cached), 50 out · model"
		p.wantTexts(".row", spanCells,
			"turn 1 | 2.0 s | includes thinking · "+tokens,
			"Bash sleep 7 | ran 7.0 s | waited 500 ms | overlaps 1 other call · exit 0 · turn 1 · 100 ms before it ran, 400 ms after",
			"Bash sleep 2 | ran 2.0 s | waited 5.5 s | overlaps 1 other call · exit 0 · turn 1 · 1.0 s before it ran, 4.5 s after",
			"Bash echo hi | ran 14 ms | waited 7.5 s | exit 0 · turn 1 · 7.2 s before it ran, 286 ms after",
			"turn 2, failed | 100 ms | Overloaded · model",
			"to retry turn 2 | 3.0 s | Overloaded",
			"turn 3, retry | 400 ms | repeats turn 2 · "+tokens,
			"Plan serve | time unknown | no action was recorded in the 300 ms until its result · turn 3",
			"turn 4 | 100 ms | "+tokens,
			"Bash serve | ran at least 6.6 s | waited 0 ms | in the background · turn 4",
			"turn 5 | 500 ms | "+tokens,
			"for a prompt | 4.0 s | Do it.",
			"turn 6 | time unknown | no reply was recorded · model")
	})
}

// solidTimes returns the times at which a line of the canvas has the colour of a running call.
func (p tab) solidTimes(y int, length float64) []float64 {
	return eval[[]float64](p, `{
		const canvas = document.querySelector("canvas");
		const colour = getComputedStyle(document.querySelector("[data-kind=running]")).backgroundColor;
		const pixels = canvas.getContext("2d").getImageData(84, %d, canvas.width - 84, 1).data;
		const width = pixels.length / 4;
		[...Array(width).keys()].filter((x) => colour === "rgb(" + pixels.slice(4 * x, 4 * x + 3).join(", ") + ")").map((x) => x / width * %v * 1.03)
	}`, y, length)
}

// pointAt moves the pointer to a fraction of the whole run on a line of the canvas, and returns where that is.
func (p tab) pointAt(fraction float64, y int) [2]float64 {
	at := eval[[2]float64](p, `{
		const box = document.querySelector("canvas").getBoundingClientRect();
		[box.x + 84 + (box.width - 84) * %v / 1.03, box.y + %d]
	}`, fraction, y)
	eval[bool](p, `document.querySelector("canvas").dispatchEvent(new PointerEvent("pointermove", {clientX: %v, clientY: %v}))`, at[0], at[1])
	return at
}

func TestTimelineOfALiveRun(t *testing.T) {
	store := t.TempDir()
	r := beginTimed(t, store, time.Now().Add(-time.Minute))
	calls, results := bashCalls("make", "make test")
	r.request(0, doIt)
	r.respond(1000, event.Event{Calls: calls})
	r.shell(1500, 2, "make")
	r.add(4000, 2, event.Event{Kind: event.File, Op: event.Read, Target: "/etc/hosts"})
	check(t, r.w.Flush())
	p := open(t, serve(t, store))
	p.visit("#/run/%s/timeline?as=table&lane=Calls", r.w.Run().ID)
	p.waitFor(".row", "ran at least 2.5 s")
	p.wantTexts(".row", ".target, .time, .waited", "Bash make | ran at least 2.5 s | waited 500 ms", "Bash make test | not seen to start | waited at least 3.0 s")

	r.exit(5000, 2)
	r.shell(5000, 3, "make test")
	r.exit(6000, 3)
	r.request(6000, results...)
	r.end(7000)
	p.waitFor(".top .badge", "exit 0")
	p.wantTexts(".row", ".target, .time, .waited", "Bash make | ran 3.5 s | waited 1.5 s", "Bash make test | ran 1.0 s | waited 4.0 s")
}
