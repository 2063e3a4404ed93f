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

// A scene writes a run, a millisecond to an event, with the causes expected.
// Process 1 is the command.
type scene struct {
	events    []*event.Event
	want      map[*event.Event]string
	latest    *event.Attributed // the last event that check saw attributed
	now       event.Time
	procs     int
	exchanges int
}

func newScene(argv ...string) *scene {
	s := &scene{want: map[*event.Event]string{}, procs: 1}
	s.add(event.Event{Kind: event.Run, Op: event.Start, Home: "/home/u", Workspace: "/home/u/work"})
	s.exec(1, argv...)
	return s
}

func (s *scene) add(e event.Event) *scene {
	s.now = s.now.Add(time.Millisecond)
	e.Seq, e.Time = int64(len(s.events)+1), s.now
	s.events = append(s.events, &e)
	return s
}

func (s *scene) last() *event.Event { return s.events[len(s.events)-1] }

// is expects a cause of the last event, or a call's id with or without evidence.
func (s *scene) is(want string) { s.want[s.last()] = want }

func (s *scene) exec(proc int, argv ...string) *scene {
	return s.add(event.Event{
		Kind: event.Process, Op: event.Exec, Proc: proc, Target: resolve("/usr/bin", "", argv[0]),
		Argv: argv, Cwd: "/home/u/work", Stdio: []string{"pipe:[1]", "pipe:[2]", ""},
	})
}

// spawn forks and execs, and expects the same of both.
func (s *scene) spawn(want string, parent int, argv ...string) int {
	s.procs++
	s.add(event.Event{Kind: event.Process, Op: event.Fork, Proc: s.procs, Parent: parent}).is(want)
	s.exec(s.procs, argv...).is(want)
	return s.procs
}

func (s *scene) exit(proc int) { s.add(event.Event{Kind: event.Process, Op: event.Exit, Proc: proc}) }

func (s *scene) file(proc int, op event.Op, name string, dest ...string) *scene {
	e := event.Event{Kind: event.File, Op: op, Proc: proc, Target: resolve("/home/u/work", "/home/u", name)}
	if len(dest) > 0 {
		e.Dest = resolve("/home/u/work", "/home/u", dest[0])
	}
	return s.add(e)
}

// fetch connects without a lookup, and expects the same of the request.
func (s *scene) fetch(want string, proc int, addr, url string) {
	conn := int64(len(s.events))
	s.add(event.Event{Kind: event.Net, Op: event.Connect, Proc: proc, Proto: "tcp", Conn: conn, Target: addr}).is(want)
	s.add(event.Event{Kind: event.HTTP, Op: "GET", Proc: proc, Conn: conn, Target: url}).is(want)
}

// ask starts a turn that continues the one given, and returns it.
func (s *scene) ask(proc, follows int, prompt string) int {
	s.exchanges++
	s.add(event.Event{
		Kind: event.Model, Op: event.Request, Proc: proc, Exchange: s.exchanges, Follows: follows,
		Tools: []string{"tool"}, Messages: []event.Message{{Role: event.RoleUser, Text: prompt}},
	})
	return s.exchanges
}

// call adds a call to the latest turn.
func (s *scene) call(id, tool string, arguments any) {
	raw, _ := json.Marshal(arguments)
	s.add(event.Event{Kind: event.Model, Op: event.ToolCall, Exchange: s.exchanges, ID: id, Name: tool, Arguments: raw})
}

func (s *scene) check(t *testing.T) *Attributor {
	t.Helper()
	released := 0
	a := New(func(e *event.Attributed) {
		if released++; e.Seq != int64(released) {
			t.Fatalf("event %d came out as number %d", e.Seq, released)
		}
		s.latest = e
		got := string(e.Cause)
		if e.Call != "" {
			got = fmt.Sprint(e.Call, " ", e.Evidence)
		}
		if want, ok := s.want[e.Event]; ok && got != want && !strings.HasPrefix(got, want+" ") {
			t.Errorf("#%d proc %d %s %s %q is %s, want %s", e.Seq, e.Proc, e.Op, e.Target, e.Argv, got, want)
		}
	})
	for _, e := range s.events {
		a.Add(e)
	}
	if a.Flush(); released != len(s.events) {
		t.Errorf("released %d of %d events", released, len(s.events))
	}
	return a
}
