//go:build linux && kernel

package ebpf

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"tattle/internal/event"
)

var loopback = [4]byte{127, 0, 0, 1}

func port(n int) unix.Sockaddr { return &unix.SockaddrInet4{Addr: loopback, Port: n} }

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// unshareNetwork moves the calling goroutine to a new network namespace that has
// only loopback.
func unshareNetwork() {
	runtime.LockOSThread()
	check(unix.Unshare(unix.CLONE_NEWNET))
	lo := must(unix.NewIfreq("lo"))
	lo.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), unix.SIOCSIFFLAGS, lo))
}

func listening(n int) int {
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	check(unix.Bind(fd, port(n)))
	check(unix.Listen(fd, 8))
	return fd
}

// connected returns both ends of a TCP connection from port 9000.
func connected(n int) (client, server int) {
	listener, client := listening(n), must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	check(unix.Bind(client, port(9000)))
	check(unix.Connect(client, port(n)))
	server, _, err := unix.Accept(listener)
	check(err)
	return client, server
}

func dnsMessage(name string, answer *[4]byte) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	m := dnsmessage.Message{Questions: []dnsmessage.Question{question}}
	if m.Response = answer != nil; m.Response {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: *answer},
		}}
	}
	return must(m.Pack())
}

// resolver sends queries as glibc does: two in one sendmmsg, and then one over
// TCP.
var resolver = registerHelper("resolve", func([]string) {
	unshareNetwork()
	client := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	check(unix.Bind(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), port(53)))
	check(unix.Connect(client, port(53)))
	var headers [2][8]uint64 // struct mmsghdr
	for i, name := range []string{"one.example.", "two.example."} {
		query := dnsMessage(name, nil)
		headers[i][2], headers[i][3] = addressOf(&[2]uint64{addressOf(&query[0]), uint64(len(query))}), 1
	}
	_, _, _ = unix.Syscall6(unix.SYS_SENDMMSG, uintptr(client), uintptr(addressOf(&headers)), 2, 0, 0, 0) // the events show the outcome

	client, server := connected(53)
	framed := func(message []byte) [][]byte {
		return [][]byte{binary.BigEndian.AppendUint16(nil, uint16(len(message))), message}
	}
	must(unix.Writev(client, framed(dnsMessage("big.example.", nil))))
	must(unix.Writev(server, framed(dnsMessage("big.example.", &[4]byte{192, 0, 2, 7}))))
	must(unix.Read(client, make([]byte, 2)))
	must(unix.Read(client, make([]byte, 512)))
})

func TestLookupsInBatchesAndOverTCP(t *testing.T) {
	expect(t, withOp(summarize("", recordHelper(t, "/", resolver)), event.Lookup),
		"lookup one.example", "lookup two.example", "lookup big.example", "lookup big.example 192.0.2.7")
}

var copier = registerHelper("copy", func([]string) {
	unshareNetwork()
	client, server := connected(8000)
	must(unix.Sendfile(client, int(must(os.Open("/proc/self/exe")).Fd()), nil, 1000))
	_, _, err := unix.Recvfrom(server, make([]byte, 1000), unix.MSG_PEEK|unix.MSG_WAITALL)
	check(err)
	var pipe [2]int
	check(unix.Pipe(pipe[:]))
	must(unix.Splice(server, nil, pipe[1], nil, 600, 0))
})

func TestBytesMovedByTheKernel(t *testing.T) {
	expect(t, sorted(withOp(summarize("", recordHelper(t, "/", copier)), event.Close)), "close 127.0.0.1:8000 1000/0", "close 127.0.0.1:9000 0/600")
}

// lateRefusal fills a listener's queue, so that a handshake is still in progress
// when the listener closes. It then sends the SYN again itself, so that the refusal
// does not depend on when and where the kernel's timer fires.
var lateRefusal = registerHelper("late-refusal", func([]string) {
	unshareNetwork()
	listener := listening(8000)
	check(unix.Listen(listener, 0))
	check(unix.Connect(must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)), port(8000)))
	must(unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, -1))
	late := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0))
	raw := must(unix.Socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP))
	_ = unix.Connect(late, port(8000)) // in progress
	packet := make([]byte, 128)
	must(unix.Read(raw, packet))
	check(unix.Close(listener))
	syn := header.TCP(header.IPv4(packet).Payload())
	address := tcpip.AddrFrom4(loopback)
	syn.SetChecksum(0) // loopback leaves it unfinished
	syn.SetChecksum(^syn.CalculateChecksum(header.PseudoHeaderChecksum(header.TCPProtocolNumber, address, address, uint16(len(syn)))))
	check(unix.Sendto(raw, syn, 0, port(0)))
	for n := 0; n <= 0; {
		n, _ = unix.Poll([]unix.PollFd{{Fd: int32(late), Events: unix.POLLOUT}}, -1) // a signal may interrupt it
	}
})

func TestLateRefusalIsOnTheClose(t *testing.T) {
	got := summarize("", recordHelper(t, "/", lateRefusal))
	expect(t, withOp(got, event.Connect), "connect 127.0.0.1:8000", "connect 127.0.0.1:8000")
	expect(t, sorted(withOp(got, event.Close)), "close 127.0.0.1:8000", "close 127.0.0.1:8000 ECONNREFUSED")
}

var reconnector = registerHelper("redial", func([]string) {
	unshareNetwork()
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	check(unix.Connect(fd, port(8000)))
	must(unix.Write(fd, []byte("a")))
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(addressOf(&unix.RawSockaddr{})), 16) // AF_UNSPEC disconnects
	check(unix.Connect(fd, port(8001)))
})

func TestOneSocketConnectedTwice(t *testing.T) {
	expect(t, summarize("/none", recordHelper(t, "/", reconnector)),
		"connect 127.0.0.1:8000", "close 127.0.0.1:8000 1/0", "connect 127.0.0.1:8001", "close 127.0.0.1:8001")
}
