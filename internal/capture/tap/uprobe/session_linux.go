package uprobe

import (
	"bytes"
	"slices"

	"tattle/internal/event"
)

// maxHeld bounds the plain text that waits to be tied to a connection.
const maxHeld = 32 << 20

// maxUnwritten bounds what is held of a session that has only read. A server may
// speak first, but says little; more than this, and the session is itself a server.
const maxUnwritten = 64 << 10

type sessionKey struct {
	pid     int
	address uint64
}

// A session is a TLS library's own object for a connection, such as an SSL. No
// library's layout is known here, so it is tied to its socket by what it does.
type session struct {
	key        sessionKey
	conn       *tlsConn
	ownsSocket bool // the library writes the socket, and so never outlives it

	held      []piece
	size      int // of held
	since     event.MonoTime
	firstSize int  // of its first write
	measured  bool // that write has ended
	dropped   bool // held was given up
}

func (t *tracker) sessionData(r *record) {
	key := sessionKey{int(r.Pid), r.Id}
	s, written := t.sessions[key], t.tls[r.Aux]
	if s != nil && s.conn != nil && r.has(streamsFlagOUT) && s.conn != written && (written != nil || s.conn.closed != 0) {
		t.freeSession(key) // the address has been reused, and stripped programs do not say when
		s = nil
	}
	if s == nil {
		s = &session{key: key, since: t.now}
		t.sessions[key] = s
	}
	if s.conn == nil && written != nil && written.session == nil && (written.reading == undecided || written.reading == bySession) {
		s.ownsSocket = true
		t.tie(s, written)
	}
	switch {
	case s.conn != nil:
		t.emit(&s.conn.stream, r.piece())
	case !s.dropped:
		t.hold(s, r)
	}
}

func (t *tracker) hold(s *session, r *record) {
	if r.has(streamsFlagOUT) && !s.measured {
		s.firstSize += len(r.data)
		if s.measured = !r.has(streamsFlagMORE); s.measured {
			t.untied = append(t.untied, s)
		}
	}
	s.held = append(s.held, r.piece())
	s.size += len(r.data) + pieceOverhead
	t.held += len(r.data) + pieceOverhead
	if t.held > maxHeld || s.firstSize == 0 && s.size > maxUnwritten {
		t.release(s)
		s.dropped = true // if it had a connection, that will be reported as unread
	}
}

// pieceOverhead keeps tiny pieces from being held without limit.
const pieceOverhead = 64

// release returns what was held for a session.
func (t *tracker) release(s *session) []piece {
	held := s.held
	t.held -= s.size
	s.held, s.size = nil, 0
	t.untied = slices.DeleteFunc(t.untied, func(other *session) bool { return other == s })
	return held
}

// tieBySize serves programs such as Node, which write the socket themselves after
// the library has returned: a session's first write becomes the next record of
// data, of its size, that the process sends on a connection with no session.
func (t *tracker) tieBySize(c *tlsConn, f frame) bool {
	for _, s := range t.untied {
		// ChaCha20 in TLS 1.2, any cipher in TLS 1.3, and AES-GCM in TLS 1.2.
		if overhead := f.size - min(s.firstSize, maxPlainText); s.key.pid == c.PID && (overhead == 16 || overhead == 17 || overhead == 24) {
			t.tie(s, c)
			return true
		}
	}
	return false
}

func (t *tracker) tie(s *session, c *tlsConn) {
	s.conn, c.session, c.reading = c, s, bySession
	t.kernel.want(c.socket(), streamsWantWANT_NONE)
	held := t.release(s)
	if s.dropped {
		t.emit(&c.stream, piece{lost: true})
	}
	// A first write that also does the handshake has begun before it can be hooked.
	if len(held) > 0 && !held[0].out && bytes.HasPrefix(held[0].data, []byte("HTTP/")) {
		t.emit(&c.stream, piece{out: true, lost: true})
	}
	for _, p := range held {
		t.emit(&c.stream, p)
	}
}

func (t *tracker) freeSession(key sessionKey) {
	s := t.sessions[key]
	if s == nil {
		return
	}
	t.release(s)
	delete(t.sessions, key)
	if c := s.conn; c != nil {
		c.session = nil
		t.end(&c.stream)
	}
}

func (t *tracker) expireSessions() {
	for key, s := range t.sessions {
		if s.conn == nil && t.now.Sub(s.since) > patience {
			t.freeSession(key)
		}
	}
}
