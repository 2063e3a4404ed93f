//go:build linux

package ptrace

import (
	"bytes"
	"cmp"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
)

// A transferDecoder handles reads and writes on watched descriptors. It counts
// their bytes, finds DNS in datagrams, and feeds streams.
type transferDecoder struct {
	tracee  *tracee
	mem     *memory
	events  *emitter
	fds     *fdTable
	streams *streamFactory
	sockets *socketDecoder
}

const (
	// minStdinRead is the smallest read of standard input that stops. MCP servers read
	// a buffer at a time, whereas a shell's `read` takes single bytes.
	minStdinRead = 256
	// noFlags is the index of the MSG_ flags argument in a call that has none.
	noFlags = -1
)

func transferSyscalls() []syscallSpec[transferDecoder] {
	type decoder = transferDecoder
	type handler = func(*decoder, args) exitHandler
	receive := func(l layout, flagsArg int) handler {
		return func(d *decoder, a args) exitHandler { return d.receive(a, l, flagsArg) }
	}
	send := func(l layout) handler { return func(d *decoder, a args) exitHandler { return d.send(a, l) } }
	sendmsg := func(l layout) handler { return func(d *decoder, a args) exitHandler { return d.sendmsg(a, l) } }
	write := func(l layout) handler { return func(d *decoder, a args) exitHandler { return d.write(a, l) } }
	ifSocket := traceIfSocket(0)
	ifSocketOrStdin := seccomp.Sequence(ifSocket, seccomp.IfEqual(0, 0, trace))
	return []syscallSpec[decoder]{
		{"read", seccomp.Sequence(ifSocket, seccomp.IfEqual(0, 0, seccomp.IfAtLeast(2, minStdinRead, trace))), receive(bufferLayout, noFlags)},
		{"write", ifSocket, write(bufferLayout)},
		{"readv", ifSocketOrStdin, receive(iovecLayout, noFlags)},
		{"writev", ifSocket, write(iovecLayout)},
		{"preadv2", ifSocketOrStdin, receive(iovecLayout, noFlags)},
		{"pwritev2", ifSocket, write(iovecLayout)},
		{"recv", ifSocketOrStdin, receive(bufferLayout, 3)},
		{"send", ifSocket, write(bufferLayout)},
		{"recvfrom", ifSocketOrStdin, receive(recvfromLayout, 3)},
		{"sendto", seccomp.Sequence(ifSocket, seccomp.IfAtLeast(5, 1, trace)), send(sendtoLayout)},
		{"recvmsg", ifSocketOrStdin, receive(msghdrLayout, 2)},
		{"sendmsg", trace, sendmsg(msghdrLayout)}, // its address is in memory, which the filter cannot read
		{"recvmmsg", ifSocket, receive(mmsghdrLayout, 3)},
		{"recvmmsg_time64", ifSocket, receive(mmsghdrLayout, 3)},
		{"sendmmsg", trace, sendmsg(mmsghdrLayout)},
		{"sendfile", ifSocket, write(spliceLayout)},
		{"sendfile64", ifSocket, write(spliceLayout)},
		{"splice", seccomp.Sequence(ifSocket, traceIfSocket(2)), (*decoder).splice},
	}
}

// receive handles a call that reads from its first argument.
func (d *transferDecoder) receive(a args, messages layout, flagsArg int) exitHandler {
	if flagsArg != noFlags && a[flagsArg]&(unix.MSG_PEEK|unix.MSG_ERRQUEUE) != 0 {
		return nil
	}
	f := d.fds.watched[cInt(a[0])]
	if f == nil {
		if cInt(a[0]) == 0 {
			return d.checkStdin(a, messages)
		}
		return nil
	}
	return func(result int64) {
		if result <= 0 {
			f.checkHandshake(d.events, result)
			return
		}
		for _, m := range messages(d.mem, a, int(result)) {
			if f.proto == "udp" && f.peer.Port() == 0 {
				e := f.newEvent(event.Receive, m.address.String())
				e.Received = int64(m.size)
				d.events.emit(e)
			} else {
				f.received += int64(m.size)
			}
			d.inspect(f, m, false)
		}
	}
}

// send handles a call that writes to its first argument, and may name a destination.
func (d *transferDecoder) send(a args, messages layout) exitHandler {
	fd := cInt(a[0])
	f := d.fds.watched[fd]
	// An unwatched socket matters only if the call names a destination.
	if f == nil && messages(d.mem, a, 0)[0].address != (sensor.Address{}) {
		f = d.sockets.find(fd)
	}
	if f == nil {
		return nil
	}
	s := f.stream
	s.beginWrite()
	return func(result int64) {
		for _, m := range messages(d.mem, a, int(max(result, 0))) {
			if !d.sockets.reportDestination(fd, f, m, result) {
				f.sent += int64(m.size)
			}
			d.inspect(f, m, true)
		}
		s.endWrite(d.events)
		f.checkHandshake(d.events, result)
	}
}

