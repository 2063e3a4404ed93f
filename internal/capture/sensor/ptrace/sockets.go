//go:build linux

package ptrace

import (
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A channel is an open socket, or a standard stream of an MCP server.
type channel struct {
	link    string // as /proc shows it: "socket:[N]"
	inode   int64
	proto   string // "" for a standard stream
	holders int    // how many watched descriptors lead to it, in all processes
	// isInput marks a server's standard input. Answers can follow its end, so it does not end the stream.
	isInput bool

	connection
}

// A connection is what a channel has done since it was connected.
type connection struct {
	target         string         // set once it is connected
	peer           netip.AddrPort // the same, for TCP and UDP
	local          string
	sent, received int64
	askedDNS       bool    // it has sent a datagram to a name server
	stream         *stream // reads the conversation
}

func (c *channel) event(op event.Op, target string) *event.Raw {
	return &event.Raw{Kind: event.Net, Op: op, Target: target, Proto: c.proto, Socket: c.inode, Local: c.local}
}

// counted reports whether a channel's bytes are counted, and so whether it is watched.
func (c *channel) counted() bool { return c.overIP() || c.proto == "unix" }

func (c *channel) overIP() bool { return c.proto == "tcp" || c.proto == "udp" }

// socket returns the socket behind a descriptor, or nil.
func (t *thread) socket(fd int) *channel {
	link, _ := t.pathOf(fd)
	if c := t.process.watched[fd]; c != nil && c.link == link && c.counted() {
		return c
	}
	number, ok := strings.CutPrefix(link, "socket:[")
	if !ok {
		return nil
	}
	c := &channel{link: link}
	c.inode, _ = strconv.ParseInt(strings.TrimSuffix(number, "]"), 10, 64)
	// The kernel's names are TCP, MPTCPv6, UNIX-STREAM, PING and the like.
	var buf [32]byte
	n, _ := unix.Getxattr(t.descriptor(fd), "system.sockprotoname", buf[:])
	c.proto = strings.ToLower(strings.TrimRight(string(buf[:max(n, 0)]), "\x00"))
	for _, suffix := range []string{"v6", "-stream"} {
		c.proto = strings.TrimSuffix(c.proto, suffix)
	}
	if c.proto == "mptcp" {
		c.proto = "tcp"
	}
	return c
}

// address reads a struct sockaddr.
func (t *thread) address(addr, size uint64) sensor.Address {
	if addr == 0 {
		return sensor.Address{}
	}
	return sensor.ParseAddress(t.read(addr, int(min(uint32(size), unix.SizeofSockaddrAny))))
}

// addressed returns an event whose Target is an address that t gave.
func (t *thread) addressed(c *channel, op event.Op, to sensor.Address) *event.Raw {
	e := c.event(op, to.String())
	if to.Path != "" && to.Path[0] != '@' {
		file := t.inferred(op, name{unix.AT_FDCWD, to.Path, true})
		e.Target, e.Typed, e.Inferred = file.Target, file.Typed, true
	}
	return e
}

func socket(t *thread, a args) finish {
	if family := integer(a[0]); family != unix.AF_INET && family != unix.AF_INET6 && family != unix.AF_UNIX {
		return nil
	}
	return func(result int64) {
		if result < 0 {
			return
		}
		if c := t.socket(int(result)); c != nil && c.counted() {
			t.settle(int(result), c, a[1]&unix.SOCK_CLOEXEC != 0)
		}
	}
}

func connect(t *thread, a args) finish {
	fd, to := integer(a[0]), t.address(a[1], a[2])
	c := t.socket(fd)
	switch {
	case c == nil:
		return nil
	case to == sensor.Address{}:
		// AF_UNSPEC takes a socket's peer away, after which it can have another.
		return func(result int64) {
			if result == 0 {
				t.hangUp(c, "")
			}
		}
	}
	e := t.addressed(c, event.Connect, to)
	return func(result int64) { t.connected(fd, c, to, e, result) }
}

// connected reports an attempt to connect. One that is still under way counts as
// made; should it fail after all, its close says why.
func (t *thread) connected(fd int, c *channel, to sensor.Address, e *event.Raw, result int64) {
	errno := unix.Errno(-result)
	if !c.overIP() {
		if result == 0 && c.counted() {
			t.begin(fd, c, connection{target: e.Target})
		}
		t.onResult(e)(result)
		return
	}
	// A program may call again to ask how its first call went.
	again := c.proto == "tcp" && c.peer.IsValid()
	if result < 0 && errno != unix.EINPROGRESS && errno != unix.EINTR && !sensor.Interrupted(result) {
		if again {
			t.failed(c, result)
		} else {
			t.onResult(e)(result)
		}
		return
	}
	// The kernel's word, where it has one yet, is better than the caller's.
	local, peer := t.ends(fd, c)
	if peer.IP.Port() == 0 {
		peer = to
	}
	if again && peer.IP == c.peer && local.String() == c.local {
		return
	}
	t.begin(fd, c, connection{target: peer.String(), peer: peer.IP, local: local.String()})
	c.stream, e.Target, e.Local = t.clientStream(c), c.target, c.local
	t.emit(e)
}

// begin gives a channel a new connection. A datagram socket may have had another.
func (t *thread) begin(fd int, c *channel, next connection) {
	t.hangUp(c, "")
	c.connection = next
	if c.holders == 0 && !t.dead {
		t.watch(fd, c) // it was made outside the run, or passed along
	}
}

// failed ends a connection if result shows that it never came about.
func (t *thread) failed(c *channel, result int64) {
	switch unix.Errno(-result) {
	case unix.ECONNREFUSED, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.ENETUNREACH:
		if c.proto == "tcp" && c.sent == 0 && c.received == 0 {
			t.hangUp(c, sensor.Errno(result))
		}
	}
}

// getsockopt is how a program learns that its non-blocking connect has failed.
func getsockopt(t *thread, a args) finish {
	c := t.process.watched[integer(a[0])]
	if c == nil || integer(a[1]) != unix.SOL_SOCKET || integer(a[2]) != unix.SO_ERROR {
		return nil
	}
	return func(result int64) {
		if result == 0 {
			t.failed(c, -int64(t.number(a[3])))
		}
	}
}

// hangUp reports the end of a channel's connection, if it has one.
func (t *thread) hangUp(c *channel, failure string) {
	if c.stream != nil && !c.isInput {
		c.stream.end(t)
	}
	if c.target != "" {
		e := c.event(event.Close, c.target)
		e.Sent, e.Received, e.Error = c.sent, c.received, failure
		t.emit(e)
	}
	c.connection = connection{}
}

func listen(t *thread, a args) finish {
	return func(result int64) {
		if c := t.socket(integer(a[0])); c != nil {
			local, _ := t.ends(integer(a[0]), c)
			t.onResult(t.addressed(c, event.Listen, local))(result)
		}
	}
}

func (t *thread) accept(flags uint64) finish {
	return func(result int64) {
		if result < 0 {
			return
		}
		fd := int(result)
		c := t.socket(fd)
		if c == nil {
			return
		}
		local, peer := t.ends(fd, c)
		if c.proto == "unix" {
			peer = local // the client has no address, so the listener's stands in
		} else {
			c.peer, c.local = peer.IP, local.String()
		}
		e := t.addressed(c, event.Accept, peer)
		c.target = e.Target
		t.emit(e)
		if c.counted() {
			t.settle(fd, c, flags&unix.SOCK_CLOEXEC != 0)
		}
	}
}
