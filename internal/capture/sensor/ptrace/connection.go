//go:build linux

package ptrace

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A watchedFile is an open socket, or a standard stream of an MCP server. Like the
// kernel's open file description, it is shared by every descriptor that refers to it.
type watchedFile struct {
	link  string // as /proc shows it: "socket:[N]"
	inode int64
	proto string // "" for a standard stream
	refs  int    // how many watched descriptors refer to it, in all processes
	// isStdin marks a server's standard input. The server can still respond after
	// that is closed, so closing it does not end the stream.
	isStdin bool

	connection
}

// A connection is the state of a watchedFile since it was last connected.
type connection struct {
	target         string         // the peer; "" if it is not connected
	peer           netip.AddrPort // the same, for TCP and UDP
	local          string
	pid            int // the process that connected or accepted
	sent, received int64
	meter          sensor.TrafficMeter
	handshake      *handshake // nil unless its outcome is unknown
	sentDatagram   bool       // it has sent any datagram
	sentDNS        bool       // it has sent a datagram to a name server
	stream         *stream    // nil unless its bytes are inspected
}

func (f *watchedFile) newEvent(op event.Op, target string) *event.Raw {
	return &event.Raw{Kind: event.Net, Op: op, Target: target, Proto: f.proto, Socket: f.inode, Local: f.local}
}

// isCounted reports whether f is a kind of socket whose bytes are counted.
func (f *watchedFile) isCounted() bool { return f.isIP() || f.proto == "unix" }

func (f *watchedFile) isIP() bool { return f.proto == "tcp" || f.proto == "udp" }

// disconnect reports the end of f's connection, if it has one.
func (f *watchedFile) disconnect(events *emitter, errno string) {
	f.releaseHandshake()
	if f.stream != nil && !f.isStdin {
		f.stream.end(events)
	}
	if f.target != "" {
		e := f.newEvent(event.Close, f.target)
		e.Sent, e.Received, e.Error = f.sent, f.received, errno
		events.emit(e)
	}
	f.connection = connection{}
}

// checkHandshake ends f's connection if a call's result shows that the TCP
// handshake failed.
func (f *watchedFile) checkHandshake(events *emitter, result int64) {
	if isHandshakeError(unix.Errno(-result)) && f.proto == "tcp" && f.sent == 0 && f.received == 0 {
		f.disconnect(events, sensor.Errno(result))
	}
}
