package attribution

import (
	"tattle/internal/analysis/proctable"
	"tattle/internal/event"
)

// decideProcess decides a fork, an exec or an exit.
func (a *Attributor) decideProcess(e *event.Attributed) (w wait) {
	p := a.process(e.Proc)
	var match callMatch
	switch {
	case e.Op == event.Fork:
		match, w = a.applyFork(e.Event, p)
	case startsProgram(e.Event):
		match, w = a.applyExec(e.Event, p)
	}
	switch {
	case w != nil:
	case match.call != nil:
		e.Attribution = match.attribution()
	default:
		e.Attribution = a.byRole(p)
	}
	return w
}

// applyFork gives a child its role. If that can differ from its parent's, it depends on
// the program that the child is about to run, so the fork waits for the child's next step.
func (a *Attributor) applyFork(fork *event.Event, child *process) (match callMatch, w wait) {
	parent, on := a.process(fork.Parent), onFork
	if parent.persistentShell {
		on = onShellFork
	}
	var exec *event.Event
	if canChange(on, parent.role) {
		ahead := &child.ahead
		if w = a.until(func() bool { return len(ahead.queuedExecs) > 0 || ahead.forks || ahead.exitTime != 0 }); w != nil {
			return match, w
		}
		c := a.newChange(on, fork, child, parent)
		if len(ahead.queuedExecs) > 0 {
			exec = ahead.queuedExecs[0]
			c.exec, c.program = exec, proctable.ProgramOf(exec)
		}
		if match, w = assignRole(c); w != nil {
			return match, w
		}
	} else {
		child.inherited = parent.inherited
	}
	child.decidedExec, child.decidedMatch = exec, match
	// A subshell goes on running the commands that are typed into its parent.
	child.persistentShell = parent.persistentShell && match.call == nil
	return match, nil
}

// applyExec updates the role of a process that starts a program.
func (a *Attributor) applyExec(exec *event.Event, p *process) (match callMatch, w wait) {
	c := a.newChange(onExec, exec, p, p)
	c.exec, c.program = exec, proctable.ProgramOf(exec)
	if p.persistentShell {
		c.on = onShellExec
	}
	before := p.instance
	if p.decidedExec == exec {
		match = p.decidedMatch
	} else if match, w = assignRole(c); w != nil {
		return match, w
	}
	c.on = afterExec
	assignRole(c) // no row of afterExec waits or finds a call

	isNewAgent := p.instance != before
	p.decidedExec, p.persistentShell = nil, !isNewAgent && readsCommandsFromStdin(c.program)
	// A plain housekeeping command is held to the same files as the agent.
	if p.role != roleHousekeeping || p.job != nil {
		p.installDir = a.paths.InstallDir(programFile(c.program))
	}
	if p.role == roleAgent {
		p.instance.addProcess(p)
	}
	return match, nil
}

// applyMessage updates the role of a process that sends a request to a model, or that
// takes part in an MCP call.
func (a *Attributor) applyMessage(on trigger, e *event.Event, p *process) {
	c := a.newChange(on, e, p, p)
	c.program = a.programOf(p)
	assignRole(c) // no row of these triggers waits or finds a call
}
