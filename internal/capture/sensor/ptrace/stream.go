//go:build linux

package ptrace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

const (
	// maxOpening bounds what is kept of a connection's start while it is undecided.
	maxOpening = 64 << 10
	// maxHeld bounds the reads that wait for a write to return.
	maxHeld = 64
)

// A stream reads the conversation on a client's TCP connection, or on an MCP
// server's standard streams.
type stream struct {
	state streamState
	chunk event.Chunk // what all its chunks share
	peer  netip.AddrPort
	// pending holds bytes that mean nothing yet: the connection's opening, or part
	// of a DNS message. Like lost, it is by direction: read, then written.
	pending [2][]byte
	lost    [2]bool

	// One thread can be seen reading an answer before another is seen returning
	// from the write that asked for it. Such reads are held back.
	writing int
	held    [][]byte
}

type streamState uint8

const (
	opening  streamState = iota // what it speaks is not known yet
	relaying                    // its bytes become chunks
	askingDNS
	ignored
)

func direction(written bool) int {
	if written {
		return 1
	}
	return 0
}

func (t *thread) newStream(state streamState, via event.Via) *stream {
	t.tracer.streams++
	return &stream{state: state, chunk: event.Chunk{Stream: t.tracer.streams, PID: t.process.pid, Via: via}}
}

// clientStream returns the stream of a socket that has just been connected, or nil.
func (t *thread) clientStream(c *channel) *stream {
	state := opening
	switch {
	case c.proto != "tcp":
		return nil
	case c.peer.Port() == sensor.DNSPort:
		state = askingDNS
	case t.tracer.NoTap || c.peer == t.tracer.Proxy:
		return nil
	}
	s := t.newStream(state, event.ViaTCP)
	s.peer, s.chunk.Socket, s.chunk.Local = c.peer, c.inode, c.local
	return s
}

// inspectInput looks at the first thing that a program reads from its standard
// input. If that is JSON-RPC, its input and output are watched from then on.
func (t *thread) inspectInput(find layout, a args) finish {
	if t.process.inputSeen || t.tracer.NoTap {
		return nil
	}
	return func(result int64) {
		if result <= 0 {
			return
		}
		t.process.inputSeen = true
		m := find(t, a, int(result))[0]
		first := t.gather(make([]byte, min(m.size, maxOpening)), m.vectors...)
		if !bytes.HasPrefix(first, []byte("{")) || !bytes.Contains(first, []byte(`"jsonrpc"`)) {
			return
		}
		// A program that reads a file of JSON-RPC serves nobody.
		input, _ := readLink(t.descriptor(0))
		output, _ := readLink(t.descriptor(1))
		if input == "" || input[0] == '/' {
			return
		}
		s := t.newStream(relaying, event.ViaStdio)
		in := &channel{link: input, isInput: true, connection: connection{stream: s}}
		t.watch(0, in)
		t.watch(1, &channel{link: output, connection: connection{stream: s}})
		t.moved(in, m, false)
	}
}

// wants reports whether the bytes of one direction are worth copying.
func (s *stream) wants(written bool) bool {
	return s.state != ignored && (written || s.state != opening || s.writing > 0)
}

func (s *stream) beginWrite() {
	if s != nil {
		s.writing++
	}
}

func (s *stream) endWrite(t *thread) {
	if s != nil {
		s.writing--
		s.release(t)
	}
}

func (s *stream) release(t *thread) {
	for _, data := range s.held {
		if s.state == relaying {
			s.relay(t, data, false)
		}
	}
	s.held = nil
}

// feed takes the next bytes of one direction. Empty data stands for some that could not be read.
func (s *stream) feed(t *thread, data []byte, written bool) {
	switch {
	case s.state == askingDNS:
		s.splitDNS(t, data, written)
	case !written && s.writing > 0 && len(s.held) < maxHeld && s.chunk.Via == event.ViaTCP:
		s.held = append(s.held, data)
	case s.state == relaying:
		if !written {
			s.release(t)
		}
		s.relay(t, data, written)
	case written:
		s.decide(t, data)
	}
}

func (s *stream) relay(t *thread, data []byte, written bool) {
	lost := &s.lost[direction(written)]
	if len(data) == 0 {
		*lost = true
		return
	}
	c := s.chunk
	// On a standard stream the process is the server, and reads what the client sent.
	c.Out, c.Data, c.Lost, *lost = written == (c.Via == event.ViaTCP), data, *lost, false
	t.tracer.out.addChunk(c)
}

// decide gathers a client's first bytes until they show what it speaks.
func (s *stream) decide(t *thread, data []byte) {
	first := append(s.pending[1], data...)
	s.pending[1] = first
	switch protocol := sensor.Sniff(first); {
	case protocol == sensor.TLS:
		host, more := sensor.ServerName(first)
		if s.chunk.Host = cmp.Or(host, s.chunk.Host); !more || len(first) > maxOpening {
			s.end(t)
		}
	case protocol == sensor.Other || len(data) == 0:
		s.end(t)
	case protocol == sensor.Undecided:
	case !bytes.HasPrefix(first, []byte("CONNECT ")):
		s.state, s.pending[1] = relaying, nil
		s.relay(t, first, true)
	default:
		// A tunnel through a proxy of the user's: what counts is what goes through it.
		if head, rest, ok := bytes.Cut(first, []byte("\r\n\r\n")); ok {
			authority, _, _ := bytes.Cut(head[len("CONNECT "):], []byte(" "))
			s.chunk.Host, _, _ = net.SplitHostPort(string(authority))
			if s.pending[1] = nil; len(rest) > 0 {
				s.decide(t, rest)
			}
		} else if len(first) > maxOpening {
			s.end(t)
		}
	}
}

// splitDNS cuts a TCP stream into DNS messages, each of which has its length in front.
func (s *stream) splitDNS(t *thread, data []byte, written bool) {
	buf := append(s.pending[direction(written)], data...)
	for len(buf) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(buf))
		if len(buf) < end {
			break
		}
		t.lookup(buf[2:end])
		buf = buf[end:]
	}
	s.pending[direction(written)] = buf
}

// end stops reading. It closes the stream's chunks, or says that it was TLS.
func (s *stream) end(t *thread) {
	s.release(t)
	switch {
	case s.state == relaying:
		for _, written := range []bool{true, false} {
			if c := s.chunk; s.lost[direction(written)] {
				c.Out, c.Lost = written == (c.Via == event.ViaTCP), true
				t.tracer.out.addChunk(c)
			}
		}
		c := s.chunk
		c.Closed = true
		t.tracer.out.addChunk(c)
	case s.state == opening && sensor.Sniff(s.pending[1]) == sensor.TLS:
		t.emit(s.unread(t))
	}
	s.state, s.pending = ignored, [2][]byte{}
}

func (s *stream) unread(t *thread) *event.Raw {
	e := &event.Raw{
		Kind: event.Gap, Op: event.Unread, Target: s.peer.String(), Host: s.chunk.Host, Socket: s.chunk.Socket, Local: s.chunk.Local,
		Reason: t.process.exe + " speaks TLS, which only the proxy can read without privilege",
		Remedy: "record with --tap proxy, or with --sudo",
	}
	if e.Host != "" {
		e.Target = net.JoinHostPort(e.Host, strconv.Itoa(int(s.peer.Port())))
	}
	if t.tracer.Proxy.IsValid() {
		e.Reason = t.process.exe + " speaks TLS, and went round the run's proxy"
		e.Remedy = "make it honour HTTPS_PROXY and keep the host out of NO_PROXY, or record with --sudo"
	}
	return e
}
