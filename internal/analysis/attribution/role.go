package attribution

import (
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A role is what a process is to an agent. Each is one bit, so that a transition can
// name several. A process has exactly one.
type role uint8

const (
	roleOutside      role = 1 << iota // no agent is among its ancestors
	roleAgent                         // the agent program, or a copy of it
	roleCall                          // started for a tool call
	roleHousekeeping                  // started for the agent's housekeeping
	roleServer                        // kept running to take work: an MCP server, a persistent shell
	roleUnexplained                   // started by the agent for no known reason
)

// inherited is the attribution state that a child copies from its parent at fork.
type inherited struct {
	role     role
	instance *instance    // the agent program that it is or works for; nil for roleOutside
	match    callMatch    // for roleCall: the call
	server   *server      // for roleServer
	job      *catalog.Job // for roleHousekeeping, if its command is allowed more than the agent is
	// installDir is the directory from which it may load its own files as housekeeping.
	installDir string
}

// A process is what attribution knows of a process beyond its entry in the process table.
type process struct {
	proc int // its key in the table
	inherited
	ahead lookahead

	// persistentShell is set for a shell that reads its commands from standard input.
	persistentShell bool
	// decidedExec is the exec by which its fork was decided, until that exec is released,
	// and decidedMatch is that exec's call.
	decidedExec  *event.Event
	decidedMatch callMatch
}

// process returns the state of a process, which starts outside any agent.
func (a *Attributor) process(proc int) *process {
	p := a.processes[proc]
	if p == nil {
		p = &process{proc: proc, inherited: inherited{role: roleOutside}}
		a.processes[proc] = p
	}
	return p
}

// programOf returns what p runs before the event being decided. That is the zero
// Program if the record does not say.
func (a *Attributor) programOf(p *process) proctable.Program {
	if entry := a.table.Get(p.proc); entry != nil {
		return entry.Program
	}
	return proctable.Program{}
}

// is reports whether p has one of the roles.
func (p *process) is(roles role) bool { return p.role&roles != 0 }

// decidedByRole holds the roles whose actions all have the cause that byRole gives. An
// action of any other role is compared with the open calls and with the housekeeping.
const decidedByRole = roleOutside | roleCall | roleUnexplained

// byRole returns the cause that p's role implies.
func (a *Attributor) byRole(p *process) event.Attribution {
	switch p.role {
	case roleOutside:
		return event.Attribution{Cause: event.Unknown}
	case roleCall:
		return p.match.attribution()
	case roleUnexplained:
		return a.unexplained(p.instance)
	}
	return a.housekeeping(p.instance)
}
