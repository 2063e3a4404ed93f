package attribution

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
)

type object = map[string]any

// The causes that expect takes in place of a call.
const (
	housekeeping = string(event.ByHousekeeping)
	unexplained  = string(event.Unexplained)
	unknown      = string(event.Unknown)
)

// A testRun builds a run's events, a millisecond apart, with the cause that each should
// get. Process 1 is the recorded command.
type testRun struct {
	events    []*event.Event
	want      map[*event.Event]string
	latest    *event.Attributed // the last event that check saw attributed
	now       event.Time
	procs     int
	exchanges int
}

func newTestRun(argv ...string) *testRun {
	r := &testRun{want: map[*event.Event]string{}, procs: 1}
	r.add(event.Event{Kind: event.Run, Op: event.Start, Home: "/home/u", Workspace: "/home/u/work"})
	r.exec(1, argv...)
	return r
}

func (r *testRun) add(e event.Event) *testRun {
	r.now = r.now.Add(time.Millisecond)
	e.Seq, e.Time = int64(len(r.events)+1), r.now
	r.events = append(r.events, &e)
	return r
}

func (r *testRun) last() *event.Event { return r.events[len(r.events)-1] }

// expect sets what the last event should get: a cause, a call's id ("a"), or an id with
// its evidence ("a [time content]").
func (r *testRun) expect(want string) { r.want[r.last()] = want }

func (r *testRun) exec(proc int, argv ...string) *testRun {
	return r.add(event.Event{
		Kind: event.Process, Op: event.Exec, Proc: proc, Target: absolute("/usr/bin", "", argv[0]),
		Argv: argv, Cwd: "/home/u/work", Stdio: []string{"pipe:[1]", "pipe:[2]", ""},
	})
}

// fork adds a child of parent, expects want of that event, and returns the child.
func (r *testRun) fork(want string, parent int) int {
	r.procs++
	r.add(event.Event{Kind: event.Process, Op: event.Fork, Proc: r.procs, Parent: parent}).expect(want)
	return r.procs
}

// spawn is fork followed by an exec, of which it expects the same.
func (r *testRun) spawn(want string, parent int, argv ...string) int {
	r.exec(r.fork(want, parent), argv...).expect(want)
	return r.procs
}

func (r *testRun) exit(proc int) { r.add(event.Event{Kind: event.Process, Op: event.Exit, Proc: proc}) }

func (r *testRun) file(proc int, op event.Op, name string, dest ...string) *testRun {
	e := event.Event{Kind: event.File, Op: op, Proc: proc, Target: absolute("/home/u/work", "/home/u", name)}
	if len(dest) > 0 {
		e.Dest = absolute("/home/u/work", "/home/u", dest[0])
	}
	return r.add(e)
}

// fetch adds a connection without a lookup and an HTTP request, and expects want of both.
func (r *testRun) fetch(want string, proc int, addr, url string) {
	conn := int64(len(r.events))
	r.add(event.Event{Kind: event.Net, Op: event.Connect, Proc: proc, Proto: "tcp", Conn: conn, Target: addr}).expect(want)
	r.add(event.Event{Kind: event.HTTP, Op: "GET", Proc: proc, Conn: conn, Target: url}).expect(want)
}

// request starts a turn that continues the exchange follows, and returns its own exchange.
func (r *testRun) request(proc, follows int, prompt string) int {
	r.exchanges++
	r.add(event.Event{
		Kind: event.Model, Op: event.Request, Proc: proc, Exchange: r.exchanges, Follows: follows,
		Tools: []string{"tool"}, Messages: []event.Message{{Role: event.RoleUser, Text: prompt}},
	})
	return r.exchanges
}

// call adds a call to the latest turn.
func (r *testRun) call(id, tool string, arguments any) {
	raw, _ := json.Marshal(arguments)
	r.add(event.Event{Kind: event.Model, Op: event.ToolCall, Exchange: r.exchanges, ID: id, Name: tool, Arguments: raw})
}

// check attributes the events, and compares each with what was expected of it.
func (r *testRun) check(t *testing.T) *Attributor {
	t.Helper()
	released := 0
	a := New(func(e *event.Attributed) {
		if released++; e.Seq != int64(released) {
			t.Fatalf("released event %d, want %d", e.Seq, released)
		}
		r.latest = e
		got := string(e.Cause)
		if e.Call != "" {
			got = fmt.Sprint(e.Call, " ", e.Evidence)
		}
		if want, ok := r.want[e.Event]; ok && got != want && !strings.HasPrefix(got, want+" ") {
			t.Errorf("#%d proc %d %s %s %q: got %q, want %q", e.Seq, e.Proc, e.Op, e.Target, e.Argv, got, want)
		}
	})
	for _, e := range r.events {
		a.Add(e)
	}
	if a.Flush(); released != len(r.events) {
		t.Errorf("released %d events, want %d", released, len(r.events))
	}
	return a
}
