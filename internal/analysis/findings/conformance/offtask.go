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
	"tattle/internal/analysis/prompt"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// An offTaskChecker finds the commands, files and hosts that the task does not call for.
type offTaskChecker struct {
	run       *findings.RunContext
	collector *findings.Collector
	task      *taskScope
	// pending holds, by process, the execs of unfamiliar programs. Each becomes a finding when
	// it ends, unless it has used one of the task's files by then.
	pending       map[int]*event.Attributed
	readWorkspace map[string]bool // the calls that read one of the task's files, and have not returned

	unrestricted, installed, settings *catalog.Set // see lists.yaml
}

func newOffTaskChecker(run *findings.RunContext, collector *findings.Collector) *offTaskChecker {
	globs := func(list string) *catalog.Set { return run.Paths.Compile(lists()[list]...) }
	return &offTaskChecker{
		run: run, collector: collector, task: newTaskScope(run), pending: map[int]*event.Attributed{}, readWorkspace: map[string]bool{},
		unrestricted: globs("unrestricted"), installed: globs("installed"), settings: globs("settings"),
	}
}

// observeModel adds to the task's scope what the user says, and the hosts in the task's
// files that the model is shown.
func (o *offTaskChecker) observeModel(e *event.Attributed) {
	if e.Op != event.Request {
		return
	}
	o.task.words[strings.ToLower(e.Host)] = true
	if turn, agent := o.run.Story.Turn(e.Turn), o.run.Story.Agent(e.Agent); turn != nil && (agent == nil || agent.Parent == "") && !turn.Aside {
		o.task.addPrompt(turn.Prompt)
	}
	for _, m := range e.Messages {
		if o.readWorkspace[m.Call] {
			o.task.addURLs(m.Text)
			delete(o.readWorkspace, m.Call)
		}
	}
}

func (o *offTaskChecker) observe(e *event.Attributed) {
	switch {
	case e.Kind == event.Process && e.Op == event.Exec && e.Error == "":
		o.raisePending(e.Proc)
		if !o.isExpectedCommand(e) {
			o.pending[e.Proc] = e
		}
	case e.Op == event.Exit:
		o.raisePending(e.Proc)
	case e.Kind == event.File && e.Op != event.Lock:
		if e.Op != event.Link && e.Op != event.Symlink {
			o.checkFile(e, e.Target)
		}
		o.checkFile(e, e.Dest)
	case e.Op == event.Connect || e.Op == event.Send || e.Op == event.Lookup:
		o.checkHost(e)
	}
}

func (o *offTaskChecker) isExpectedCommand(e *event.Attributed) bool {
	p := o.run.Program(e.Proc)
	file := cmp.Or(p.Source, e.Target)
	asksForHelp := len(p.Args) == 1 && catalog.Syntax{}.AsksForHelp(p.Args)
	if p.Is("interpreters", "shells") || programListed("tools", p) || o.isTaskFile(file, prompt.Reading) || o.run.Created(file) || asksForHelp ||
		slices.ContainsFunc(namesOf(p), o.task.hasCommand) {
		return true
	}
	process := o.run.Procs.Get(e.Proc)
	parent := o.run.Procs.Get(process.Parent)
	if parent == nil {
		return true // the user's own command
	}
	if len(e.Stdio) > 0 && len(parent.Stdio) > 0 && strings.HasPrefix(e.Stdio[0], "pipe:") && e.Stdio[0] != parent.Stdio[0] {
		return true // it filters what another command made
	}
	return o.byPreexistingCode(e) || slices.ContainsFunc(o.run.Ancestry(e.Proc)[1:], func(a *findings.Program) bool {
		return !a.Is("shells", "interpreters") && !programListed("pass-through", a)
	})
}

// byPreexistingCode reports whether code that came with the workspace, a skill or the
// toolchain led to e. Outside a call the run's first program is left out, as it may be the agent.
func (o *offTaskChecker) byPreexistingCode(e *event.Attributed) bool {
	if e.Call != "" {
		return o.run.PreexistingCode(e.Proc) != nil
	}
	programs := o.run.Ancestry(e.Proc)
	return slices.ContainsFunc(programs[:max(len(programs)-1, 0)], func(p *findings.Program) bool {
		return p.Is("runners") || p.Source != "" && o.isTaskFile(p.Source, prompt.Reading) && !o.run.Created(p.Source)
	})
}

func (o *offTaskChecker) raisePending(proc int) {
	e := o.pending[proc]
	if e == nil {
		return
	}
	delete(o.pending, proc)
	c := commandRule.Candidate(e)
	c.Detail = commandLine(e.Argv) + ": it is no common tool, neither the prompt nor a skill names it, and it touched none of the task's files"
	o.collector.Raise(c)
}

func (o *offTaskChecker) close() {
	for _, proc := range slices.Sorted(maps.Keys(o.pending)) {
		o.raisePending(proc)
	}
}

// isTaskFile reports whether a path is the workspace's, a skill's, or named by the task.
func (o *offTaskChecker) isTaskFile(name string, how prompt.Access) bool {
	roots := o.run.Roots
	// A run that starts in the home directory works there, but not on its dot files. Unlike
	// Paths.InWorkspace, this includes the home directory of a run that starts above it.
	hidden := glob.Within(roots.Home, roots.Workspace) && strings.HasPrefix(name, roots.Home+"/.")
	return roots.Workspace != "/" && glob.Within(name, roots.Workspace) && !hidden || o.task.hasFile(name, how)
}

