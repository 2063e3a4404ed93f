package attribution

import (
	"net/netip"
	"net/url"
	"strings"

	"tattle/internal/event"
)

// future is what is known of a process from events that are still in the queue.
type future struct {
	execs    []*event.Attributed // the successful ones
	forks    bool
	exits    event.Time
	serves   bool       // it takes an MCP call
	lastSaid event.Time // when it last sent a request to a model
}

// note takes from an event that enters the queue what earlier ones may be
// waiting for.
func (a *Attributor) note(e *event.Attributed) {
	switch e.Kind {
	case event.Process:
		switch p := a.process(e.Proc); {
		case e.Op == event.Fork:
			a.process(e.Parent).forks = true
		case e.Op == event.Exit:
			p.exits = e.Time
		case e.Error == "":
			p.execs = append(p.execs, e)
		}
	case event.File:
		if e.Op == event.Rename {
			a.renames[e.Target] = e
		}
	case event.MCP:
		a.process(e.Proc).serves = true
	case event.Model:
		if p := a.process(e.Proc); e.Op == event.Request {
			p.lastSaid = e.Time
		}
	}
	if e.Conn != 0 {
		a.noteConn(e)
	} else if e.Kind == event.Model {
		a.modelPeers[hostOf(e)] = true
	}
}

func (a *Attributor) noteConn(e *event.Attributed) {
	c := a.conns[e.Conn]
	if c == nil && e.Kind == event.Net {
		c = &conn{addr: e.Target}
		a.conns[e.Conn] = c
	} else if c == nil {
		c = &conn{}
	}
	if host := hostOf(e); host != "" && c.host == "" {
		c.host = host
		if c.addr != "" {
			remember(a.hostsAt, c.addr, host)
		}
	}
	c.heard = c.heard || e.Kind != event.Net || e.Op == event.Close
	if e.Kind == event.Model || e.Kind == event.MCP {
		a.modelPeers[c.host], a.modelPeers[c.addr] = true, true
	}
}

// forget drops what was noted of an event that leaves the queue.
func (a *Attributor) forget(e *event.Attributed) {
	switch {
	case e.Op == event.Exec && e.Kind == event.Process && e.Error == "":
		p := a.process(e.Proc)
		p.execs[0], p.execs = nil, p.execs[1:]
	case e.Op == event.Rename && a.renames[e.Target] == e:
		delete(a.renames, e.Target)
	case e.Kind == event.Net && (e.Op == event.Close || failed(e)):
		delete(a.conns, e.Conn)
	}
}

// hostOf returns the name, without a port, that e says its peer has.
func hostOf(e *event.Attributed) string {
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
