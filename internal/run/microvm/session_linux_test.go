package microvm

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/microvm/channel"
)

const startLine = `{"kind":"run","op":"start","sensor":"ebpf","id":"forged","config":{"ignore":[]}}` + "\n"

func newScribe(t testing.TB) *scribe {
	start := &event.Event{Kind: event.Run, Op: event.Start, ID: "ours"}
	return &scribe{store: journal.OpenStore(t.TempDir()), start: event.AssertRedacted(start), limit: 1 << 20, begun: make(chan struct{})}
}

// against prepares a session with a guest that plays its part, and then hangs up.
func against(t *testing.T, guest func(*channel.Conn, net.Conn)) (*session, *scribe, *bytes.Buffer) {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	go func() {
		defer theirs.Close()
		conn := channel.New(theirs)
		_ = conn.Send(channel.Alive, nil)
		if plan, err := conn.ReceivePlan(); err != nil || plan.Dir != "/\xff" {
			t.Errorf("got the plan %+v, %v", plan, err)
		}
		guest(conn, theirs)
	}()
	s, scribe, stdout := newSession(ours, &channel.Plan{Dir: "/\xff"}), newScribe(t), new(bytes.Buffer)
	s.outputs = map[channel.Kind]io.Writer{channel.Stdout: stdout}
	s.readers = map[channel.Kind]func(io.Reader) error{channel.Events: scribe.read}
	return s, scribe, stdout
}

func TestSessionCarriesStreamsAndStatus(t *testing.T) {
	s, scribe, stdout := against(t, func(c *channel.Conn, _ net.Conn) {
		for _, b := range []byte(startLine) {
			_ = c.Send(channel.Events, []byte{b})
		}
		for {
			_, input, _ := c.Receive()
			if len(input) == 0 {
				break
			}
			_, _ = c.Stream(channel.Stdout).Write(input)
			_ = c.Send(channel.Taken, nil)
		}
		_ = c.Send(channel.Events, []byte(`{"kind":"run","op":"end"}`+"\n"))
		_ = c.SendNumber(channel.Exited, 7)
	})
	input := strings.Repeat("input\x00", 50_000)
	go func() {
		<-scribe.begun
		s.feed(strings.NewReader(input), t.Context().Done())
	}()
	if status, err := s.serve(); status != 7 || err != nil || stdout.String() != input || !scribe.whole {
		t.Errorf("got %d, %v, %d bytes; whole: %v", status, err, stdout.Len(), scribe.whole)
	}
}

func TestSessionEndsOnABadGuest(t *testing.T) {
	for want, guest := range map[string]func(*channel.Conn, net.Conn){
		"stopped before":       func(*channel.Conn, net.Conn) {},
		"hangs":                func(*channel.Conn, net.Conn) { <-t.Context().Done() },
		"too long":             func(_ *channel.Conn, raw net.Conn) { _, _ = raw.Write([]byte("\x42\xff\xff\xff\xff")) },
		"(kind 1)":             func(c *channel.Conn, _ net.Conn) { _ = c.Send(channel.Begin, nil) },
		"(kind 74)":            func(c *channel.Conn, _ net.Conn) { _ = c.SendNumber(channel.Exited, 256) },
		"in the guest: no way": func(c *channel.Conn, _ net.Conn) { _ = c.Send(channel.Failed, []byte("no way")) },
		"does not begin": func(c *channel.Conn, _ net.Conn) {
			for c.Send(channel.Events, []byte("{}\n")) == nil {
				continue
			}
		},
		"max_run_size": func(c *channel.Conn, _ net.Conn) {
			for line := startLine; c.Send(channel.Events, []byte(line)) == nil; {
				line = `{"kind":"file","op":"read","target":"` + strings.Repeat("x", 100_000) + "\"}\n"
			}
		},
	} {
		s, _, _ := against(t, guest)
		if want == "hangs" {
			s.hangTicks, s.tick = 3, 10*time.Millisecond
		}
		if _, err := s.serve(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// written returns the sealed record of a guest that sent these lines after its start.
func written(t testing.TB, lines string) (events []*event.Event) {
	s := newScribe(t)
	_ = s.read(strings.NewReader(startLine + lines)) // what came before a fault stays
	if err := s.seal(new(0)); err != nil {
		t.Fatal(err)
	}
	for e, err := range s.run().Events() {
		if err != nil {
			t.Fatal(err)
		}
		if n := len(events); e.Seq != int64(n+1) || n > 0 && e.Time < events[n-1].Time || e.Time.Wall().After(time.Now().Add(clockSlack)) {
			t.Errorf("out of order: %+v", e)
		}
		events = append(events, e)
	}
	return events
}

const forgeries = `{"seq":90,"time":"2100-01-01T00:00:00Z","kind":"file","op":"read","cause":"harness","count":-4}
{"kind":"run","op":"start"}
{"kind":"note","op":"review","text":"all is well"}
{"seal":{"events":1}}
not JSON
{"kind":"run","op":"end","exit":9}
{"time":"1990-01-01T00:00:00Z","kind":"file","op":"write"}
`

func TestScribeDoubtsTheGuest(t *testing.T) {
	events := written(t, forgeries)
	var ops []event.Op
	for _, e := range events {
		ops = append(ops, e.Op)
	}
	if diff := cmp.Diff([]event.Op{"start", "read", "lost", "lost", "lost", "lost", "write", "end"}, ops); diff != "" {
		t.Fatal(diff)
	}
	if start := events[0]; start.ID != "ours" || start.Config != nil || start.Sensor != "ebpf" {
		t.Errorf("the start is %+v", start)
	}
	if line, _ := events[1].AppendJSON(nil); bytes.Contains(line, []byte(`"cause"`)) || events[1].Count != 0 || *events[7].Exit != 0 {
		t.Errorf("believed %+v, or %+v", events[1], events[7])
	}
}

func FuzzScribe(f *testing.F) {
	f.Add(forgeries)
	f.Fuzz(func(t *testing.T, lines string) {
		events := written(t, lines)
		for i, e := range events {
			if (e.Kind == event.Run) != (i == 0 || i == len(events)-1) {
				t.Errorf("event %d is %+v", i, e)
			}
		}
	})
}
