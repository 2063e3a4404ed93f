package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// mayBeTyped reports whether the agent may have typed c's command into a persistent
// shell. It has not if it started a process for c.
func (c *call) mayBeTyped() bool { return c.processes == 0 && len(c.commands) > 0 }

// typedCall returns the call whose command the persistent shell p is running as it does
// e, which is an exec, a redirection or nil.
func typedCall(p *process, e *event.Event) callMatch {
	if e == nil {
		return callMatch{}
	}
	for _, c := range p.instance.open {
		for _, cmd := range c.commands {
			if c.mayBeTyped() && slices.ContainsFunc(cmd.simple, func(s shell.Command) bool { return accountsFor(s, e) }) {
				return callMatch{call: c, evidence: byTimeAndContent}
			}
		}
	}
	// The agent keeps this shell only to run its calls, so time is evidence enough.
	if p.role == roleServer && e.Op == event.Exec {
		return likeliestCall(p.instance.open, nil, (*call).mayBeTyped)
	}
	return callMatch{}
}

// accountsFor reports whether e is the exec of c, or the opening of a file that c redirects.
func accountsFor(c shell.Command, e *event.Event) bool {
	if e.Op != event.Exec {
		return slices.ContainsFunc(c.Redirects, func(r shell.Redirect) bool {
			return path.Base(r.Target) == path.Base(e.Target)
		})
	}
	// If the shell expands the arguments, only the program can be compared.
	if len(c.Argv) > 0 && len(e.Argv) > 0 && (c.Dynamic || strings.ContainsAny(strings.Join(c.Argv[1:], ""), "*?[{~")) {
		return c.Name() == path.Base(e.Argv[0]) || c.Name() == path.Base(e.Script)
	}
	return sameArgv(c.Argv, e.Argv)
}
