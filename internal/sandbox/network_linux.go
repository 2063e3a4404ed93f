package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/policy"
	"tattle/internal/sandbox/network"
)

// maxBridges is how many of this machine's loopback servers a run can be given.
const maxBridges = 1000

// A wiring is what the held process makes in its network namespace. It sends back
// the link, the two sockets for a proxy, and a listener for each bridge.
type wiring struct {
	Socket  int // where to send them
	Bridges []netip.AddrPort
}

// planNetwork points the run's resolver at the gateway, and chooses the bridges.
func (g *Guard) planNetwork(p *policy.Policy) (w wiring, err error) {
	if _, err := os.Lstat("/etc/resolv.conf"); err != nil {
		return w, fmt.Errorf("the run's resolver is set by covering /etc/resolv.conf: %w", err)
	}
	g.layout.Replaced["/etc/resolv.conf"] = "nameserver " + network.Gateway.String() + "\nsearch .\n"
	if text, err := os.ReadFile("/etc/hosts"); err == nil {
		g.layout.Replaced["/etc/hosts"] = withoutAllowed(string(text), p)
	}
	for _, addr := range loopbackServers() {
		// A resolver would look up any name.
		if addr.Port() != 53 && p.Connect("", addr) == nil {
			w.Bridges = append(w.Bridges, addr)
		}
	}
	if len(w.Bridges) > maxBridges {
		return w, fmt.Errorf("it allows %d servers on loopback, and the most is %d: name their ports", len(w.Bridges), maxBridges)
	}
	return w, nil
}

// withoutAllowed takes from a hosts file the names that the policy allows, so that
// the run asks the gateway, which thus learns what the address stands for.
func withoutAllowed(hosts string, p *policy.Policy) string {
	var kept strings.Builder
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			names := slices.DeleteFunc(fields[1:], func(name string) bool { return name != "localhost" && p.Lookup(name) == nil })
			if len(names) > 0 {
				fmt.Fprintln(&kept, fields[0], strings.Join(names, " "))
			}
		}
	}
	return kept.String()
}

// loopbackServers lists where this machine takes TCP connections on loopback now.
func loopbackServers() (servers []netip.AddrPort) {
	const listening = "0A"
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		text, _ := os.ReadFile(table) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != listening {
				continue
			}
			switch at := tableAddress(fields[1]); {
			case at.Addr().IsLoopback():
				servers = append(servers, at)
			case at.Addr() == netip.IPv6Unspecified():
				servers = append(servers, netip.AddrPortFrom(netip.IPv6Loopback(), at.Port()))
				fallthrough
			case at.Addr() == netip.IPv4Unspecified():
				servers = append(servers, netip.AddrPortFrom(localhost, at.Port()))
			}
		}
	}
	slices.SortFunc(servers, netip.AddrPort.Compare)
	return slices.Compact(servers)
}

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// tableAddress reads an address of /proc/net/tcp, whose words are in the machine's order.
func tableAddress(text string) netip.AddrPort {
	words, digits, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(digits, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// make runs in the held process.
func (w *wiring) make() error {
	defer unix.Close(w.Socket)
	const name = "eth0"
	link, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.EACCES) {
		return fmt.Errorf("open /dev/net/tun: %w: have root give it the usual mode, 0666", err)
	} else if err != nil {
		return fmt.Errorf("open /dev/net/tun: %w: load the tun module, or give the container that device", err)
	}
	request, _ := unix.NewIfreq(name) // the name is short enough
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(link, unix.TUNSETIFF, request); err != nil {
		return fmt.Errorf("create a TAP device: %w", err)
	}
	if err := network.Configure(name); err != nil {
		return err
	}
	diag, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return fmt.Errorf("open sock_diag: %w", err)
	}
	fds := []int{link, diag}
	// The proxy's comes last, or the kernel might choose a bridge's port for it.
	for _, at := range append(w.Bridges, netip.AddrPortFrom(localhost, 0)) {
		fd, err := listen(at)
		if err != nil {
			return fmt.Errorf("listen on %s: %w", at, err)
		}
		fds = append(fds, fd)
	}
	for _, fd := range fds {
		if err := errors.Join(unix.Sendmsg(w.Socket, []byte{0}, unix.UnixRights(fd), nil, 0), unix.Close(fd)); err != nil {
			return fmt.Errorf("hand over a socket: %w", err)
		}
	}
	return nil
}

func listen(at netip.AddrPort) (int, error) {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	return fd, errors.Join(unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN))
}

// receiveFiles returns the descriptors that come on a socket, up to count.
func receiveFiles(socket *os.File, count int) (files []*os.File) {
	for control := make([]byte, unix.CmsgSpace(4)); len(files) < count; {
		_, size, _, _, err := unix.Recvmsg(int(socket.Fd()), make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		messages, _ := unix.ParseSocketControlMessage(control[:size])
		if len(messages) == 0 {
			break
		}
		fds, _ := unix.ParseUnixRights(&messages[0])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "inside"))
		}
	}
	return files
}

// serve carries the traffic of the files that a wiring made, until Close.
func (g *Guard) serve(p *policy.Policy, files []*os.File, bridges []netip.AddrPort) error {
	n, err := network.New(network.Options{Policy: p})
	if err != nil {
		return err
	}
	g.closers = append(g.closers, n.Close)
	go func() { _ = n.Serve(files[0]) }() // a run that has lost its link is refused everything
	g.proxySockets = []*os.File{files[len(files)-1], files[1]}
	for i, to := range bridges {
		ln, err := net.FileListener(files[2+i])
		if err != nil {
			return err
		}
		g.closers = append(g.closers, func() { ln.Close() })
		go bridge(ln, to)
	}
	return nil
}

// bridge passes connections from the run's loopback to this machine's.
func bridge(ln net.Listener, to netip.AddrPort) {
	for inside, err := ln.Accept(); err == nil; inside, err = ln.Accept() {
		go func() {
			if outside, err := net.Dial("tcp", to.String()); err == nil {
				network.Splice(inside, outside)
			} else {
				inside.Close()
			}
		}()
	}
}
