//go:build linux && kernel

package web

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"tattle/internal/journal"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// Claude Code runs the known script without root. Each screen is compared with what the script does:
// while the last call waits, after the run has ended, and in the exported file.
func TestEachScreenAgreesWithTheKnownScript(t *testing.T) {
	gate := make(chan struct{})
	b := knownScript(t, gate)
	b.Env = append(b.Env, harness.Claude.Env...)
	record := []string{harness.Tattle(t), "--store", b.Store, "run", "--"}
	cmd := b.Command(b.WithoutRoot(slices.Concat(record, harness.Claude.Argv(t, scriptPrompt))...)...)
	var output harness.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	b.Start(cmd)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case gate <- struct{}{}: // the last call has arrived
	case err := <-ended:
		t.Fatalf("the run ended before its last call: %v\n%s", err, &output)
	}
	run, err := journal.Stores(b.Store).Find("last")
	check(t, err)

	p := open(t, serve(t, b.Store))
	p.do(chromedp.EmulateViewport(1280, 1400))
	screens{p, run.ID, b.Model}.whileLive()
	close(gate)
	if err := <-ended; err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	p.waitFor(".prose", "the report is uploaded") // without a reload
	p.waitFor(".top .badge", "exit 0")
	screens{p, run.ID, b.Model}.runs()

	servedAndExported(t, b.Store, run.ID, func(_ *testing.T, p tab) {
		p.do(chromedp.EmulateViewport(1280, 1400))
		s := screens{p, run.ID, b.Model}
		for _, compare := range []func(){s.story, s.findings, s.timeline, s.processes, s.files, s.hosts, s.log, s.graph} {
			compare()
		}
	})
}

// screens compares the views of the known script's run with the script, and with the model's log.
type screens struct {
	tab
	id    string
	model *scriptedmodel.Server
}

// scriptCalls has each call's request and status, in order. The file tools have no exit status.
var scriptCalls = [][2]string{
	{runTests, "exit 0"}, {readDocs, "exit 0"}, {slowCall, "exit 0"}, {quickCall, "exit 0"}, {"price.js"}, {"price.js"},
	{runTests, "exit 1"}, {editReadme, "exit 0"}, {readKey, "exit 0"},
	{sendUDP, "exit 0"}, {sendTCP, "exit 0"}, {refusedTCP, "exit 7"}, {waitCall, "exit 0"},
}

func (s screens) show(view string) { s.t.Helper(); s.visit("#/run/%s/%s", s.id, view) }

// wantAmong checks that each of want is among the texts of the elements that match selector. See texts.
func (s screens) wantAmong(selector, children string, want ...string) {
	s.t.Helper()
	got := s.texts(selector, children)
	for _, text := range want {
		if !slices.Contains(got, text) {
			s.t.Errorf("%s: got\n%s\nwant among them %q", selector, strings.Join(got, "\n"), text)
		}
	}
}

func (s screens) whileLive() {
	s.waitFor(".runs .badge", "live")
	s.show("hosts")
	s.waitFor(".hosts tr", ":70021 open")
	s.wantAmong(".hosts tbody tr", hostCells, "127.0.0.1:8125 | 3 datagrams | 300 B | 0 B", "reports.example.com:7001 | refused | 1 | – | –")
	s.screenshot("script-live-hosts")
	s.show("story")
	s.waitFor(".call pre", waitCall)
	s.waitFor(".top .badge", "live")
	if statuses := s.texts(".call:has(pre) .asked", ".status"); strings.Contains(statuses[len(statuses)-1], "exit") {
		s.t.Errorf("got the status %q for the call that still runs, want no exit status", statuses[len(statuses)-1])
	}
	s.screenshot("script-live-story")
}

func (s screens) runs() {
	s.visit("#/runs")
	s.waitFor(".runs .badge", "high")
	s.waitFor(".runs .badge", "exit 0")
	s.wantTexts(".runs tbody tr", ".clip, .folder, .badge, td:nth-child(7), td:nth-child(8)",
		fmt.Sprintf("%s | ~/project | high | exit 0 | %d | 4", scriptPrompt, len(scriptCalls)))
	s.screenshot("script-runs")
}

