package microvm

import (
	"bytes"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/microvm/channel"
)

const startLine = `{"kind":"run","op":"start","sensor":"ebpf","id":"forged","config":{"ignore":[]}}` + "\n"

func newJournalWriter(t testing.TB) *journalWriter {
	start := &event.Event{Kind: event.Run, Op: event.Start, ID: "ours"}
	return &journalWriter{store: journal.OpenStore(t.TempDir()), start: event.AssertRedacted(start), limit: 1 << 20, started: make(chan struct{})}
}

// newTestSession returns a session with a fake guest, which takes the plan, calls guest and disconnects.
func newTestSession(t *testing.T, guest func(*channel.Conn, net.Conn)) (*session, *journalWriter, *bytes.Buffer) {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	go func() {
		defer theirs.Close()
		conn := channel.New(theirs)
		_ = conn.Send(channel.Heartbeat, nil)
		if plan, err := conn.ReceivePlan(); err != nil || plan.Dir != "/\xff" {
			t.Errorf(`ReceivePlan: got %+v, %v, want the directory "/\xff"`, plan, err)
		}
		guest(conn, theirs)
	}()
	s, writer, stdout := newSession(ours, &channel.Plan{Dir: "/\xff"}), newJournalWriter(t), new(bytes.Buffer)
	s.outputs = map[channel.Kind]io.Writer{channel.Stdout: stdout}
	s.readers = map[channel.Kind]func(io.Reader) error{channel.Events: writer.readEvents}
	return s, writer, stdout
}

func TestSessionCarriesStreamsAndStatus(t *testing.T) {
	s, writer, stdout := newTestSession(t, func(c *channel.Conn, _ net.Conn) {
		for _, b := range []byte(startLine) {
			_ = c.Send(channel.Events, []byte{b})
		}
		for {
			_, input, _ := c.Receive()
			if len(input) == 0 {
				break
			}
			_, _ = c.Stream(channel.Stdout).Write(input)
			_ = c.Send(channel.StdinAck, nil)
		}
		_ = c.Send(channel.Events, []byte(`{"kind":"run","op":"end"}`+"\n"))
		_ = c.SendNumber(channel.Exited, 7<<8)
	})
	input := strings.Repeat("input\x00", 50_000)
	go func() {
		<-writer.started
		s.forwardStdin(strings.NewReader(input), t.Context().Done())
	}()
	if status, err := s.serve(); status.ExitStatus() != 7 || err != nil || stdout.String() != input || !writer.sawEnd {
		t.Errorf("serve: got status %d, %v, %d bytes of output and sawEnd %v, want 7, the %d bytes of input and true",
			status, err, stdout.Len(), writer.sawEnd, len(input))
	}
}

func TestSessionEndsOnABadGuest(t *testing.T) {
	for _, c := range []struct {
		name, want string
		guest      func(*channel.Conn, net.Conn)
	}{
		{"disconnects", "stopped before", func(*channel.Conn, net.Conn) {}},
		{"is silent", "hangs", func(*channel.Conn, net.Conn) { <-t.Context().Done() }},
		{"oversized frame", "too long", func(_ *channel.Conn, raw net.Conn) { _, _ = raw.Write([]byte("\x42\xff\xff\xff\xff")) }},
		{"frame that only a host sends", "(kind 1)", func(c *channel.Conn, _ net.Conn) { _ = c.Send(channel.PlanFrame, nil) }},
		{"death by a signal that would stop the host", "(kind 74)", func(c *channel.Conn, _ net.Conn) { _ = c.SendNumber(channel.Exited, int(syscall.SIGSTOP)) }},
		{"reports a failure", "in the guest: no way", func(c *channel.Conn, _ net.Conn) { _ = c.Send(channel.Failed, []byte("no way")) }},
		{"no start event", "does not begin", func(c *channel.Conn, _ net.Conn) {
			for c.Send(channel.Events, []byte("{}\n")) == nil {
				continue
			}
		}},
		{"endless events", "max_run_size", func(c *channel.Conn, _ net.Conn) {
			for line := startLine; c.Send(channel.Events, []byte(line)) == nil; {
				line = `{"kind":"file","op":"read","target":"` + strings.Repeat("x", 100_000) + "\"}\n"
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, _, _ := newTestSession(t, c.guest)
			if c.want == "hangs" {
				s.hangTicks, s.tick = 3, 10*time.Millisecond
			}
			if _, err := s.serve(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("serve: got %v, want an error with %q", err, c.want)
			}
		})
	}
}
