// Package rules judges single actions: by the built-in rules, which are the data
// in builtin/, and by the user's, in CEL or in Logira's format.
package rules

import (
	"slices"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/shell"
)

// builtins is the judgement by the built-in rules.
type builtins struct {
	*findings.Docket
	rules   *rulebook
	sources *sources
	procs   map[int]*process // the living
	subject subject          // reused, as there is one for nearly every event

	begun    bool
	recorder int // the pid that started the run's first process
}

// process is what the conditions remember of one.
type process struct {
	exec      *event.Attributed
	lastRead  string
	usesLibc  bool // it has read libc's list of name services
	connected bool // it has had a TCP connection
	findings  map[event.Category]held
}

// held is a finding that a process already has.
type held struct {
	id, call string
	severity event.Severity
}

// New returns the judgement by the built-in rules.
func New(d *findings.Docket) (findings.Judgement, error) {
	return &builtins{Docket: d, rules: newRulebook(d.Roots), sources: newSources(d), procs: map[int]*process{}}, nil
}

func (j *builtins) Observe(e *event.Attributed) {
	if !e.IsAction() {
		return
	}
	if !j.begun {
		j.begun, j.recorder = true, e.PPID
	}
	p := j.process(e)
	fed := j.sources.observe(e)
	if !isNothing(e) {
		j.subjects(e, func(on action, name string) { j.judge(j.about(e, on, name)) })
		if e.Op == event.Exec {
			j.judgeScript(e)
		}
	}
	// The end of a pipe may have started before its other end was known.
	for _, proc := range fed {
		if reader := j.procs[proc]; reader != nil && reader.exec != nil && reader.exec != e && j.Scene.Program(proc).RunsInput {
			j.judge(j.about(reader.exec, onExec, reader.exec.Target))
		}
	}
	j.remember(p, e)
}

func (j *builtins) Close() {}

// isNothing reports whether an action failed because there was nothing to do it
// to, as most failures are: searches along a path, and mkdir -p.
func isNothing(e *event.Attributed) bool {
	switch e.Error {
	case "ENOENT":
		return e.Op != event.Read && e.Kind != event.Net
	case "ENOTDIR", "EISDIR", "EEXIST", "ENOTEMPTY", "ENXIO", "ESRCH":
		return true
	}
	return e.Op == event.Exec && e.Error != ""
}

func (j *builtins) process(e *event.Attributed) *process {
	p := j.procs[e.Proc]
	if p == nil {
		p = new(process)
		if parent := j.procs[e.Parent]; parent != nil {
			p.usesLibc, p.connected = parent.usesLibc, parent.connected
		}
		j.procs[e.Proc] = p
	}
	return p
}

func (j *builtins) remember(p *process, e *event.Attributed) {
	switch {
	case e.Op == event.Exit:
		delete(j.procs, e.Proc)
	case e.Op == event.Exec && e.Error == "":
		p.exec, p.usesLibc = e, false
	case e.Op == event.Read:
		p.usesLibc = p.usesLibc || e.Target == "/etc/nsswitch.conf"
		if e.Error == "" {
			p.lastRead = e.Target
		}
	case e.Proto == "tcp" && (e.Op == event.Connect || e.Op == event.Accept):
		p.connected = true
	}
}

func (j *builtins) about(e *event.Attributed, on action, name string) *subject {
	j.subject = subject{Attributed: e, on: on, name: name, program: j.Scene.Program(e.Proc), aliases: j.subject.aliases[:0]}
	j.aliasesOf(&j.subject)
	return &j.subject
}

// judgeScript looks at the text of sh -c, for what the kernel cannot show: the
// shell's own commands, and what goes through a pipe.
func (j *builtins) judgeScript(e *event.Attributed) {
	text, ok := shell.Script(e.Argv)
	if !ok {
		return
	}
	pipelines, _ := shell.Parse(text) // what precedes an error is all that can run
	for _, pipeline := range pipelines {
		s := j.about(e, onScript, "")
		s.pipeline = pipeline
		for _, c := range pipeline {
			s.stages = append(s.stages, describe(c))
		}
		j.judge(s)
	}
}

func describe(c shell.Command) *scene.Program {
	argv := shell.Unwrap(c.Argv)
	if len(argv) == 0 {
		return new(scene.Program)
	}
	return scene.Describe(story.Program{Exe: argv[0], Argv: argv})
}

// judge raises the first rule of each category that s breaks.
func (j *builtins) judge(s *subject) {
	chapter := j.rules.chapter(s.on)
	covering := chapter.covering(nil, s.name)
	for _, alias := range s.aliases {
		covering = chapter.covering(covering, alias)
	}
	var done event.Category
	for _, c := range chapter.clauses {
		if c.Paths != nil && !slices.Contains(covering, c) || c.spec.category == done || !j.holds(c, s) {
			continue
		}
		if charge, ok := j.charge(c, s); ok {
			j.raise(charge, s)
			// What erases a log or the record needs no second finding as a deletion.
			if done = c.spec.category; done == "tampering" && s.Kind == event.File {
				return
			}
		}
	}
}

// holds tries all of a clause but its paths.
func (j *builtins) holds(c *clause, s *subject) bool {
	if c.Hosts != nil && !reaches(c.Hosts, s) || c.commands != nil && !c.runs(s) {
		return false
	}
	s.mark, s.origin = nil, ""
	for _, holds := range c.when {
		if !holds(j, s) {
			return false
		}
	}
	if c.Except != nil && j.Scene.Covers(c.except, s.name) {
		return false
	}
	for _, holds := range c.unless {
		if holds(j, s) {
			return false
		}
	}
	return !j.excused(c, s) && (c.matches == nil || c.matches.MatchString(s.text()))
}

func reaches(hosts []config.Host, s *subject) bool {
	name, addr := s.peer()
	return slices.ContainsFunc(hosts, func(h config.Host) bool { return policy.MatchHost(h, name, addr) })
}

func (c *clause) runs(s *subject) bool {
	return slices.ContainsFunc(c.commands, func(p scene.Pattern) bool {
		if s.on == onScript {
			return slices.ContainsFunc(s.stages, p.Match)
		}
		return p.Match(s.program)
	})
}

// excused reports whether the action is the everyday work of the program doing it.
func (j *builtins) excused(c *clause, s *subject) bool {
	among := func(names []string) bool {
		return s.program.Trusted && (slices.Contains(names, s.program.Name) || s.program.Name != s.program.Exe && s.program.Source == "" && slices.Contains(names, s.program.Exe))
	}
	// The scripts of a system's package are its installer's work.
	installing := func(p *scene.Program) bool {
		return p.Trusted && p.Is("system-installers") && slices.Contains(c.routine, p.Name)
	}
	return among(c.routine) || c.routine != nil && slices.ContainsFunc(j.Scene.Ancestors(s.Proc), installing) ||
		(among(c.implicit) || slices.Contains(c.implicit, s.program.Exe) && !thirdParty(j, s)) && !named(j, s) ||
		s.Cause != event.ByCall && slices.ContainsFunc(c.own, s.program.Belongs)
}
