package flows

import (
	"net/netip"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/event"
)

// exfiltration follows what the rules on credentials saw being read. A mark's rank
// is the severity of that rule.
type exfiltration struct {
	*findings.Docket
	*taint.Tracker
	content *content

	open    map[int64]*connection
	byProc  map[int][]*connection
	lookups map[int]*connection // by marked processes that have not connected since
	told    map[sender]string   // the finding that each already has
}

type sender struct {
	proc int
	call string
}

// A connection was opened before its process was marked, or never came about.
type connection struct {
	opened *event.Attributed
	mark   *taint.Mark
}

func newExfiltration(d *findings.Docket) *exfiltration {
	x := &exfiltration{
		Docket: d, content: newContent(d),
		open: map[int64]*connection{}, byProc: map[int][]*connection{}, lookups: map[int]*connection{}, told: map[sender]string{},
	}
	x.Tracker = taint.New(taint.Options{Kin: true, Holds: x.holds, Carries: func(int) bool { return true }, Marked: x.marked})
	return x
}

// holds leaves out the agent's own processes: they read everything and talk to a
// model all the time, so they are judged by what they send.
func (x *exfiltration) holds(proc int) bool {
	p := x.Story.Process(proc)
	if p == nil || x.Scene.IsAgent(proc) {
		return false
	}
	return p.Cause == event.ByCall || p.Cause != event.ByHarness && !x.Scene.Program(proc).IsAgent()
}

func (x *exfiltration) marked(proc int) {
	for _, c := range x.byProc[proc] {
		c.mark = x.Process(proc)
	}
}

func (x *exfiltration) observe(e *event.Attributed) {
	x.Observe(e)
	if c, ok := worst(x.Docket, func(c *findings.Charge) bool { return c.Category == "credentials" }); ok && e.Error == "" {
		x.sensitive(e, c)
	}
	if e.Op == event.Read && e.Call != "" && e.Error == "" {
		x.content.read(e, x.File(e.Target))
	}
	// What the model repeats of a secret reaches its call's processes and files.
	if m := x.content.repeated[e.Call]; m != nil && e.Op == event.Exec {
		x.MarkProcess(e.Proc, m.Via(e.Seq))
	} else if m != nil && e.Written() != "" && x.Scene.IsAgent(e.Proc) {
		x.MarkFile(e.Written(), m.Via(e.Seq))
	}
	switch {
	case e.Kind == event.Net:
		x.network(e)
	case e.Op == event.Exit:
		if c := x.lookups[e.Proc]; c != nil {
			x.raise(c.opened, c.opened, c.mark)
		}
		delete(x.lookups, e.Proc)
		delete(x.byProc, e.Proc)
	case e.Kind == event.Model:
		x.content.converse(e)
	case e.Kind == event.HTTP || e.Kind == event.MCP:
		if c, ok := x.content.request(e); ok {
			x.tell(e, c)
		}
	}
}

// sensitive starts a mark at an action that a rule on credentials covers.
func (x *exfiltration) sensitive(e *event.Attributed, c findings.Charge) {
	m := taint.NewMark(taint.Origin{Event: e, What: c.Target, Rank: int(c.Severity)})
	x.content.read(e, m)
	switch {
	case e.Dest != "":
		x.MarkFile(e.Dest, m)
	case !c.Quiet || x.Scene.Program(e.Proc).Is("archivers"):
		// A program that loads its own settings has not set out to send them.
		x.MarkProcess(e.Proc, m)
	}
}

// maxLabel is the longest part of a host's name that people choose. Longer ones carry data.
const maxLabel = 32

func (x *exfiltration) network(e *event.Attributed) {
	m := x.Process(e.Proc)
	to, notIP := netip.ParseAddrPort(e.Target)
	switch {
	case e.Op == event.Lookup:
		if m != nil && slices.ContainsFunc(strings.Split(e.Target, "."), func(label string) bool { return len(label) > maxLabel }) {
			x.raise(e, e, m)
		} else if m != nil && x.lookups[e.Proc] == nil {
			x.lookups[e.Proc] = &connection{e, m}
		}
	case e.Op == event.Close:
		if c := x.open[e.Conn]; c != nil {
			delete(x.open, e.Conn)
			if peers := x.byProc[c.opened.Proc]; len(peers) > 0 {
				x.byProc[c.opened.Proc] = slices.DeleteFunc(peers, func(other *connection) bool { return other == c })
			}
			if c.mark != nil && e.Sent > 0 {
				x.raise(c.opened, e, c.mark)
			}
		}
	case notIP != nil || e.Op == event.Listen || to.Port() == 53:
	case e.Op != event.Accept && x.Scene.Listener(to) != 0:
		if m != nil {
			x.MarkProcess(x.Scene.Listener(to), m.Via(e.Seq))
		}
	case m != nil && (e.Op == event.Send || e.Op == event.Connect && e.Proto != "udp"):
		// Connecting a UDP socket sends nothing: libc does it to choose an address.
		delete(x.lookups, e.Proc)
		x.raise(e, e, m)
	case e.Conn != 0 && x.open[e.Conn] == nil && failure(e) == "" && (e.Op != event.Accept || !to.Addr().IsLoopback()):
		c := &connection{e, m}
		x.open[e.Conn], x.byProc[e.Proc] = c, append(x.byProc[e.Proc], c)
	}
}

// raise reports that data marked m could leave by the connection opened, as of last.
func (x *exfiltration) raise(opened, last *event.Attributed, m *taint.Mark) {
	program := x.Scene.Program(opened.Proc)
	if m.Rank <= int(event.Info) && !program.Is("fetchers") && program.Name != "ssh" {
		return
	}
	c := sentFile.Charge(opened)
	if m.Rank < int(event.High) {
		c.Severity = event.High
	}
	c.Events = m.Via(opened.Seq).Chain(last.Seq)
	c.Target, c.Actor = peer(opened), program.Name+" "+x.Roots.Shorten(m.What)
	route := []string{x.Roots.Shorten(m.What), x.Scene.Program(m.Event.Proc).Label(), program.Label(), c.Target}
	c.Detail = strings.Join(slices.Compact(route), " → ") + failure(opened)
	if opened.Op == event.Lookup {
		c.Detail += " (the name was looked up)"
	}
	x.tell(opened, c)
}

// tell keeps a connection and the request on it in one finding.
func (x *exfiltration) tell(e *event.Attributed, c findings.Charge) {
	by := sender{e.Proc, e.Call}
	x.told[by] = x.RaiseUnder(x.told[by], c)
}
