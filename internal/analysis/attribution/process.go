package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog/profile"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/shell"
)

// A role is what a process is to an agent.
type role int

const (
	outside role = iota // no agent is among its ancestors
	self                // the agent program, or a copy of it
	tool                // started for a call
	chore               // started for housekeeping
	helper              // kept running to take work: an MCP server, a persistent shell
	stray               // started by the agent for no known reason
)

// standing is what a process hands down to its children.
type standing struct {
	role    role
	program *program         // nil for outside
	by      link             // of a tool
	service *service         // of a helper
	errand  *profile.Profile // of a chore that is granted more than the agent
	exe     string
	kin     *profile.Profile // the agent that its executable is, if any
	name    string           // of its executable or script
	install string
	cwd     string
}

type process struct {
	future
	standing
	prompt  bool              // it is a shell that reads commands from its input
	decided *event.Attributed // the exec by which its fork was decided
	first   link              // how that exec is tied to its call
}

func (a *Attributor) process(proc int) *process {
	p := a.procs[proc]
	if p == nil {
		p = new(process)
		a.procs[proc] = p
	}
	return p
}

func (a *Attributor) decideProcess(e *event.Attributed) wait {
	p := a.process(e.Proc)
	switch {
	case e.Op == event.Fork:
		return a.decideFork(e, p)
	case e.Op == event.Exec && e.Error == "":
		return a.decideExec(e, p)
	}
	e.Attribution = a.ofProcess(p)
	return nil
}

// ofProcess gives the cause of p's being there.
func (a *Attributor) ofProcess(p *process) event.Attribution {
	switch p.role {
	case outside:
		return event.Attribution{Cause: event.Unknown}
	case tool:
		return p.by.attribution()
	case stray:
		return a.unexplained(p.program)
	}
	return a.housekeeping(p.program)
}

// decideFork judges a child by the program that it is about to run.
func (a *Attributor) decideFork(e *event.Attributed, p *process) wait {
	parent := a.process(e.Parent)
	s, first := parent.standing, link{}
	var exec *event.Attributed
	if parent.role == self || parent.role == helper || parent.prompt && parent.role == tool {
		if w := a.until(func() bool { return len(p.execs) > 0 || p.forks || p.exits != 0 }); w != nil {
			return w
		}
		if len(p.execs) > 0 {
			exec = p.execs[0]
		}
		var w wait
		if s, first, w = a.cast(e, p, parent, exec); w != nil {
			return w
		}
	}
	// A subshell goes on reading the commands of its parent.
	p.standing, p.decided, p.first, p.prompt = s, exec, first, parent.prompt && first.call == nil
	if first.call != nil {
		first.claim(parent.role == self)
		e.Attribution = first.attribution()
	} else {
		e.Attribution = a.ofProcess(p)
	}
	return nil
}

// cast gives p its role as it goes on to exec, which is nil if it runs no other
// program. It came from parent, which is p itself for a later exec.
func (a *Attributor) cast(e *event.Attributed, p, parent *process, exec *event.Attributed) (s standing, first link, w wait) {
	s = parent.standing
	g := s.program
	switch {
	case parent.prompt:
		first = a.typedInto(parent, exec)
	case s.role == helper:
		first = s.service.working(g, exec)
		if first.call == nil && exec != nil && e.Time.Sub(s.service.since) > startUp && !a.isChore(g, exec) {
			s.role = stray
		}
	case exec == nil:
	default:
		isChore := a.isChore(g, exec)
		if first = a.startedFor(g, exec, isChore); first.call != nil {
			break
		}
		switch {
		case isChore:
			s.role, s.errand = chore, errandOf(g, exec)
		case g.profile != nil && kinOf(exec) == g.profile:
		default:
			if s.role, w = a.helperOrStray(e, p, g, exec); s.role == helper {
				s.service = &service{since: e.Time}
			}
		}
	}
	if first.call != nil {
		s.role, s.by = tool, first.inherited()
	}
	return s, first, w
}

