//go:build linux

package ptrace

import (
	"bytes"
	"net"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
)

const (
	// maxSniffed bounds the bytes that are kept to identify a connection's
	// protocol.
	maxSniffed = 64 << 10
	// maxDeferredReads bounds stream.deferredReads.
	maxDeferredReads = 64
	// maxPreambleWrites is how many writes of another protocol, such as SOCKS, may come
	// before the protocol that is looked for.
	maxPreambleWrites = 8
)

// A stream inspects the bytes on a client's TCP connection, or on an MCP server's
// standard streams. Its methods take the emitter of the process that made the
// call, because processes can share a connection.
type stream struct {
	state    streamState
	factory  *streamFactory
	template event.Chunk // the fields that all its chunks share
	server   string      // the host:port that the client connected to, or asked its proxy for
	sniffed  []byte      // the client's first bytes, while the protocol is unknown
	preamble int         // how many writes were of some other protocol
	tls      *decryption // set in the state decrypting
	depth    int         // how many layers of TLS are around it
	buffer   uint64      // the address of the latest bytes in the process's memory

	// These are indexed by direction.
	dns  [2]sensor.DNSStream
	lost [2]bool // some bytes could not be read since the last chunk

	// The tracer can see one thread read a response before it sees another return
	// from writing the request. Such reads are deferred until the write returns.
	writesInProgress int
	deferredReads    [][]byte
}

type streamState uint8

const (
	sniffing   streamState = iota // the protocol is not known yet
	capturing                     // its bytes become chunks
	decrypting                    // it is TLS to a listed host
	readingDNS
	ignored
)

// direction returns the index for bytes that a process read (0) or wrote (1).
func direction(written bool) int {
	if written {
		return 1
	}
	return 0
}

// A streamFactory decides which connections are inspected, and numbers their streams.
type streamFactory struct {
	hosts tlskeys.Hosts // whose TLS is decrypted
	noTap bool          // inspect nothing but DNS
	count uint64
	keys  *tlskeys.Searcher
}

func (sf *streamFactory) newStream(pid int, state streamState, via event.Via) *stream {
	sf.count++
	return &stream{state: state, factory: sf, template: event.Chunk{Stream: sf.count, PID: pid, Via: via}}
}

// forClient returns the stream for a socket that has just connected, or nil if its
// bytes are not inspected.
func (sf *streamFactory) forClient(pid int, f *watchedFile) *stream {
	state := sniffing
	switch {
	case f.proto != "tcp":
		return nil
	case f.peer.Port() == sensor.DNSPort:
		state = readingDNS
	case sf.noTap:
		return nil
	}
	s := sf.newStream(pid, state, event.ViaTCP)
	s.server, s.template.Socket, s.template.Local = f.peer.String(), f.inode, f.local
	return s
}

// wants reports whether the bytes of one direction are worth copying.
func (s *stream) wants(written bool) bool {
	return s.state != ignored && (written || s.state != sniffing || s.writesInProgress > 0)
}

// beginWrite and endWrite bracket a write. They do nothing if s is nil.
func (s *stream) beginWrite() {
	if s != nil {
		s.writesInProgress++
	}
}

func (s *stream) endWrite(events *emitter) {
	if s != nil {
		s.writesInProgress--
		s.flushReads(events)
	}
}

func (s *stream) flushReads(events *emitter) {
	reads := s.deferredReads
	s.deferredReads = nil
	for _, data := range reads {
		s.pass(events, data, false)
	}
}

// feed takes the next bytes in one direction. Empty data means that some bytes
// could not be read.
func (s *stream) feed(events *emitter, data []byte, written bool) {
	switch {
	case s.state == readingDNS:
		s.dns[direction(written)].Feed(data, events.emitLookup)
	case !written && s.writesInProgress > 0 && len(s.deferredReads) < maxDeferredReads && s.template.Via == event.ViaTCP:
		s.deferredReads = append(s.deferredReads, data)
	default:
		if !written {
			s.flushReads(events)
		}
		s.pass(events, data, written)
	}
}

// pass gives bytes, in their final order, to whatever the stream's state calls for.
func (s *stream) pass(events *emitter, data []byte, written bool) {
	switch {
	case s.state == capturing:
		s.capture(events, data, written)
	case s.state == decrypting:
		s.decrypt(events, data, written)
	case s.state == sniffing && written:
		s.sniff(events, data)
	}
}

func (s *stream) capture(events *emitter, data []byte, written bool) {
	lost := &s.lost[direction(written)]
	if len(data) == 0 {
		*lost = true
		return
	}
	c := s.template
	// On a standard stream the process is the server, and reads what the client sent.
	c.Out, c.Data, c.Lost = written == (c.Via != event.ViaStdio), data, *lost
	*lost = !events.out.addChunk(c)
}

// sniff collects a client's first bytes until they identify the protocol.
func (s *stream) sniff(events *emitter, data []byte) {
	first := append(s.sniffed, data...)
	s.sniffed = first
	switch protocol := sensor.Sniff(first); {
	case protocol == sensor.TLS:
		if name, more := sensor.ServerName(first); !more || len(first) > maxSniffed {
			s.startTLS(events, name)
		}
	case protocol == sensor.Undecided && len(data) > 0:
	case protocol == sensor.HTTP && bytes.HasPrefix(first, []byte("CONNECT ")):
		// This is a tunnel through the user's own proxy. Identify the protocol
		// inside it.
		if head, rest, ok := bytes.Cut(first, []byte("\r\n\r\n")); ok {
			authority, _, _ := bytes.Cut(head[len("CONNECT "):], []byte(" "))
			s.server = string(authority)
			s.template.Host, _, _ = net.SplitHostPort(s.server)
			if s.sniffed = nil; len(rest) > 0 {
				s.sniff(events, rest)
			}
		} else if len(first) > maxSniffed || len(data) == 0 {
			s.end(events)
		}
	case protocol == sensor.HTTP || s.depth > 0: // the decoder reports a listed host's unknown protocol
		s.state, s.sniffed = capturing, nil
		s.capture(events, first, true)
	case s.preamble < maxPreambleWrites && len(data) > 0:
		s.preamble, s.sniffed = s.preamble+1, nil
	default:
		s.end(events)
	}
}

// end stops inspecting the stream. It emits the closing chunk, and a gap if some of the
// stream was TLS that it could not decrypt.
func (s *stream) end(events *emitter) {
	s.flushReads(events)
	switch {
	case s.state == capturing:
		for _, written := range []bool{true, false} {
			if c := s.template; s.lost[direction(written)] {
				c.Out, c.Lost = written == (c.Via != event.ViaStdio), true
				events.out.addChunk(c)
			}
		}
		c := s.template
		c.Closed = true
		events.out.addChunk(c)
	case s.state == decrypting:
		s.endTLS(events)
	case s.state == sniffing && sensor.Sniff(s.sniffed) == sensor.TLS:
		s.reportUnread(events, tlskeys.ErrNotTLS)
	}
	s.state, s.sniffed, s.dns, s.tls = ignored, nil, [2]sensor.DNSStream{}, nil
}
