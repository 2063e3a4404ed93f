package catalog

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"tattle/internal/sys/glob"
)

// Housekeeping is what a program does on its own account, without a tool call.
//
// A pattern in Reads and Writes covers only the paths that it names, and may also start
// with $TMP/ or $INSTALL/. A $list among them covers what is below its paths too.
type Housekeeping struct {
	Reads    []string
	Writes   []string // may be read too
	Commands []string // regular expressions for the start of a command line
	Hosts    []string // globs for host names, and for the paths of sockets

	compileCommands sync.Once
	commands        *regexp.Regexp
	reads, writes   lazyPatterns
}

// A Job is a housekeeping command that needs more than the agent itself is allowed.
// What it lists applies only to its Programs, in or below one of its Commands.
type Job struct {
	Housekeeping `yaml:",inline"`
	Programs     []string
	// Sandbox is set if the job builds a file system in which a copy of the agent runs.
	Sandbox bool

	programs lazyPatterns
}

// CommonHousekeeping returns the housekeeping of every program. It covers no
// credential and no private path.
func CommonHousekeeping() *Housekeeping { return &anyAgent().Housekeeping }

var (
	privatePaths = sync.OnceValue(func() *exactPatterns { return compileExact(privatePatterns()) })
	neverCommon  = sync.OnceValue(func() *exactPatterns { return compileExact(append(privatePatterns(), "$credentials")) })
)

// IsPrivate reports whether file is one that no program looks for by habit, such as
// a key. Even a failed attempt to open it, or a listing, is not common housekeeping.
func (p *Paths) IsPrivate(file string) bool { return privatePaths().match(p, "", file, false) }

// AllowsFile reports whether reading file, or changing it if write is set, is part of
// the housekeeping. install is the [Paths.InstallDir] of the program that does it, or "".
func (h *Housekeeping) AllowsFile(p *Paths, install, file string, write bool) bool {
	allowed := h.writes.of(h.Writes).match(p, install, file, write) || !write && h.reads.of(h.Reads).match(p, install, file, false)
	return allowed && (h != CommonHousekeeping() || !neverCommon().match(p, install, file, false))
}

// AllowsCommand reports whether argv is one of the housekeeping commands.
func (h *Housekeeping) AllowsCommand(argv []string) bool {
	if len(argv) == 0 || len(h.Commands) == 0 {
		return false
	}
	// In the text that is matched, a space separates arguments. So spaces within an
	// argument are replaced, except in the last, which may be a shell script.
	words := slices.Clone(argv)
	words[0] = path.Base(words[0])
	for i, word := range words[:len(words)-1] {
		words[i] = strings.Join(strings.Fields(word), "_")
	}
	h.compileCommands.Do(func() {
		h.commands = regexp.MustCompile(`(?s)^(?:` + strings.Join(h.Commands, "|") + `)(?:\s|$)`)
	})
	return h.commands.MatchString(strings.Join(words, " "))
}

// AllowsHost reports whether peer, a host's name or a socket's path, is one that the
// housekeeping contacts.
func (h *Housekeeping) AllowsHost(peer string) bool {
	return slices.ContainsFunc(h.Hosts, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, peer) })
}

// Job returns the job that argv starts, or nil.
func (a *Agent) Job(argv []string) *Job {
	for _, job := range a.Jobs {
		if job.AllowsCommand(argv) {
			return job
		}
	}
	return nil
}

// HasProgram reports whether file is one of the job's programs.
func (j *Job) HasProgram(file string) bool { return j.programs.of(j.Programs).matchAbsolute(file) }

// exactPatterns is a set of patterns that, unlike a [Set], do not cover what is below
// the paths that they name. It is compiled once for all runs.
type exactPatterns struct{ index glob.Index[string] }

// lazyPatterns compiles the patterns in a field of the same struct on first use.
type lazyPatterns struct {
	once     sync.Once
	compiled *exactPatterns
}

func (l *lazyPatterns) of(patterns []string) *exactPatterns {
	l.once.Do(func() { l.compiled = compileExact(patterns) })
	return l.compiled
}

func compileExact(patterns []string) *exactPatterns {
	e := new(exactPatterns)
	add := func(pattern string) { e.index.Add(pattern, func(alternative string) string { return alternative }) }
	for _, pattern := range patterns {
		if !isListName(pattern) {
			add(pattern)
			continue
		}
		for _, member := range pathLists()[pattern[1:]] {
			add(member + "/**")
		}
	}
	return e
}

var unknownRun Paths

// matchAbsolute is match for patterns that start with / or **/.
func (e *exactPatterns) matchAbsolute(file string) bool { return e.matchName(&unknownRun, "", file) }

// match reports whether a pattern names file, or one of its aliases. For a write, a nested link
// stands only for its very target, so that one link cannot open a whole directory.
func (e *exactPatterns) match(p *Paths, install, file string, write bool) bool {
	if e.matchName(p, install, file) {
		return true
	}
	for i := range p.moved {
		if alias, ok := p.moved[i].alias(file); ok && e.matchName(p, install, alias) {
			return true
		}
	}
	for i := range p.nested {
		if alias, ok := p.nested[i].alias(file); ok && (!write || file == p.nested[i].actual) && e.matchName(p, install, alias) {
			return true
		}
	}
	return false
}

func (e *exactPatterns) matchName(p *Paths, install, file string) bool {
	for pattern := range e.index.Candidates(file) {
		root, rest, _ := strings.Cut(pattern, "/")
		dir := ""
		switch root {
		case "~":
			dir = p.home
		case ".":
			dir = p.workspace
		case "$INSTALL":
			dir = install
		case tempRoot:
			if p.matchInTemp(rest, file) {
				return true
			}
		default:
			if doublestar.MatchUnvalidated(pattern, file) {
				return true
			}
		}
		if matchUnder(dir, rest, file) {
			return true
		}
	}
	return false
}

func matchUnder(dir, pattern, file string) bool {
	rel, ok := glob.Under(dir, file)
	return ok && doublestar.MatchUnvalidated(pattern, rel)
}

// matchInTemp reports whether pattern names file, starting from a directory in which
// programs create their temporary files.
func (p *Paths) matchInTemp(pattern, file string) bool {
	under := func(dir string) bool { return matchUnder(dir, pattern, file) && p.InTemp(file) }
	if slices.ContainsFunc(p.temp, under) {
		return true
	}
	if p.hasTMPDIR {
		return under("/tmp") || under("/var/tmp")
	}
	// The record does not give TMPDIR: it was made before tattle recorded that, or the
	// variable is set inside the run. The best guess is the innermost directory called tmp.
	end := strings.LastIndex(file, "/tmp/") + len("/tmp")
	if end < len("/tmp") {
		return false
	}
	for _, root := range []string{p.home, p.workspace} {
		if len(root) > end && glob.Within(file, root) {
			return false
		}
	}
	return matchUnder(file[:end], pattern, file)
}

// InstallDir returns the directory that holds a program and the files that it loads:
// its own directory, or the one that has its node_modules. If that would include the
// home directory, it returns the program itself.
func (p *Paths) InstallDir(program string) string {
	dir := path.Dir(program)
	if prefix, _, packaged := strings.Cut(program, "/node_modules/"); packaged {
		dir = prefix
	}
	if glob.Within(p.home, dir) {
		return program
	}
	return dir
}
