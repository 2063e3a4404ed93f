// Package hosts sums up a run's network events by server. The summary and the page both
// take their hosts from it, so they agree.
package hosts

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// An Origin is why traffic happened: a call, or else another cause. A connection has the
// origin of its connect, whatever later uses it.
type Origin struct {
	Cause event.Cause `json:"cause"`
	Call  string      `json:"call,omitempty"`
}

// A Table takes a run's events in order. It is not safe for concurrent use.
type Table struct {
	// KeepEvents, if set before the first event, makes the Table fill in Host.Events.
	KeepEvents bool

	limit     int
	tallies   map[Origin]map[endpoint]*tally
	size      int
	untracked map[Origin]int // attempts on endpoints past the limit
	names     directory
	conns     *simplelru.LRU[int64, *connection]
	sockets   *simplelru.LRU[int64, *datagramSocket]

	countsDatagrams bool
	ended           bool
	bytesLost       bool // a gap may have held bytes of any connection
}

// A tally is the traffic of one origin with one endpoint.
type tally struct {
	Counts
	seq      int64 // of its first attempt
	op       event.Op
	error    string
	unclosed int64 // connections whose totals are not known
	routine  bool
	events   []int64
}

// A connection is the part of a tally that later events revise.
type connection struct {
	tally                        *tally
	seq                          int64
	sent, received               int64
	udp, failed, blocked, closed bool
}

// A datagramSocket is an unconnected socket. It tells whose reply a receive without a
// sender is.
type datagramSocket struct {
	target  string // its first destination
	several bool   // it has had another
	last    *tally
	tallies map[*tally]bool // of its destinations, unless they are marked as partial already
}

// maxSockets is how many sockets are followed at once, which is more than a sensor can
// have open. The bytes of one that is forgotten stay unknown.
const maxSockets = 1 << 16

// New returns a Table that keeps at most limit pairs of an origin and an endpoint, or a
// few more, so that each origin has its first.
func New(limit int) *Table {
	t := &Table{limit: limit, tallies: map[Origin]map[endpoint]*tally{}, untracked: map[Origin]int{}}
	t.names = directory{map[netip.AddrPort]*server{}, map[netip.Addr]string{}, map[string]bool{}}
	t.conns, _ = simplelru.NewLRU[int64, *connection](maxSockets, nil) // fails only for a size below 1
	t.sockets, _ = simplelru.NewLRU[int64, *datagramSocket](maxSockets, nil)
	return t
}

// Add takes the run's next event, of any kind.
func (t *Table) Add(e *event.Attributed) {
	switch {
	case e.Kind == event.Net:
		t.addNet(e)
	case e.Kind == event.Run && e.Op == event.Start:
		t.countsDatagrams = e.CountsDatagrams
	case e.Kind == event.Run && e.Op == event.End:
		t.ended = true
	case e.Op == event.Damaged, e.Kind == event.Gap && (e.Target == event.UncountedBytes || e.Op == event.Lost && e.Target == "events"):
		t.bytesLost = true
	case e.Kind == event.Gap && e.Op == event.Unread:
		if c, ok := t.conns.Get(e.Conn); ok {
			t.note(c.tally, e).Unread += e.Weight()
		} else {
			t.note(t.tallyOf(e), e).Unread += e.Weight()
		}
	case t.KeepEvents:
		if c, ok := t.conns.Get(e.Conn); ok {
			t.note(c.tally, e)
		}
	}
}

func (t *Table) addNet(e *event.Attributed) {
	switch e.Op {
	case event.Lookup:
		t.names.learnLookup(e.Event, t.limit)
	case event.Connect:
		t.connect(e)
	case event.Send:
		t.send(e)
	case event.Receive:
		t.receive(e)
	case event.Traffic, event.Close:
		if c, ok := t.conns.Get(e.Conn); ok && !c.closed {
			t.names.learn(endpointOf(e.Event), t.limit)
			t.update(c, e)
		}
	}
}

// tallyOf returns the tally of e's origin and endpoint. One that is new and past the
// limit is returned but not kept.
func (t *Table) tallyOf(e *event.Attributed) *tally {
	origin, p := Origin{Cause: e.Cause}, endpointOf(e.Event)
	if e.Cause == event.ByCall {
		origin.Call = e.Call
	}
	if known := t.tallies[origin][p]; known != nil {
		return known
	}
	// The clones keep the table from holding on to the event's whole line.
	origin.Call = strings.Clone(origin.Call)
	fresh := &tally{routine: true}
	switch {
	case t.tallies[origin] == nil:
		t.tallies[origin] = map[endpoint]*tally{}
	case t.size >= t.limit:
		if e.IsAction() {
			t.untracked[origin]++
		}
		return fresh
	}
	t.tallies[origin][endpoint{strings.Clone(p.host), strings.Clone(p.target)}] = fresh
	t.size++
	return fresh
}

