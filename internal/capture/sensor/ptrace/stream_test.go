//go:build linux

package ptrace

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
)

// serveTCP answers each connection on loopback.
func serveTCP(t *testing.T, answer func(net.Conn)) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				answer(conn)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

// reassemble returns the bytes in each direction of one complete stream.
func reassemble(t *testing.T, chunks []event.Chunk) (out, in string) {
	t.Helper()
	if len(chunks) == 0 || !chunks[0].Out || !chunks[len(chunks)-1].Closed {
		t.Fatalf("got %d chunks, want a request first and a close last", len(chunks))
	}
	var data [2]strings.Builder
	for _, c := range chunks {
		if c.Lost || c.Stream != chunks[0].Stream {
			t.Errorf("got a chunk of stream %d with Lost=%v, want stream %d and no loss", c.Stream, c.Lost, chunks[0].Stream)
		}
		data[direction(c.Out)].Write(c.Data)
	}
	return data[1].String(), data[0].String()
}

func numberedText(prefix string, size int) string {
	text := []byte(prefix)
	for i := 0; len(text) < size; i++ {
		text = strconv.AppendInt(append(text, ' '), int64(i), 10)
	}
	return string(text)
}

func largeExchange() (request, response string) {
	return numberedText("POST /v1/chat/completions HTTP/1.1\r\n\r\n", 3<<20), numberedText("HTTP/1.1 200 OK\r\n\r\n", 1<<20)
}

var httpClient = helperCommand("http-client", func(args []string) error {
	request, response := largeExchange()
	if args[1] == "few descriptors" {
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: 64}); err != nil {
			return err
		}
	}
	for i := 0; args[1] == "full socket range" && i <= lastSocketFD-firstSocketFD; i++ {
		if _, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0); err != nil {
			return err
		}
	}
	conn, err := net.Dial("tcp", args[0])
	if err != nil {
		return err
	}
	// Another thread writes: first too little to tell the protocol by, then vectors.
	go func() {
		rest := net.Buffers{[]byte(request[2:100]), nil, []byte(request[100 : 1<<20]), []byte(request[1<<20:])}
		_, _ = conn.Write([]byte(request[:2]))
		_, _ = rest.WriteTo(conn)
	}()
	if got, err := io.ReadAll(conn); string(got) != response {
		return fmt.Errorf("a wrong response: %w", err)
	}
	return conn.Close()
})

func TestPlainHTTP(t *testing.T) {
	request, response := largeExchange()
	server := serveTCP(t, func(conn net.Conn) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(request)))
		_, _ = io.WriteString(conn, response)
	})
	for _, condition := range []string{"ordinary", "few descriptors", "full socket range"} {
		t.Run(condition, func(t *testing.T) {
			r := sensortest.Start(t, sensorWith(Options{}), "", httpClient(server.String(), condition)...)
			events, chunks := waitAndTake(t, r)
			if out, in := reassemble(t, chunks); out != request || in != response {
				t.Errorf("got %d and %d bytes, want the same %d and %d that were sent", len(out), len(in), len(request), len(response))
			}
			connect, closed := withOp(event.Connect, events)[0], withOp(event.Close, events)[0]
			if c := chunks[0]; c.Via != event.ViaTCP || c.PID != r.PID || c.Socket != connect.Socket || c.Local != connect.Local {
				t.Errorf("got chunks via %v of pid %d, socket %d at %s, want those of %+v", c.Via, c.PID, c.Socket, c.Local, connect)
			}
			if closed.Sent != int64(len(request)) || closed.Received != int64(len(response)) {
				t.Errorf("byte counts: got %d and %d, want %d and %d", closed.Sent, closed.Received, len(request), len(response))
			}
		})
	}
	t.Run("with no tap", func(t *testing.T) {
		events, chunks := waitAndTake(t, sensortest.Start(t, sensorWith(Options{NoTap: true}), "", httpClient(server.String(), "")...))
		if len(chunks) > 0 || withOp(event.Close, events)[0].Sent != int64(len(request)) {
			t.Errorf("got %d chunks and %+v, want no chunks and %d bytes sent", len(chunks), withOp(event.Close, events)[0], len(request))
		}
	})
}

