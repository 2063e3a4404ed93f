package hosts

import (
	"net"
	"net/netip"
	"strings"

	"tattle/internal/event"
)

// An endpoint is the other end of a connection, as one event gives it.
type endpoint struct {
	host   string // in lower case and without a trailing dot; "" if there is only an address
	target string
}

func endpointOf(e *event.Event) endpoint {
	host := strings.ToLower(strings.TrimSuffix(e.Host, "."))
	if address, _, err := net.SplitHostPort(e.Target); err != nil || e.Proto == "unix" || address == strings.Trim(host, "[]") && isAddress(address) {
		host = ""
	}
	return endpoint{host, e.Target}
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (p endpoint) String() string {
	_, port, _ := net.SplitHostPort(p.target)
	switch {
	case p.host == "":
		return p.target
	case port == "443":
		return p.host
	}
	return net.JoinHostPort(p.host, port)
}

// Name names the other end of e's connection, from e alone: by its host name if it has
// one, and without the port of HTTPS.
func Name(e *event.Event) string { return endpointOf(e).String() }

const localhost = "localhost"

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A directory finds the name of a server that some events know only by its address.
type directory struct {
	servers map[netip.AddrPort]*server
	lookups map[netip.Addr]string // the name that resolved to each address, or "" if several did
	named   map[string]bool       // the endpoints that had a host, by their String
}

// A server is what was seen at one address and port. 127.0.0.1 and ::1 are one address.
type server struct {
	host       string // the first
	several    bool   // there was another host too, as on a CDN
	localhost  bool   // one of them was localhost
	ipv4, ipv6 bool
}

func serverKey(to netip.AddrPort) netip.AddrPort {
	if to.Addr() == netip.IPv6Loopback() {
		return netip.AddrPortFrom(loopback4, to.Port())
	}
	return to
}

func (d *directory) learn(p endpoint, limit int) {
	to, err := netip.ParseAddrPort(p.target)
	if err != nil {
		return
	}
	s := d.servers[serverKey(to)]
	if s == nil {
		s = &server{}
		if len(d.servers) < limit {
			d.servers[serverKey(to)] = s
		}
	}
	s.ipv4, s.ipv6 = s.ipv4 || to.Addr().Is4(), s.ipv6 || to.Addr().Is6()
	if p.host == "" {
		return
	}
	if s.host == "" {
		s.host = strings.Clone(p.host)
	}
	s.several, s.localhost = s.several || s.host != p.host, s.localhost || p.host == localhost
	if name := p.String(); !d.named[name] && len(d.named) < limit {
		d.named[strings.Clone(name)] = true
	}
}

func (d *directory) learnLookup(e *event.Event, limit int) {
	for _, text := range e.Addrs {
		addr, err := netip.ParseAddr(text)
		switch name, known := d.lookups[addr]; {
		case err != nil:
		case known && name != e.Target:
			d.lookups[addr] = ""
		case !known && len(d.lookups) < limit:
			d.lookups[addr] = strings.Clone(e.Target)
		}
	}
}

// resolve gives p the host that the run used for the same server elsewhere, unless there
// is doubt about which that is.
func (d *directory) resolve(p endpoint) endpoint {
	to, err := netip.ParseAddrPort(p.target)
	s := d.servers[serverKey(to)]
	switch looked := (endpoint{d.lookups[to.Addr()], p.target}); {
	case p.host != "" || err != nil || s == nil:
	case s.localhost || s.host == "" && s.ipv4 && s.ipv6:
		p.host = localhost
	case s.host != "" && !s.several:
		p.host = s.host
	case s.host == "" && d.named[looked.String()]:
		return looked
	}
	return p
}
