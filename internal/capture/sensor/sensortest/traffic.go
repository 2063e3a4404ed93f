//go:build linux

package sensortest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// datagram returns the pattern for a send or a receive of n bytes.
func (a *actor) datagram(fd int, op event.Op, peer string, n int64) event.Raw {
	e := a.socketEvent(fd, op, "udp", peer)
	if op == event.Send {
		e.Sent = n
	} else {
		e.Received = n
	}
	return e
}

// countDatagrams checks that each byte of a datagram is in exactly one event.
func countDatagrams(a *actor, address string) {
	server, client := a.bound(address, unix.SOCK_DGRAM), a.socket(address, unix.SOCK_DGRAM)
	buffer := make([]byte, 512)
	a.succeeded(unix.Sendto(client, buffer[:100], 0, sockaddr(address)), a.datagram(client, event.Send, address, 100))
	_, _, err := unix.Recvfrom(server, buffer, unix.MSG_PEEK)
	a.must(err)
	_, from, err := unix.Recvfrom(server, buffer, 0)
	a.succeeded(err, a.datagram(server, event.Receive, "", 100))
	a.sendExpectation(expectation{Event: a.datagram(server, event.Receive, "", 100), Never: true})

	for _, n := range []int{11, 12, 13} {
		a.must(unix.Sendmsg(server, buffer[:n], nil, from, 0))
	}
	_, _, err = unix.Recvfrom(client, buffer, 0)
	a.succeeded(err, a.datagram(client, event.Receive, address, 11))
	_, _, _, _, err = unix.Recvmsg(client, buffer, nil, 0)
	a.succeeded(err, a.datagram(client, event.Receive, address, 12))
	a.succeeded(errorOf(unix.Read(client, buffer)), a.datagram(client, event.Receive, "", 13))

	// The result of sendmmsg is a number of messages.
	var name unix.RawSockaddrAny
	size := uint32(unix.SizeofSockaddrAny)
	a.must(errorOf(call(unix.SYS_GETSOCKNAME, uintptr(server), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size)))))
	var messages [2]struct {
		unix.Msghdr
		sent uint32
	}
	for i := range messages {
		data := &unix.Iovec{Base: &buffer[0]}
		data.SetLen(40 + i)
		messages[i].Msghdr = unix.Msghdr{Name: (*byte)(unsafe.Pointer(&name)), Namelen: size, Iov: data, Iovlen: 1}
	}
	a.succeeded(errorOf(call(unix.SYS_SENDMMSG, uintptr(client), uintptr(unsafe.Pointer(&messages)), 2)),
		a.datagram(client, event.Send, address, 40), a.datagram(client, event.Send, address, 41))

	// On a connected socket, a send that names its destination is not in the close's total too.
	a.must(unix.Connect(client, sockaddr(address)))
	a.succeeded(unix.Sendto(client, buffer[:7], 0, sockaddr(address)), a.datagram(client, event.Send, address, 7))
	a.must(errorOf(unix.Write(client, buffer[:5])))
	a.must(unix.Sendto(server, buffer[:9], 0, from))
	_, _, err = unix.Recvfrom(client, buffer, 0)
	a.must(err)
	a.sendExpectation(expectation{Event: a.datagram(client, event.Receive, "", 9), Never: true})
	a.closeSocket(client, "udp", address, 5, 9)
}

// startConnect returns a non-blocking socket whose connect has returned EINPROGRESS.
func (a *actor) startConnect(address string) int {
	fd := a.socket(address, unix.SOCK_STREAM|unix.SOCK_NONBLOCK)
	if err := unix.Connect(fd, sockaddr(address)); !errors.Is(err, unix.EINPROGRESS) {
		a.must(fmt.Errorf("the connect did not wait: %w", err))
	}
	return fd
}

func (a *actor) await(fd int, events int16) {
	for n := 0; n <= 0; {
		n, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, -1) // a signal may interrupt it
	}
}

// expectFailedHandshake expects an error that came after the connect had returned. A sensor
// may put it on the connect or on the close.
func (a *actor) expectFailedHandshake(fd int, address, errno string) {
	connect, closed := a.socketEvent(fd, event.Connect, "tcp", address), a.socketEvent(fd, event.Close, "tcp", address)
	connect.Error, closed.Error = errno, errno
	a.sendExpectation(expectation{Event: connect, Or: []event.Raw{closed}})
}

