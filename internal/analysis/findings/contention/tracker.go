// Package contention finds where agents get in each other's way: who waited on
// whose lock or file, whose reading went stale, and what that cost the job.
package contention

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"tattle/internal/event"
)

// maxPaths bounds memory: between this many and twice as many of the most
// recently used paths are remembered.
const maxPaths = 20_000

// A Ref names an event.
type Ref struct {
	Run string `json:"run"`
	Seq int64  `json:"seq"`
}

// A Wait is a time for which one agent could not go on because of another.
type Wait struct {
	Agent   string        `json:"agent"`
	On      string        `json:"on"`
	Path    string        `json:"path"`
	Kind    string        `json:"kind"` // lock, or file for one that did not exist yet
	Start   event.Time    `json:"start"`
	Waited  time.Duration `json:"waited_ns"`
	Retries int64         `json:"retries"` // tries that failed
	Events  []Ref         `json:"events"`  // the other agent's action, then the waiter's

	call string
}

func (w *Wait) end() event.Time { return w.Start.Add(w.Waited) }

// A Conflict is a file that one agent rewrote after another had read it.
type Conflict struct {
	Path   string `json:"path"`
	Reader string `json:"reader"`
	Writer string `json:"writer"`
	// Overwritten says that the reader then wrote the file without reading it again.
	Overwritten bool  `json:"overwritten"`
	Events      []Ref `json:"events"` // the read, the write, and that second write

	at   event.Time
	call string
}

// A touch is what matters here of one file event.
type touch struct {
	Ref
	time              event.Time
	agent, call       string
	op                event.Op
	path, errno, mode string
	waited            time.Duration
	count             int64
	created           bool
}

// touchOf returns false for an event that cannot bear on another agent.
func touchOf(e *event.Attributed, run, agent string) (touch, bool) {
	t := touch{
		Ref{run, e.Seq}, e.Time, agent, e.Call, e.Op, e.Target, e.Error, e.Mode, time.Duration(e.Waited), e.Count, e.Created,
	}
	if e.Kind != event.File || agent == "" || e.Cause == event.ByHarness {
		return t, false
	}
	switch e.Op {
	case event.Rename, event.Link, event.Symlink:
		t.op, t.path, t.created = event.Write, e.Dest, true
	case event.Mkdir:
		t.created = true
	case event.Read, event.Write, event.Lock:
	default:
		return t, false
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(t.path, "/"), "/")
	switch top {
	case "usr", "lib", "lib64", "bin", "etc", "proc", "sys", "dev":
		return t, e.Op == event.Lock
	}
	return t, true
}

// file is what is remembered of one path.
type file struct {
	holders []touch // the latest to lock or create it, oldest first
	users   []*user // in the order of their names
}

func (f *file) user(agent string) *user {
	i, found := slices.BinarySearchFunc(f.users, agent, func(u *user, agent string) int { return cmp.Compare(u.agent, agent) })
	if !found {
		f.users = slices.Insert(f.users, i, &user{agent: agent})
	}
	return f.users[i]
}

// user is one agent's dealings with a file.
type user struct {
	agent    string
	failed   *touch // its first failed try since it last succeeded
	tries    int64
	lastTry  *touch
	wait     *Wait // its latest
	read     *Ref
	conflict *Conflict
}

// A tracker follows touches in the order of time.
type tracker struct {
	files, older map[string]*file
	waits        []*Wait
	conflicts    []*Conflict

	// related says that one agent works for the other, which then expects its changes.
	related    func(a, b string) bool
	onWait     func(*Wait)
	onConflict func(*Conflict)
}

func (k *tracker) file(path string) *file {
	f := k.files[path]
	if f == nil {
		if f = k.older[path]; f == nil {
			f = new(file)
		}
		if len(k.files) >= maxPaths || k.files == nil {
			k.older, k.files = k.files, map[string]*file{}
		}
		delete(k.older, path)
		k.files[path] = f
	}
	return f
}

func (k *tracker) add(t touch) {
	f := k.file(t.path)
	u := f.user(t.agent)
	switch {
	case t.errno == "EINTR": // a timeout: a try that failed, and one that blocked
		k.fail(u, t)
	case t.op == event.Lock && (t.errno == "EAGAIN" || t.errno == "EACCES"),
		t.op != event.Read && t.errno == "EEXIST",
		t.op == event.Read && t.errno == "ENOENT":
		k.fail(u, t)
	case t.errno == "" && t.count == 0 && t.mode != event.LockRelease:
		k.succeed(f, u, t)
	}
}

