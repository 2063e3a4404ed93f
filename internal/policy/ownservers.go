package policy

import (
	"net/netip"

	"tattle/internal/event"
)

// OwnServers remembers the ports on which a run listens. To reach one over
// loopback is to reach no host. The zero value is ready.
type OwnServers struct{ ports map[uint16]bool }

// Reached takes each of a run's events in turn, and reports whether it is a
// connection to one of the run's own servers.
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
