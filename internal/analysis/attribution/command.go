package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// A command is one shell text that a call asks for.
type command struct {
	text   string
	simple []shell.Command
	gist   []string
	claims int
}

func newCommand(text string) *command {
	simple := shell.Commands(text)
	return &command{text: text, simple: simple, gist: gist(simple)}
}

// glue lists the shell's built-in commands with which agents wrap a call's own.
var glue = strings.Fields(`. : [ alias cd command declare eval exec exit export false jobs local
	pwd set setopt shopt source test trap true type umask unalias unset wait`)

func isGlue(c shell.Command) bool {
	argv := shell.Unwrap(c.Argv)
	_, nested := shell.Script(argv)
	return len(argv) == 0 || nested || slices.Contains(glue, argv[0])
}

// gist returns the commands that do the work, which wrapping and requoting leave
// as they are.
func gist(commands []shell.Command) []string {
	var lines []string
	for _, c := range commands {
		if isGlue(c) {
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

// A fit says how well a process matches a command.
type fit int

const (
	noFit    fit = iota
	sameWork     // they have the same gist
	wrapped      // and the process's script holds the command's text
	verbatim     // a shell is given the very text
)

// An invocation is what an exec was asked to run.
type invocation struct {
	argv    []string
	scripts []string // the text of its sh -c, then that of each eval or sh -c within
	gist    []string
}

func newInvocation(argv []string) invocation {
	in := invocation{argv: argv}
	// A sandbox or a launcher has the shell's arguments at the end of its own.
	for i := len(argv) - 2; i >= max(0, len(argv)-8); i-- {
		text, ok := shell.Script(argv[i:])
		if !ok {
			continue
		}
		commands := shell.Commands(text)
		in.scripts, in.gist = []string{strings.TrimSpace(text)}, gist(commands)
		for _, c := range commands {
			if inner, ok := shell.Script(shell.Unwrap(c.Argv)); ok {
				in.scripts = append(in.scripts, strings.TrimSpace(inner))
			}
		}
		break
	}
	return in
}

func (in invocation) fit(c *command) fit {
	switch {
	case len(in.scripts) == 0:
		if len(c.simple) == 1 && sameArgv(c.simple[0].Argv, in.argv) {
			return sameWork
		}
	case slices.Contains(in.scripts, c.text):
		return verbatim
	case !slices.Equal(in.gist, c.gist):
	case strings.Contains(in.scripts[0], c.text):
		return wrapped
	case len(c.gist) > 0:
		return sameWork
	}
	return noFit
}

// sameArgv compares a command as written with one as executed, where the kernel
// may have put a script's interpreter first.
func sameArgv(written, executed []string) bool {
	at := len(executed) - len(written)
	return len(written) > 0 && at >= 0 && at <= 2 &&
		path.Base(written[0]) == path.Base(executed[at]) && slices.Equal(written[1:], executed[at+1:])
}

// matchCommand returns the call with the command that exec runs. Of equals it
// takes the one with the fewest processes so far, then the oldest.
func matchCommand(g *program, exec *event.Attributed, isChore bool) (l link) {
	if len(g.open)+len(g.recent) == 0 {
		return l
	}
	in := newInvocation(exec.Argv)
	var best []int
	try := func(c *call, evidence []event.Evidence, open int) {
		for _, cmd := range c.commands {
			f := in.fit(cmd)
			// An agent's own git status is not the call that asks a shell for one.
			if f == noFit || isChore && len(in.scripts) == 0 {
				continue
			}
			if rank := []int{open, int(f), len(cmd.text), -cmd.claims}; slices.Compare(rank, best) > 0 {
				l, best = link{c, evidence, cmd}, rank
			}
		}
	}
	for _, c := range g.open {
		try(c, byBoth, 1)
	}
	// A program can go on starting commands after it has yielded a result.
	for _, c := range slices.Backward(g.recent) {
		if c.program {
			try(c, byContent, 0)
		}
	}
	return l
}
