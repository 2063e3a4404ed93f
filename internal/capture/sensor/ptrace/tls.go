//go:build linux

package ptrace

import (
	"cmp"
	"net"

	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
)

// maxTLSDepth allows TLS to a server inside TLS to the user's own proxy.
const maxTLSDepth = 2

// A decryption connects a stream of TLS to the stream of its plaintext.
type decryption struct {
	conn      *tlskeys.Conn
	plaintext *stream
	events    *emitter // of the process whose call is being handled
}

// startTLS starts to decrypt a stream whose sniffed bytes are a ClientHello, if the server
// is listed. name is the server name in the ClientHello, or "".
func (s *stream) startTLS(events *emitter, name string) {
	hello := s.sniffed
	s.template.Host, s.sniffed = cmp.Or(name, s.template.Host), nil
	if !s.factory.hosts.Match(name, s.server) || s.depth == maxTLSDepth {
		s.reportUnread(events, tlskeys.ErrNotListed)
		s.end(events)
		return
	}
	d := &decryption{plaintext: s.factory.newStream(s.template.PID, sniffing, event.ViaTLS)}
	inner := d.plaintext
	inner.template.Socket, inner.template.Local, inner.template.Host = s.template.Socket, s.template.Local, s.template.Host
	inner.server, inner.depth = s.server, s.depth+1
	d.conn = tlskeys.NewConn(func(written bool, data []byte) { inner.feed(d.events, data, written) })
	s.state, s.tls = decrypting, d
	s.decrypt(events, hello, true)
}

// decrypt passes TLS bytes on. The thread that moved them is still stopped, so its
// connection's keys are still in its memory.
func (s *stream) decrypt(events *emitter, data []byte, written bool) {
	conn := s.tls.conn
	s.tls.events, s.tls.plaintext.buffer = events, s.buffer
	if len(data) == 0 {
		conn.Lose()
	}
	conn.Feed(written, data)
	for sample := conn.Sample(); sample != nil; sample = conn.Sample() {
		memory := tlskeys.OpenMemory(events.process.pid)
		conn.AddKeys(s.factory.keys.Search(memory, sample, s.buffer))
		memory.Close()
	}
	if conn.Err() != nil || s.tls.plaintext.state == ignored {
		s.end(events)
	}
}

func (s *stream) endTLS(events *emitter) {
	err := s.tls.conn.Close()
	s.tls.plaintext.end(events)
	if err != nil {
		s.reportUnread(events, err)
	}
}

// reportUnread emits a gap for the stream.
func (s *stream) reportUnread(events *emitter, why *tlskeys.Error) {
	address, port, _ := net.SplitHostPort(s.server)
	gap := &event.Raw{
		Kind: event.Gap, Op: event.Unread, Target: net.JoinHostPort(cmp.Or(s.template.Host, address), port),
		Host: s.template.Host, Socket: s.template.Socket, Local: s.template.Local, Count: 1,
		Reason: "a connection was not decrypted: " + event.Escape(events.process.exe) + " " + why.Reason, Remedy: why.Remedy,
	}
	if s.factory.hosts.Match(s.template.Host, s.server) {
		gap.Provider = tlskeys.UnknownProvider
	}
	events.emit(gap)
}
