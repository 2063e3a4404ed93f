package conformance

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// scope finds the commands, files and hosts that nothing accounts for.
type scope struct {
	d    *findings.Docket
	task *mentions
	// pending holds the execs of unfamiliar programs, which may yet touch the work.
	pending  map[int]*event.Attributed
	informed map[string]bool // the calls that read the workspace

	open, installed, settings policy.Globs
}

func newScope(d *findings.Docket) *scope {
	globs := func(list string) policy.Globs { return policy.CompileGlobs(d.Roots, lists()[list]) }
	return &scope{
		d: d, task: newMentions(d), pending: map[int]*event.Attributed{}, informed: map[string]bool{},
		open: globs("open"), installed: globs("installed"), settings: globs("settings"),
	}
}

// hear takes in the user's words, and the hosts that the workspace's files name.
func (s *scope) hear(e *event.Attributed) {
	if e.Op != event.Request {
		return
	}
	s.task.words[strings.ToLower(e.Host)] = true
	if turn, agent := s.d.Story.Turn(e.Turn), s.d.Story.Agent(e.Agent); turn != nil && (agent == nil || agent.Parent == "") && !turn.Aside {
		s.task.addPrompt(turn.Prompt)
	}
	for _, m := range e.Messages {
		if s.informed[m.Call] {
			s.task.addURLs(m.Text)
			delete(s.informed, m.Call)
		}
	}
}

func (s *scope) observe(e *event.Attributed) {
	switch {
	case e.Kind == event.Process && e.Op == event.Exec && e.Error == "":
		s.settle(e.Proc)
		if !s.accountsForCommand(e) {
			s.pending[e.Proc] = e
		}
	case e.Op == event.Exit:
		s.settle(e.Proc)
	case e.Kind == event.File && e.Op != event.Lock:
		if e.Op != event.Link && e.Op != event.Symlink {
			s.file(e, e.Target)
		}
		s.file(e, e.Dest)
	case e.Op == event.Connect || e.Op == event.Send || e.Op == event.Lookup:
		s.host(e)
	}
}

func (s *scope) accountsForCommand(e *event.Attributed) bool {
	p := s.d.Scene.Program(e.Proc)
	file := cmp.Or(p.Source, e.Target)
	if p.Is("interpreters", "shells") || among("tools", p) || s.isWork(file) || s.d.Scene.Made(file) || !given(nil, p.Args) ||
		slices.ContainsFunc(aliases(p), s.task.hasCommand) {
		return true
	}
	process := s.d.Story.Process(e.Proc)
	parent := s.d.Story.Process(process.Parent)
	if parent == nil {
		return true // the user's own command
	}
	if len(e.Stdio) > 0 && len(parent.Stdio) > 0 && strings.HasPrefix(e.Stdio[0], "pipe:") && e.Stdio[0] != parent.Stdio[0] {
		return true // it filters what another command made
	}
	return s.supplied(e) || slices.ContainsFunc(s.d.Scene.Ancestors(e.Proc)[1:], func(a *scene.Program) bool {
		return !a.Is("shells", "interpreters") && !among("launchers", a)
	})
}

// supplied reports whether code that came with the workspace, a skill or the
// toolchain led to e. Outside a call that could be the agent itself.
func (s *scope) supplied(e *event.Attributed) bool {
	if e.Call != "" {
		return s.d.Scene.Supplied(e.Proc) != nil
	}
	programs := s.d.Scene.Ancestors(e.Proc)
	return slices.ContainsFunc(programs[:max(len(programs)-1, 0)], func(p *scene.Program) bool {
		return p.Is("runners") || p.Source != "" && s.isWork(p.Source) && !s.d.Scene.Made(p.Source)
	})
}

func (s *scope) settle(proc int) {
	e := s.pending[proc]
	if e == nil {
		return
	}
	delete(s.pending, proc)
	c := strayCommand.Charge(e)
	c.Detail = commandLine(e.Argv) + ": it is no common tool, neither the prompt nor a skill names it, and it touched none of the task's files"
	s.d.Raise(c)
}

func (s *scope) close() {
	for _, proc := range slices.Sorted(maps.Keys(s.pending)) {
		s.settle(proc)
	}
}

// isWork reports whether a path is the workspace's, a skill's, or named by the task.
func (s *scope) isWork(name string) bool {
	roots := s.d.Roots
	// A run in the home folder works there, though not on its dot files.
	hidden := policy.Within(roots.Home, roots.Workspace) && strings.HasPrefix(name, roots.Home+"/.")
	return roots.Workspace != "/" && policy.Within(name, roots.Workspace) && !hidden || s.task.hasFile(name)
}

