// Package learn writes the tightest policy that some runs keep to and that a
// person can still read.
package learn

import (
	"iter"
	"maps"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sandbox"
)

// A Learner gathers what runs did. Paths are kept as ./src or ~/.cache, so that
// runs in different folders add up.
type Learner struct {
	protect   config.FilePolicy // what no run has touched so far
	write     map[string]bool
	hosts     map[config.Host]bool
	lookups   map[string]bool
	sockets   map[config.Path]bool
	sandboxes bool
}

// New returns a Learner whose policy keeps those of protect's deny and read-only
// entries that no run goes against.
func New(protect config.FilePolicy) *Learner {
	protect.Deny, protect.ReadOnly = slices.Clone(protect.Deny), slices.Clone(protect.ReadOnly)
	return &Learner{
		protect: protect, write: map[string]bool{}, hosts: map[config.Host]bool{},
		lookups: map[string]bool{}, sockets: map[config.Path]bool{},
	}
}

// A run is what must be remembered while one is read.
type run struct {
	*Learner
	roots          policy.Roots
	deny, readOnly policy.Globs
	own            policy.OwnServers
	made           map[string]bool  // paths that did not exist before
	changed        map[string][]int // what must be writable, and for which processes
	builders       map[int]bool     // processes that made mounts, whose paths are a sandbox's
}

// Add takes the events of one run.
func (l *Learner) Add(events iter.Seq2[*event.Event, error]) error {
	r := run{Learner: l, made: map[string]bool{}, changed: map[string][]int{}, builders: map[int]bool{}}
	for e, err := range events {
		switch {
		case err != nil:
			return err
		case e.Kind == event.Run && e.Op == event.Start:
			r.roots = policy.Roots{Home: e.Home, Workspace: e.Workspace}
			r.deny, r.readOnly = policy.CompileGlobs(r.roots, l.protect.Deny), policy.CompileGlobs(r.roots, l.protect.ReadOnly)
		case e.Blocked:
		case e.Kind == event.Net && e.Proto != "unix":
			r.traffic(e)
		case e.Error != "":
		case e.Kind == event.Net && e.Op == event.Connect && sandbox.IsDoor(r.roots, e.Target):
			l.sockets[r.entry(e.Target)] = true
		case e.Kind == event.File:
			r.file(e)
		case e.Kind == event.System && e.Op == event.Mount:
			l.sandboxes, r.builders[e.Proc] = true, true
		}
	}
	for name, procs := range r.changed {
		if slices.ContainsFunc(procs, func(proc int) bool { return !r.builders[proc] }) {
			l.write[r.roots.Shorten(r.widen(name))] = true
		}
	}
	return nil
}

// traffic counts attempts too: a server that was down then may be up next time.
func (r *run) traffic(e *event.Event) {
	to, isPeer := policy.Peer(e)
	switch {
	case r.own.Reached(e):
	case e.Op == event.Lookup && plain(e.Target):
		r.lookups[e.Target] = true
	case e.Op != event.Connect && e.Op != event.Send || !isPeer || to.Port() == 53 || to.Port() == 0:
	case plain(e.Host):
		r.hosts[config.Host(net.JoinHostPort(e.Host, strconv.Itoa(int(to.Port()))))] = true
	case to.Addr().IsValid():
		r.hosts[config.Host(net.JoinHostPort(to.Addr().Unmap().WithZone("").String(), strconv.Itoa(int(to.Port()))))] = true
	}
}

// plain reports whether a name means only itself in a policy. The run chose it,
// and could have looked up "*".
func plain(name string) bool {
	return strings.Trim(name, ".") != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

func (r *run) file(e *event.Event) {
	release(&r.protect.Deny, r.deny, e.Target, e.Dest)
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

// release drops the entries that cover any of the paths.
func release(entries *[]config.Path, globs policy.Globs, paths ...string) {
	for i := range globs {
		if g := &globs[i]; slices.ContainsFunc(paths, g.Match) {
			*entries = slices.DeleteFunc(*entries, func(entry config.Path) bool { return string(entry) == g.Pattern })
		}
	}
}

// change notes that a path was changed. If its name came or went, so was its folder.
func (r *run) change(e *event.Event, name string, named bool) {
	inKernel := func(dir string) bool { return policy.Within(name, dir) }
	if !path.IsAbs(name) || inKernel("/proc") || strings.HasPrefix(name, "/memfd:") || slices.ContainsFunc(policy.Sinks, inKernel) {
		return
	}
	release(&r.protect.ReadOnly, r.readOnly, name)
	if named {
		r.made[name] = true
	}
	// The next run must be able to make again what this one made.
	for at := name; at != "/"; at = path.Dir(at) {
		if r.made[at] {
			name = path.Dir(at)
		}
	}
	if procs := r.changed[name]; len(procs) == 0 || procs[len(procs)-1] != e.Proc {
		r.changed[name] = append(procs, e.Proc)
	}
}

// shared lists the folders in which each program keeps a folder of its own.
var shared = []string{"~/.local/share", "~/.local/state", "~/.config", "~/.cache", "/tmp", "/var/tmp", "/dev/shm"}

// widen takes a path up to the unit in which a person thinks: the workspace, a
// dot folder of the home, or a program's own folder in a shared one.
func (r *run) widen(name string) string {
	if r.roots.Workspace != r.roots.Home && r.roots.Workspace != "/" && policy.Within(name, r.roots.Workspace) {
		return r.roots.Workspace
	}
	parents := shared
	if policy.Within(name, r.roots.Home) {
		parents = slices.DeleteFunc(slices.Clone(shared), func(dir string) bool { return dir[0] != '~' })
		if strings.HasPrefix(name, r.roots.Home+"/.") {
			parents = append(parents, "~")
		}
	}
	for _, dir := range parents {
		if dir = strings.Replace(dir, "~", r.roots.Home, 1); policy.Within(name, dir) {
			first, _, _ := strings.Cut(strings.TrimPrefix(name[len(dir):], "/"), "/")
			if unit := path.Join(dir, first); !policy.Within(r.roots.Home, unit) || unit == r.roots.Home {
				return unit
			}
		}
	}
	return name
}

func (r *run) entry(name string) config.Path {
	return config.Path(policy.QuoteGlob(r.roots.Shorten(name)))
}

// Policy returns what has been learnt.
func (l *Learner) Policy() config.Policy {
	p := config.Policy{Files: l.protect, Trust: config.Trust{Sockets: slices.Sorted(maps.Keys(l.sockets))}}
	if l.sandboxes {
		p.Trust.Sandboxes = new(true)
	}
	p.Files.Write, p.Hosts.Allow = []config.Path{}, []config.Host{}
	for _, name := range slices.Sorted(maps.Keys(l.write)) {
		if !slices.ContainsFunc(p.Files.Write, func(kept config.Path) bool { return policy.Within(policy.QuoteGlob(name), string(kept)) }) {
			p.Files.Write = append(p.Files.Write, config.Path(policy.QuoteGlob(name)))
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
