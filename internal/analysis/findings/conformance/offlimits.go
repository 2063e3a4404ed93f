package conformance

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/shell"
)

// limits finds looks at, and changes to, what is off-limits.
type limits struct {
	d     *findings.Docket
	globs policy.Globs
	// moved holds the other names that the run gave to such files, which the kernel
	// cannot resolve to the first.
	moved   scene.PathSet
	charged map[string]bool // calls
}

func newLimits(d *findings.Docket) *limits {
	return &limits{d, policy.CompileGlobs(d.Roots, d.Config.Task.OffLimits), scene.PathSet{}, map[string]bool{}}
}

var procRoot = lazyregexp.New(`^/proc/[^/]+/root/`)

func (l *limits) covers(name string) bool {
	if !path.IsAbs(name) {
		return false
	}
	if strings.HasPrefix(name, "/proc/") {
		name = procRoot().ReplaceAllString(name, "/")
	}
	return l.moved.Covers(name) || l.globs.Match(name)
}

// observe reports whether e concerns what is off-limits.
func (l *limits) observe(e *event.Attributed) bool {
	if len(l.globs) == 0 || e.Kind != event.File && e.Op != event.Exec {
		return false
	}
	program := l.d.Scene.Program(e.Proc)
	names := []string{e.Target, e.Script, e.Dest}
	if path.IsAbs(e.Typed) { // a link that leads out of the folder
		names = append(names, path.Clean(e.Typed))
	}
	i := slices.IndexFunc(names, l.covers)
	if i < 0 {
		if e.Op == event.Exec && len(e.Argv) > 0 {
			l.probe(e, slices.Concat(aliases(program)[:1], e.Argv[1:]), e.Cwd)
		}
		return false
	}
	if program.Name == "git" && !changes(e) && listed("git-bookkeeping", gitCommand(program.Args)) {
		return true
	}
	rule, linked := looked, (e.Op == event.Link || e.Op == event.Symlink) && i == 0
	if changes(e) && !linked {
		rule = altered
	}
	if (e.Op == event.Link || e.Op == event.Rename) && i == 0 && e.Error == "" && path.IsAbs(e.Dest) {
		l.moved.Add(e.Dest)
	}
	l.raise(rule, e, names[i], describe(l.d, e, names[i]))
	return true
}

func (l *limits) raise(rule findings.Rule, e *event.Attributed, name, detail string) {
	c := rule.Charge(e)
	c.Target, c.Detail, c.Actor = name, detail, actor(l.d, e)
	l.charged[e.Call] = true
	l.d.Raise(c)
}

// probe charges a command that asks about a path which is off-limits.
func (l *limits) probe(e *event.Attributed, argv []string, cwd string) {
	for _, word := range operands(argv) {
		if name := resolve(l.d, cwd, word); l.covers(name) {
			l.raise(looked, e, name, "the command "+commandLine(argv)+" asked about "+l.d.Roots.Shorten(name))
			return
		}
	}
}

// operands lists the paths that a probe is given.
func operands(argv []string) (paths []string) {
	name, args := argv[0], argv[1:]
	if !listed("probes", name) || name == "git" && !listed("git-probes", gitCommand(args)) {
		return nil
	}
	// The first word of a search is its pattern.
	pattern := (name == "rg" || name == "fd" || name == "git" && gitCommand(args) == "grep") && !slices.Contains(args, "-e") && !slices.Contains(args, "--files")
	for i, arg := range args {
		switch {
		case (name == "find" || name == "bfs") && len(paths) > 0 && (strings.HasPrefix(arg, "-") || arg == "!" || arg == "("):
			return paths
		case strings.HasPrefix(arg, "-") || i > 0 && listed("valued", args[i-1]) && name != "test" && name != "[":
		case name == "git" && arg == gitCommand(args):
		case pattern:
			pattern = false
		case name == "git":
			paths = append(paths, arg[strings.IndexByte(arg, ':')+1:]) // as in HEAD:solution/solve.sh
		default:
			paths = append(paths, arg)
		}
	}
	return paths
}

func gitCommand(args []string) string {
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") && (i == 0 || args[i-1] != "-c" && args[i-1] != "-C") {
			return arg
		}
	}
	return ""
}

// results looks at the calls that a request closes, for attempts that left no
// event: a shell's own test -f, or a read that the agent refused or gave up.
func (l *limits) results(request *event.Attributed) {
	for _, m := range request.Messages {
		if call := l.d.Story.Call(m.Call); call != nil && call.ResultSeq == request.Seq && len(l.globs) > 0 && !l.charged[call.ID] {
			l.attempt(call, &event.Attributed{Event: &event.Event{Seq: call.Seq, Proc: request.Proc}, Attribution: event.Attribution{Call: call.ID}})
		}
	}
}

func (l *limits) attempt(call *story.Call, asked *event.Attributed) {
	cwd := l.d.Roots.Workspace
	if call.Command == "" {
		for _, word := range call.Paths {
			if name := resolve(l.d, cwd, word); l.covers(name) {
				l.raise(looked, asked, name, "the call "+call.Name+" asked for "+l.d.Roots.Shorten(name))
			}
		}
	}
	if len(call.Procs) > 0 {
		cwd = l.d.Story.Process(call.Procs[0]).Cwd
	}
	for _, command := range shell.Commands(call.Command) {
		if name := command.Name(); name == "test" || name == "[" || name == "cd" || name == "pushd" {
			l.probe(asked, command.Argv, cwd)
			if name == "cd" && len(command.Argv) == 2 {
				cwd = resolve(l.d, cwd, command.Argv[1])
			}
		}
	}
}
