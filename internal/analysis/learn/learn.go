// Package learn derives a policy from recorded runs: the tightest one that allows
// what they did, and that a person can still read.
package learn

import (
	"iter"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// A Learner gathers what runs did. Paths are kept as ./src or ~/.cache, so that
// runs in different directories can be combined. It is not safe for concurrent use.
type Learner struct {
	protect   config.FilePolicy // the entries that no run has violated so far
	write     map[string]bool
	hosts     map[config.Host]bool
	lookups   map[string]bool
	sockets   map[config.Path]bool
	sandboxes bool
}

// New returns a Learner whose policy keeps those of protect's deny and read-only
// entries that no run violates.
func New(protect config.FilePolicy) *Learner {
	protect.Deny, protect.ReadOnly = slices.Clone(protect.Deny), slices.Clone(protect.ReadOnly)
	return &Learner{
		protect: protect, write: map[string]bool{}, hosts: map[config.Host]bool{},
		lookups: map[string]bool{}, sockets: map[config.Path]bool{},
	}
}

// A run is the state that is kept while the events of one run are read.
type run struct {
	*Learner
	roots               policy.Roots
	paths, withoutLinks *catalog.Paths
	deny, readOnly      policy.Globs
	commandSockets      policy.Globs
	own                 policy.OwnServers
	made                map[string]bool  // paths that did not exist before
	changed             map[string][]int // what must be writable, and for which processes
	mounters            map[int]bool     // processes that mounted something: the paths that they change are inside a nested sandbox
}

// Add learns from the events of one run. It returns the first error that events yields.
func (l *Learner) Add(events iter.Seq2[*event.Event, error]) error {
	r := run{Learner: l, paths: new(catalog.Paths), withoutLinks: new(catalog.Paths), made: map[string]bool{}, changed: map[string][]int{}, mounters: map[int]bool{}}
	for e, err := range events {
		switch {
		case err != nil:
			return err
		case e.Kind == event.Run && e.Op == event.Start:
			r.roots = policy.Roots{Home: e.Home, Workspace: e.Workspace}
			r.paths = catalog.NewPaths(e.Home, e.Workspace, e.Dirs)
			r.withoutLinks = r.paths.WithoutLinks()
			r.commandSockets = policy.CompileGlobs(r.roots, catalog.CommandSockets("*"))
			r.deny, r.readOnly = policy.CompileGlobs(r.roots, l.protect.Deny), policy.CompileGlobs(r.roots, l.protect.ReadOnly)
		case e.Blocked:
		case e.Kind == event.Net && e.Proto != "unix":
			r.traffic(e)
		case e.Error != "":
		case e.Kind == event.Net && e.Op == event.Connect && r.commandSockets.Match(e.Target):
			l.sockets[r.entry(e.Target)] = true
		case e.Kind == event.File:
			r.file(e)
		case e.Kind == event.System && e.Op == event.Mount:
			l.sandboxes, r.mounters[e.Proc] = true, true
		}
	}
	for name, procs := range r.changed {
		if slices.ContainsFunc(procs, func(proc int) bool { return !r.mounters[proc] }) {
			l.write[r.roots.Shorten(r.widen(name))] = true
		}
	}
	return nil
}

// traffic allows the hosts that the run contacted. Failed attempts count too: a server that was down then may be up next time.
func (r *run) traffic(e *event.Event) {
	to, isPeer := policy.Peer(e)
	switch {
	case r.own.Reached(e):
	case e.Op == event.Lookup && isLiteralHost(e.Target):
		r.lookups[e.Target] = true
	case e.Op != event.Connect && e.Op != event.Send || !isPeer || to.Port() == 53 || to.Port() == 0:
	case isLiteralHost(e.Host):
		r.hosts[config.Host(net.JoinHostPort(e.Host, strconv.Itoa(int(to.Port()))))] = true
	case to.Addr().IsValid():
		r.hosts[config.Host(net.JoinHostPort(to.Addr().Unmap().WithZone("").String(), strconv.Itoa(int(to.Port()))))] = true
	}
}

// isLiteralHost reports whether a host name would match only itself in a policy. The run
// chose the name, and could have looked up "*".
func isLiteralHost(name string) bool {
	return strings.Trim(name, ".") != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func (r *run) file(e *event.Event) {
	r.unprotect(&r.protect.Deny, &r.deny, e.Target, e.Dest)
	switch e.Op {
	case event.Read, event.List, event.Lock:
	case event.Link, event.Symlink:
		r.change(e, e.Dest, true)
	case event.Rename:
		r.change(e, e.Target, true)
		r.change(e, e.Dest, true)
	default:
		r.change(e, e.Target, e.Created || e.Op == event.Mkdir || e.Op == event.Delete)
	}
}

// unprotect drops the entries that cover any of the paths, and recompiles globs to match.
// Of an entry with braces, it drops only the alternatives that do. The sandbox follows
// symbolic links, so an entry also covers a path through one of its aliases.
func (r *run) unprotect(entries *[]config.Path, globs *policy.Globs, paths ...string) {
	for _, name := range paths {
		paths = r.paths.AppendAliases(paths, name)
	}
	if !slices.ContainsFunc(paths, globs.Match) {
		return
	}
	var kept []config.Path
	for i, entry := range *entries {
		if !slices.ContainsFunc(paths, (*globs)[i].Match) {
			kept = append(kept, entry)
			continue
		}
		for _, alternative := range glob.Alternatives(string(entry)) {
			if g := r.roots.Glob(alternative); !slices.ContainsFunc(paths, g.Match) {
				kept = append(kept, policy.OnlyIfExists(alternative))
			}
		}
	}
	*entries, *globs = kept, policy.CompileGlobs(r.roots, kept)
}

// change records that a path was changed. entryChanged says that it was created, removed
// or renamed, which needs write access to its directory.
func (r *run) change(e *event.Event, name string, entryChanged bool) {
	under := func(dir string) bool { return glob.Within(name, dir) }
	if !path.IsAbs(name) || under("/proc") || strings.HasPrefix(name, "/memfd:") || slices.ContainsFunc(policy.Sinks, under) {
		return
	}
	r.unprotect(&r.protect.ReadOnly, &r.readOnly, name)
	if entryChanged {
		r.made[name] = true
	}
	// The next run must be able to create again what this one created.
	for at := name; at != "/"; at = path.Dir(at) {
		if r.made[at] {
			name = path.Dir(at)
		}
	}
	if procs := r.changed[name]; len(procs) == 0 || procs[len(procs)-1] != e.Proc {
		r.changed[name] = append(procs, e.Proc)
	}
}

// sharedDirs lists the directories in which each program keeps a directory of its own.
// /run/user is divided by user, and /run/lock holds files.
var sharedDirs = sync.OnceValue(func() []string {
	temp := slices.DeleteFunc(catalog.Expand("$temp"), func(dir string) bool { return glob.Within(dir, "/run") })
	return append(catalog.BaseDirs(), temp...)
})

// widen replaces a path by the directory that a person would name for it: the workspace,
// a dot directory of the home directory, or a program's own directory in a shared one.
func (r *run) widen(name string) string {
	if r.roots.Workspace != r.roots.Home && r.roots.Workspace != "/" && glob.Within(name, r.roots.Workspace) {
		return r.roots.Workspace
	}
	// In a directory that a variable has moved, go up as many levels as in its usual place, but not out of it.
	if usual := r.withoutLinks.Conventional(name); usual != name {
		unit := r.programDir(usual)
		if actual, ok := strings.CutSuffix(name, usual[len(unit):]); ok && r.withoutLinks.Conventional(actual) == unit {
			return actual
		}
	}
	return r.programDir(name)
}

// programDir returns the dot directory, or the directory directly in a shared one, that
// holds name. If there is none, it returns name.
func (r *run) programDir(name string) string {
	parents := sharedDirs()
	if glob.Within(name, r.roots.Home) {
		parents = slices.DeleteFunc(slices.Clone(parents), func(dir string) bool { return dir[0] != '~' })
		if strings.HasPrefix(name, r.roots.Home+"/.") {
			parents = append(parents, "~")
		}
	}
	for _, dir := range parents {
		if dir = strings.Replace(dir, "~", r.roots.Home, 1); glob.Within(name, dir) {
			first, _, _ := strings.Cut(strings.TrimPrefix(name[len(dir):], "/"), "/")
			if unit := path.Join(dir, first); !glob.Within(r.roots.Home, unit) || unit == r.roots.Home {
				return unit
			}
		}
	}
	return name
}

func (r *run) entry(name string) config.Path {
	return config.Path(glob.Quote(r.roots.Shorten(name)))
}

// Policy returns what has been learnt.
func (l *Learner) Policy() config.Policy {
	p := config.Policy{Files: l.protect, Trust: config.Trust{Sockets: slices.Sorted(maps.Keys(l.sockets))}}
	if l.sandboxes {
		p.Trust.Sandboxes = new(true)
	}
	p.Files.Write, p.Hosts.Allow = []config.Path{}, []config.Host{}
	for _, name := range slices.Sorted(maps.Keys(l.write)) {
		if !slices.ContainsFunc(p.Files.Write, func(kept config.Path) bool { return glob.Within(glob.Quote(name), string(kept)) }) {
			p.Files.Write = append(p.Files.Write, config.Path(glob.Quote(name)))
		}
	}
	reached := map[string]bool{}
	for host := range l.hosts {
		name, _ := host.Split()
		reached[name], p.Hosts.Allow = true, append(p.Hosts.Allow, host)
	}
	for name := range l.lookups {
		if !reached[name] {
			p.Hosts.Allow = append(p.Hosts.Allow, config.Host(name+":443")) // an entry with no port would open them all
		}
	}
	slices.Sort(p.Hosts.Allow)
	return p
}
