package sensor

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// An Address is one end of a socket. The zero value means that there is no
// address, or that tattle does not record its family.
type Address struct {
	IP   netip.AddrPort // an IPv4 address mapped into IPv6 is given as IPv4
	Path string         // of a Unix socket, as typed; an abstract name begins with @
}

// ParseAddress parses a struct sockaddr. It returns the zero Address if raw is too
// short.
func ParseAddress(raw []byte) Address {
	if len(raw) < 3 {
		return Address{}
	}
	var ip netip.Addr
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_INET && len(raw) >= 8:
		ip = netip.AddrFrom4([4]byte(raw[4:]))
	case family == unix.AF_INET6 && len(raw) >= 24:
		ip = netip.AddrFrom16([16]byte(raw[8:])).Unmap()
	case family == unix.AF_UNIX && raw[2] == 0:
		return Address{Path: "@" + string(bytes.TrimRight(raw[3:], "\x00"))}
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		return Address{Path: string(path)}
	default:
		return Address{}
	}
	return Address{IP: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:]))}
}

// String formats the address as an event's Target: ip:port, [ip]:port, a path, or
// "".
func (a Address) String() string {
	if a.IP.IsValid() {
		return a.IP.String()
	}
	return a.Path
}