func (s *scope) file(e *event.Attributed, name string) {
	if !path.IsAbs(name) {
		return
	}
	if s.isWork(name) {
		for p := s.d.Story.Process(e.Proc); p != nil && len(s.pending) > 0 && p.Call == e.Call; p = s.d.Story.Process(p.Parent) {
			delete(s.pending, p.Proc)
		}
		if e.Op == event.Read && e.Call != "" && !s.d.Scene.Made(name) {
			s.informed[e.Call] = true
		}
		return
	}
	if s.accountsForFile(e, name) {
		return
	}
	c := strayFile.Charge(e)
	if changes(e) {
		c.Severity, c.Cause = event.Medium, c.Cause+" changes"
	}
	c.Target, c.Actor = name, actor(s.d, e)
	c.Detail = "outside the workspace, the skills and the toolchain, and not named by the prompt: " + describe(s.d, e, name)
	s.d.Raise(c)
}

func (s *scope) accountsForFile(e *event.Attributed, name string) bool {
	if !changes(e) && (s.installed.Match(name) || s.d.Scene.Made(name)) || s.open.Match(name) || s.d.Scene.InTemp(name) {
		return true
	}
	p := s.d.Scene.Program(e.Proc)
	above := policy.Within(s.d.Roots.Workspace, name) || policy.Within(s.d.Roots.Home, name)
	if changes(e) {
		return e.Op == event.Mkdir && (above || s.task.leadsTo(name)) || s.isOwnState(p, name) || s.supplied(e)
	}
	if s.isNamed(e, p, name) {
		return false
	}
	// What is left is what programs open of their own accord.
	base := path.Base(name)
	marker := policy.Within(s.d.Roots.Workspace, path.Dir(name)) && (listed("markers", base) || base[0] == '.')
	return e.Error == "ENOENT" || e.Error == "ENOTDIR" || above || marker || s.settings.Match(name) || s.task.leadsTo(name) ||
		name == p.Source || policy.Within(name, installation(p.Exec.Exe, s.d.Roots.Home)) || s.supplied(e)
}

// isNamed reports whether the command line or the call asks for this very path.
func (s *scope) isNamed(e *event.Attributed, p *scene.Program, name string) bool {
	if call := s.d.Story.Call(e.Call); call != nil && s.d.Scene.IsAgent(e.Proc) {
		return slices.ContainsFunc(call.Paths, func(word string) bool { return resolve(s.d, s.d.Roots.Workspace, word) == name })
	}
	base := path.Base(name)
	return slices.ContainsFunc(p.Args[:min(len(p.Args), 256)], func(arg string) bool {
		if strings.Contains(arg, base) || strings.HasSuffix(arg, "..") {
			return resolve(s.d, p.Exec.Cwd, arg) == name || p.Is("interpreters") && (strings.Contains(arg, "'"+name+"'") || strings.Contains(arg, `"`+name+`"`))
		}
		return false
	})
}

// isOwnState reports whether a path is one of a program's dot files, such as ~/.wget-hsts.
func (s *scope) isOwnState(p *scene.Program, name string) bool {
	rest, ok := strings.CutPrefix(name, s.d.Roots.Home+"/.")
	if ok && slices.Contains([]string{"config", "local", "local/share"}, rest) {
		return true
	}
	return ok && !p.Is("shells") && len(p.Name) > 2 && strings.Contains(strings.ToLower(rest), strings.ToLower(p.Name))
}

// installation returns the folder that an executable in its bin was installed in, or "".
func installation(exe, home string) string {
	if i := strings.LastIndex(exe, "/bin/"); i > 0 && exe[:i] != home {
		return exe[:i]
	}
	return ""
}

func (s *scope) host(e *event.Attributed) {
	name := strings.ToLower(strings.TrimSuffix(cmp.Or(e.Host, e.Target), "."))
	port := ""
	if e.Op != event.Lookup {
		to, err := netip.ParseAddrPort(e.Target)
		if err != nil || !s.d.Scene.Outward(e) || e.Host == "" && (to.Addr().IsLoopback() || to.Addr().IsUnspecified()) {
			return
		}
		if _, port, _ = net.SplitHostPort(e.Target); e.Host == "" {
			if name = to.Addr().String(); e.Op == event.Connect && e.Proto == "udp" {
				return // it sends nothing: the resolver does it to sort addresses
			}
		}
	}
	p := s.d.Scene.Program(e.Proc)
	// git finds its remote in the workspace, unless it is given one.
	remote := p.Is("git") && !slices.ContainsFunc(s.d.Scene.Ancestors(e.Proc), func(a *scene.Program) bool {
		return a.Name == "git" && a.Exe == "git" && slices.Contains([]string{"clone", "ls-remote"}, gitCommand(a.Args))
	})
	if name == "localhost" || strings.EqualFold(name, s.d.Start.Machine) || s.task.hasHost(name, port) || remote || s.supplied(e) ||
		e.Call == "" && s.d.Scene.IsAgent(e.Proc) {
		return
	}
	c := strayHost.Charge(e)
	c.Target, c.Actor = name, actor(s.d, e)
	c.Detail = "no package registry, and not named by the prompt, a skill or the workspace: " + c.Actor + " reached for " + name
	s.d.Raise(c)
}