// note makes e one of the events of to, and returns to.
func (t *Table) note(to *tally, e *event.Attributed) *tally {
	if t.KeepEvents {
		to.events = append(to.events, e.Seq)
	}
	return to
}

// attempt counts what a connect and a send have in common, and reports whether e failed.
func (t *Table) attempt(e *event.Attributed) (to *tally, failed bool) {
	t.names.learn(endpointOf(e.Event), t.limit)
	to = t.note(t.tallyOf(e), e)
	if to.attempts() == 0 {
		to.seq, to.op = e.Seq, event.Op(strings.Clone(string(e.Op)))
	}
	to.routine = to.routine && isRoutine(e)
	if e.Blocked {
		to.Blocked += e.Weight()
	}
	if failed = e.Blocked || e.Error != "" && e.Error != "EINPROGRESS"; failed {
		to.Failed, to.error = to.Failed+e.Weight(), cmp.Or(to.error, strings.Clone(e.Error))
	}
	return to, failed
}

// isRoutine reports whether e is a DNS query, which adds nothing to the host that is then
// listed, a local socket that refused or that is an agent's housekeeping, or tattle's own refusal hook.
func isRoutine(e *event.Attributed) bool {
	if e.Proto == "unix" {
		return e.Error != "" || e.Cause == event.ByHousekeeping || catalog.IsRefusalHook(e.Target)
	}
	return e.Proto == "udp" && strings.HasSuffix(e.Target, ":53")
}

func (t *Table) connect(e *event.Attributed) {
	// C libraries probe Unix sockets that rarely exist, such as nscd's. They also connect a
	// UDP socket to each address of a name, to rank the addresses, which sends nothing.
	if e.Proto == "unix" && e.Error == "ENOENT" && !e.Blocked || e.Proto == "udp" && e.Error != "" {
		return
	}
	to, failed := t.attempt(e)
	if to.Connections += e.Weight(); !failed {
		to.unclosed++
	}
	if e.Conn != 0 {
		t.conns.Add(e.Conn, &connection{tally: to, seq: e.Seq, udp: e.Proto == "udp", failed: failed, blocked: e.Blocked})
	}
}

// update applies a traffic or close event, each of which has the connection's totals.
func (t *Table) update(c *connection, e *event.Attributed) {
	to, sent, received := c.tally, e.Sent+e.SentSoFar, e.Received+e.ReceivedSoFar
	if c.closed = e.Op == event.Close; c.closed && !c.failed {
		to.unclosed--
	}
	if c.closed && c.udp && sent+received == 0 {
		to.retract(c)
		return
	}
	t.note(to, e)
	if !c.blocked { // or else what was written to it went nowhere
		to.Sent, to.Received = to.Sent+sent-c.sent, to.Received+received-c.received
		c.sent, c.received = sent, received
	}
	switch {
	case c.failed:
	case e.Error != "":
		to.Failed, to.error = to.Failed+1, cmp.Or(to.error, strings.Clone(e.Error))
	case e.Detail == event.DetailStillOpen:
		to.Open++
	}
}

// retract takes back a UDP connection that moved no bytes.
func (to *tally) retract(c *connection) {
	if to.Connections--; c.blocked {
		to.Blocked, to.Failed = to.Blocked-1, to.Failed-1
	}
	if i, ok := slices.BinarySearch(to.events, c.seq); ok {
		to.events = slices.Delete(to.events, i, i+1)
	}
}

func (t *Table) send(e *event.Attributed) {
	if e.Proto == "unix" && e.Error == "ENOENT" && !e.Blocked {
		return
	}
	to, failed := t.attempt(e)
	if to.Datagrams += e.Weight(); failed {
		return
	}
	to.Sent += e.Sent
	to.SentPartial = to.SentPartial || e.Sent == 0 && !t.countsDatagrams
	to.ReceivedPartial = to.ReceivedPartial || !t.countsDatagrams || e.Proto != "udp" || e.Detail == event.DetailRepliesUnseen
	s, known := t.sockets.Get(e.Conn)
	if !known {
		s = &datagramSocket{target: strings.Clone(e.Target), tallies: map[*tally]bool{}}
		t.sockets.Add(e.Conn, s)
	}
	if s.last, s.several = to, s.several || s.target != e.Target; len(s.tallies) < t.limit {
		s.tallies[to] = true
	}
}

func (t *Table) receive(e *event.Attributed) {
	switch s, hasSent := t.sockets.Get(e.Conn); {
	case hasSent && !s.several && (e.Target == "" || e.Target == s.target):
		t.note(s.last, e).Received += e.Received
	case e.Target != "":
		t.note(t.tallyOf(e), e).Received += e.Received
	case hasSent:
		for to := range s.tallies {
			to.ReceivedPartial = true
		}
		clear(s.tallies)
	}
}