// sendmsg is send for a call that can also pass descriptors over a Unix socket. A socket that
// was passed outlives the sender's close, so its pending error is left to the receiver.
func (d *transferDecoder) sendmsg(a args, messages layout) exitHandler {
	if f := d.fds.watched[cInt(a[0])]; f == nil || !f.isIP() {
		for _, f := range d.fds.watched {
			f.releaseHandshake()
		}
	}
	return d.send(a, messages)
}

// write is send for a call that cannot name a destination.
func (d *transferDecoder) write(a args, messages layout) exitHandler {
	if d.fds.watched[cInt(a[0])] == nil {
		return nil
	}
	return d.send(a, messages)
}

// splice reads from its first argument, and writes to its third.
func (d *transferDecoder) splice(a args) exitHandler {
	if d.fds.watched[cInt(a[2])] == nil {
		return d.receive(a, spliceLayout, noFlags)
	}
	return d.send(args{a[2]}, spliceLayout)
}

// inspect passes a message's bytes on if they are of interest.
func (d *transferDecoder) inspect(f *watchedFile, m message, written bool) {
	if m.size > 0 {
		f.releaseHandshake()
	}
	if f.proto == "udp" {
		d.checkDNS(f, m, written)
		d.checkQUIC(f, m, written)
	}
	if s := f.stream; s != nil && s.wants(written) {
		if len(m.iovecs) > 0 {
			s.buffer = uint64(m.iovecs[0].Base)
		}
		for piece := range m.pieces(d.mem) {
			if s.feed(d.events, piece, written); !s.wants(written) {
				break
			}
		}
	}
}

// checkDNS emits a lookup for a datagram to or from a name server.
func (d *transferDecoder) checkDNS(f *watchedFile, m message, written bool) {
	peer := m.address.IP
	if !peer.IsValid() {
		peer = f.peer
	}
	// A program can receive a response without asking for the sender's address.
	if peer.Port() != sensor.DNSPort && (peer.IsValid() || !f.sentDNS) {
		return
	}
	f.sentDNS = f.sentDNS || written
	d.events.emitLookup(m.prefix(d.mem, maxCopy))
}

// checkQUIC emits a gap if a socket's first datagram is a QUIC Initial packet (RFC 9000,
// sections 14.1 and 17.2.2), because no tap reads QUIC.
func (d *transferDecoder) checkQUIC(f *watchedFile, m message, written bool) {
	if !written || m.size == 0 || f.sentDatagram {
		return
	}
	if f.sentDatagram = true; m.size < 1200 || d.streams.noTap {
		return
	}
	if start := m.prefix(d.mem, 5); len(start) == 5 && start[0]&0xb0 == 0x80 && string(start[1:]) == "\x00\x00\x00\x01" {
		d.events.emit(&event.Raw{
			Kind: event.Gap, Op: event.Unread, Target: cmp.Or(f.target, m.address.String()), Socket: f.inode, Count: 1,
			Reason: "a connection was not decrypted: " + event.Escape(d.events.process.exe) + " speaks QUIC, which no tap reads",
			Remedy: "turn HTTP/3 off in that program",
		})
	}
}

// checkStdin inspects a program's first read of its standard input. If that is
// JSON-RPC, the program is an MCP server, and its standard input and output are
// watched from then on.
func (d *transferDecoder) checkStdin(a args, messages layout) exitHandler {
	if d.fds.stdinChecked || d.streams.noTap {
		return nil
	}
	return func(result int64) {
		if result <= 0 {
			return
		}
		d.fds.stdinChecked = true
		m := messages(d.mem, a, int(result))[0]
		first := m.prefix(d.mem, maxSniffed)
		if !bytes.HasPrefix(first, []byte("{")) || !bytes.Contains(first, []byte(`"jsonrpc"`)) {
			return
		}
		// A program that reads JSON-RPC from a file is not a server.
		input, _ := caller.ReadLink(d.tracee.FDLink(0))
		output, _ := caller.ReadLink(d.tracee.FDLink(1))
		if input == "" || input[0] == '/' {
			return
		}
		s := d.streams.newStream(d.events.process.pid, capturing, event.ViaStdio)
		stdin := &watchedFile{link: input, isStdin: true, connection: connection{stream: s}}
		d.fds.watch(0, stdin)
		d.fds.watch(1, &watchedFile{link: output, connection: connection{stream: s}})
		d.inspect(stdin, m, false)
	}
}
