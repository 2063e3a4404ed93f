//go:build linux

package ptrace

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
)

// A socketDecoder turns the calls that create and connect sockets into events, and
// enters the sockets into the process's fdTable.
type socketDecoder struct {
	tracee  *tracee
	mem     *memory
	events  *emitter
	fds     *fdTable
	streams *streamFactory
}

func socketSyscalls() []syscallSpec[socketDecoder] {
	type decoder = socketDecoder
	ifRecordedFamily := seccomp.Sequence(seccomp.IfEqual(0, unix.AF_UNIX, trace), seccomp.IfEqual(0, unix.AF_INET, trace), seccomp.IfEqual(0, unix.AF_INET6, trace))
	return []syscallSpec[decoder]{
		{"socket", ifRecordedFamily, (*decoder).socket},
		{"connect", trace, (*decoder).connect},
		{"listen", trace, (*decoder).listen},
		{"accept", trace, func(d *decoder, _ args) exitHandler { return d.accept(0) }},
		{"accept4", trace, func(d *decoder, a args) exitHandler { return d.accept(a[3]) }},
		{"getsockopt", seccomp.IfEqual(2, unix.SO_ERROR, traceIfSocket(0)), (*decoder).getsockopt},
	}
}

// find returns the socket behind a descriptor, watched or not, or nil if it is no socket.
func (d *socketDecoder) find(fd int) *watchedFile {
	link, _ := d.tracee.LocalFDPath(fd)
	if f := d.fds.watched[fd]; f != nil && f.link == link && f.isCounted() {
		return f
	}
	number, ok := strings.CutPrefix(link, "socket:[")
	if !ok {
		return nil
	}
	f := &watchedFile{link: link}
	f.inode, _ = strconv.ParseInt(strings.TrimSuffix(number, "]"), 10, 64)
	// The kernel's protocol names are TCP, MPTCPv6, UNIX-STREAM, PING and the like.
	var buf [32]byte
	n, _ := unix.Getxattr(d.tracee.FDLink(fd), "system.sockprotoname", buf[:])
	f.proto = strings.ToLower(strings.TrimRight(string(buf[:max(n, 0)]), "\x00"))
	for _, suffix := range []string{"v6", "-stream"} {
		f.proto = strings.TrimSuffix(f.proto, suffix)
	}
	if f.proto == "mptcp" {
		f.proto = "tcp"
	}
	return f
}

// addressEvent returns an event whose Target is an address, with the path of a Unix
// socket resolved.
func (d *socketDecoder) addressEvent(f *watchedFile, op event.Op, to sensor.Address) *event.Raw {
	e := f.newEvent(op, to.String())
	if to.Path != "" && to.Path[0] != '@' {
		file := d.tracee.fileEvent(op, &caller.Path{DirFD: unix.AT_FDCWD, Text: to.Path, Follow: true})
		e.Target, e.Typed, e.Inferred = file.Target, file.Typed, true
	}
	return e
}

// watchNew moves a socket that the current call is about to return into the socket
// range, and watches it.
func (d *socketDecoder) watchNew(fd int, f *watchedFile, sockFlags uint64) {
	if f.isCounted() {
		d.tracee.moveToSocketRange(fd, sockFlags&unix.SOCK_CLOEXEC != 0, func(fd int) { d.fds.watch(fd, f) })
	}
}

func (d *socketDecoder) socket(a args) exitHandler {
	if family := cInt(a[0]); family != unix.AF_INET && family != unix.AF_INET6 && family != unix.AF_UNIX {
		return nil
	}
	return func(result int64) {
		if result < 0 {
			return
		}
		if f := d.find(int(result)); f != nil {
			d.watchNew(int(result), f, a[1])
		}
	}
}

func (d *socketDecoder) connect(a args) exitHandler {
	fd, to := cInt(a[0]), d.mem.sockaddr(a[1], a[2])
	f := d.find(fd)
	switch {
	case f == nil:
		return nil
	case to == sensor.Address{}:
		// Connecting to AF_UNSPEC disconnects a socket, which can then connect again.
		return func(result int64) {
			if result == 0 {
				f.disconnect(d.events, "")
			}
		}
	}
	e := d.addressEvent(f, event.Connect, to)
	return func(result int64) { d.reportConnect(fd, f, to, e, result) }
}