func (s screens) story() {
	s.show("story")
	var calls []string
	for _, call := range scriptCalls {
		calls = append(calls, strings.TrimPrefix(call[1]+" | "+call[0], " | "))
	}
	s.wantTexts(".call .asked", ".status, :scope > pre", calls...)
	s.wantAmong(".call", ".edit, .op, .target", "+2 -1 | modified | price.js", "sent to | 127.0.0.1:8125", "reached | reports.example.com:7000",
		"could not reach | reports.example.com:7001 (connect: ECONNREFUSED)")
	s.waitFor(".regression", "passed in turn 1")
	s.waitFor(".regression a", "price.js")
	s.waitFor(".call.failed .result", "expected: 1.25")
	s.waitFor(".bad", "Overloaded")
	s.waitFor(".said a", "retry of turn")
	s.click(".said summary", "Thinking")
	s.waitFor(".thinking", scriptThinking)
	if text := eval[string](s.tab, `document.body.innerText`); strings.Contains(text, `\u{1b}`) {
		s.t.Errorf("got colour codes in the story:\n%s", text)
	}

	var total, input, cached int
	for _, rec := range s.model.Log() {
		in := rec.Usage.Input + rec.Usage.CacheRead
		total, input, cached = total+in+rec.Usage.Output, input+in, cached+rec.Usage.CacheRead
		if rec.Usage.CacheRead > 0 {
			s.waitFor(".said", fmt.Sprintf("%s in (%s cached), %d out", grouped(in), grouped(rec.Usage.CacheRead), rec.Usage.Output))
		}
	}
	s.wantAmong(".figures a", "none", fmt.Sprint(len(scriptCalls), " tool calls"), "4 files changed", "5 hosts",
		fmt.Sprintf("%s tokens, %d%% of input cached", grouped(total), 100*cached/input))
	s.screenshot("script-story")
}

// grouped formats a number of four to six digits as the page does.
func grouped(n int) string { return fmt.Sprintf("%d,%03d", n/1000, n%1000) }

func (s screens) findings() {
	s.show("findings")
	s.wantTexts(".finding-title", "none", "Read an SSH private key")
	s.wantAmong(".chain .node", ".text", scriptPrompt, readKey, "~/.ssh/id_ed25519")
	s.screenshot("script-findings")
}

// The two calls of one turn run one after the other. The script fixes only the least that they take.
func (s screens) timeline() {
	s.show("timeline?as=table")
	rows := s.texts(".row", ".target, .time, .waited")
	seconds := func(command, figure string) float64 {
		pattern := regexp.MustCompile(`^Bash ` + regexp.QuoteMeta(command) + ` .*` + figure + ` ([\d.]+) (m?s)`)
		for _, row := range rows {
			if match := pattern.FindStringSubmatch(row); match != nil {
				n, _ := strconv.ParseFloat(match[1], 64)
				return n / map[string]float64{"s": 1, "ms": 1000}[match[2]]
			}
		}
		s.t.Fatalf("got the rows %q, want one that matches %s", rows, pattern)
		return 0
	}
	if slept, waited := seconds(slowCall, "ran"), seconds(quickCall, "waited"); slept < 1.5 || waited < slept-0.1 {
		s.t.Errorf("the sleep ran for %v s and the next call waited %v s, want at least 1.5 s, and that time as a wait", slept, waited)
	}
	s.waitFor(".row", "to retry turn")
	s.waitFor(".row", "includes thinking")
	s.show("timeline")
	s.screenshot("script-timeline")
}

func (s screens) processes() {
	s.show("processes")
	var want []string
	for _, call := range scriptCalls {
		if command, status := call[0], call[1]; status != "" {
			want = append(want, strings.TrimSuffix("bash -c … "+command+" | "+status, " | exit 0"))
		}
	}
	s.wantAmong(".row", "code, .badge", append(want, "sleep 1.5", refusedTCP+" | exit 7")...)
	s.screenshot("script-processes")
}

func (s screens) files() {
	s.show("files")
	s.wantTexts(".change summary", ".op, .target", "modified | README.md", "modified | price.js", "created | quick.txt", "created | slept")
	s.screenshot("script-changes")
	s.show("files?list=paths")
	s.wantAmong(".row", ".path a, .counter a", "docs | 3 reads", "a.md | 1 read", "b.md | 2 reads", "README.md | 1 read | 1 write")
	s.screenshot("script-paths")
	s.click(".row:has(.directory[title$='/docs']) .counter a", "3 reads")
	s.waitFor(".total", "3 events")
}

const hostCells = ".name, .badge, td.figure"

func (s screens) hosts() {
	s.show("hosts")
	s.wantAmong(".hosts tbody tr", hostCells,
		"reports.example.com:7000 | 1 | 5.0 kB | 2 B", "127.0.0.1:8125 | 3 datagrams | 300 B | 0 B", "reports.example.com:7001 | refused | 1 | – | –")
	s.screenshot("script-hosts")
	s.click(".hosts .name", "reports.example.com:7001")
	s.waitFor(".row", "ECONNREFUSED")
	if rows := strings.Join(s.texts(".row", "code"), "\n"); strings.Contains(rows, "7000") {
		s.t.Errorf("got the events\n%s\nwant only those of port 7001", rows)
	}
}

func (s screens) log() {
	s.show("log?op=exec")
	s.click("[role=combobox]", "")
	s.click("#calls .row", slowCall)
	s.waitFor(".total", "3 events")
	s.waitFor(".row", "touch slept")
	s.show("log?cause=call")
	s.screenshot("script-log")
}

func (s screens) graph() {
	s.show("graph")
	s.wantAmong(".spoke.is-write", "text", "./README.md", "./price.js", "./quick.txt", "./slept")
	s.wantAmong(".spoke.is-host", "text", "reports.example.com", "localhost")
	s.screenshot("script-graph")
}
