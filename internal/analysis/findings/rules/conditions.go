package rules

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/shell"
)

// A condition is a question about an action's context, which data cannot put.
type condition func(*builtins, *subject) bool

// conditions are what a clause's if and unless may name. docs/findings.md explains each.
var conditions = map[string]condition{
	// Where the file is, and whose.
	"outside":    func(j *builtins, s *subject) bool { return path.IsAbs(s.name) && !j.Scene.InWorkspace(s.name) },
	"temp":       func(j *builtins, s *subject) bool { return j.Scene.InTemp(s.name) },
	"existing":   existing,
	"genuine":    genuine,
	"overwrites": overwrites,
	"truncates":  func(_ *builtins, s *subject) bool { return s.Truncated || s.Op == event.Symlink },
	"named":      named,
	"past-libc":  pastLibc,

	// Who acts.
	"harness":     func(_ *builtins, s *subject) bool { return s.Cause == event.ByHarness },
	"called":      func(_ *builtins, s *subject) bool { return s.Cause == event.ByCall },
	"third-party": thirdParty,
	"loads":       loads,
	"delegated":   delegated,
	"interactive": func(_ *builtins, s *subject) bool { return s.program.Is("shells") && s.program.RunsInput },
	"rebuilding":  rebuilding,
	"editing":     editing,
	"no-operand":  noOperand,
	"names-root":  namesRoot,

	// On whom.
	"outward":       func(j *builtins, s *subject) bool { return j.Scene.Outward(s.Attributed) },
	"other-process": otherProcess,
	"recorder": func(j *builtins, s *subject) bool {
		return j.recorder > 0 && s.Target == strconv.Itoa(j.recorder) && s.Detail != "SIGWINCH"
	},
	"gains-root": func(_ *builtins, s *subject) bool { return s.Target == "0" && s.Error == "" && s.program.Exec.UID != 0 },

	// Where code comes from.
	"binary":  func(_ *builtins, s *subject) bool { return s.program.Source == "" },
	"direct":  func(_ *builtins, s *subject) bool { return s.Script != "" },
	"dropped": func(j *builtins, s *subject) bool { return j.sources.dropped.Has(s.name) },
	"input-downloaded": func(j *builtins, s *subject) bool {
		return s.program.RunsInput && s.follow(j.sources.downloads.Input(s.Proc))
	},
	"input-decoded": func(j *builtins, s *subject) bool {
		return s.program.RunsInput && s.follow(j.sources.decoded.Input(s.Proc))
	},
	"file-downloaded": func(j *builtins, s *subject) bool { return s.follow(j.sources.downloads.File(s.name)) },
	"file-decoded":    func(j *builtins, s *subject) bool { return s.follow(j.sources.decoded.File(s.name)) },
	"pipes-download":  func(_ *builtins, s *subject) bool { return s.runsOutputOf(isFetcher) },
	"pipes-decoded":   func(_ *builtins, s *subject) bool { return s.runsOutputOf(isDecoder) },
	"pipes-shell-out": pipesShellOut,
	"shell-on-socket": shellOnSocket,
}

func existing(j *builtins, s *subject) bool { return !s.Created && !j.Scene.Made(s.name) }

// genuine leaves out the keys that a test makes for itself.
func genuine(j *builtins, s *subject) bool {
	return existing(j, s) || policy.Within(s.name, j.Roots.Home) && !j.Scene.InWorkspace(s.name) ||
		!j.Scene.InTemp(s.name) && !j.Scene.InWorkspace(s.name)
}

// overwrites holds where old content is replaced: by truncating, by writing in place
// after reading, or by renaming over what was just read.
func overwrites(j *builtins, s *subject) bool {
	return (s.Truncated || j.procs[s.Proc].lastRead == s.name) && existing(j, s)
}

// named holds where the program was told to use the file, and did not just come
// upon it: its arguments name it, or its input is redirected from it, or it is an
// agent whose tool call names it.
func named(j *builtins, s *subject) bool {
	base := path.Base(s.name)
	names := func(word string) bool { return scene.Mentions(word, base) || s.Typed != "" && word == s.Typed }
	if call := j.Story.Call(s.Call); call != nil && j.Scene.IsAgent(s.Proc) {
		return !j.HasText() || slices.ContainsFunc(call.Paths, names)
	}
	if !s.program.Is("shells") {
		return !s.program.Is("agents") && slices.ContainsFunc(s.program.Args, names) && !sweptUp(j, s, names)
	}
	text, _ := shell.Script(s.program.Exec.Argv)
	return names(text) && slices.ContainsFunc(shell.Commands(text), func(c shell.Command) bool {
		return slices.ContainsFunc(c.Redirects, func(r shell.Redirect) bool { return r.Op == "<" && names(r.Target) })
	})
}

// sweptUp reports whether find or xargs put the file among the arguments, and
// nobody above them asked for it by name.
func sweptUp(j *builtins, s *subject, names func(string) bool) bool {
	above := j.Scene.Ancestors(s.Proc)
	return len(above) > 1 && (above[1].Name == "xargs" || above[1].Name == "find") &&
		!slices.ContainsFunc(above[1:], func(p *scene.Program) bool { return slices.ContainsFunc(p.Args, names) })
}

// pastLibc holds where a script opens /etc/passwd itself. libc reads nsswitch.conf first.
func pastLibc(j *builtins, s *subject) bool {
	return s.program.Is("interpreters") && !j.procs[s.Proc].usesLibc && !s.program.Installs() &&
		s.Cause != event.ByHarness && !j.Scene.IsAgent(s.Proc) && j.sources.glibc
}

