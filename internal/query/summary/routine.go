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

// namesIn returns a call's paths and the words of its commands, each also without its directory.
func namesIn(paths []string, commands []shell.Command) map[string]bool {
	words := slices.Clone(paths)
	for _, command := range commands {
		words = append(words, command.Argv...)
		for _, redirect := range command.Redirects {
			words = append(words, redirect.Target)
		}
	}
	names := map[string]bool{}
	for _, word := range words {
		names[path.Clean(word)], names[path.Base(word)] = true, true
	}
	return names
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

// markRoutine marks the effects of c that its request implies. names comes from namesIn.
func (r *runState) markRoutine(c *Call, names map[string]bool) {
	fx := &c.Effects
	isNamed := func(file string) bool {
		inWorkspace, _ := relativeTo(r.paths.Workspace(), file)
		inHome, _ := relativeTo(r.paths.Home(), file)
		return names[file] || names[inWorkspace] || inHome != "" && names["~/"+inHome]
	}
	var ranGit, ranReader, ranInterpreter bool
	for i := range fx.Commands.Items {
		item := &fx.Commands.Items[i]
		item.Routine = item.Routine || names[item.Target] || names[item.startedAs]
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
	case !item.IsFolded() || item.Lost != "" || item.Op == string(netchange.Deleted) || item.From != "":
		return false
	case strings.HasSuffix(item.Target, "/.git/"):
		return item.Op == string(netchange.Modified)
	case r.caches == nil:
		r.caches = r.paths.Compile("$caches")
	}
	return r.caches.Match(strings.TrimSuffix(item.Target, "/"))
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
