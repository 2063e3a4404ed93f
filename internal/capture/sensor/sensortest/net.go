//go:build linux

package sensortest

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// Each of these has a network namespace of its own, with nothing but loopback.
var netCases = map[string]testCase{
	"tcp4":        {main: register("tcp4", func(a *actor) { overTCP(a, "127.0.0.1:8000") }), ownNamespaces: true},
	"tcp6":        {main: register("tcp6", func(a *actor) { overTCP(a, "[::1]:8000") }), ownNamespaces: true},
	"udp4":        {main: register("udp4", func(a *actor) { overUDP(a, "127.0.0.1:8000") }), ownNamespaces: true},
	"udp6":        {main: register("udp6", func(a *actor) { overUDP(a, "[::1]:8000") }), ownNamespaces: true},
	"tcp-refused": {main: register("tcp-refused", refusedConnects), ownNamespaces: true},
	"tcp-shared":  {main: register("tcp-shared", sharedConnection), ownNamespaces: true},
	"tcp-reused":  {main: register("tcp-reused", reusedSocket), ownNamespaces: true},
	"udp4-bytes":  {main: register("udp4-bytes", func(a *actor) { countDatagrams(a, "127.0.0.1:8000") }), ownNamespaces: true},
	"udp6-bytes":  {main: register("udp6-bytes", func(a *actor) { countDatagrams(a, "[::1]:8000") }), ownNamespaces: true},
	"tcp-unasked": {main: register("tcp-unasked", unaskedHandshakes), ownNamespaces: true},
	"tcp-passed":  {main: register("tcp-passed", passedHandshake), ownNamespaces: true},
	"tcp-silent":  {main: register("tcp-silent", silentClose), ownNamespaces: true},
	"unix":        {main: register("unix", overUnix), ownNamespaces: true},
	"dns":         {main: register("dns", lookUp), ownNamespaces: true},
}

func sockaddr(address string) unix.Sockaddr {
	ip := netip.MustParseAddrPort(address)
	if ip.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: ip.Addr().As4(), Port: int(ip.Port())}
	}
	return &unix.SockaddrInet6{Addr: ip.Addr().As16(), Port: int(ip.Port())}
}

