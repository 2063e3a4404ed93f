// Package contention finds where agents get in each other's way: who waited for whose lock
// or file, who read a file that another then rewrote, and how much time that cost. [New]
// gives the findings within one run, and a [Job] reports on any number of runs.
package contention

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/event"
)

// maxHolders bounds the holders that are remembered of one path.
const maxHolders = 64

// A Ref identifies an event of a run.
type Ref struct {
	Run string `json:"run"`
	Seq int64  `json:"seq"`
}

// A Wait is a time for which one agent could not go on because of another.
type Wait struct {
	Agent   string        `json:"agent"`
	On      string        `json:"on"`
	Path    string        `json:"path"`
	Kind    string        `json:"kind"` // "lock", or "file" for one that did not exist yet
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

// fileState is what is remembered of one path.
type fileState struct {
	holders []access      // the latest accesses that locked or created it, oldest first
	agents  []*agentState // sorted by name
}

func (f *fileState) stateOf(agent string) *agentState {
	i, found := slices.BinarySearchFunc(f.agents, agent, func(s *agentState, agent string) int { return cmp.Compare(s.agent, agent) })
	if !found {
		f.agents = slices.Insert(f.agents, i, &agentState{agent: agent})
	}
	return f.agents[i]
}

// agentState is what is remembered of one agent's use of one path.
type agentState struct {
	agent    string
	failed   *access // its first failed try since it last succeeded
	tries    int64   // how many have failed since then
	lastTry  *access
	wait     *Wait     // its latest
	read     Ref       // its latest read; zero if it has none, or another agent's write has made it stale
	conflict *Conflict // that write, until it reads or writes the file again
}

// A tracker finds the waits and conflicts in a series of accesses, given in the order of time.
type tracker struct {
	files     *simplelru.LRU[string, *fileState]
	waits     []*Wait
	conflicts []*Conflict
	evicted   bool // some path was forgotten

	// related reports whether one of two agents started the other, and so expects its changes.
	related      func(a, b string) bool
	onWait       func(*Wait) // called for a new wait, and again if its retries grow
	onLostUpdate func(*Conflict)
}

// newTracker returns a tracker that remembers the maxPaths most recently used paths.
func newTracker(maxPaths int, related func(a, b string) bool) *tracker {
	files, _ := simplelru.NewLRU[string, *fileState](maxPaths, nil) // fails only if the size is not positive
	return &tracker{files: files, related: related, onWait: func(*Wait) {}, onLostUpdate: func(*Conflict) {}}
}

func (tr *tracker) file(path string) *fileState {
	f, ok := tr.files.Get(path)
	if !ok {
		f = new(fileState)
		tr.evicted = tr.files.Add(path, f) || tr.evicted
	}
	return f
}

func (tr *tracker) add(a access) {
	f := tr.file(a.path)
	s := f.stateOf(a.agent)
	switch {
	case a.errno == "EINTR": // a blocking try that timed out
		tr.fail(s, a)
	case a.op == event.Lock && (a.errno == "EAGAIN" || a.errno == "EACCES"),
		a.op != event.Read && a.errno == "EEXIST",
		a.op == event.Read && a.errno == "ENOENT":
		tr.fail(s, a)
	case a.errno == "" && a.count == 0 && a.mode != event.LockRelease:
		tr.succeed(f, s, a)
	}
}

func (tr *tracker) fail(s *agentState, a access) {
	if s.failed == nil && a.count > 0 && s.wait != nil {
		// The count of deduplicated repeats can arrive after the try that succeeded.
		s.wait.Retries += a.count
		tr.onWait(s.wait)
		return
	}
	if s.failed == nil || s.failed.op != a.op {
		s.failed, s.tries = &a, 0
	}
	s.tries, s.lastTry = s.tries+max(a.count, 1), &a
}

func (tr *tracker) succeed(f *fileState, s *agentState, a access) {
	switch {
	case s.failed != nil && s.failed.op == a.op && (a.op != event.Write || a.created):
		// One failed open is only a test for the file. It is a wait if the agent tries again.
		if a.op != event.Read || s.tries > 1 {
			tr.addWait(f, s, *s.failed, a)
		}
		s.failed, s.tries = nil, 0
	case a.waited >= time.Millisecond:
		tr.addWait(f, s, a, a)
	}
	if a.op == event.Lock || a.created {
		if len(f.holders) == maxHolders {
			f.holders = slices.Delete(f.holders, 0, maxHolders/2)
		}
		f.holders = append(f.holders, a)
	}
	switch a.op {
	case event.Read:
		s.read, s.conflict = a.Ref, nil
	case event.Write:
		tr.addWrite(f, s, a)
	}
}

// addWait records the wait from one access to another, and divides it among the
// agents that held the file meanwhile.
func (tr *tracker) addWait(f *fileState, s *agentState, first, last access) {
	from, kind := first.time.Add(-first.waited), "lock"
	// A wait for a lock is blamed only on those who locked the file, and not on its creator.
	holders := slices.DeleteFunc(slices.Clone(f.holders), func(h access) bool { return (h.op == event.Lock) != (first.op == event.Lock) })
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
	// Deduplicated retries have no times of their own, so all are given to the longest part.
	s.wait = slices.MaxFunc(parts, func(a, b *Wait) int { return cmp.Compare(a.Waited, b.Waited) })
	s.wait.Retries = s.tries
	tr.waits = append(tr.waits, parts...)
	for _, w := range parts {
		tr.onWait(w)
	}
}

// addWrite records a lost update if the writer's own read was stale, and makes the other
// agents' reads stale.
func (tr *tracker) addWrite(f *fileState, s *agentState, a access) {
	if c := s.conflict; c != nil {
		c.Overwritten, c.Events, c.call = true, append(c.Events, a.Ref), a.call
		s.conflict = nil
		tr.onLostUpdate(c)
	}
	for _, reader := range f.agents {
		if reader != s && reader.read != (Ref{}) && !tr.related(reader.agent, a.agent) && !a.isSharedByTools() {
			reader.conflict = &Conflict{Path: a.path, Reader: reader.agent, Writer: a.agent, Events: []Ref{reader.read, a.Ref}, at: a.time, call: a.call}
			reader.read = Ref{}
			tr.conflicts = append(tr.conflicts, reader.conflict)
		}
	}
}

// finish records the waits of the agents that gave up on a lock, in the order of the paths.
func (tr *tracker) finish() {
	unfinished := map[string]*fileState{}
	for _, name := range tr.files.Keys() {
		if f, _ := tr.files.Peek(name); slices.ContainsFunc(f.agents, func(s *agentState) bool { return s.gaveUpOnLock(name) }) {
			unfinished[name] = f
		}
	}
	for _, name := range sortedKeys(unfinished) {
		f := unfinished[name]
		for _, s := range f.agents {
			if s.gaveUpOnLock(name) {
				f.holders = slices.DeleteFunc(f.holders, func(h access) bool { return h.time > s.lastTry.time })
				tr.addWait(f, s, *s.failed, *s.lastTry)
			}
		}
	}
}

// gaveUpOnLock reports whether the agent's last try failed, and was for a lock. Other
// failures do not count: mkdir -p fails on every directory that exists, and waits for none.
func (s *agentState) gaveUpOnLock(name string) bool {
	return s.failed != nil && (s.failed.op == event.Lock || s.failed.op != event.Read && isLockName(name))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