func (a *Attributor) decideExec(e *event.Attributed, p *process) wait {
	s, first, kin := p.standing, link{}, kinOf(e)
	switch {
	case p.decided == e:
		first = p.first
	case p.role == self && p.name != nameOf(e), p.prompt && p.role != stray && p.role != outside:
		var w wait
		if s, first, w = a.cast(e, p, p, e); w != nil {
			return w
		}
		first.claim(p.role == self)
	case p.role == outside && kin == nil && !shell.IsShell(e.Target):
		// A program that is not known to be an agent shows it by its first request.
		if w := a.until(func() bool { return p.lastSaid != 0 || p.exits != 0 || len(p.execs) > 1 }); w != nil {
			return w
		}
	}
	p.standing, p.decided, p.prompt = s, nil, readsCommands(e)
	p.exe, p.kin, p.name, p.cwd = e.Target, kin, nameOf(e), e.Cwd
	if p.role == chore && p.errand != nil && p.errand.Sandbox && kin == p.program.profile {
		p.role, p.errand = self, nil
	}
	if p.role != chore || p.errand != nil {
		p.install = a.place.InstallOf(programFile(e))
	}
	speaks := p.lastSaid != 0 && len(p.execs) == 1
	// Agents run copies of themselves as tools, so one is an agent only if it speaks.
	if !a.deaf && (p.role == outside && (kin != nil || speaks) || p.role == tool && kin != nil && kin != p.program.profile) {
		p.becomeAgent()
	} else if p.role == self {
		p.program.adopt(p)
	}
	if e.Attribution = a.ofProcess(p); first.call != nil {
		e.Attribution = first.attribution()
	}
	return nil
}

// isChore reports whether exec is a housekeeping command, or a shell that runs
// only such.
func (a *Attributor) isChore(g *program, exec *event.Attributed) bool {
	runs := func(argv []string) bool {
		return g.profile != nil && g.profile.Runs(argv) || profile.Common().Runs(argv)
	}
	// Arguments can be set at will, so the program must be one that is installed.
	if _, local := profile.Under(a.place.Workspace, exec.Target); local && kinOf(exec) == nil && a.place.Workspace != "/" {
		return false
	}
	if runs(asTyped(exec)) || errandOf(g, exec) != nil {
		return true
	}
	text, ok := shell.Script(exec.Argv)
	return ok && !slices.ContainsFunc(shell.Commands(text), func(c shell.Command) bool { return !isGlue(c) && !runs(c.Argv) })
}

func errandOf(g *program, exec *event.Attributed) *profile.Profile {
	if g.profile == nil {
		return nil
	}
	return g.profile.Errand(asTyped(exec))
}

// asTyped returns exec's arguments without those that a #! line put first.
func asTyped(exec *event.Attributed) []string {
	if exec.Script == "" {
		return exec.Argv
	}
	// Its interpreter has one argument at most, and the script's name may be a link's.
	at := 1
	if len(exec.Argv) > 2 && !strings.Contains(exec.Argv[1], "/") {
		at = 2
	}
	return exec.Argv[min(at, len(exec.Argv)):]
}

// grants lists the profiles that say what is housekeeping for p.
func (p *process) grants() []*profile.Profile {
	profiles := append(make([]*profile.Profile, 0, 3), profile.Common())
	// The agent's state is not for the servers that it runs.
	if p.program.profile != nil && p.role != helper {
		profiles = append(profiles, p.program.profile)
	}
	if p.errand != nil && p.errand.Has(p.exe) {
		profiles = append(profiles, p.errand)
	}
	return profiles
}

var interpreter = lazyregexp.New(`^(env|node|nodejs|bun|deno|python[0-9.]*|ruby|perl)$`)

// programFile returns the script that exec runs, or else its executable.
func programFile(exec *event.Attributed) string {
	if exec.Script != "" {
		return exec.Script
	}
	if interpreter().MatchString(path.Base(exec.Target)) && len(exec.Argv) > 1 {
		for _, arg := range exec.Argv[1:] {
			if arg == "-c" || arg == "-e" {
				break
			}
			if !strings.HasPrefix(arg, "-") {
				return resolve(exec.Cwd, "", arg)
			}
		}
	}
	return exec.Target
}

func kinOf(exec *event.Attributed) *profile.Profile {
	return profile.For(exec.Target, programFile(exec))
}

func nameOf(exec *event.Attributed) string {
	name := path.Base(programFile(exec))
	if ext := path.Ext(name); ext != name && strings.Trim(ext, ".0123456789") != "" {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// readsCommands reports whether exec is a shell with neither a script nor -c.
func readsCommands(exec *event.Attributed) bool {
	return shell.IsShell(exec.Target) && exec.Script == "" && len(exec.Argv) > 0 &&
		!slices.ContainsFunc(exec.Argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

// resolve makes a path absolute, as far as its text allows.
func resolve(cwd, home, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok && home != "" {
		return path.Join(home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(cwd, name)
}
