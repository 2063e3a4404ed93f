package attribution

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"tattle/internal/capture/llm"
	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

// A conn is a connection, from its first event to its close.
type conn struct {
	addr, host string
	heard      bool              // it has said all that it will about its host
	why        event.Attribution // of its first event
}

// HidesModel reports whether e is a gap for a connection to a model.
func HidesModel(e *event.Event) bool {
	return e.Kind == event.Gap && e.Op == event.Unread && (e.Provider != "" || llm.IsModelHost(e.Host))
}

func failed(e *event.Attributed) bool { return e.Error != "" && e.Error != "EINPROGRESS" }

func (a *Attributor) decideNet(e *event.Attributed) wait {
	c := a.conns[e.Conn]
	if c == nil {
		c = &conn{}
	}
	// Without a lookup, the name first shows in the connection's own traffic.
	if e.Op == event.Connect && e.Proto == "tcp" && e.Conn != 0 && !failed(e) {
		if w := a.until(func() bool { return c.host != "" || c.heard }); w != nil {
			return w
		}
	}
	if e.Host == "" && e.Op != event.Lookup {
		e.Host = c.host
	}
	if e.Op == event.Close && c.why.Cause != "" {
		e.Attribution = c.why
		return nil
	}
	switch p := a.process(e.Proc); p.role {
	case outside, tool, stray:
		e.Attribution = a.ofProcess(p)
	default:
		if w := a.decideOwnNet(e, p, cmp.Or(c.addr, e.Target)); w != nil {
			return w
		}
	}
	if c.why.Cause == "" {
		c.why = e.Attribution
	}
	return nil
}

func (a *Attributor) decideOwnNet(e *event.Attributed, p *process, peer string) wait {
	usual := func() bool { return a.isUsualPeer(p, e, peer) }
	var l link
	if p.role == self {
		l = fetchedFor(p.program, e, usual())
	}
	// A model at an address of the user's choosing is known by its first request.
	if l.call == nil && p.role == self && e.Kind == event.Net {
		if w := a.until(func() bool { return usual() || hostOf(e) == "" && a.hostsAt[e.Target] != "" }); w != nil {
			return w
		}
	}
	return a.settle(e, p, l, usual())
}

// isUsualPeer reports whether the other end of e, at address peer, is one that p talks to by habit.
func (a *Attributor) isUsualPeer(p *process, e *event.Attributed, peer string) bool {
	grants := p.grants()
	usual := func(name string) bool {
		return name != "" && (slices.ContainsFunc(grants, func(g *profile.Profile) bool { return g.Contacts(name) }) ||
			p.role == self && (a.modelPeers[name] || llm.IsModelHost(name)))
	}
	addr, err := netip.ParseAddrPort(peer)
	isIP := err == nil
	switch host := hostOf(e); {
	case e.Op == event.Listen || e.Op == event.Accept:
		return isIP && addr.Addr().IsLoopback() || !isIP && e.Proto == "unix"
	case isIP && (addr.Port() == 53 || addr.Port() == 0): // a lookup has its own event; port 0 only asks for a route
		return true
	case e.Op == event.Lookup && len(e.Addrs) == 0: // the resolver tries the name in each of its search domains
		for i, r := range host + "." {
			if r == '.' && usual(host[:i]) {
				return true
			}
		}
		return false
	case isIP && (host == "" || host == "localhost"):
		// One machine's ports are so many different servers.
		return usual(peer) || host == "" && usual(a.hostsAt[peer]) || failed(e) && usual(host)
	case host != "":
		return usual(host)
	}
	return usual(e.Target) || slices.ContainsFunc(grants, func(g *profile.Profile) bool { return g.Touches(a.place, e.Target, true) })
}

// fetchedFor returns the call whose arguments hold a URL on e's host. On a host
// that the agent uses anyway, only the very URL counts.
func fetchedFor(g *program, e *event.Attributed, usual bool) link {
	var l link
	host := hostOf(e)
	for _, c := range g.open {
		for _, text := range slices.Concat(c.texts, c.briefs) {
			if c.writes || len(c.commands) > 0 || !strings.Contains(text, "://") {
				continue
			}
			for word := range strings.FieldsSeq(text) {
				u, err := url.Parse(strings.Trim(word, `"'<>(),.`))
				switch {
				case err != nil || u.Host == "":
				case e.Kind == event.HTTP && strings.HasSuffix(e.Target, "//"+u.Host+u.RequestURI()):
					return link{call: c, evidence: byBoth}
				case !usual && l.call == nil && (strings.EqualFold(u.Hostname(), host) || u.Host == e.Target):
					l = link{call: c, evidence: byBoth}
				}
			}
		}
	}
	return l
}
