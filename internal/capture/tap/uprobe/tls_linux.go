package uprobe

import (
	"sync/atomic"
	"time"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

const (
	// patience is how long cipher text may wait for its plain text: a blocking
	// write is reported only when it returns.
	patience = 30 * time.Second
	// linger is how long a stream outlives its socket, when the program reads the
	// socket itself and may still have records to decrypt.
	linger = 250 * time.Millisecond
	// maxHello bounds the bytes that are searched for a server's name.
	maxHello = 64 << 10
	// alertSize is that of an encrypted alert in TLS 1.3, which looks like data.
	alertSize = 2 + 1 + 16
	// maxUnclaimed is the number of records after which a connection's cipher text
	// is no longer searched for the first that was hooked.
	maxUnclaimed = 16
)

// An examination is what came of looking for TLS functions in a process.
type examination struct {
	hooked  bool
	ciphers bool // some hooks are on a cipher, below TLS
	err     error
	ended   event.MonoTime
}

// A reading says where a connection's plain text comes from.
type reading uint8

const (
	undecided reading = iota
	bySession
	byCipher
	notAtAll // it has been reported as unread
)

// A tlsConn is a client's TLS connection. Its cipher text gives the server's name,
// shows whether there was anything to read, and ties it to its plain text.
type tlsConn struct {
	stream
	remote, program string
	exam            atomic.Pointer[examination]
	reading         reading
	session         *session

	hello      []byte // until the name is known
	named      bool
	sent       framer
	encrypting bool // the client has changed its cipher spec
	finished   bool // and has ended its handshake

	unclaimed int            // records of data that were sent with no plain text
	since     event.MonoTime // of the first of those
	closed    event.MonoTime // when the socket was, or 0

	received framer
	unopened []uint64 // the tags of received records, in order
	missed   bool     // a sent record had no plain text
}

func (c *tlsConn) socket() uint64 { return uint64(c.Socket) }

func (t *tracker) openTLS(r *record) {
	t.closeSocket(r.Id) // it may have spoken to a proxy until now
	c := &tlsConn{program: t.kernel.program(int(r.Pid))}
	c.stream, c.remote = r.stream(event.ViaTLS)
	switch {
	case r.has(streamsFlagPRIVILEGED):
		t.unread(&c.stream, c.remote, c.program, privileged)
	case r.has(streamsFlagMIDSTREAM):
		t.unread(&c.stream, c.remote, c.program, midstream)
	default:
		t.tls[r.Id] = c
		t.kernel.examine(c.PID, r.Id, func(e examination) { c.exam.Store(&e) })
	}
}

func (t *tracker) cipherText(c *tlsConn, r *record) {
	if c.reading == bySession || c.reading == notAtAll {
		return
	}
	f := &c.received
	if r.has(streamsFlagOUT) {
		f = &c.sent
		c.learnName(r.data)
	}
	f.broken = f.broken || r.has(streamsFlagLOST)
	for frame := range f.frames(r.data) {
		if f == &c.sent {
			t.frameSent(c, frame)
		} else {
			t.frameReceived(c, frame)
		}
	}
	// A session's own write can still tie it without the cipher text.
	if f.broken && c.reading == byCipher {
		t.emit(&c.stream, piece{out: f == &c.sent, lost: true})
		t.giveUp(c, unframed)
	}
}

func (c *tlsConn) learnName(data []byte) {
	if c.named {
		return
	}
	c.hello = append(c.hello, data...)
	name, more := sensor.ServerName(c.hello)
	if name != "" || !more || len(c.hello) > maxHello {
		c.Host, c.named, c.hello = name, true, nil
	}
}

// carriesData follows the client's handshake, whose end TLS 1.3 disguises as data.
func (c *tlsConn) carriesData(f frame) bool {
	const maxFinished = 128 // less than any second ClientHello
	switch {
	case f.content == changeCipherSpec:
		c.encrypting = true
	case f.content == handshake && c.encrypting && f.size < maxFinished, f.content == applicationData && !c.finished:
		c.finished = true
	case f.content == applicationData:
		return f.size != alertSize
	}
	return false
}

func (t *tracker) frameSent(c *tlsConn, f frame) {
	isData := c.carriesData(f)
	if c.reading == bySession || c.reading == notAtAll || t.claimSealed(c, f) || !isData {
		return
	}
	if c.reading == byCipher {
		c.missed = true
		return
	}
	switch e := c.exam.Load(); {
	case e != nil && !e.hooked:
		t.giveUp(c, c.excuse())
	case e == nil || t.now < e.ended:
		t.giveUp(c, tooLate)
	case !t.tieBySize(c, f):
		if c.unclaimed++; c.unclaimed == 1 {
			c.since = t.now
		} else if c.unclaimed == maxUnclaimed {
			t.kernel.want(c.socket(), streamsWantWANT_NONE)
		}
	}
}

func (c *tlsConn) excuse() excuse {
	switch e := c.exam.Load(); {
	case e == nil:
		return tooLate
	case e.err != nil:
		return unhookable(e.err)
	case !e.hooked:
		return unknownLibrary
	}
	return otherLibrary
}

func (t *tracker) giveUp(c *tlsConn, why excuse) {
	t.end(&c.stream)
	t.unread(&c.stream, c.remote, c.program, why)
	c.reading = notAtAll
	t.kernel.want(c.socket(), streamsWantWANT_NONE)
}

func (t *tracker) closeTLS(c *tlsConn) {
	if c.reading == notAtAll || c.session != nil && c.session.ownsSocket {
		t.endTLS(c)
	} else if c.closed == 0 {
		c.closed = t.now
	}
}

func (t *tracker) endTLS(c *tlsConn) {
	// A hello that no system call carried went by io_uring, and so did the rest.
	if c.reading == undecided && (c.unclaimed > 0 || c.sent.broken || !c.named && c.hello == nil) {
		t.giveUp(c, c.excuse())
	}
	if c.missed {
		t.emit(&c.stream, piece{out: true, lost: true})
	}
	t.end(&c.stream)
	if c.session != nil {
		delete(t.sessions, c.session.key)
	}
	t.ciphers.forget(c.unopened)
	t.kernel.forget(c.socket())
	delete(t.tls, c.socket())
}

func (t *tracker) expireTLS() {
	for _, c := range t.tls {
		switch {
		case c.closed != 0 && t.now.Sub(c.closed) > linger:
			t.endTLS(c)
		case c.reading == undecided && c.unclaimed > 0 && t.now.Sub(c.since) > patience:
			t.giveUp(c, c.excuse())
		}
	}
}