func TestConnectionInheritedFromAShell(t *testing.T) {
	server := serveTCP(t, func(conn net.Conn) {
		_, _ = bufio.NewReader(conn).ReadString('\n')
		_, _ = io.WriteString(conn, "answer\n")
	})
	_, chunks := waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", "/bin/bash", "-c",
		fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%d; /bin/echo 'GET / HTTP/1.0' >&3; head -n 1 <&3`, server.Port())))
	if out, in := reassemble(t, chunks); out != "GET / HTTP/1.0\n" || in != "answer\n" {
		t.Errorf("got %q and %q, want the request line and the answer", out, in)
	}
}

var tlsClient = helperCommand("tls-client", func(args []string) error {
	conn, err := net.Dial("tcp", args[0])
	if err == nil && args[2] != "" {
		_, err = io.WriteString(conn, args[2])
	}
	if err != nil {
		return err
	}
	// The server closes the connection after the ClientHello, which is all that
	// the test needs.
	_ = tls.Client(conn, &tls.Config{ServerName: args[1]}).Handshake()
	return nil
})

func TestTLSToAnUnlistedHostIsAGap(t *testing.T) {
	server := serveTCP(t, func(conn net.Conn) { _, _ = io.CopyN(io.Discard, conn, 200) })
	for _, c := range []struct{ name, serverName, before, host string }{
		{"direct", "API.example", "", "api.example"},
		{"by address", "127.0.0.1", "", ""},
		{"tunnelled", "127.0.0.1", "CONNECT far.example:443 HTTP/1.1\r\n\r\n", "far.example"},
		{"after another protocol", "mail.example", "STARTTLS\r\n", "mail.example"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := Options{TapHosts: tlskeys.Hosts{"model.example"}}
			events, chunks := waitAndTake(t, sensortest.Start(t, sensorWith(options), "", tlsClient(server.String(), c.serverName, c.before)...))
			gaps := withOp(event.Unread, events)
			if len(chunks) > 0 || len(gaps) != 1 {
				t.Fatalf("got %d chunks and %d gaps, want 0 and 1", len(chunks), len(gaps))
			}
			if gap := gaps[0]; gap.Host != c.host || gap.Remedy != tlskeys.ErrNotListed.Remedy ||
				!strings.Contains(gap.Reason, events[0].Target) || gap.Socket != withOp(event.Connect, events)[0].Socket {
				t.Errorf("got %+v, want a gap for the connection with host %q, the program's name and the remedy %q", gap, c.host, tlskeys.ErrNotListed.Remedy)
			}
		})
	}
}

func TestQUICIsAGap(t *testing.T) {
	const script = `from socket import *
for first in b"\xc0\0\0\0\1", b"other":
    s = socket(AF_INET, SOCK_DGRAM)
    for _ in range(2): s.sendto(first.ljust(1200), ("127.0.0.1", 9))`
	events, _ := waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", "/usr/bin/python3", "-c", script))
	if gaps := withOp(event.Unread, events); len(gaps) != 1 || gaps[0].Target != "127.0.0.1:9" || !strings.Contains(gaps[0].Reason, "QUIC") {
		t.Errorf("got the gaps %+v, want one for QUIC to 127.0.0.1:9", gaps)
	}
}

// echoServer answers each line from another thread, by way of a child.
var echoServer = helperCommand("echo-server", func([]string) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		done := make(chan error)
		go func() {
			answer, err := exec.Command("/bin/echo", strings.ToUpper(lines.Text())).Output()
			os.Stdout.Write(answer)
			done <- err
		}()
		if err := <-done; err != nil {
			return err
		}
	}
	return nil
})

func TestStandardStreams(t *testing.T) {
	const calls = `{"jsonrpc":"2.0","id":1,"method":"initialize"}` + "\n" + `{"jsonrpc":"2.0","id":2,"method":"tools/call"}` + "\n"
	for name, input := range map[string]string{"JSON-RPC": calls, "other JSON": `{"plain":"json"}` + "\n" + `"text"` + "\n"} {
		t.Run(name, func(t *testing.T) {
			r := sensortest.Start(t, sensorWith(Options{}), "", echoServer()...)
			answers := bufio.NewReader(r.Stdout)
			for line := range strings.Lines(input) {
				_, _ = io.WriteString(r.Stdin, line)
				_, err := answers.ReadString('\n')
				must(t, err)
			}
			r.Stdin.Close()
			_, chunks := waitAndTake(t, r)
			if input != calls {
				if len(chunks) > 0 {
					t.Errorf("got %d chunks, want none", len(chunks))
				}
			} else if out, in := reassemble(t, chunks); out != calls || in != strings.ToUpper(calls) || chunks[0].Via != event.ViaStdio || chunks[0].PID != r.PID {
				t.Errorf("got %q and %q via %v from pid %d, want the calls and their echo via stdio from pid %d", out, in, chunks[0].Via, chunks[0].PID, r.PID)
			}
		})
	}
}

// socketsWithSignals creates sockets while it receives a stream of signals, and
// checks their descriptors.
var socketsWithSignals = helperCommand("sockets-with-signals", func([]string) error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGUSR1)
	runtime.LockOSThread()
	time.Sleep(time.Millisecond) // the first timer opens the runtime's own descriptors
	main := unix.Gettid()
	go func() {
		for ; ; time.Sleep(50 * time.Microsecond) {
			_ = unix.Tgkill(os.Getpid(), main, unix.SIGUSR1)
		}
	}()
	before, _ := os.ReadDir("/proc/self/fd")
	for i := range 300 {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC*(i%2), 0)
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err != nil || fd != firstSocketFD || flags != unix.FD_CLOEXEC*(i%2) {
			return fmt.Errorf("descriptor %d with flags %d: %w", fd, flags, err)
		}
		unix.Close(fd)
	}
	after, _ := os.ReadDir("/proc/self/fd")
	status, _ := os.ReadFile("/proc/thread-self/status")
	if len(after) != len(before) || !bytes.Contains(status, []byte("SigBlk:\t0000000000000000")) {
		return fmt.Errorf("%d descriptors became %d, or a signal is still blocked:\n%s", len(before), len(after), status)
	}
	return nil
})

func TestMovingSocketsHasNoSideEffects(t *testing.T) {
	waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", socketsWithSignals()...))
}

func TestProcNetAddresses(t *testing.T) {
	for network, address := range map[string]string{"tcp4": "127.0.0.1:0", "tcp6": "[::1]:0", "unix": fmt.Sprintf("@tattle test %d", os.Getpid())} {
		t.Run(network, func(t *testing.T) {
			listener, err := net.Listen(network, address)
			must(t, err)
			defer listener.Close()
			client, err := net.Dial(network, listener.Addr().String())
			must(t, err)
			defer client.Close()
			conn, err := listener.Accept()
			must(t, err)
			defer conn.Close()
			file, err := conn.(interface{ File() (*os.File, error) }).File()
			must(t, err)
			defer file.Close()
			var st unix.Stat_t
			must(t, unix.Fstat(int(file.Fd()), &st))
			local, peer := procNetAddresses("/proc/net/", strings.TrimRight(network, "46"), int64(st.Ino))
			if local.String() != conn.LocalAddr().String() || network != "unix" && peer.String() != conn.RemoteAddr().String() {
				t.Errorf("procNetAddresses: got %v and %v, want %v and %v", local, peer, conn.LocalAddr(), conn.RemoteAddr())
			}
		})
	}
}

var lookupOverTCP = helperCommand("lookup-over-tcp", func([]string) error {
	lo, _ := unix.NewIfreq("lo")
	lo.SetUint16(unix.IFF_UP)
	fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:53")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", "127.0.0.1:53")
	if err != nil {
		return err
	}
	// Two queries, split at arbitrary points.
	query := "\x00\x1b" + "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + "\x01a\x07example\x00" + "\x00\x01\x00\x01"
	for _, piece := range []string{query[:1], query[1:] + query[:9], query[9:]} {
		_, _ = io.WriteString(conn, piece)
	}
	return conn.Close()
})

func TestDNSOverTCP(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	events, _ := waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", "/usr/bin/unshare", "--map-root-user", "--net", self, lookupOverTCP()[1]))
	if lookups := withOp(event.Lookup, events); len(lookups) != 2 || lookups[1].Target != "a.example" {
		t.Errorf("got lookups %+v, want two of a.example", lookups)
	}
}
