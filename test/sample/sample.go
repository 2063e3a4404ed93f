// Package sample writes made-up runs into a store, so that code that reads runs can be
// tested without a recorder, and on runs of any size.
package sample

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
)

// The home directory and the workspace of every sample.
const (
	Home      = "/home/me"
	Workspace = Home + "/shop"
)

// storedConfig is in every sample. Its policy gives them a finding that does not depend
// on the built-in rules.
const storedConfig = `{"policy":{"files":{"deny":["/srv/private/**"]}}}`

// A Run is a run that is being written. Its process 1 is the agent. Any error fails the
// test.
type Run struct {
	*journal.Run
	t        testing.TB
	w        *journal.Writer
	now      event.Time
	procs    int
	exchange int
	follows  int // the exchange that the next request continues
	calls    int
	results  []event.Message // for the next request
}

// Begin starts a live run at the time at. Each event comes a millisecond after the last.
func Begin(t testing.TB, store, name string, at time.Time) *Run {
	t.Helper()
	return BeginAs(t, store, event.Event{Time: event.At(at), Name: name, Labels: map[string]string{"sample": name}})
}

// BeginAs is like Begin, but takes the run's time, name, machine, labels and
// directories from start.
func BeginAs(t testing.TB, store string, start event.Event) *Run {
	t.Helper()
	start.Kind, start.Op, start.Target, start.Format = event.Run, event.Start, "agent --yes", event.Format
	start.Sensor, start.Home, start.Workspace, start.Config = "ebpf", cmp.Or(start.Home, Home), cmp.Or(start.Workspace, Workspace), []byte(storedConfig)
	w, err := journal.OpenStore(store).Create(event.AssertRedacted(&start))
	if err != nil {
		t.Fatal(err)
	}
	r := &Run{Run: w.Run(), t: t, w: w, now: start.Time}
	r.Exec(0, "/usr/bin/agent", "--yes")
	r.Add(1, event.Event{Kind: event.Net, Op: event.Connect, Target: "192.0.2.1:443", Host: "api.anthropic.com", Proto: "tcp", Conn: 1})
	return r
}

// Add writes an event of a process.
func (r *Run) Add(proc int, e event.Event) {
	r.now = r.now.Add(time.Millisecond)
	if e.Time = r.now; proc != 0 {
		e.Proc, e.PID = proc, 1000+proc
	}
	r.check(r.w.Append(event.AssertRedacted(&e)))
}

func (r *Run) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

// Exec starts a child of parent, and returns its number.
func (r *Run) Exec(parent int, exe string, args ...string) int {
	if r.procs++; parent != 0 {
		r.Add(r.procs, event.Event{Kind: event.Process, Op: event.Fork, Parent: parent})
	}
	argv := append([]string{path.Base(exe)}, args...)
	r.Add(r.procs, event.Event{Kind: event.Process, Op: event.Exec, Target: exe, Argv: argv, Parent: parent, Cwd: r.Start.Workspace})
	r.File(r.procs, event.Read, "/usr/lib/libc.so.6")
	return r.procs
}

// Exit ends a process with status 0.
func (r *Run) Exit(proc int) {
	r.Add(proc, event.Event{Kind: event.Process, Op: event.Exit, Exit: new(0)})
}

// File writes an action on a file, whose path may be relative to the workspace. A write
// creates its file.
func (r *Run) File(proc int, op event.Op, file string) {
	if !path.IsAbs(file) {
		file = r.Start.Workspace + "/" + file
	}
	r.Add(proc, event.Event{Kind: event.File, Op: op, Target: file, Created: op == event.Write})
}

// Prompt puts the user's words into the next request.
func (r *Run) Prompt(text string) {
	r.results = append(r.results, event.Message{Role: event.RoleUser, Text: text})
}

// Turn writes a request and its response.
func (r *Run) Turn(text string, calls ...event.Call) {
	r.exchange++
	model := event.Event{Kind: event.Model, Target: "claude-sonnet-4-5", Provider: "anthropic", Exchange: r.exchange, Conn: 1}
	request, response := model, model
	request.Op, request.Follows, request.Messages, request.Tools = event.Request, r.follows, r.results, []string{"Bash", "Write"}
	response.Op, response.Text, response.Calls, response.Usage = event.Response, text, calls, &event.Usage{Input: 1000, Output: 50}
	r.Add(1, request)
	r.now, r.results, r.follows = r.now.Add(20*time.Millisecond), nil, r.exchange
	r.Add(1, response)
}

// Call writes a turn in which the model says say and makes one tool call. do writes the
// call's actions and returns its result, which goes into the next request.
func (r *Run) Call(say, tool string, arguments map[string]string, do func() string) {
	r.calls++
	text, err := json.Marshal(arguments)
	r.check(err)
	call := event.Call{ID: fmt.Sprint("call_", r.calls), Name: tool, Arguments: text}
	r.Turn(say, call)
	r.results = append(r.results, event.Message{Role: event.RoleTool, Call: call.ID, Text: do()})
}

// Shell writes a call that runs a simple command through a shell. do is given the
// command's process.
func (r *Run) Shell(say, command string, do func(proc int) string) {
	r.Call(say, "Bash", map[string]string{"command": command}, func() string {
		words := strings.Fields(command)
		shell := r.Exec(1, "/usr/bin/bash", "-c", command)
		proc := r.Exec(shell, "/usr/bin/"+words[0], words[1:]...)
		defer r.Exit(shell)
		defer r.Exit(proc)
		return do(proc)
	})
}

// Flush makes all that has been written visible to readers.
func (r *Run) Flush() { r.check(r.w.Flush()) }

// Abandon leaves the run as a dead recorder would.
func (r *Run) Abandon() { r.check(r.w.Close()) }

// End writes the model's last reply and the run's end, and seals the run.
func (r *Run) End(text string) *journal.Run {
	r.Turn(text)
	r.Add(1, event.Event{Kind: event.Net, Op: event.Close, Target: "192.0.2.1:443", Host: "api.anthropic.com", Proto: "tcp", Conn: 1, Sent: 48000, Received: 3100})
	r.Exit(1)
	r.Add(0, event.Event{Kind: event.Run, Op: event.End, Exit: new(0)})
	r.check(r.w.Seal())
	return r.Run
}
