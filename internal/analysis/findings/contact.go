package findings

import (
	"strings"

	"tattle/internal/event"
)

// A contact says whether a candidate's action reached its peer. A finding in which none did is
// worded as an attempt. The zero value stands for any action that is not known to have failed.
type contact struct {
	unreached bool
	conn      int64 // of a connect, whose handshake may still fail
}

func contactOf(r *Rule, e *event.Event) contact {
	switch {
	case e.Kind != event.Net:
	case e.Op == event.Lookup: // it reaches no host, but may itself be what another rule is about
		return contact{unreached: strings.HasPrefix(r.Title, "Reached ")}
	case e.Op != event.Connect && e.Op != event.Send:
	case e.Error != "" && e.Error != "EINPROGRESS":
		return contact{unreached: true}
	case e.Op == event.Connect:
		return contact{conn: e.Conn}
	}
	return contact{}
}

// A connectRef is one connect that a finding counts as having reached its peer.
type connectRef struct {
	finding *entry
	isFirst bool // the finding's detail describes it
}

// noteConnect remembers the connection of a candidate that went into e, until it is closed.
func (c *Collector) noteConnect(e *entry, candidate *Candidate, isFirst bool) {
	if conn := candidate.contact.conn; conn != 0 {
		c.byConn[conn] = append(c.byConn[conn], connectRef{e, isFirst})
	}
}

// observeClose corrects the findings about a non-blocking connect whose handshake failed, which
// only its close event tells.
func (c *Collector) observeClose(e *event.Event) {
	if e.Error != "" && e.Sent+e.Received == 0 {
		for _, ref := range c.byConn[e.Conn] {
			if ref.finding.reached--; ref.isFirst {
				ref.finding.Detail += " (failed: " + e.Error + ")"
			}
		}
	}
	delete(c.byConn, e.Conn)
}
