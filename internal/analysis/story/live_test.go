package story

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"tattle/internal/event"
)

// randomEvents returns events of every kind, in an order that no kernel would give. They
// use so few names that they often refer to each other.
func randomEvents(seed uint64, n int) []*event.Event {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(of ...string) string { return of[r.IntN(len(of))] }
	events := []*event.Event{{Kind: event.Run, Op: event.Start, Home: "/h", Workspace: "/h/w"}}
	for len(events) < n {
		e := &event.Event{Time: events[len(events)-1].Time.Add(time.Duration(r.ExpFloat64() * 7e8)), Proc: r.IntN(6)}
		id := pick("a", "b", "c", "d", "e", "f")
		switch r.IntN(7) {
		case 0:
			e.Kind, e.Op, e.Parent = event.Process, event.Op(pick("fork", "fork", "exit")), r.IntN(6)
		case 1:
			e.Kind, e.Op, e.Target = event.Process, event.Exec, pick("/bin/claude", "/bin/sh", "/bin/git", "/bin/node")
			e.Argv, e.Stdio = []string{e.Target, "-c", "make"}[:r.IntN(4)], []string{pick("pipe:[1]", "")}
		case 2:
			e.Kind, e.Op, e.Target = event.File, event.Op(pick("read", "write", "rename")), pick("/h/w/f", "/h/w/g", "/h/.ssh/k")
			e.Dest = pick("", "/h/w/f")
		case 3:
			e.Kind, e.Op, e.Target = event.Net, event.Op(pick("connect", "close", "lookup")), "192.0.2.1:443"
			e.Proto, e.Conn, e.Host = "tcp", r.Int64N(3), pick("", "example.com")
		case 4:
			e.Kind, e.Op, e.Exchange, e.Follows = event.Model, event.Op(pick("request", "response")), r.IntN(5), r.IntN(5)
			e.Conn, e.Messages = r.Int64N(3), []event.Message{{Role: event.Role(pick("user", "tool")), Call: id, Text: "task"}}
		case 5:
			e.Kind, e.Op, e.Exchange, e.ID = event.Model, event.ToolCall, r.IntN(5), id
			e.Arguments = json.RawMessage(pick(`{"command":"make"}`, `{"path":"f","content":""}`, `{"prompt":"task"}`, `"tools.shell(x)"`))
		case 6:
			e.Kind, e.Op, e.Exchange = event.MCP, event.Op(pick("call", "result")), r.IntN(2)
		}
		events = append(events, e)
	}
	return events
}

// transcript returns a line for each event that a Story emits. If live is set, it also
// advances the clock between events.
func transcript(t *testing.T, events []*event.Event, live bool) (lines []string) {
	t.Helper()
	var s *Story
	s = New(Options{}, func(e *event.Attributed) {
		if e.IsAction() && e.Cause == "" || e.Call != "" && s.Call(e.Call) == nil ||
			e.Agent != "" && s.Agent(e.Agent) == nil || e.Turn != 0 && s.Turn(e.Turn) == nil {
			t.Fatalf("%s %s has the attribution %+v, which the story does not know", e.Kind, e.Op, e.Attribution)
		}
		lines = append(lines, fmt.Sprint(e.Time, e.Host, e.Attribution, len(s.Processes()), len(s.Calls())))
	})
	before := events[0].Time
	for _, e := range events {
		for now := before; live && now < e.Time; now = now.Add(300 * time.Millisecond) {
			s.Advance(now)
		}
		before = e.Time
		s.Add(new(*e))
	}
	s.Close()
	return lines
}

func checkLiveEqualsStored(t *testing.T, events []*event.Event) {
	t.Helper()
	stored, live := transcript(t, events, false), transcript(t, events, true)
	if len(stored) != len(events) || len(live) != len(events) {
		t.Fatalf("got %d events stored and %d live, want %d of each", len(stored), len(live), len(events))
	}
	for i := range stored {
		if stored[i] != live[i] {
			t.Fatalf("event %d: got %s live, want %s as when stored", i, live[i], stored[i])
		}
	}
}

func FuzzLiveEqualsStored(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) { checkLiveEqualsStored(t, randomEvents(seed, 200)) })
}

// BenchmarkReads is the common case: a call's process opening file after file.
func BenchmarkReads(b *testing.B) {
	s := storyOf(Options{},
		event.Event{Kind: event.Model, Op: event.ToolCall, Proc: 1, ID: "a", Arguments: json.RawMessage(`{"command":"make"}`)},
		event.Event{Kind: event.Process, Op: event.Fork, Proc: 2, Parent: 1},
		event.Event{Kind: event.Process, Op: event.Exec, Proc: 2, Argv: []string{"make"}},
	)
	e := &event.Event{Kind: event.File, Op: event.Read, Proc: 2, Target: "/usr/include/stdio.h"}
	var last *event.Attributed
	s.emit = func(e *event.Attributed) { last = e }
	b.ReportAllocs()
	for b.Loop() {
		s.Add(e)
	}
	if last.Call != "a" {
		b.Errorf("the read is attributed as %+v, want call a", last.Attribution)
	}
}
