package wire

import (
	"errors"
	"time"

	"tattle/internal/event"
)

// maxSkew is how long a response may precede its request. A client that writes
// and reads on two threads is sometimes seen in that order; after this long, the
// request was simply never seen.
const maxSkew = 500 * time.Millisecond

// errTunnel ends parsing with no gap. What goes through a tunnel is either
// HTTP again, or TLS, which is a tap's to read or to report.
var errTunnel = errors.New("tunnel")

// A Conn reads both directions of one connection. It owns coroutines, so it
// must be closed, and its callers must not be locked to a thread.
type Conn struct {
	observer Observer
	budget   *Budget

	session *session // nil while the connection cannot be read
	early   event.MonoTime
}

// NewConn returns a Conn that holds what it must from budget.
func NewConn(observer Observer, budget *Budget) *Conn {
	c := &Conn{observer: observer, budget: budget}
	c.session = newSession(observer, budget)
	return c
}

// Feed reads a chunk, and tells the observer of all that it completes.
func (c *Conn) Feed(chunk event.Chunk) {
	if chunk.Lost {
		c.stop(ErrLost)
	}
	if chunk.Out && c.session != nil && c.session.unasked() && chunk.Time.Sub(c.early) > maxSkew {
		c.stop(ErrMidway)
	}
	if c.session == nil {
		if !chunk.Out || !opensRequest(chunk.Data) {
			return
		}
		c.session = newSession(c.observer, c.budget)
	}
	s := c.session
	if !s.unasked() {
		c.early = chunk.Time
	}
	if chunk.Out {
		s.out.write(chunk.Data)
	} else {
		s.in.write(chunk.Data)
	}
	for progress := true; progress; {
		progress = s.in.wake() || s.out.wake()
	}
	if err := s.failure(); err != nil {
		c.stop(err)
	}
}

// Close ends the connection, and with it every exchange that is still open.
func (c *Conn) Close() { c.stop(nil) }

func (c *Conn) stop(cause error) {
	s := c.session
	if s == nil {
		return
	}
	c.session = nil
	if cause = s.close(cause); cause != nil && !errors.Is(cause, errTunnel) {
		c.observer.Gap(cause)
	}
}

// A session is a stretch of a connection that is read without a break.
type session struct {
	observer Observer
	budget   *Budget
	out, in  *pipe

	broken   bool        // the input ends because of a gap, not because the peer said so
	awaiting []*exchange // HTTP/1.1: requests without a whole response, oldest first
	sending  *exchange   // HTTP/1.1: the latest request
	switched func(*pipe) error
	h2       *http2
}

func newSession(observer Observer, budget *Budget) *session {
	s := &session{observer: observer, budget: budget.Part("a connection", MaxConn)}
	s.out = newPipe(s.budget, s.readRequests)
	s.in = newPipe(s.budget, s.readResponses)
	return s
}

// unasked reports whether a response is being held for want of a request.
func (s *session) unasked() bool {
	return s.in.until != nil && s.h2 == nil && len(s.awaiting) == 0
}

func (s *session) failure() error {
	if s.out.err != nil {
		return s.out.err
	}
	return s.in.err
}

// close ends all that is open, and returns why some of it went unread, if it did.
func (s *session) close(cause error) error {
	defer s.budget.Close()
	s.broken = cause != nil
	s.out.close()
	s.in.close()
	for _, err := range []error{s.out.err, s.in.err} {
		if cause == nil && !errors.Is(err, ErrAborted) {
			cause = err
		}
	}
	open := s.awaiting
	if s.sending != nil {
		open = append(open, s.sending)
	}
	if s.h2 != nil {
		open = append(open, s.h2.open()...)
	}
	for _, x := range open {
		if cause != nil {
			x.end(cause)
		} else {
			x.end(ErrAborted)
		}
	}
	return cause
}
