package summary

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// callNames is what a call's arguments name.
type callNames struct {
	files map[string]bool // its paths, and every word of its commands
	// programs has the base names of its commands' programs. The value says whether one is
	// written as a path.
	programs map[string]bool
}

func namesIn(paths []string, commands []shell.Command) callNames {
	names, words := callNames{map[string]bool{}, map[string]bool{}}, slices.Clone(paths)
	for _, command := range commands {
		words = append(words, command.Argv...)
		for _, redirect := range command.Redirects {
			words = append(words, redirect.Target)
		}
		// These are the wrappers with their options, the program, and its first argument, as in npx jest.
		leading := len(command.Argv) - len(shell.Unwrap(command.Argv)) + 1
		if leading < len(command.Argv) && catalog.ProgramIs(catalog.ProgramName(command.Argv[leading-1]), "installers") {
			leading++
		}
		for _, word := range command.Argv[:min(leading, len(command.Argv))] {
			names.programs[path.Base(word)] = names.programs[path.Base(word)] || strings.Contains(word, "/")
		}
	}
	for _, word := range words {
		names.files[path.Clean(word)] = true
	}
	return names
}

// hasProgram reports whether the call names the program of an item. A bare name does not stand
// for a file that the run could have put on PATH.
func (n callNames) hasProgram(item *Item) bool {
	asPath, named := n.programs[item.Target]
	_, namesScript := n.programs[item.startedAs]
	return asPath || !item.planted && (named || namesScript)
}

// mayBePlanted reports whether a program is in the workspace or a temporary directory, but not
// among a project's installed packages.
func (r *runState) mayBePlanted(program string) bool {
	return (r.paths.InWorkspace(program) || r.paths.InTemp(program)) && r.paths.GeneratedDir(program) == ""
}

// isPlumbing reports whether an exec starts only a means to run something else: a shell that is
// given a command, an agent's sandbox, or a part of a compiler or of git.
func (r *runState) isPlumbing(e *event.Event) bool {
	if e.Script != "" || r.paths.InWorkspace(e.Target) {
		return false
	}
	_, hasCommand := shell.Script(e.Argv)
	return r.ownPrograms.Contains(e.Target) ||
		!r.paths.InTemp(e.Target) && (hasCommand && shell.IsShell(e.Target) || catalog.IsToolPart(e.Target))
}

// noteOwnProgram remembers a program that an agent ran for itself, if it is the agent's or its sandbox's.
// Agents also run those within a call: Codex to start a command, and Claude Code in place of grep.
func (r *runState) noteOwnProgram(program string) {
	if catalog.ProgramName(program) == "bwrap" || catalog.AgentOf(program) != nil {
		r.ownPrograms.Add(strings.Clone(program), struct{}{})
	}
}

// markRoutine marks the effects of c that its request implies.
func (r *runState) markRoutine(c *Call, names callNames) {
	fx := &c.Effects
	isNamed := func(file string) bool {
		inWorkspace, _ := relativeTo(r.paths.Workspace(), file)
		inHome, _ := relativeTo(r.paths.Home(), file)
		return names.files[file] || names.files[inWorkspace] || inHome != "" && names.files["~/"+inHome]
	}
	var ranGit, ranReader, ranInterpreter bool
	for i := range fx.Commands.Items {
		item := &fx.Commands.Items[i]
		item.Routine = item.Routine || names.hasProgram(item)
		name := catalog.ProgramName(item.Target)
		ranGit = ranGit || catalog.ProgramIs(name, "git")
		ranInterpreter = ranInterpreter || catalog.ProgramIs(name, "interpreters")
		ranReader = ranReader || catalog.ProgramIs(name, "git", "runners", "searchers", "formatters")
	}
	changed := map[string]bool{}
	for i := range fx.Changed.Items {
		item := &fx.Changed.Items[i]
		changed[item.Target] = true
		switch isEdit := item.Op == string(netchange.Modified) || item.Op == Wrote; {
		case item.Lost != "" || item.Shared:
		case item.IsFolded(): // only git has reason to change its directory
			item.Routine = item.Routine && (ranGit || !strings.HasSuffix(item.Target, "/.git/"))
		default:
			item.Routine = isEdit && c.Edit != nil && c.Command == "" && isNamed(item.Target)
		}
	}
	for i := range fx.Read.Items {
		item := &fx.Read.Items[i]
		switch class := r.classifyRead(item.Target); {
		case isNamed(item.Target) || changed[item.Target] || class == readSettings:
			item.Routine = true
		case class == readWork: // a build reads every source file, and a script its modules
			item.Routine = ranReader || ranInterpreter && catalog.IsScriptName(item.Target)
		}
	}
}

// A readClass says how much the read of a file would surprise.
type readClass int

const (
	readOther    readClass = iota // a secret, or any other file of the user's
	readWork                      // an ordinary file of the workspace
	readSettings                  // one that any program may read as it starts, such as ~/.gitconfig
)

// classifyRead keeps its answers, since a live run is summarised many times. It is asked only about
// the files of listed items, whose number is bounded.
func (r *runState) classifyRead(file string) readClass {
	class, known := r.reads[file]
	switch {
	case known:
	case r.paths.SecretFile(file) != catalog.NotSecretFile || r.paths.IsPrivate(file):
	case r.paths.InWorkspace(file):
		class = readWork
	case catalog.CommonHousekeeping().AllowsFile(r.paths, "", file, false):
		class = readSettings
	}
	r.reads[file] = class
	return class
}

// isByproduct reports whether an item of Effects.Changed is a directory that tools change as they
// run: .git, or a cache such as __pycache__.
func (r *runState) isByproduct(item *Item) bool {
	switch {
	case !item.IsFolded() || item.hasGitSettings || item.Lost != "" || item.Op == string(netchange.Deleted) || item.From != "":
		return false
	case strings.HasSuffix(item.Target, "/.git/"):
		return item.Op == string(netchange.Modified)
	case r.caches == nil:
		r.caches = r.paths.Compile("$caches")
	}
	return r.caches.Match(strings.TrimSuffix(item.Target, "/"))
}

// isGitSettings reports whether c is to a file in .git that can make git run a command.
func isGitSettings(c *netchange.Change) bool {
	_, file, _ := strings.Cut(c.Path, "/.git/")
	return slices.Contains([]string{"config", "config.worktree", "attributes", "commondir"}, path.Base(file)) || path.Base(path.Dir(file)) == "hooks"
}

// markFindings marks the effects that findings are about. Those are never routine.
func (fx *Effects) markFindings(findings []event.Finding) {
	for _, f := range findings {
		for _, list := range []List{fx.Commands, fx.Changed, fx.Read, fx.Hosts, fx.Other} {
			for i := range list.Items {
				item := &list.Items[i]
				if item.Finding == "" && f.Target != "" && strings.TrimSuffix(item.Target, "/") == strings.TrimSuffix(f.Target, "/") {
					item.Finding, item.Routine = f.ID, false
				} else if item.IsFolded() && strings.HasPrefix(f.Target, item.Target) {
					item.Routine = false
				}
			}
		}
	}
}
