package uprobe

import (
	"time"

	"tattle/internal/event"
)

// A response can overtake its request, when one thread reads it before another
// has returned from writing. It waits for the request, within these limits.
const (
	maxEarlyWait   = 500 * time.Millisecond
	maxEarlyPieces = 64
)

// A plainConn is a client's connection that speaks HTTP without TLS.
type plainConn struct {
	stream
	early []piece
	since event.MonoTime // of the first early piece
}

func (t *tracker) openPlain(r *record) {
	if t.plain[r.Id] != nil {
		return
	}
	s, remote := r.stream(event.ViaTCP)
	if r.has(streamsFlagPRIVILEGED) {
		t.unread(&s, remote, t.kernel.program(s.PID), privileged)
		return
	}
	t.plain[r.Id] = &plainConn{stream: s}
}

// stream describes the connection that r opens.
func (r *record) stream(via event.Via) (s stream, remote string) {
	s.PID, s.Socket, s.Via = int(r.Pid), int64(r.Id), via
	s.Local, remote = r.endpoints()
	return s, remote
}

func (t *tracker) plainText(c *plainConn, r *record) {
	c.PID = int(r.Pid) // a shell opens a socket, and its children use it
	p := r.piece()
	switch {
	case p.out:
		t.emit(&c.stream, p)
	case r.has(streamsFlagEARLY) && len(c.early) < maxEarlyPieces:
		if c.early = append(c.early, p); len(c.early) == 1 {
			c.since = t.now
		}
		return
	default:
		c.early = append(c.early, p)
	}
	if !p.out || !r.has(streamsFlagMORE) {
		t.releaseEarly(c)
	}
}

func (t *tracker) releaseEarly(c *plainConn) {
	for _, p := range c.early {
		t.emit(&c.stream, p)
	}
	c.early = nil
}

func (t *tracker) endPlain(c *plainConn) {
	t.releaseEarly(c)
	t.end(&c.stream)
}

func (t *tracker) expirePlain() {
	for _, c := range t.plain {
		if len(c.early) > 0 && t.now.Sub(c.since) > maxEarlyWait {
			t.releaseEarly(c)
		}
	}
}
