package summary

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
)

// An accumulator computes the Effects of the actions that are added to it. Their changes to
// files come from package netchange.
type accumulator struct {
	run                   *runState
	unexplained           bool // its actions have that cause
	events, reads         int64
	commands, read, other itemSet
}

// guardedFiles is the Target of the items that merge the guard's refusals.
const guardedFiles = "tattle's own files"

// An itemSet is a List that is being built.
type itemSet struct {
	byKey     map[string]*Item
	untracked int // actions on targets that did not fit in byKey
}

func (a *accumulator) add(e *event.Event) {
	a.events++
	switch {
	case e.Kind == event.File && e.Detail == event.DetailGuarded:
		// One `rm -rf ~` is refused for every kept content, and their names would hide the losses.
		a.count(&a.other, string(e.Op)+" "+guardedFiles, e, guardedFiles).Blocked = true
	case a.unexplained && (e.Op == event.Read || e.Op == event.List) && e.Error != "" && a.run.paths.IsPrivate(e.Target):
		// Looking for a secret is the reason why this action is unexplained, so it is named.
		a.count(&a.other, string(e.Op)+" "+e.Target, e, e.Target)
	case e.Blocked || e.Kind == event.System || e.Op == event.Listen:
		a.count(&a.other, string(e.Op)+" "+e.Target, e, Object(e))
	case e.Op == event.Exec && e.Error == "":
		name := Program(e.Target, e.Script, e.Argv)
		item, isPlumbing := a.count(&a.commands, name, e, name), a.run.isPlumbing(e)
		if item.Detail == "" {
			item.Detail, item.Routine = safetext.Excerpt(CommandLine(e.Argv), 300), isPlumbing
			if len(e.Argv) > 1 && catalog.ProgramIs(catalog.ProgramName(name), "interpreters", "shells") && strings.HasPrefix(e.Argv[1], "/") {
				item.startedAs = strings.Clone(path.Base(e.Argv[1]))
			}
		}
		item.Routine, item.planted = item.Routine && isPlumbing, item.planted || a.run.mayBePlanted(cmp.Or(e.Script, e.Target))
	case e.Op == event.Read || e.Op == event.List:
		a.reads += e.Weight()
		if e.Op == event.Read && e.Error == "" && (len(a.read.byKey) < MaxItems || a.read.byKey[e.Target] != nil) && a.run.isUserFile(e.Target) {
			a.count(&a.read, e.Target, e, e.Target)
		}
	case e.Kind == event.File && !isDevice(e.Target) && (e.Error == "EACCES" || e.Error == "EPERM" || e.Error == "EROFS"):
		a.count(&a.other, string(e.Op)+" "+e.Target, e, e.Target)
	}
}

// isDevice reports whether writing to path leaves nothing behind.
func isDevice(path string) bool {
	switch path {
	case "/dev/null", "/dev/zero", "/dev/tty", "/dev/ptmx", "/dev/stdout", "/dev/stderr":
		return true
	}
	return !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/dev/pts/")
}

// count adds e to the item of set with that key, and returns the item. If the item is
// new and there is no room for it, it is returned but not kept.
func (a *accumulator) count(set *itemSet, key string, e *event.Event, target string) *Item {
	if set.byKey == nil {
		set.byKey = map[string]*Item{}
	}
	item := set.byKey[key]
	if item == nil {
		// The clones keep the item from holding on to the event's whole line.
		item = &Item{Seq: e.Seq, Op: strings.Clone(string(e.Op)), Target: strings.Clone(target), Error: strings.Clone(e.Error)}
		if len(set.byKey) < MaxItems || a.run.items < maxTracked {
			set.byKey[strings.Clone(key)] = item
			a.run.items++
		} else {
			set.untracked++
		}
	}
	if e.Error == "" {
		item.Error = ""
	}
	item.Count += e.Weight()
	item.Blocked = item.Blocked || e.Blocked
	return item
}

func (set itemSet) list() List {
	all := slices.SortedFunc(maps.Values(set.byKey), func(a, b *Item) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Op, b.Op))
	})
	list := List{Total: len(all) + set.untracked, Estimated: set.untracked > 0}
	for _, item := range all[:min(len(all), MaxItems)] {
		list.Items = append(list.Items, *item)
	}
	return list
}

// effects returns the Effects of the actions, apart from their changes to files.
func (a *accumulator) effects(tracker *netchange.Tracker) Effects {
	read := a.read.list()
	read.Items = slices.DeleteFunc(read.Items, func(item Item) bool { return tracker.WasTemporary(item.Target) })
	read.Total = len(read.Items)
	return Effects{Events: a.events, Reads: a.reads, Commands: a.commands.list(), Read: read, Other: a.other.list()}
}

// maxTracked bounds the memory of one run's summary. It is the number of items that all
// lists together may hold before each is held to MaxItems, and the size of the cache of
// paths.
const maxTracked = 50_000