// socket makes a socket that can reach address, and brings loopback up.
func (a *actor) socket(address string, kind int) int {
	family := unix.AF_INET6
	if netip.MustParseAddrPort(address).Addr().Is4() {
		family = unix.AF_INET
	}
	fd, err := unix.Socket(family, kind, 0)
	a.must(err)
	lo, err := unix.NewIfreq("lo")
	a.must(err)
	lo.SetUint16(unix.IFF_UP)
	a.must(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
	return fd
}

func (a *actor) bound(address string, kind int) int {
	fd := a.socket(address, kind)
	a.must(unix.Bind(fd, sockaddr(address)))
	return fd
}

func (a *actor) local(fd int) string {
	address, err := unix.Getsockname(fd)
	a.must(err)
	if v4, ok := address.(*unix.SockaddrInet4); ok {
		return netip.AddrPortFrom(netip.AddrFrom4(v4.Addr), uint16(v4.Port)).String()
	}
	v6 := address.(*unix.SockaddrInet6)
	return netip.AddrPortFrom(netip.AddrFrom16(v6.Addr).Unmap(), uint16(v6.Port)).String()
}

// socketEvent returns the pattern for an event on a socket.
func (a *actor) socketEvent(fd int, op event.Op, proto, target string) event.Raw {
	var st unix.Stat_t
	a.must(unix.Fstat(fd, &st))
	return event.Raw{Kind: event.Net, Op: op, Proto: proto, Target: target, Socket: int64(st.Ino)}
}

// transfer moves n bytes from one socket to the other.
func (a *actor) transfer(from, to, n int) {
	a.must(errorOf(unix.Write(from, make([]byte, n))))
	a.must(errorOf(unix.Poll([]unix.PollFd{{Fd: int32(to), Events: unix.POLLIN}}, -1)))
	_, _, err := unix.Recvfrom(to, make([]byte, n), unix.MSG_WAITALL)
	a.must(err)
}

func (a *actor) closeSocket(fd int, proto, target string, sent, received int64) {
	e := a.socketEvent(fd, event.Close, proto, target)
	e.Sent, e.Received = sent, received
	a.succeeded(unix.Close(fd), e)
}

// pair connects a new client to a listener, and accepts it.
func (a *actor) pair(listener int, address string, flags int) (client, server int) {
	client = a.socket(address, unix.SOCK_STREAM|flags)
	if err := unix.Connect(client, sockaddr(address)); !errors.Is(err, unix.EINPROGRESS) {
		a.must(err)
	}
	connect := a.socketEvent(client, event.Connect, "tcp", a.local(listener))
	connect.Local = a.local(client)
	server, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	a.succeeded(err, connect, a.socketEvent(server, event.Accept, "tcp", connect.Local))
	return client, server
}

func (a *actor) listen(address string) int {
	fd := a.bound(address, unix.SOCK_STREAM)
	a.succeeded(unix.Listen(fd, 8), a.socketEvent(fd, event.Listen, "tcp", address))
	return fd
}

func overTCP(a *actor, address string) {
	listener := a.listen(address)
	for _, flags := range []int{0, unix.SOCK_NONBLOCK} {
		client, server := a.pair(listener, address, flags)
		peer := a.local(client)
		a.transfer(client, server, 1000)
		a.transfer(server, client, 70)
		a.transfer(client, server, 234)
		a.closeSocket(client, "tcp", address, 1234, 70)
		a.closeSocket(server, "tcp", peer, 70, 1234)
	}
	// The kernel picks the port of a listener that asks for none.
	fd := a.socket(address, unix.SOCK_STREAM)
	a.must(unix.Listen(fd, 1))
	a.expect(a.socketEvent(fd, event.Listen, "tcp", a.local(fd)))
}

// sharedConnection checks that a connection ends with its last descriptor, or with its process.
func sharedConnection(a *actor) {
	const address = "127.0.0.1:8000"
	listener := a.listen(address)
	// An IPv4 address keeps its spelling on an IPv6 socket.
	client, server := a.pair(listener, "[::ffff:127.0.0.1]:8000", 0)
	a.transfer(client, server, 10)
	second, err := unix.Dup(client)
	a.must(err)
	a.must(unix.Close(client))
	a.transfer(second, server, 20)
	a.transfer(server, second, 5)
	a.closeSocket(second, "tcp", address, 30, 5)
	atExit := a.socketEvent(server, event.Close, "tcp", "")
	atExit.Sent, atExit.Received = 5, 30
	a.expect(atExit)
}

// reusedSocket checks that a socket's second peer is recorded as its first was.
func reusedSocket(a *actor) {
	const first, second = "127.0.0.1:8000", "127.0.0.1:8001"
	a.listen(second)
	client, _ := a.pair(a.listen(first), first, 0)
	unspecified := unix.RawSockaddrInet4{Family: unix.AF_UNSPEC}
	a.must(errorOf(call(unix.SYS_CONNECT, uintptr(client), uintptr(unsafe.Pointer(&unspecified)), unsafe.Sizeof(unspecified))))
	a.succeeded(unix.Connect(client, sockaddr(second)), a.socketEvent(client, event.Connect, "tcp", second))
}

func refusedConnects(a *actor) {
	for _, address := range []string{"127.0.0.1:9", "[::1]:9"} {
		fd := a.socket(address, unix.SOCK_STREAM)
		a.failedWith(unix.Connect(fd, sockaddr(address)), unix.ECONNREFUSED, a.socketEvent(fd, event.Connect, "tcp", address))

		fd = a.startConnect(address)
		a.await(fd, unix.POLLOUT)
		// The sensor must leave the error for the program to read.
		if errno, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); unix.Errno(errno) != unix.ECONNREFUSED {
			a.must(errors.Join(fmt.Errorf("got the socket error %d, want ECONNREFUSED", errno), err))
		}
		a.expectFailedHandshake(fd, address, "ECONNREFUSED")
		a.must(unix.Close(fd))
	}
}

