package attribution

import "tattle/internal/event"

// lookahead is what is known of a process from all the events added so far, including
// those that are still queued and so not in the process table.
type lookahead struct {
	queuedExecs  []*event.Event // the successful ones
	queuedWrites []*event.Event // the file events that modify anything, or try to
	forks        bool
	exitTime     event.Time // 0 if no exit has been seen
	servesMCP    bool
	lastRequest  event.Time // of its latest request to a model, or 0
}

// noteQueued takes from an event that enters the queue what earlier ones may be waiting for.
func (a *Attributor) noteQueued(e *event.Event) {
	switch e.Kind {
	case event.Process:
		switch p := a.process(e.Proc); {
		case e.Op == event.Fork:
			a.process(e.Parent).ahead.forks = true
		case e.Op == event.Exit:
			p.ahead.exitTime = e.Time
		case startsProgram(e):
			p.ahead.queuedExecs = append(p.ahead.queuedExecs, e)
		}
	case event.File:
		if e.Op == event.Rename {
			a.queuedRenames[e.Target] = e
		}
		if modifies(e) {
			ahead := &a.process(e.Proc).ahead
			ahead.queuedWrites = append(ahead.queuedWrites, e)
		}
	case event.Change:
		if e.Op == event.After {
			a.queuedAfters[e.Target] = e.Seq
		}
	case event.MCP:
		a.process(e.Proc).ahead.servesMCP = true
	case event.Model:
		if e.Op == event.Request {
			a.process(e.Proc).ahead.lastRequest = e.Time
		}
	}
	if e.Conn != 0 {
		a.noteConn(e)
	} else if e.Kind == event.Model {
		a.modelPeers[hostOf(e)] = true
	}
}

// noteConn learns a connection's host, and whether it leads to a model or an MCP server.
func (a *Attributor) noteConn(e *event.Event) {
	c := a.conns[e.Conn]
	if c == nil && e.Kind == event.Net {
		c = &conn{addr: e.Target}
		a.conns[e.Conn] = c
	} else if c == nil {
		c = &conn{}
	}
	if host := hostOf(e); host != "" && c.host == "" && c.isWith(e) {
		c.host = host
		if c.addr != "" {
			a.hostByAddr.Add(c.addr, host)
		}
	}
	if e.Op == event.Close {
		c.failure = e.Error
	}
	c.hostFinal = c.hostFinal || e.Kind != event.Net || e.Op == event.Close
	if e.Kind == event.Model || e.Kind == event.MCP {
		a.modelPeers[c.host], a.modelPeers[c.addr] = true, true
	}
}

// noteReleased drops what was noted of an event that leaves the queue.
func (a *Attributor) noteReleased(e *event.Event) {
	if e.Kind == event.File && modifies(e) {
		ahead := &a.process(e.Proc).ahead
		if ahead.queuedWrites[0], ahead.queuedWrites = nil, ahead.queuedWrites[1:]; len(ahead.queuedWrites) == 0 {
			ahead.queuedWrites = nil
		}
	}
	switch {
	case e.Op == event.After && a.queuedAfters[e.Target] == e.Seq:
		delete(a.queuedAfters, e.Target)
	case startsProgram(e):
		ahead := &a.process(e.Proc).ahead
		ahead.queuedExecs[0], ahead.queuedExecs = nil, ahead.queuedExecs[1:]
	case e.Op == event.Rename && a.queuedRenames[e.Target] == e:
		delete(a.queuedRenames, e.Target)
	case e.Kind == event.Net && e.Op == event.Close:
		delete(a.conns, e.Conn)
	case e.Kind == event.Net && failed(e):
		if c := a.conns[e.Conn]; c != nil && c.failure == "" { // or else its close is in the queue
			delete(a.conns, e.Conn)
		}
	}
}

// startsProgram reports whether e is a successful exec.
func startsProgram(e *event.Event) bool {
	return e.Op == event.Exec && e.Kind == event.Process && e.Error == ""
}