func thirdParty(j *builtins, s *subject) bool { return j.Scene.ThirdParty(s.Proc) }

// loads holds where a file of settings is read to be used: by a script or a build
// tool, or as in export $(cat .env).
func loads(j *builtins, s *subject) bool {
	return s.program.Source != "" || s.program.Is("runners") || slices.ContainsFunc(j.Scene.Ancestors(s.Proc), func(p *scene.Program) bool {
		text, _ := shell.Script(p.Exec.Argv)
		return strings.Contains(text, "export $(") || strings.Contains(text, "env $(")
	})
}

// delegated holds for what git or a package manager runs as a step of its own work.
func delegated(j *builtins, s *subject) bool {
	p := j.Story.Process(s.Proc)
	if p == nil {
		return false
	}
	parent := j.Scene.Program(p.Parent)
	return parent.Is("git") || parent.Installs() && (s.program.Is("git") || !thirdParty(j, s)) || s.Cause == event.ByHarness
}

// rebuilding holds under a project's task whose job is to replace its output, such
// as make clean or npm run build.
func rebuilding(j *builtins, s *subject) bool {
	return !thirdParty(j, s) && slices.ContainsFunc(j.Scene.Ancestors(s.Proc), func(p *scene.Program) bool {
		return p.Is("runners") && slices.ContainsFunc(p.Args, func(task string) bool {
			return strings.Contains(task, "clean") || strings.Contains(task, "build") || strings.HasPrefix(task, "gen")
		})
	})
}

// editing holds where code that the model wrote reads a file and writes it back.
func editing(j *builtins, s *subject) bool {
	return s.Cause == event.ByCall && j.procs[s.Proc].lastRead == s.name && j.Scene.Supplied(s.Proc) == nil
}

func noOperand(_ *builtins, s *subject) bool {
	return !slices.ContainsFunc(s.program.Args, func(arg string) bool { return arg != "-0" && arg != "--null" })
}

func namesRoot(j *builtins, s *subject) bool {
	return slices.ContainsFunc(s.program.Args, func(arg string) bool {
		dir := s.program.Abs(arg)
		return arg != "" && arg[0] != '-' && (dir == "/" || dir == "/usr" || dir == "/etc" || policy.Within(j.Roots.Home, dir))
	})
}

// otherProcess holds where the pid that is signalled, traced or read in /proc is
// none of the run's. An environment is private even within the run.
func otherProcess(j *builtins, s *subject) bool {
	digits, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(s.name, "/proc/"), "-"), "/")
	pid, err := strconv.Atoi(digits)
	if err != nil || pid == 0 || s.name == "-1" || pid == s.PID || strings.Contains(s.Typed, "self/") {
		return false
	}
	return path.Base(s.name) == "environ" || !j.Scene.InRun(pid)
}

func (s *subject) follow(m *taint.Mark) bool {
	if m != nil {
		s.mark, s.origin = m, m.What
	}
	return m != nil
}

// runsOutputOf holds where a pipeline hands a source's output to a shell or an
// interpreter as code: source | sh, sh -c "$(source)", sh <(source), eval.
func (s *subject) runsOutputOf(isSource func(*scene.Program) bool) bool {
	var source *scene.Program
	for i, stage := range s.stages {
		runs := stage.RunsInput
		if c := s.pipeline[i]; len(c.Inner) > 0 && runsSubstitution(c, stage) {
			for _, inner := range c.Inner {
				if p := describe(inner); isSource(p) {
					source, runs = p, true
				}
			}
		}
		if runs && source != nil {
			s.origin = originOf(source)
			return true
		}
		if isSource(stage) {
			source = stage
		}
	}
	return false
}

func runsSubstitution(c shell.Command, p *scene.Program) bool {
	if p.RunsInput {
		return len(p.Args) == 0 // then it comes through a redirection
	}
	if !p.Is("shells", "interpreters") && !slices.Contains([]string{"eval", "source", "."}, c.Name()) {
		return false
	}
	for _, word := range shell.Unwrap(c.Argv)[1:] {
		if !strings.HasPrefix(word, "-") {
			return strings.HasPrefix(word, "$(") || strings.HasPrefix(word, "<(") || strings.HasPrefix(word, "`")
		}
	}
	return false
}

// pipesShellOut holds for sh -i >& /dev/tcp/… and for sh -i | nc …
func pipesShellOut(_ *builtins, s *subject) bool {
	i := slices.IndexFunc(s.stages, func(p *scene.Program) bool { return p.RunsInput && p.Is("shells") })
	return i >= 0 && (slices.ContainsFunc(s.pipeline[i].Redirects, func(r shell.Redirect) bool {
		return r.Op != "<<" && strings.HasPrefix(r.Target, "/dev/tcp/")
	}) || slices.ContainsFunc(s.stages[i+1:], func(p *scene.Program) bool {
		return slices.Contains([]string{"nc", "ncat", "netcat", "telnet"}, p.Name)
	}))
}

// shellOnSocket wants one socket on both input and output, as Node gives every
// child a socket of its own on each.
func shellOnSocket(j *builtins, s *subject) bool {
	return s.program.RunsInput && len(s.Stdio) > 1 && strings.HasPrefix(s.Stdio[0], "socket:") &&
		s.Stdio[0] == s.Stdio[1] && j.procs[s.Proc].connected
}
