package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/sandbox/network"
)

// loopbackServers returns the loopback addresses at which this machine now accepts TCP connections.
func loopbackServers() (servers []netip.AddrPort) {
	const listening = "0A"
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		text, _ := os.ReadFile(table) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != listening {
				continue
			}
			switch at := parseProcAddress(fields[1]); {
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

// parseProcAddress parses an address in /proc/net/tcp, whose 32-bit words are in host byte order.
// For malformed text the result is not valid.
func parseProcAddress(text string) netip.AddrPort {
	words, digits, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	if len(raw)%4 != 0 {
		return netip.AddrPort{}
	}
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(digits, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// forward relays connections from the run's loopback to this machine's.
func forward(ln net.Listener, to netip.AddrPort) {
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