func (k *tracker) fail(u *user, t touch) {
	if u.failed == nil && t.count > 0 && u.wait != nil {
		// The count of folded repeats can arrive after the try that succeeded.
		u.wait.Retries += t.count
		k.onWait(u.wait)
		return
	}
	if u.failed == nil || u.failed.op != t.op {
		u.failed, u.tries = &t, 0
	}
	u.tries, u.lastTry = u.tries+max(t.count, 1), &t
}

func (k *tracker) succeed(f *file, u *user, t touch) {
	switch {
	case u.failed != nil && u.failed.op == t.op && (t.op != event.Write || t.created):
		// One look for a missing file is a question; only asking again is waiting.
		if t.op != event.Read || u.tries > 1 {
			k.waited(f, u, *u.failed, t)
		}
		u.failed, u.tries = nil, 0
	case t.waited >= time.Millisecond:
		k.waited(f, u, t, t)
	}
	if t.op == event.Lock || t.created {
		if len(f.holders) == 64 {
			f.holders = slices.Delete(f.holders, 0, 32)
		}
		f.holders = append(f.holders, t)
	}
	if t.op == event.Read && !isScratch(t.path) {
		u.read, u.conflict = new(t.Ref), nil
	} else if t.op == event.Write {
		k.wrote(f, u, t)
	}
}

// waited records the wait from one touch to another, and divides it among the
// agents that held the file meanwhile.
func (k *tracker) waited(f *file, u *user, first, last touch) {
	from, kind := first.time.Add(-first.waited), "lock"
	// flock opens the file too, but only its lock holds anybody up.
	holders := slices.DeleteFunc(slices.Clone(f.holders), func(h touch) bool { return (h.op == event.Lock) != (first.op == event.Lock) })
	if first.op == event.Read {
		kind, holders = "file", holders[max(len(holders)-1, 0):]
	}
	var parts []*Wait
	for i, h := range holders {
		until := last.time
		if i+1 < len(holders) {
			until = holders[i+1].time
		}
		if until <= from || h.agent == last.agent {
			from = max(from, until)
			continue
		}
		if n := len(parts); n > 0 && parts[n-1].On == h.agent {
			parts[n-1].Waited = until.Sub(parts[n-1].Start)
		} else {
			parts = append(parts, &Wait{
				Agent: last.agent, On: h.agent, Path: last.path, Kind: kind, Start: from, Waited: until.Sub(from),
				Events: slices.Compact([]Ref{h.Ref, first.Ref, last.Ref}), call: last.call,
			})
		}
		from = until
	}
	if len(parts) == 0 {
		return
	}
	// Repeats are folded, so their times are not known: they go to the longest part.
	u.wait = slices.MaxFunc(parts, func(a, b *Wait) int { return cmp.Compare(a.Waited, b.Waited) })
	u.wait.Retries = u.tries
	k.waits = append(k.waits, parts...)
	for _, w := range parts {
		k.onWait(w)
	}
}

func (k *tracker) wrote(f *file, u *user, t touch) {
	if c := u.conflict; c != nil {
		c.Overwritten, c.Events, c.call = true, append(c.Events, t.Ref), t.call
		u.conflict = nil
		k.onConflict(c)
	}
	for _, reader := range f.users {
		if reader != u && reader.read != nil && !k.related(reader.agent, t.agent) {
			reader.conflict = &Conflict{Path: t.path, Reader: reader.agent, Writer: t.agent, Events: []Ref{*reader.read, t.Ref}, at: t.time, call: t.call}
			reader.read = nil
			k.conflicts = append(k.conflicts, reader.conflict)
		}
	}
}

// finish records the waits of those who gave up on a lock.
func (k *tracker) finish() {
	for _, files := range []map[string]*file{k.older, k.files} {
		for _, name := range sortedKeys(files) {
			f := files[name]
			for _, u := range f.users {
				// mkdir -p fails on every folder that exists, and waits for none.
				if u.failed != nil && (u.failed.op == event.Lock || u.failed.op != event.Read && isLockName(name)) {
					f.holders = slices.DeleteFunc(f.holders, func(h touch) bool { return h.time > u.lastTry.time })
					k.waited(f, u, *u.failed, *u.lastTry)
				}
			}
		}
	}
}

func isLockName(name string) bool {
	name = strings.ToLower(path.Base(name))
	return strings.HasSuffix(name, "lock") || strings.HasPrefix(name, "lock") || strings.HasSuffix(name, ".lck")
}

// isScratch reports whether tools share the file as a matter of course.
func isScratch(name string) bool {
	return isLockName(name) || slices.ContainsFunc([]string{"/.git/", "/.cache/", "/__pycache__/", "/node_modules/"},
		func(dir string) bool { return strings.Contains(name, dir) })
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