// reportConnect reports an attempt to connect. One that is still in progress counts
// as a success. If it fails later, its close event has the error.
func (d *socketDecoder) reportConnect(fd int, f *watchedFile, to sensor.Address, e *event.Raw, result int64) {
	errno := unix.Errno(-result)
	if !f.isIP() {
		if result == 0 && f.isCounted() {
			d.startConnection(fd, f, connection{target: e.Target})
		}
		d.events.emitResult(e, result)
		return
	}
	// A program may call connect again to learn the outcome of its first call.
	repeated := f.proto == "tcp" && f.peer.IsValid()
	if result < 0 && errno != unix.EINPROGRESS && errno != unix.EINTR && !sensor.Interrupted(result) {
		if repeated {
			f.checkHandshake(d.events, result)
		} else {
			d.events.emitResult(e, result)
		}
		return
	}
	// Prefer the kernel's peer address, if it has one yet, to the caller's.
	local, peer := d.addresses(fd, f)
	pending := peer.IP.Port() == 0
	if pending {
		peer = to
	}
	if repeated && peer.IP == f.peer && local.String() == f.local {
		return
	}
	d.startConnection(fd, f, connection{target: peer.String(), peer: peer.IP, local: local.String()})
	if result < 0 && pending && f.refs > 0 && d.events.out.recording && !d.events.out.closed {
		f.handshake = watchHandshake(f.pid, fd)
	}
	f.stream, e.Target, e.Local = d.streams.forClient(d.events.process.pid, f), f.target, f.local
	d.events.emit(e)
}

// startConnection gives f a new connection, and ends the previous one, which a
// datagram socket may have.
func (d *socketDecoder) startConnection(fd int, f *watchedFile, next connection) {
	f.disconnect(d.events, "")
	f.connection, f.pid = next, d.events.process.pid
	if f.refs == 0 && !d.tracee.dead {
		d.fds.watch(fd, f) // it was inherited from outside the run, or passed over a Unix socket
	}
}

// reportDestination reports a message that was sent to a named destination. It returns
// true if the event has the message's bytes, which are then not the connection's.
func (d *socketDecoder) reportDestination(fd int, f *watchedFile, m message, result int64) bool {
	switch to := m.address; {
	case to == sensor.Address{} || result == -int64(unix.EAGAIN):
	case f.proto == "tcp" && f.peer.IsValid(): // the kernel ignores the address
	case f.proto == "tcp": // TCP Fast Open
		d.reportConnect(fd, f, to, f.newEvent(event.Connect, to.String()), result)
	default:
		e := d.addressEvent(f, event.Send, to)
		if e.Sent = int64(m.size); f.proto == "udp" && f.refs == 0 {
			e.Detail = event.DetailRepliesUnseen // reads stop only on a watched descriptor
		}
		d.events.emitResult(e, result)
		return true
	}
	return false
}

// getsockopt handles SO_ERROR, by which a program learns that its non-blocking
// connect has failed.
func (d *socketDecoder) getsockopt(a args) exitHandler {
	f := d.fds.watched[cInt(a[0])]
	if f == nil || cInt(a[1]) != unix.SOL_SOCKET || cInt(a[2]) != unix.SO_ERROR {
		return nil
	}
	return func(result int64) {
		if result == 0 {
			f.checkHandshake(d.events, -int64(d.mem.Uint32(a[3])))
		}
	}
}

func (d *socketDecoder) listen(a args) exitHandler {
	return func(result int64) {
		if f := d.find(cInt(a[0])); f != nil {
			local, _ := d.addresses(cInt(a[0]), f)
			d.events.emitResult(d.addressEvent(f, event.Listen, local), result)
		}
	}
}

func (d *socketDecoder) accept(flags uint64) exitHandler {
	return func(result int64) {
		if result < 0 {
			return
		}
		fd := int(result)
		f := d.find(fd)
		if f == nil {
			return
		}
		local, peer := d.addresses(fd, f)
		if f.proto == "unix" {
			peer = local // the client has no address, so the listener's is recorded
		} else {
			f.peer, f.local = peer.IP, local.String()
		}
		e := d.addressEvent(f, event.Accept, peer)
		f.target, f.pid = e.Target, d.events.process.pid
		d.events.emit(e)
		d.watchNew(fd, f, flags)
	}
}
