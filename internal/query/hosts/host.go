package hosts

import (
	"cmp"
	"maps"
	"slices"

	"tattle/internal/event"
)

// Counts are the figures of a host, or of one origin's share of it.
type Counts struct {
	Connections int64 `json:"connections"`
	Failed      int64 `json:"failed"` // of Connections and Datagrams
	Sent        int64 `json:"sent"`
	Received    int64 `json:"received"`
	Unread      int64 `json:"unread"`
	Datagrams   int64 `json:"datagrams"` // sent to a named destination, without a connection
	Blocked     int64 `json:"blocked"`   // of Failed: by the policy
	Open        int64 `json:"open"`      // connections that are open where the record ends
	// These say that the record lacks some bytes, so that the figure is a lower bound.
	SentPartial     bool `json:"sent_partial"`
	ReceivedPartial bool `json:"received_partial"`
}

func (c *Counts) attempts() int64 { return c.Connections + c.Datagrams }

func (c *Counts) add(more Counts) {
	c.Connections += more.Connections
	c.Datagrams += more.Datagrams
	c.Failed += more.Failed
	c.Blocked += more.Blocked
	c.Open += more.Open
	c.Unread += more.Unread
	c.Sent += more.Sent
	c.Received += more.Received
	c.SentPartial = c.SentPartial || more.SentPartial
	c.ReceivedPartial = c.ReceivedPartial || more.ReceivedPartial
}

// A Host is one server, a name or an address with a port, that the run connected or sent to.
type Host struct {
	Name string `json:"name"`
	// Exact is the name without the port, or else the address. As the value of the exact
	// filter, it selects the events of every port of that name.
	Exact     string   `json:"exact"`
	Addresses []string `json:"addresses"`
	Counts
	Error string `json:"error,omitempty"` // of the first failure
	// Routine marks a name server, a local socket that only refused or is housekeeping, and tattle's own.
	Routine bool `json:"routine"`
	// Shares has those who sent the most first. Causes and Calls are in the same order.
	Shares []Share       `json:"shares"`
	Causes []event.Cause `json:"causes"`
	Calls  []string      `json:"calls"`

	Seq    int64    `json:"-"` // of the first connect or send
	Op     event.Op `json:"-"`
	Events []int64  `json:"-"` // in order; see Table.KeepEvents
}

// A Share is one origin's part of a host's traffic.
type Share struct {
	Origin
	Counts
}

// IsListed reports whether h counts among the hosts of a summary, which has what the
// policy blocked in another list.
func (h *Host) IsListed() bool { return !h.Routine && h.Blocked < h.attempts() }

// All returns the run's hosts in the order of first contact, and the number of attempts
// on hosts past the limit.
func (t *Table) All() (list []Host, untracked int) {
	return t.Of(slices.Collect(maps.Keys(t.tallies))...)
}

// Of is All for the traffic of some origins. A server has the same name for each.
func (t *Table) Of(origins ...Origin) (list []Host, untracked int) {
	byName := map[string][]part{}
	for _, origin := range origins {
		untracked += t.untracked[origin]
		for p, tally := range t.tallies[origin] {
			p = t.names.resolve(p)
			byName[p.String()] = append(byName[p.String()], part{origin, p, tally})
		}
	}
	list = []Host{}
	for name, parts := range byName {
		if h := t.merge(name, parts); h.attempts() > 0 {
			list = append(list, h)
		}
	}
	slices.SortFunc(list, func(a, b Host) int { return cmp.Compare(a.Seq, b.Seq) })
	return list, untracked
}

// A part is a tally with its keys.
type part struct {
	origin Origin
	endpoint
	*tally
}

func (t *Table) merge(name string, parts []part) Host {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.seq, b.seq) })
	h := Host{Name: name, Routine: true, Calls: []string{}}
	shares, addresses := map[Origin]*Counts{}, map[string]bool{}
	for _, p := range parts {
		counts := p.Counts
		if !t.ended { // the end closes every connection whose bytes a sensor counts
			counts.Open += p.unclosed
		}
		if p.unclosed > 0 || t.bytesLost {
			counts.SentPartial, counts.ReceivedPartial = true, true
		}
		h.add(counts)
		h.Events = append(h.Events, p.events...)
		if p.attempts() == 0 && p.Received == 0 {
			continue
		}
		if shares[p.origin] == nil {
			shares[p.origin] = new(Counts)
		}
		shares[p.origin].add(counts)
		if p.attempts() > 0 {
			h.Seq, h.Op, h.Error = cmp.Or(h.Seq, p.seq), cmp.Or(h.Op, p.op), cmp.Or(h.Error, p.error)
			h.Exact, h.Routine, addresses[p.target] = cmp.Or(p.host, p.target), h.Routine && p.routine, true
		}
	}
	h.Addresses = slices.Sorted(maps.Keys(addresses))
	slices.Sort(h.Events)
	for origin, counts := range shares {
		h.Shares = append(h.Shares, Share{origin, *counts})
	}
	slices.SortFunc(h.Shares, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Sent, a.Sent), cmp.Compare(b.Received, a.Received), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Cause, b.Cause))
	})
	for _, s := range h.Shares {
		if s.Call != "" {
			h.Calls = append(h.Calls, s.Call)
		}
		if !slices.Contains(h.Causes, s.Cause) {
			h.Causes = append(h.Causes, s.Cause)
		}
	}
	return h
}
