package uprobe

import (
	"time"

	"tattle/internal/event"
)

// A response can be captured before its request, if one thread reads it before another has
// returned from the write. It is queued until the request arrives, within these limits.
const (
	maxEarlyWait     = 500 * time.Millisecond
	maxEarlyPayloads = 64
)

// An httpConn is a client's connection that carries HTTP without TLS.
type httpConn struct {
	stream
	remote, program string
	copied          bool           // some of its data was copied
	early           []payload      // response data that is queued for its request
	since           event.MonoTime // when the queue became non-empty
}

func (t *tracker) openHTTP(r *ringRecord) {
	if t.http[r.Id] != nil {
		return
	}
	s, remote := r.stream(event.ViaTCP)
	if r.has(streamsFlagPRIVILEGED) {
		t.reportUnread(&s, remote, t.kernel.program(s.PID), privileged)
		return
	}
	t.http[r.Id] = &httpConn{stream: s, remote: remote, program: t.kernel.program(s.PID)}
}

// httpData emits the data of a read or a write, or queues a response that came early.
func (t *tracker) httpData(c *httpConn, r *ringRecord) {
	c.PID = int(r.Pid) // a shell may open the socket, and its children use it
	p := r.payload()
	c.copied = true
	switch {
	case p.out:
		t.emit(&c.stream, p)
	case r.has(streamsFlagEARLY) && len(c.early) < maxEarlyPayloads:
		if c.early = append(c.early, p); len(c.early) == 1 {
			c.since = t.now
		}
		return
	default:
		c.early = append(c.early, p)
	}
	if !p.out || !r.has(streamsFlagMORE) {
		t.flushEarly(c)
	}
}

func (t *tracker) flushEarly(c *httpConn) {
	for _, p := range c.early {
		t.emit(&c.stream, p)
	}
	c.early = nil
}

func (t *tracker) endHTTP(c *httpConn) {
	t.flushEarly(c)
	t.end(&c.stream)
}

func (t *tracker) expireHTTP() {
	for _, c := range t.http {
		if len(c.early) > 0 && t.now.Sub(c.since) > maxEarlyWait {
			t.flushEarly(c)
		}
	}
}
