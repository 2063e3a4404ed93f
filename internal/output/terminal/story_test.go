package terminal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/test/sample"
)

func storyText(t *testing.T, r *sample.Run, width, height int) string {
	t.Helper()
	sum, err := summary.Read(r.End("Done."))
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	Story(&Printer{Width: width, Height: height, w: &text}, sum, Options{})
	return text.String()
}

func TestAFailureAndItsCauseSurviveASmallScreen(t *testing.T) {
	r := sample.Begin(t, t.TempDir(), "", time.Unix(1e9, 0))
	r.Prompt("Fix it")
	test := func(status int, result string) {
		r.Call("", "Bash", map[string]string{"command": "make test"}, func() string {
			shell := r.Exec(1, "/usr/bin/bash", "-c", "make test")
			r.Add(shell, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/make", Argv: []string{"make", "test"}})
			r.Add(shell, event.Event{Kind: event.Process, Op: event.Exit, Exit: &status})
			return result
		})
	}
	for i := range 40 {
		r.Shell("", fmt.Sprint("touch f", i), func(proc int) string { r.File(proc, event.Write, fmt.Sprint("f", i)); return "" })
		if i == 20 {
			test(0, "ok")
			r.Call("", "Edit", map[string]string{"file_path": "cart.go", "old_string": "a", "new_string": "b"}, func() string {
				r.File(1, event.Write, "cart.go")
				return "updated"
			})
			test(2, "\x1b[31mTypeError: no total\x1b[0m\n"+strings.Repeat("    at f (a.js:1:2)\n", 9)+"a\n b\n}\n1 failed\n")
		}
	}
	got := storyText(t, r, 80, 24)
	for _, want := range []string{
		"● Edit  cart.go  +1 -1", "● Bash  make test  exit 2  4ms\n    │ TypeError: no total\n    │  b\n    │ 1 failed\n",
		"passed in turn 22; changed since: cart.go (call call_23)\n",
	} {
		if !strings.Contains(got, want) || strings.Count(got, "\n") > 23 {
			t.Errorf("got\n%swant at most 23 lines, with %q", got, want)
		}
	}
}

func TestAFindingsPathIsWholeAndAFailedConnectionIsNotReached(t *testing.T) {
	r := sample.Begin(t, t.TempDir(), "", time.Unix(1e9, 0))
	r.Prompt("Fix it")
	path := "/srv/private/" + strings.Repeat("deep/", 14) + "ledger"
	r.Shell("", "app", func(proc int) string {
		for i := range 2 * summary.MaxItems {
			r.File(proc, event.Read, fmt.Sprint("data", i))
		}
		r.File(proc, event.Read, path)
		r.Add(proc, event.Event{Kind: event.Net, Op: event.Connect, Target: "192.0.2.9:81", Proto: "tcp", Conn: 2, Error: "ECONNREFUSED"})
		return ""
	})
	got := storyText(t, r, 60, 50)
	if n := strings.Count(strings.Join(strings.Fields(got), ""), path); n != 2 {
		t.Errorf("got\n%swant %s below the finding and below its call", got, path)
	}
	if !strings.Contains(got, "could not reach 192.0.2.9:81 (ECONNREFUSED)") || strings.Contains(got, "reached") {
		t.Errorf("got\n%swant a host that could not be reached", got)
	}
}

func TestMainFailureIsTheLast(t *testing.T) {
	failure := summary.Call{WentWrong: true, ResultTail: "no"}
	if got := mainFailure(&summary.Run{Calls: []summary.Call{failure, failure, {}}}); got != 1 {
		t.Errorf("got call %d, want 1", got)
	}
}

func TestClosingSummarySaysThatThePolicyWasEnforced(t *testing.T) {
	store := t.TempDir()
	run := sample.BeginAs(t, store, event.Event{Time: 1, Mode: event.ModeEnforce, Home: store}).End("Done.")
	sum, err := summary.Read(run)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	Summary(&Printer{Width: 80, w: &text}, sum, run.Dir)
	for _, want := range []string{" · enforced · exit 0", "record    ~/"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("got\n%swant %q", &text, want)
		}
	}
}
