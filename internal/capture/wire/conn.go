package wire

import (
	"errors"
	"time"

	"tattle/internal/event"
)

// maxResponseLead is how long a response may be seen before its request. A client that
// writes and reads on different threads is sometimes captured in that order. After this
// long, the request is taken to have been missed.
const maxResponseLead = 500 * time.Millisecond

// errTunnel ends parsing without a gap, after a successful CONNECT. A tunnel carries
// either more HTTP, at which parsing resumes, or TLS, which the tap decrypts or reports as
// unread.
var errTunnel = errors.New("tunnel")

// A Conn parses both directions of one connection. It runs coroutines, so it must be
// closed, and must not be called from a goroutine that is locked to a thread.
type Conn struct {
	observer Observer
	budget   *Budget

	state        *parseState    // nil while the connection cannot be parsed
	waitingSince event.MonoTime // while state.awaitingRequest, when that wait began
}

// NewConn returns a Conn that reports to observer, and reserves its buffers from budget.
func NewConn(observer Observer, budget *Budget) *Conn {
	c := &Conn{observer: observer, budget: budget}
	c.state = newParseState(observer, budget)
	return c
}

// Feed parses a chunk, and reports to the observer whatever the chunk completes.
func (c *Conn) Feed(chunk event.Chunk) {
	if chunk.Lost {
		c.stop(ErrLost)
	}
	if chunk.Out && c.state != nil && c.state.awaitingRequest() && chunk.Time.Sub(c.waitingSince) > maxResponseLead {
		c.stop(ErrMidstream)
	}
	if c.state == nil {
		if !chunk.Out || !startsWithRequest(chunk.Data) {
			return
		}
		c.state = newParseState(c.observer, c.budget)
	}
	s := c.state
	if !s.awaitingRequest() {
		c.waitingSince = chunk.Time
	}
	if chunk.Out {
		s.out.write(chunk.Data)
	} else {
		s.in.write(chunk.Data)
	}
	// Either direction may be waiting for what the other has just parsed.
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
	s := c.state
	if s == nil {
		return
	}
	c.state = nil
	if cause = s.close(cause); cause != nil && !errors.Is(cause, errTunnel) {
		c.observer.Gap(cause)
	}
}

// A parseState is the state of both directions' parsers. A Conn discards it at a gap, and
// makes a new one when parsing resumes.
type parseState struct {
	observer Observer
	budget   *Budget
	out, in  *pushReader // from the client, and from the server

	interrupted  bool                    // the input ends at a gap, not at the connection's close
	unanswered   []*exchange             // HTTP/1.1: requests without a complete response, oldest first
	latest       *exchange               // HTTP/1.1: the latest request
	readUpgraded func(*pushReader) error // HTTP/1.1: parses the client's side after an upgrade
	h2           *http2                  // nil unless the connection is HTTP/2
}

func newParseState(observer Observer, budget *Budget) *parseState {
	s := &parseState{observer: observer, budget: budget.Child("a connection", MaxConn)}
	s.out = newPushReader(s.budget, s.readRequests)
	s.in = newPushReader(s.budget, s.readResponses)
	return s
}

// awaitingRequest reports whether a response is queued because no request has been seen.
func (s *parseState) awaitingRequest() bool {
	return s.in.condition != nil && s.h2 == nil && len(s.unanswered) == 0
}

func (s *parseState) failure() error {
	if s.out.err != nil {
		return s.out.err
	}
	return s.in.err
}

// close ends every open exchange. It returns the reason why some input was not parsed, or
// nil.
func (s *parseState) close(cause error) error {
	defer s.budget.Close()
	s.interrupted = cause != nil
	s.out.close()
	s.in.close()
	for _, err := range []error{s.out.err, s.in.err} {
		if cause == nil && !errors.Is(err, ErrAborted) {
			cause = err
		}
	}
	open := s.unanswered
	if s.latest != nil {
		open = append(open, s.latest)
	}
	if s.h2 != nil {
		open = append(open, s.h2.openExchanges()...)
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
