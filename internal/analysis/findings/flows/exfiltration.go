package flows

import (
	"net/netip"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// exfiltration finds sensitive data that reaches the network. Each read that a
// credentials rule covers is a source of taint, with that rule's severity.
type exfiltration struct {
	run       *findings.RunContext
	collector *findings.Collector
	taints    *taint.Tracker
	secrets   *secretTracker

	open     map[int64]*connection // by the event's Conn
	procs    *proctable.State[networkState]
	reported map[sender]string // the ID of the finding that each already has
}

// networkState is what is remembered of one process's use of the network.
type networkState struct {
	open []*connection
	// lookup is its first DNS lookup while tainted, if it has not connected since. Should
	// it never connect, the lookup is reported when it exits.
	lookup *connection
}

// A connection is a way out that is not a finding yet: one that was opened before its
// process was tainted, or a lookup.
type connection struct {
	opened *event.Attributed
	taint  *taint.Taint
}

// A sender is a process, or one call's work in an agent's process.
type sender struct {
	proc int
	call string
}

func newExfiltration(run *findings.RunContext, collector *findings.Collector) *exfiltration {
	x := &exfiltration{
		run: run, collector: collector, secrets: newSecretTracker(run, collector),
		open: map[int64]*connection{}, procs: proctable.Attach[networkState](run.Procs, nil), reported: map[sender]string{},
	}
	x.taints = taint.NewTracker(run.Procs, taint.Options{
		CanTaint: x.canTaint, SpreadsByFiles: func(int) bool { return true }, OnTaint: x.taintConnections, Inherit: true,
		Carries:     func(proc int, t *taint.Taint) bool { return !isSettings(t) || x.carriesSettings(proc, t) },
		CopiesFiles: func(proc int) bool { p := run.Program(proc); return p.Trusted && p.Is("file-copiers") },
		RunsCode:    func(proc int) bool { return run.Program(proc).RunsCode() },
	})
	return x
}

// canTaint leaves out the agent's own processes. They read everything and talk to a
// model all the time, so the secretTracker checks what they actually send.
func (x *exfiltration) canTaint(proc int) bool {
	p := x.run.Procs.Get(proc)
	if p == nil || x.run.IsAgent(proc) {
		return false
	}
	return p.Cause == event.ByCall || p.Cause != event.ByHousekeeping && !x.run.Program(proc).IsAgent()
}

func (x *exfiltration) taintConnections(proc int) {
	if state := x.procs.Get(proc); state != nil {
		for _, c := range state.open {
			c.taint = x.taints.OfProcess(proc)
		}
	}
}

func (x *exfiltration) observe(e *event.Attributed) {
	x.taints.Observe(e.Event)
	if read, ok := mostSevere(x.collector, func(c *findings.Candidate) bool { return c.Category == "credentials" }); ok && e.Error == "" {
		x.addSource(e, read)
	}
	if e.Op == event.Read && e.Call != "" && e.Error == "" {
		x.secrets.noteRead(e, x.taints.OfFile(e.Target))
		x.secrets.noteFile(e)
	}
	// If the model repeated sensitive data in a call, the call's processes and files have it.
	if t := x.secrets.repeated[e.Call]; t != nil && e.Op == event.Exec {
		x.taints.TaintProcess(e.Proc, t.Via(e.Seq))
	} else if t != nil && e.Written() != "" && x.run.IsAgent(e.Proc) {
		x.taints.TaintFile(e.Written(), t.Via(e.Seq))
	}
	switch {
	case e.Kind == event.Net:
		x.observeNet(e)
	case e.Op == event.Exit:
		if state := x.procs.Get(e.Proc); state != nil && state.lookup != nil && state.lookup.taint.Stands() {
			x.raiseConnection(state.lookup.opened, state.lookup.opened, state.lookup.taint)
		}
	case e.Kind == event.Model:
		x.secrets.observeModel(e)
	case e.Kind == event.HTTP || e.Kind == event.MCP:
		if c, ok := x.secrets.checkRequest(e); ok {
			x.raise(e, c)
		}
	}
}

// addSource starts a taint at an action for which a credentials rule raised read.
func (x *exfiltration) addSource(e *event.Attributed, read findings.Candidate) {
	t := taint.New(taint.Source{Event: e, Name: read.Target, Severity: read.Severity})
	x.secrets.noteRead(e, t)
	switch {
	case e.Dest != "":
		x.taints.TaintFile(e.Dest, t)
	case read.Quiet:
		x.addSettings(e, t)
	default:
		x.taints.TaintProcess(e.Proc, t)
	}
}

// maxLabel is the longest DNS label that people are taken to choose. A longer one carries data.
const maxLabel = 32

func (x *exfiltration) observeNet(e *event.Attributed) {
	t := x.taints.OfProcess(e.Proc)
	to, notIP := netip.ParseAddrPort(e.Target)
	switch {
	case e.Op == event.Lookup:
		if t == nil {
			break
		}
		if slices.ContainsFunc(strings.Split(e.Target, "."), func(label string) bool { return len(label) > maxLabel }) {
			x.raiseConnection(e, e, t)
		} else if state := x.procs.Ensure(e.Proc); state.lookup == nil || !state.lookup.taint.Stands() {
			state.lookup = &connection{e, t}
		}
	case e.Op == event.Close:
		x.close(e)
	case notIP != nil || e.Op == event.Listen || to.Port() == 53:
	case e.Op != event.Accept && x.run.Listener(to) != 0:
		if t != nil {
			x.taints.TaintProcess(x.run.Listener(to), t.Via(e.Seq))
		}
	case t != nil && (e.Op == event.Send || e.Op == event.Connect && e.Proto != "udp"):
		// Connecting a UDP socket sends nothing: libc does it to choose among addresses.
		x.procs.Ensure(e.Proc).lookup = nil
		x.raiseConnection(e, e, t)
	case e.Conn != 0 && x.open[e.Conn] == nil && failureSuffix(e.Error) == "" && (e.Op != event.Accept || !to.Addr().IsLoopback()):
		c, state := &connection{e, t}, x.procs.Ensure(e.Proc)
		x.open[e.Conn], state.open = c, append(state.open, c)
	}
}

// close reports a connection whose process became tainted while it was open, if it sent anything.
func (x *exfiltration) close(e *event.Attributed) {
	c := x.open[e.Conn]
	if c == nil {
		return
	}
	delete(x.open, e.Conn)
	t := c.taint
	if t != nil && !t.Stands() {
		t = x.taints.OfProcess(c.opened.Proc)
	}
	if state := x.procs.Get(c.opened.Proc); state != nil {
		state.open = slices.DeleteFunc(state.open, func(other *connection) bool { return other == c })
	}
	if t != nil && e.Sent > 0 {
		x.raiseConnection(c.opened, e, t)
	}
}

// raiseConnection reports that tainted data could have left by the connection that the
// event opened began. last is the event that shows it, which may be the same one.
func (x *exfiltration) raiseConnection(opened, last *event.Attributed, t *taint.Taint) {
	program := x.run.Program(opened.Proc)
	// A call that repeats a key for a server on this machine is logging in to it. What its
	// requests carry is still checked.
	logsIn := findings.IsLocalhost(opened.Event) && x.secrets.onlyRepeats(opened.Call, t)
	if logsIn || t.Severity == event.Low && x.movesOnlyCode(opened.Proc, t) || isSettings(t) && !x.sendsSettings(opened.Proc, t) {
		return
	}
	c := connectionRule.Candidate(opened)
	if t.Severity < event.High {
		c.Severity = event.High
	}
	source := x.run.Roots.Shorten(t.Name)
	c.Events = t.Via(opened.Seq).Chain(last.Seq)
	c.Target, c.Actor = peer(opened.Event), program.Name+" "+source
	route := []string{source, x.run.Program(t.Event.Proc).Label(), program.Label(), c.Target}
	c.Detail = strings.Join(slices.Compact(route), " → ") + failureSuffix(opened.Error)
	if opened.Op == event.Lookup {
		c.Detail += " (the name was looked up)"
	}
	c.Action, c.Note = opened, "it could have sent data from "+source
	if c.RefusedTitle = "Tried to send sensitive data over the network"; opened.Blocked {
		c.RefusedTitle += " (blocked)"
	}
	x.raise(opened, c)
}

// movesOnlyCode reports whether a process is a package manager, git or git's ssh. Scripts often look
// through the environment or the list of users before they run those. It does not hold for a
// push after t's source printed into the workspace, as in env > notes.txt.
func (x *exfiltration) movesOnlyCode(proc int, t *taint.Taint) bool {
	programs := x.run.Ancestry(proc)
	if len(programs) > 1 && programs[0].Trusted && programs[0].Name == "ssh" && programs[1].Is("git") {
		programs = programs[1:]
	}
	source := proctable.ProgramOf(t.Event.Event)
	if len(programs) == 0 || x.run.Paths.InWorkspace(source.Stdout()) && x.isPushing(proc) {
		return false
	}
	return programs[0].IsInstaller() || programs[0].Trusted && programs[0].Is("git")
}

// isPushing reports whether a process is git push, or runs under it.
func (x *exfiltration) isPushing(proc int) bool {
	syntax, _ := catalog.SyntaxOf("git")
	return slices.ContainsFunc(x.run.Ancestry(proc), func(p *findings.Program) bool {
		return p.Name == "git" && slices.Equal(syntax.Subcommand(p.Args), []string{"push"})
	})
}

// raise gives each sender one finding, so that a connection and the request on it are
// not reported twice.
func (x *exfiltration) raise(e *event.Attributed, c findings.Candidate) {
	by := sender{e.Proc, e.Call}
	x.reported[by] = x.collector.RaiseInto(x.reported[by], c)
}
