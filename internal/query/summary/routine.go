package summary

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// namesIn returns the words of a call's command and its paths, each also without its directory.
func namesIn(c *story.Call) map[string]bool {
	words := slices.Clone(c.Paths)
	for _, command := range shell.Commands(c.Command) {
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
	if _, hasCommand := shell.Script(e.Argv); e.Script != "" || r.paths.InWorkspace(e.Target) {
		return false
	} else if hasCommand {
		return shell.IsShell(e.Target)
	}
	name := catalog.ProgramName(e.Target)
	return !r.paths.InTemp(e.Target) && (name == "bwrap" || catalog.IsToolPart(e.Target)) || catalog.ProgramIs(name, "agent-sandboxes")
}

// markRoutine marks the effects of c that its request implies. names is namesIn(c).
func (r *runState) markRoutine(c *Call, names map[string]bool) {
	fx := &c.Effects
	isNamed := func(file string) bool {
		inWorkspace, _ := relativeTo(r.paths.Workspace(), file)
		inHome, _ := relativeTo(r.paths.Home(), file)
		return names[file] || names[inWorkspace] || inHome != "" && names["~/"+inHome]
	}
	var ranGit, ranReader bool
	for i := range fx.Commands.Items {
		item := &fx.Commands.Items[i]
		item.Routine = item.Routine || names[item.Target] || names[item.startedAs]
		name := catalog.ProgramName(item.Target)
		ranGit = ranGit || catalog.ProgramIs(name, "git")
		ranReader = ranReader || catalog.ProgramIs(name, "git", "runners", "searchers", "formatters")
	}
	changed := map[string]bool{}
	fx.Changed.Items = slices.Clone(fx.Changed.Items) // the builder keeps the original
	for i := range fx.Changed.Items {
		item := &fx.Changed.Items[i]
		changed[item.Target] = true
		switch isEdit := item.Op == string(netchange.Modified) || item.Op == Wrote; {
		case item.Lost != "" || item.Shared:
		case strings.HasSuffix(item.Target, "/.git/"):
			item.Routine = isEdit && ranGit
		case item.IsFolded():
			item.Routine = item.Op != string(netchange.Deleted) && r.isCache(item.Target)
		default:
			item.Routine = isEdit && c.Edit != nil && c.Command == "" && isNamed(item.Target)
		}
	}
	for i := range fx.Read.Items {
		item := &fx.Read.Items[i]
		isOrdinary := r.paths.SecretFile(item.Target) == catalog.NotSecretFile && !r.paths.IsPrivate(item.Target)
		item.Routine = isNamed(item.Target) || changed[item.Target] || isOrdinary &&
			(ranReader || !r.paths.InWorkspace(item.Target)) && catalog.CommonHousekeeping().AllowsFile(r.paths, "", item.Target, false)
	}
}

// isCache reports whether a folded directory is one that tools fill as they run, such as __pycache__.
func (r *runState) isCache(dir string) bool {
	if r.caches == nil {
		r.caches = r.paths.Compile("$caches")
	}
	return r.caches.Match(strings.TrimSuffix(dir, "/"))
}

// markFindings marks the effects that findings are about. Those are never routine.
func (sum *Run) markFindings() {
	byCall := map[string][]event.Finding{}
	for _, f := range sum.Findings {
		byCall[f.Call] = append(byCall[f.Call], f)
	}
	for i := range sum.Calls {
		c := &sum.Calls[i]
		for _, f := range byCall[c.ID] {
			for _, list := range c.Effects.lists() {
				for j := range list.Items {
					if item := &list.Items[j]; item.Finding == "" && item.isAbout(f) {
						item.Finding, item.Routine = f.ID, false
					}
				}
			}
		}
	}
}

func (item *Item) isAbout(f event.Finding) bool {
	return f.Target != "" && strings.TrimSuffix(item.Target, "/") == strings.TrimSuffix(f.Target, "/") ||
		item.IsFolded() && strings.HasPrefix(f.Target, item.Target)
}
