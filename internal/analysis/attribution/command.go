package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// callForExec returns the call for which the agent started exec. isHousekeeping says
// that the agent also runs such a command on its own account, so that time alone is not
// evidence enough.
func (inst *instance) callForExec(exec *event.Event, isHousekeeping bool) callMatch {
	if m := inst.callWithCommand(exec.Argv, isHousekeeping); m.call != nil {
		return m
	}
	search := likeliestCall(inst.open, exec, func(c *call) bool { return c.searches })
	if search.call != nil && isSearch(exec.Argv) && (!isHousekeeping || search.hasContent()) {
		return search
	}
	if isHousekeeping || readsCommandsFromStdin(proctable.ProgramOf(exec)) {
		return callMatch{}
	}
	return likeliestCall(inst.open, exec, (*call).hasUnknownActions)
}

func isSearch(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	name := path.Base(argv[0])
	return catalog.ProgramIs(name, "searchers") || name == "git" && slices.Contains(argv, "grep")
}

// callWithCommand returns the call with the command that argv runs. It prefers an open
// call, then the closest match, the longest command, the fewest processes so far, and the
// oldest call.
func (inst *instance) callWithCommand(argv []string, isHousekeeping bool) (m callMatch) {
	if len(inst.open)+len(inst.recent) == 0 {
		return m
	}
	in := newInvocation(argv)
	// A known agent's own git status is not the call that asks a shell for one. An unknown
	// agent may run its calls without a shell.
	if isHousekeeping && len(in.scripts) == 0 && inst.agentProfile != nil {
		return m
	}
	var best []int
	consider := func(c *call, evidence []event.Evidence, priority int) {
		for _, cmd := range c.commands {
			quality := in.match(cmd)
			if quality == otherCommand {
				continue
			}
			if rank := []int{priority, int(quality), len(cmd.text), -cmd.processes}; slices.Compare(rank, best) > 0 {
				m, best = callMatch{c, evidence, cmd}, rank
			}
		}
	}
	for _, c := range inst.open {
		consider(c, byTimeAndContent, 1)
	}
	// A call that is a script can go on starting commands after it has returned a result.
	for _, c := range slices.Backward(inst.recent) {
		if c.Script {
			consider(c, byContent, 0)
		}
	}
	return m
}

// A command is one piece of shell text that a call asks for.
type command struct {
	text       string
	simple     []shell.Command // the simple commands in text
	normalized []string
	processes  int // how many the agent has started for it
}

func newCommand(text string) *command {
	simple := shell.Commands(text)
	return &command{text: text, simple: simple, normalized: normalize(simple)}
}

// wrapperBuiltins lists the shell's built-in commands that agents put around a call's own.
var wrapperBuiltins = []string{
	".", ":", "[", "alias", "break", "cd", "command", "continue", "declare", "eval", "exec", "exit", "export", "false",
	"hash", "jobs", "local", "pwd", "readonly", "return", "set", "setopt", "shift", "shopt", "source", "test", "trap", "true",
	"type", "typeset", "ulimit", "umask", "unalias", "unset", "unsetopt", "wait",
}

// isWrapper reports whether c does no work of its own: it is one of wrapperBuiltins, an
// assignment, or a shell whose script is listed after it.
func isWrapper(c shell.Command) bool {
	argv := shell.Unwrap(c.Argv)
	_, nested := shell.Script(argv)
	return len(argv) == 0 || nested || slices.Contains(wrapperBuiltins, argv[0])
}

// normalize returns one line for each command that does work. Wrapping and requoting a
// script do not change the result.
func normalize(commands []shell.Command) []string {
	var lines []string
	for _, c := range commands {
		if isWrapper(c) {
			continue
		}
		line := shell.Join(c.Argv)
		for _, r := range c.Redirects {
			if r.Target != "/dev/null" {
				line += " " + r.Op + r.Target
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// A commandMatch says how closely a process matches a command. Greater is closer.
type commandMatch int

const (
	otherCommand      commandMatch = iota
	equivalentCommand              // they are equal once normalized
	wrappedCommand                 // and the process's script contains the command's text
	verbatimCommand                // a shell is given exactly the command's text
)

// An invocation is what an exec was asked to run.
type invocation struct {
	argv       []string
	scripts    []string // the text of its sh -c, then that of each eval or sh -c within it
	normalized []string
}

func newInvocation(argv []string) invocation {
	text, ok := shell.TrailingScript(argv)
	if !ok {
		return invocation{argv: argv}
	}
	commands := shell.Commands(text)
	in := invocation{argv: argv, scripts: []string{strings.TrimSpace(text)}, normalized: normalize(commands)}
	for _, c := range commands {
		if inner, ok := shell.Script(shell.Unwrap(c.Argv)); ok {
			in.scripts = append(in.scripts, strings.TrimSpace(inner))
		}
	}
	return in
}

func (in invocation) match(c *command) commandMatch {
	switch {
	case len(in.scripts) == 0:
		if len(c.simple) == 1 && sameArgv(c.simple[0].Argv, in.argv) {
			return equivalentCommand
		}
	case slices.Contains(in.scripts, c.text):
		return verbatimCommand
	case slices.ContainsFunc(in.scripts, func(script string) bool { return sameButForSecrets(script, c.text) }):
		return equivalentCommand
	case !slices.EqualFunc(in.normalized, c.normalized, sameButForSecrets):
	case strings.Contains(in.scripts[0], c.text):
		return wrappedCommand
	case len(c.normalized) > 0:
		return equivalentCommand
	}
	return otherCommand
}

// sameArgv compares a command as written with one as executed, where the kernel may have
// put a script's interpreter and its argument first.
func sameArgv(written, executed []string) bool {
	added := len(executed) - len(written)
	return len(written) > 0 && added >= 0 && added <= 2 &&
		path.Base(written[0]) == path.Base(executed[added]) && slices.EqualFunc(written[1:], executed[added+1:], sameButForSecrets)
}