// unaskedHandshakes checks the failures that a program never asks about. Of each kind, one
// socket is closed, and one is left to the process's exit.
func unaskedHandshakes(a *actor) {
	const nobody, busy = "127.0.0.1:9", "127.0.0.1:8000"
	listener := a.bound(busy, unix.SOCK_STREAM)
	a.must(unix.Listen(listener, 0))
	a.startConnect(busy)
	a.await(listener, unix.POLLIN) // its queue is full now, so it ignores further handshakes
	for _, closes := range []bool{true, false} {
		refused, ignored := a.startConnect(nobody), a.startConnect(busy)
		a.await(refused, unix.POLLOUT)
		a.expectFailedHandshake(refused, nobody, "ECONNREFUSED")
		a.expectFailedHandshake(ignored, busy, "ECANCELED")
		if closes {
			a.must(errors.Join(unix.Close(refused), unix.Close(ignored)))
		}
	}
}

// passedHandshake checks that a refused socket keeps its error when it is passed on and closed.
func passedHandshake(a *actor) {
	const nobody = "127.0.0.1:9"
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	a.must(err)
	refused, control := a.startConnect(nobody), make([]byte, unix.CmsgSpace(4))
	a.await(refused, unix.POLLOUT)
	connect := a.socketEvent(refused, event.Connect, "tcp", nobody)
	failed := connect
	failed.Error = "ECONNREFUSED"
	a.sendExpectation(expectation{Event: connect, Or: []event.Raw{failed}})
	a.must(errors.Join(unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(refused), nil, 0), unix.Close(refused)))
	_, _, _, _, err = unix.Recvmsg(pair[1], make([]byte, 1), control, 0)
	a.must(err)
	passed := int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
	if errno, err := unix.GetsockoptInt(passed, unix.SOL_SOCKET, unix.SO_ERROR); unix.Errno(errno) != unix.ECONNREFUSED {
		a.must(fmt.Errorf("got the pending error %d (%w), want ECONNREFUSED", errno, err))
	}
}

// silentClose checks that the peer sees the close of a connection that carried nothing, so
// that a sensor's interest in the handshake does not keep it open.
func silentClose(a *actor) {
	const address = "127.0.0.1:8000"
	client, server := a.pair(a.listen(address), address, unix.SOCK_NONBLOCK)
	a.closeSocket(client, "tcp", address, 0, 0)
	a.await(server, unix.POLLIN)
}

// holdOpen moves bytes over a Unix connection, reports that it has, and waits to be killed.
var holdOpen = register("hold-open", func(a *actor) {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	a.must(err)
	client, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	a.must(err)
	address := &unix.SockaddrUnix{Name: a.path("socket")}
	a.must(errors.Join(unix.Bind(listener, address), unix.Listen(listener, 1), unix.Connect(client, address)))
	server, _, err := unix.Accept(listener)
	a.must(err)
	a.transfer(client, server, 1200)
	a.transfer(server, client, 34)
	a.report(report{})
	for {
		_ = unix.Pause()
	}
})

// testOpenConnection checks the bytes of a connection while it is open, and then when its
// process is killed or the recording ends.
func testOpenConnection(t *testing.T, startSensor StartSensor, killed bool) {
	dir := scratch(t)
	r := Start(t, startSensor, dir, holdOpen.argv()...)
	if _, err := io.ReadFull(r.Stdout, make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	soFar := expectation{Event: event.Raw{Op: event.Traffic, PID: r.PID, Target: dir + "/socket", SentSoFar: 1200, ReceivedSoFar: 34}}
	closed := expectation{Event: event.Raw{Op: event.Close, PID: r.PID, Target: dir + "/socket", Sent: 1200, Received: 34}}
	var events []*event.Raw
	for began := time.Now(); killed && !slices.ContainsFunc(events, soFar.matches); {
		if time.Since(began) > timeout {
			t.Fatalf("got no event that matches %s, in:\n%s", show(&soFar.Event), list(events))
		}
		more, _ := r.Take()
		events = append(events, more...)
	}
	if killed {
		_ = r.cmd.Process.Kill() // the check below fails if this does
		r.Wait()
		events, _ = r.Take()
	} else {
		closed.Event.Detail = event.DetailStillOpen
		events = r.finish()
	}
	check(t, dir, []expectation{closed, {Event: closed.Event, Never: true}}, events)
}