func overUDP(a *actor, address string) {
	server := a.bound(address, unix.SOCK_DGRAM)
	for _, send := range []func(fd int) error{
		func(fd int) error { return unix.Sendto(fd, []byte("one"), 0, sockaddr(address)) },
		func(fd int) error { return unix.Sendmsg(fd, []byte("two"), nil, sockaddr(address), 0) },
	} {
		fd := a.socket(address, unix.SOCK_DGRAM)
		a.succeeded(send(fd), a.socketEvent(fd, event.Send, "udp", address))
		a.must(errorOf(unix.Read(server, make([]byte, 8))))
	}
	client := a.socket(address, unix.SOCK_DGRAM)
	a.succeeded(unix.Connect(client, sockaddr(address)), a.socketEvent(client, event.Connect, "udp", address))
	a.must(unix.Connect(server, sockaddr(a.local(client))))
	a.transfer(client, server, 100)
	a.transfer(client, server, 23)
	a.transfer(server, client, 45)
	a.closeSocket(client, "udp", address, 123, 45)
}

func overUnix(a *actor) {
	socket := func(kind int) int {
		fd, err := unix.Socket(unix.AF_UNIX, kind, 0)
		a.must(err)
		return fd
	}
	abstract := fmt.Sprintf("@tattle-%d", os.Getpid())
	for name, target := range map[string]string{a.path("stream"): a.path("stream"), "dir/relative": a.path("dir/relative"), abstract: abstract} {
		listener, client := socket(unix.SOCK_STREAM), socket(unix.SOCK_STREAM)
		a.must(unix.Bind(listener, &unix.SockaddrUnix{Name: name}))
		a.succeeded(unix.Listen(listener, 1), a.socketEvent(listener, event.Listen, "unix", target))
		a.succeeded(unix.Connect(client, &unix.SockaddrUnix{Name: name}), a.socketEvent(client, event.Connect, "unix", target))
		server, _, err := unix.Accept(listener)
		a.succeeded(err, a.socketEvent(server, event.Accept, "unix", ""))
		a.transfer(client, server, 12)
		a.transfer(server, client, 3)
		a.closeSocket(client, "unix", target, 12, 3)
	}
	fd := socket(unix.SOCK_STREAM)
	a.failedWith(unix.Connect(fd, &unix.SockaddrUnix{Name: "missing"}), unix.ENOENT, a.socketEvent(fd, event.Connect, "unix", a.path("missing")))

	log := &unix.SockaddrUnix{Name: a.path("log")}
	a.must(unix.Bind(socket(unix.SOCK_DGRAM), log))
	fd = socket(unix.SOCK_DGRAM)
	a.succeeded(unix.Sendto(fd, []byte("line"), 0, log), a.socketEvent(fd, event.Send, "unix", log.Name))
}

func lookUp(a *actor) {
	address := fmt.Sprintf("127.0.0.1:%d", sensor.DNSPort)
	server := a.bound(address, unix.SOCK_DGRAM)
	ask := func(client int, to unix.Sockaddr, name string, answer dnsmessage.ResourceBody) {
		m := dnsmessage.Message{Questions: []dnsmessage.Question{
			{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET},
		}}
		query, err := m.Pack()
		a.must(err)
		a.must(unix.Sendto(client, query, 0, to))
		_, from, err := unix.Recvfrom(server, make([]byte, 512), 0)
		a.must(err)
		if answer == nil {
			return
		}
		m.Response = true
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}, Body: answer}}
		response, err := m.Pack()
		a.must(err)
		a.must(unix.Sendto(server, response, 0, from))
		_, _, err = unix.Recvfrom(client, make([]byte, 512), 0)
		a.must(err)
	}
	lookup := func(name string, addrs ...string) event.Raw {
		return event.Raw{Kind: event.Net, Op: event.Lookup, Target: name, Addrs: addrs}
	}
	// glibc connects its socket, and musl does not.
	connected, unconnected := a.socket(address, unix.SOCK_DGRAM), a.socket(address, unix.SOCK_DGRAM)
	a.must(unix.Connect(connected, sockaddr(address)))
	ask(connected, nil, "One.Example.", &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}})
	ask(unconnected, sockaddr(address), "two.example.", &dnsmessage.AAAAResource{AAAA: netip.MustParseAddr("2001:db8::2").As16()})
	ask(connected, nil, "unanswered.example.", nil)
	a.expect(lookup("one.example", "192.0.2.1"), lookup("two.example", "2001:db8::2"), lookup("unanswered.example"))
}
