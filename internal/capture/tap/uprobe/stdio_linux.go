package uprobe

import (
	"bytes"
	"time"

	"tattle/internal/event"
)

const (
	// maxGreeting is how much of its input may pass before a process has been sent
	// the word jsonrpc, which some clients put last.
	maxGreeting = 64 << 10
	// serverCheck is how often a server is checked for life.
	serverCheck = 200 * time.Millisecond
)

// A server is a process whose input starts like a JSON-RPC request.
type server struct {
	stream
	greeting []byte // its input, until that proves to be JSON-RPC
	checked  event.MonoTime
	ended    event.MonoTime // when it was found dead, or 0
}

func (t *tracker) stdioData(r *record) {
	pid := int(r.Pid)
	if r.has(streamsFlagFIRST) {
		if s := t.servers[pid]; s != nil {
			t.end(&s.stream)
		}
		t.servers[pid] = &server{stream: stream{event.Chunk{PID: pid, Via: event.ViaStdio}}, checked: t.now}
	}
	switch s := t.servers[pid]; {
	case s == nil:
	case s.Stream != 0:
		t.emit(&s.stream, r.piece())
	case r.has(streamsFlagOUT):
		s.greeting = append(s.greeting, r.data...)
		if line, _, whole := bytes.Cut(s.greeting, []byte("\n")); bytes.Contains(line, []byte(`"jsonrpc"`)) {
			t.emit(&s.stream, piece{out: true, lost: r.has(streamsFlagLOST), data: s.greeting})
			s.greeting = nil
		} else if whole || len(line) > maxGreeting {
			t.endServer(pid)
		}
	}
}

func (t *tracker) endServer(pid int) {
	t.end(&t.servers[pid].stream)
	t.kernel.dropServer(pid)
	delete(t.servers, pid)
}

// expireServers ends the streams of dead servers, once their last words are in.
func (t *tracker) expireServers(drained event.MonoTime) {
	for pid, s := range t.servers {
		switch {
		case s.ended != 0 && drained > s.ended.Add(linger):
			t.endServer(pid)
		case s.ended == 0 && t.now.Sub(s.checked) > serverCheck:
			if s.checked = t.now; t.kernel.program(pid) == "" {
				s.ended = t.now
			}
		}
	}
}
