package sandbox

import (
	"net/netip"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sandbox/network"
)

// refusals are the errors that a covered, pinned or read-only path gives.
var refusals = []string{"EACCES", "EPERM", "EROFS", "EBUSY", "EXDEV"}

// Marker returns a function that takes an enforced run's events in order, and
// sets Blocked on those that were refused. The kernel does not say why a call
// failed, so that is an action which the policy forbids and which failed as a
// refused one does. hidden is what Guard.Hidden gave, escaped.
func Marker(p *policy.Policy, hidden []string) func(*event.Event) {
	m := marker{policy: p, hidden: pathSet{}}
	for _, path := range hidden {
		m.hidden[path] = true
	}
	return func(e *event.Event) {
		own := m.own.Reached(e)
		switch {
		case e.Blocked || own:
		case e.Kind == event.Net && e.Proto != "unix":
			e.Blocked = m.refusedTraffic(e)
		case e.Error != "" && (e.Kind == event.File || e.Op == event.Exec || e.Op == event.Connect):
			e.Blocked = m.refusedFile(e)
		}
	}
}

type marker struct {
	policy *policy.Policy
	hidden pathSet
	own    policy.OwnServers
}

func (m *marker) refusedFile(e *event.Event) bool {
	if path, held := strings.CutPrefix(e.Target, placeholderRoot); held {
		e.Target = path
		return e.Op == event.Write || e.Op == event.Mkdir // to read what is missing is to be refused nothing
	}
	// Root may enter a covered folder, and finds it empty.
	if m.hidden.covers(e.Target) && e.Error != "EEXIST" {
		return true
	}
	return e.Kind == event.File && slices.Contains(refusals, e.Error) && m.policy.Check(e) != nil
}

// refusedTraffic does not wait for an error: a connect may return before it is
// refused, and a datagram is dropped in silence.
func (m *marker) refusedTraffic(e *event.Event) bool {
	judged := *e
	if to, err := netip.ParseAddrPort(e.Target); err == nil {
		switch addr := to.Addr().Unmap(); {
		case e.Detail == "proxy", addr == network.Guest.Addr(), addr.IsLoopback() && e.Proto == "udp":
			return false // the proxy marks its own, and the others never leave the run
		case addr == network.Gateway:
			judged.Target = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), to.Port()).String()
		}
	}
	return m.policy.Check(&judged) != nil
}
