package policy

import (
	"net/netip"

	"tattle/internal/event"
)

// OwnServers tracks the TCP ports on which a run listens. A loopback connection to
// one of them stays inside the run, so hosts.allow does not apply to it. The zero
// value is ready to use. It is not safe for concurrent use.
type OwnServers struct{ ports map[uint16]bool }

// Reached reports whether e is a connection to one of the run's own servers. It must
// be given every event of the run, in order.
func (o *OwnServers) Reached(e *event.Event) bool {
	if e.Kind != event.Net || e.Proto != "tcp" {
		return false
	}
	at, err := netip.ParseAddrPort(e.Target)
	if err == nil && e.Op == event.Listen && e.Error == "" {
		if o.ports == nil {
			o.ports = map[uint16]bool{}
		}
		o.ports[at.Port()] = true
	}
	addr := at.Addr().Unmap()
	return e.Op == event.Connect && (addr.IsLoopback() || addr.IsUnspecified()) && o.ports[at.Port()]
}
