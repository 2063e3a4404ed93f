//go:build linux

package ptrace

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

const (
	// maxSniffed bounds the bytes that are kept to identify a connection's
	// protocol.
	maxSniffed = 64 << 10
	// maxDeferredReads bounds stream.deferredReads.
	maxDeferredReads = 64
)

// A stream inspects the bytes on a client's TCP connection, or on an MCP server's
// standard streams. Its methods take the emitter of the process that made the
// call, because processes can share a connection.
type stream struct {
	state       streamState
	template    event.Chunk // the fields that all its chunks share
	peer        netip.AddrPort
	runHasProxy bool
	sniffed     []byte // the client's first bytes, while the protocol is unknown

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
	sniffing  streamState = iota // the protocol is not known yet
	capturing                    // its bytes become chunks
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
	proxy netip.AddrPort // the run's proxy, which reads its own connections
	noTap bool           // inspect nothing but DNS
	count uint64
}

func (sf *streamFactory) newStream(pid int, state streamState, via event.Via) *stream {
	sf.count++
	return &stream{state: state, template: event.Chunk{Stream: sf.count, PID: pid, Via: via}, runHasProxy: sf.proxy.IsValid()}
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
	case sf.noTap || f.peer == sf.proxy:
		return nil
	}
	s := sf.newStream(pid, state, event.ViaTCP)
	s.peer, s.template.Socket, s.template.Local = f.peer, f.inode, f.local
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
	for _, data := range s.deferredReads {
		if s.state == capturing {
			s.capture(events, data, false)
		}
	}
	s.deferredReads = nil
}

// feed takes the next bytes in one direction. Empty data means that some bytes
// could not be read.
func (s *stream) feed(events *emitter, data []byte, written bool) {
	switch {
	case s.state == readingDNS:
		s.dns[direction(written)].Feed(data, events.emitLookup)
	case !written && s.writesInProgress > 0 && len(s.deferredReads) < maxDeferredReads && s.template.Via == event.ViaTCP:
		s.deferredReads = append(s.deferredReads, data)
	case s.state == capturing:
		if !written {
			s.flushReads(events)
		}
		s.capture(events, data, written)
	case written:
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
	c.Out, c.Data, c.Lost, *lost = written == (c.Via == event.ViaTCP), data, *lost, false
	events.out.addChunk(c)
}

// sniff collects a client's first bytes until they identify the protocol.
func (s *stream) sniff(events *emitter, data []byte) {
	first := append(s.sniffed, data...)
	s.sniffed = first
	switch protocol := sensor.Sniff(first); {
	case protocol == sensor.TLS:
		host, more := sensor.ServerName(first)
		if s.template.Host = cmp.Or(host, s.template.Host); !more || len(first) > maxSniffed {
			s.end(events)
		}
	case protocol == sensor.Other || len(data) == 0:
		s.end(events)
	case protocol == sensor.Undecided:
	case !bytes.HasPrefix(first, []byte("CONNECT ")):
		s.state, s.sniffed = capturing, nil
		s.capture(events, first, true)
	default:
		// This is a tunnel through the user's own proxy. Identify the protocol
		// inside it.
		if head, rest, ok := bytes.Cut(first, []byte("\r\n\r\n")); ok {
			authority, _, _ := bytes.Cut(head[len("CONNECT "):], []byte(" "))
			s.template.Host, _, _ = net.SplitHostPort(string(authority))
			if s.sniffed = nil; len(rest) > 0 {
				s.sniff(events, rest)
			}
		} else if len(first) > maxSniffed {
			s.end(events)
		}
	}
}

// end stops inspecting the stream. It emits the closing chunk or, if the stream
// was TLS, a gap.
func (s *stream) end(events *emitter) {
	s.flushReads(events)
	switch {
	case s.state == capturing:
		for _, written := range []bool{true, false} {
			if c := s.template; s.lost[direction(written)] {
				c.Out, c.Lost = written == (c.Via == event.ViaTCP), true
				events.out.addChunk(c)
			}
		}
		c := s.template
		c.Closed = true
		events.out.addChunk(c)
	case s.state == sniffing && sensor.Sniff(s.sniffed) == sensor.TLS:
		events.emit(s.tlsGap(events))
	}
	s.state, s.sniffed, s.dns = ignored, nil, [2]sensor.DNSStream{}
}

func (s *stream) tlsGap(events *emitter) *event.Raw {
	e := &event.Raw{
		Kind: event.Gap, Op: event.Unread, Target: s.peer.String(), Host: s.template.Host, Socket: s.template.Socket, Local: s.template.Local,
		Reason: events.process.exe + " speaks TLS, which only the proxy can read without privilege",
		Remedy: "record with --tap proxy, or with --sudo",
	}
	if e.Host != "" {
		e.Target = net.JoinHostPort(e.Host, strconv.Itoa(int(s.peer.Port())))
	}
	if s.runHasProxy {
		e.Reason = events.process.exe + " speaks TLS, and went round the run's proxy"
		e.Remedy = "make it honour HTTPS_PROXY and keep the host out of NO_PROXY, or record with --sudo"
	}
	return e
}
