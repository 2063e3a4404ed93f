package attribution

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A conn is a connection, from its first event to its close.
type conn struct {
	addr, host string
	hostFinal  bool              // it has carried traffic or closed, so no host name is still to come
	failure    string            // the error of a handshake that failed after the connect returned
	cause      event.Attribution // of its first event, and so of its close and its counts of bytes
}

// handshakeWait is how long a connect to a known host is held back for a refusal, which
// takes one round trip. It is short because it delays live findings.
const handshakeWait = 100 * time.Millisecond

// isWith reports whether e concerns c's peer. An unconnected socket can have several.
func (c *conn) isWith(e *event.Event) bool {
	return e.Op != event.Send && e.Op != event.Receive || e.Target == c.addr
}

// HidesModel reports whether e is a gap for a connection to a model that was not read.
func HidesModel(e *event.Event) bool {
	return e.Kind == event.Gap && e.Op == event.Unread && (e.Provider != "" || catalog.IsModelHost(e.Host))
}

// failed reports whether a network action failed. A non-blocking connect has not.
func failed(e *event.Event) bool { return e.Error != "" && e.Error != "EINPROGRESS" }

// decideNet decides a network or HTTP event, and fills in its Host, and a connect's Error,
// if a later event of the connection has those.
func (a *Attributor) decideNet(e *event.Attributed) wait {
	c := a.conns[e.Conn]
	if c == nil {
		c = &conn{}
	}
	// Without a lookup, the host's name first appears in the connection's own traffic.
	if e.Op == event.Connect && e.Proto == "tcp" && e.Conn != 0 && !failed(e.Event) {
		if w := a.until(func() bool { return c.host != "" || c.hostFinal }); w != nil {
			return w
		}
		if answered := func() bool { return c.hostFinal || a.now.Sub(e.Time) > handshakeWait }; !a.overdue && !answered() {
			return answered
		}
		e.Error = cmp.Or(c.failure, e.Error)
	}
	if e.Host == "" && e.Op != event.Lookup && c.isWith(e.Event) {
		e.Host = c.host
	}
	if (e.Op == event.Close || e.IsByteCount()) && c.cause.Cause != "" {
		e.Attribution = c.cause
		return nil
	}
	if p := a.process(e.Proc); p.is(decidedByRole) {
		e.Attribution = a.byRole(p)
	} else if w := a.decideByPeer(e, p, cmp.Or(c.addr, e.Target)); w != nil {
		return w
	}
	if c.cause.Cause == "" {
		c.cause = e.Attribution
	}
	return nil
}

// decideByPeer decides a network action of an agent, a housekeeping command or a server.
func (a *Attributor) decideByPeer(e *event.Attributed, p *process, peer string) wait {
	isHousekeeping := func() bool { return a.isHousekeepingPeer(p, e.Event, peer) }
	var m callMatch
	if p.role == roleAgent {
		// The agent needs a host on which it has only a few URLs so seldom that a call's claim is better.
		onSharedHost := e.Kind == event.Net && a.anyHousekeeping(p, func(h *catalog.Housekeeping) bool { return h.HasURLsOn(hostOf(e.Event)) })
		m = p.instance.callWithURL(e.Event, !onSharedHost && isHousekeeping())
		// A model at an address that the user chose is only recognised by its first request.
		if m.call == nil && e.Kind == event.Net {
			if w := a.until(func() bool { return isHousekeeping() || hostOf(e.Event) == "" && a.lastHostAt(e.Target) != "" }); w != nil {
				return w
			}
		}
	}
	return a.chooseCause(e, p, m, isHousekeeping())
}

// callWithURL returns the open call whose arguments hold a URL on e's host. On a host that
// the agent contacts anyway, only the exact URL counts.
func (inst *instance) callWithURL(e *event.Event, isHousekeeping bool) (m callMatch) {
	host := hostOf(e)
	for _, c := range inst.open {
		if c.Writes || len(c.commands) > 0 {
			continue // a URL in a file's content or in a shell command is not for the agent to fetch
		}
		for _, text := range slices.Concat(c.Texts, c.Prompts) {
			if !strings.Contains(text, "://") {
				continue
			}
			for word := range strings.FieldsSeq(text) {
				u, err := url.Parse(strings.Trim(word, `"'<>(),.`))
				switch {
				case err != nil || u.Host == "":
				case e.Kind == event.HTTP && strings.HasSuffix(e.Target, "//"+u.Host+u.RequestURI()):
					return callMatch{call: c, evidence: byTimeAndContent}
				case !isHousekeeping && m.call == nil && (strings.EqualFold(u.Hostname(), host) || u.Host == e.Target):
					m = callMatch{call: c, evidence: byTimeAndContent}
				}
			}
		}
	}
	return m
}

// lastHostAt returns the host name last seen at an address, or "".
func (a *Attributor) lastHostAt(addr string) string {
	// Waits call this, and a live run polls them more often than a stored one. Peek keeps
	// that from changing what the cache evicts.
	host, _ := a.hostByAddr.Peek(addr)
	return host
}

// hostOf returns the name of e's peer, in lower case and without a port. It returns "" if
// e has only an address.
func hostOf(e *event.Event) string {
	host := e.Host
	switch {
	case host != "":
	case e.Kind == event.HTTP:
		if u, err := url.Parse(e.Target); err == nil {
			host = u.Hostname()
		}
	case e.Op == event.Lookup:
		host = e.Target
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