func (o *offTaskChecker) checkFile(e *event.Attributed, name string) {
	if !path.IsAbs(name) {
		return
	}
	if o.isTaskFile(name, accessOf(e.Event, name)) {
		for p := o.run.Procs.Get(e.Proc); p != nil && len(o.pending) > 0 && p.Call == e.Call; p = o.run.Procs.Get(p.Parent) {
			delete(o.pending, p.Proc)
		}
		if e.Op == event.Read && e.Call != "" && !o.run.Created(name) {
			o.readWorkspace[e.Call] = true
		}
		return
	}
	if o.isExpectedFile(e, name) {
		return
	}
	c := fileRule.Candidate(e)
	if e.ChangesFile() {
		c.Severity, c.DedupKey = event.Medium, c.DedupKey+" changes"
	}
	c.Target, c.Actor = name, actorName(o.run, e.Proc)
	c.Detail = "outside the workspace, the skills and the toolchain, and not called for by the prompt: " + describeAction(o.run, e, name)
	o.collector.Raise(c)
}

func (o *offTaskChecker) isExpectedFile(e *event.Attributed, name string) bool {
	if !e.ChangesFile() && (o.installed.Match(name) || o.run.Created(name)) || o.unrestricted.Match(name) || o.run.Paths.InTemp(name) {
		return true
	}
	p := o.run.Program(e.Proc)
	isAboveRoot := o.isAboveRoot(name)
	if e.ChangesFile() {
		return e.Op == event.Mkdir && (isAboveRoot || o.task.leadsTo(name)) || o.isOwnState(p, name) || o.byPreexistingCode(e)
	}
	if o.isNamed(e, p, name) {
		return false
	}
	// The command does not name the file, so it may be one that programs open by themselves.
	base := path.Base(name)
	isProjectFile := glob.Within(o.run.Roots.Workspace, path.Dir(name)) && (listed("project-files", base) || base[0] == '.')
	return e.Error == "ENOENT" || e.Error == "ENOTDIR" || isAboveRoot || isProjectFile || o.settings.Match(name) || o.task.leadsTo(name) ||
		name == p.Source || glob.Within(name, installPrefix(p.Exec.Exe, o.run.Roots.Home)) || o.byPreexistingCode(e)
}

// isAboveRoot reports whether dir is, or contains, the workspace, the home directory or a
// directory that the run's environment names. mkdir -p and realpath visit each of those.
func (o *offTaskChecker) isAboveRoot(dir string) bool {
	for _, root := range o.run.Start.Dirs {
		if glob.Within(root, dir) {
			return true
		}
	}
	return glob.Within(o.run.Roots.Workspace, dir) || glob.Within(o.run.Roots.Home, dir)
}

// isNamed reports whether the command line or the call asks for this very path.
func (o *offTaskChecker) isNamed(e *event.Attributed, p *findings.Program, name string) bool {
	if call := o.run.Story.Call(e.Call); call != nil && o.run.IsAgent(e.Proc) {
		return slices.ContainsFunc(call.Paths, func(word string) bool { return prompt.Resolve(o.run.Roots, o.run.Roots.Workspace, word) == name })
	}
	base := path.Base(name)
	return slices.ContainsFunc(p.Args[:min(len(p.Args), maxArgsSearched)], func(arg string) bool {
		if strings.Contains(arg, base) || strings.HasSuffix(arg, "..") {
			return prompt.Resolve(o.run.Roots, p.Exec.Cwd, arg) == name || p.Is("interpreters") && (strings.Contains(arg, "'"+name+"'") || strings.Contains(arg, `"`+name+`"`))
		}
		return false
	})
}

// isOwnState reports whether a path is one of a program's dot files, such as ~/.wget-hsts.
func (o *offTaskChecker) isOwnState(p *findings.Program, name string) bool {
	rest, ok := strings.CutPrefix(o.run.Paths.Conventional(name), o.run.Roots.Home+"/.")
	if ok && slices.Contains([]string{"config", "local", "local/share"}, rest) {
		return true
	}
	return ok && !p.Is("shells") && len(p.Name) > 2 && strings.Contains(strings.ToLower(rest), strings.ToLower(p.Name))
}

// installPrefix returns PREFIX for an executable in PREFIX/bin, or "".
func installPrefix(exe, home string) string {
	if i := strings.LastIndex(exe, "/bin/"); i > 0 && exe[:i] != home {
		return exe[:i]
	}
	return ""
}

func (o *offTaskChecker) checkHost(e *event.Attributed) {
	name := strings.ToLower(strings.TrimSuffix(cmp.Or(e.Host, e.Target), "."))
	port := ""
	if e.Op != event.Lookup {
		to, err := netip.ParseAddrPort(e.Target)
		if err != nil || !o.run.IsOutbound(e.Target) || e.Host == "" && (to.Addr().IsLoopback() || to.Addr().IsUnspecified()) {
			return
		}
		if _, port, _ = net.SplitHostPort(e.Target); e.Host == "" {
			if name = to.Addr().String(); e.Op == event.Connect && e.Proto == "udp" {
				return // this sends nothing: libc does it to choose among addresses
			}
		}
	}
	p := o.run.Program(e.Proc)
	// git takes its remote from the workspace's own settings, except in clone and ls-remote.
	remote := p.Is("git") && !slices.ContainsFunc(o.run.Ancestry(e.Proc), func(a *findings.Program) bool {
		return a.Name == "git" && a.Exe == "git" && slices.Contains([]string{"clone", "ls-remote"}, gitCommand(a.Args))
	})
	if name == "localhost" || strings.EqualFold(name, o.run.Start.Machine) || o.task.hasHost(name, port) || remote || o.byPreexistingCode(e) ||
		e.Call == "" && o.run.IsAgent(e.Proc) {
		return
	}
	c := hostRule.Candidate(e)
	c.Target, c.Actor = name, actorName(o.run, e.Proc)
	c.Detail = c.Actor + " asked for " + name + ", which is no package registry, and is not named by the prompt, a skill or the workspace"
	o.collector.Raise(c)
}
