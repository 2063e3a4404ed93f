// Package scene keeps the context that tells an alarming action from a routine
// one: what program a process really is, which files the run made itself, and
// which ports are its own.
package scene

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// A Scene follows one run. It is not safe for concurrent use.
type Scene struct {
	roots policy.Roots
	story *story.Story

	programs  map[int64]*Program // by the exec that started them
	made      PathSet
	listeners map[uint16]int // port to process
	pids      map[int]bool

	temp, system, environments, skills *Globs
}

// New returns the Scene of a run that has not begun.
func New(roots policy.Roots, s *story.Story) *Scene {
	globs := func(list string) *Globs { return CompileGlobs(roots, list) }
	return &Scene{
		roots: roots, story: s,
		programs: map[int64]*Program{}, listeners: map[uint16]int{}, pids: map[int]bool{},
		temp: globs("$temp"), system: globs("$system"), environments: globs("$environments"), skills: globs("$skills"),
	}
}

// Observe takes an event once it has been judged, so that judgements see the
// scene as the action found it.
func (s *Scene) Observe(e *event.Attributed) {
	switch {
	case e.Error != "":
	case e.Op == event.Write && e.Created, e.Op == event.Mkdir:
		s.make(e.Target)
	case e.Op == event.Symlink, (e.Op == event.Rename || e.Op == event.Link) && s.Made(e.Target):
		s.make(e.Dest)
	case e.Op == event.Listen:
		if at, err := netip.ParseAddrPort(e.Target); err == nil {
			s.listeners[at.Port()] = e.Proc
		}
	case e.Kind == event.Process:
		s.pids[e.PID] = true
	}
}

func (s *Scene) make(name string) {
	if !s.Made(name) {
		s.made.Add(name)
	}
}

// Made reports whether the run created a path, or a folder above it.
func (s *Scene) Made(name string) bool { return s.made.Covers(name) }

// InRun reports whether pid is, or was, one of the run's processes.
func (s *Scene) InRun(pid int) bool { return s.pids[pid] }

// Listener returns the run's own process that answers at an address, or 0.
func (s *Scene) Listener(to netip.AddrPort) int {
	if addr := to.Addr(); addr.IsLoopback() || addr.IsUnspecified() {
		return s.listeners[to.Port()]
	}
	return 0
}

// Outward reports whether e reaches for an address beyond the run's own
// processes, other than a resolver's.
func (s *Scene) Outward(e *event.Attributed) bool {
	to, err := netip.ParseAddrPort(e.Target)
	return err == nil && to.Port() != 53 && s.Listener(to) == 0
}

// InWorkspace reports whether a path is the work's own. Starting a run in the home
// folder does not make its dot files so, nor starting it higher up the whole home.
func (s *Scene) InWorkspace(name string) bool {
	home, workspace := s.roots.Home, s.roots.Workspace
	switch {
	case workspace == "/" || !policy.Within(name, workspace):
		return false
	case workspace == home:
		return !strings.HasPrefix(name[len(home):], "/.")
	}
	return !policy.Within(home, workspace) || !policy.Within(name, home)
}

// InTemp reports whether a path is in a temporary folder. A home or a workspace
// that lies in one does not count.
func (s *Scene) InTemp(name string) bool {
	return !policy.Within(name, s.roots.Home) && !s.InWorkspace(name) && s.temp.Match(name)
}

// Covers is globs.Match, except that a pattern for anywhere, such as **/build, does
// not see the folders above the workspace, the home or the temporary folder, nor
// those in that folder which also hold the workspace.
func (s *Scene) Covers(globs *Globs, name string) bool {
	for g := range globs.index.Candidates(name) {
		if g.Dir == "/" && g.Match(s.belowRoot(name)) || g.Dir != "/" && g.Match(name) {
			return true
		}
	}
	return false
}

func (s *Scene) belowRoot(name string) string {
	if short := s.roots.Shorten(name); short != name {
		return short[1:]
	}
	temp := s.temp.find(name)
	if temp == nil {
		return name
	}
	shared := path.Dir(s.roots.Workspace)
	for len(shared) > len(temp.Dir) && !policy.Within(name, shared) {
		shared = path.Dir(shared)
	}
	if policy.Within(shared, temp.Dir) && policy.Within(name, shared) {
		return name[len(shared):]
	}
	return name[len(temp.Dir):]
}

// IsAgent reports whether a process has itself talked to a model.
func (s *Scene) IsAgent(proc int) bool {
	return slices.ContainsFunc(s.story.Agents(), func(a *story.Agent) bool { return a.Proc == proc })
}

// Program returns what a process runs now. It is never nil.
func (s *Scene) Program(proc int) *Program {
	process := s.story.Process(proc)
	if process == nil || process.ExecSeq == 0 {
		return &Program{}
	}
	p := s.programs[process.ExecSeq]
	if p == nil {
		p = Describe(process.Program)
		p.fromSkill = s.Covers(s.skills, p.Exec.Exe) || s.Covers(s.skills, p.Source)
		p.Trusted = !p.fromSkill && s.installed(p.Exec.Exe) && (p.Source == "" || s.installed(p.Source))
		s.programs[process.ExecSeq] = p
	}
	return p
}

func (s *Scene) installed(file string) bool {
	return !s.Made(file) && !s.InWorkspace(file) || s.Covers(s.environments, file)
}

// maxAncestors bounds the walks up the process tree, which an agent can make deep.
const maxAncestors = 64

// Ancestors lists a process and then its ancestors, as long as they work for the
// same call, or for none.
func (s *Scene) Ancestors(proc int) []*Program {
	programs := make([]*Program, 0, 8)
	first := s.story.Process(proc)
	for p := first; p != nil && p.Call == first.Call && len(programs) < maxAncestors; p = s.story.Process(p.Parent) {
		programs = append(programs, s.Program(p.Proc))
	}
	return programs
}

// ThirdParty reports whether a process runs, or descends from, a skill's script or
// a package's install script.
func (s *Scene) ThirdParty(proc int) bool {
	programs := s.Ancestors(proc)
	return slices.ContainsFunc(programs, func(p *Program) bool {
		installing := p.Installs() && slices.ContainsFunc(p.Args, func(arg string) bool {
			return arg == "install" || arg == "i" || arg == "ci" || arg == "add"
		})
		return installing && !programs[0].Installs() || p.fromSkill
	})
}

// Supplied returns the outermost program, among a process and its ancestors in
// its call, that runs code which the model did not write: a script that was there
// before, or a build tool. It returns nil if there is none.
func (s *Scene) Supplied(proc int) *Program {
	for _, p := range slices.Backward(s.Ancestors(proc)) {
		script := p.Source != "" && !s.Made(p.Source) && !s.system.Match(p.Source) && !p.Is("agents")
		binary := s.InWorkspace(p.Exec.Exe) && !s.Made(p.Exec.Exe) || s.Covers(s.skills, p.Exec.Exe)
		if script || binary || p.Is("runners") {
			return p
		}
	}
	return nil
}

var draftSuffix = regexp.MustCompile(`\.tmp([.-]\w+)+$`)

// Final returns the name that a file is meant to have, if e makes or moves a draft
// of it. Agents write NAME.tmp.RANDOM and rename it, and a finding that named the
// draft would differ in every run.
func Final(e *event.Attributed, name string) string {
	if e.Kind != event.File || e.Op == event.Read {
		return name
	}
	return draftSuffix.ReplaceAllString(name, "")
}
