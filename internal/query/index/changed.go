package index

import (
	"maps"
	"path"
	"regexp"
	"slices"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// A PathMatcher selects paths, which are absolute and escaped as in events.
type PathMatcher struct {
	Paths   []string       // files, or directories with all that is below them
	Pattern *regexp.Regexp // may be nil
}

func (m PathMatcher) matches(name string) bool {
	return slices.ContainsFunc(m.Paths, func(dir string) bool { return glob.Within(name, dir) }) ||
		m.Pattern != nil && m.Pattern.MatchString(name)
}

// ChangeSeqs returns, in order, the numbers of the events that changed a path that m selects.
// They are the actions on such a path that succeeded, and the renames of a directory above it.
// A change without an action, as through another hard link, is given by its before event.
func (ix *Index) ChangeSeqs(m PathMatcher) ([]int64, error) {
	f := changeFinder{
		PathMatcher: m, attempts: map[attemptKey]*attempt{}, open: map[string]*hold{},
		waiting: map[int][]*attempt{}, heldIn: map[int]map[string]bool{},
	}
	// A file that moved with its directory has no action of its own, even if a pattern selects it.
	for _, c := range ix.Summary().Changes {
		if c.From != "" {
			f.renamed = append(f.renamed, slices.DeleteFunc([]string{c.From, c.Path}, func(name string) bool { return !m.matches(name) })...)
		}
	}
	ops := []string{string(event.Before), string(event.After)}
	for _, op := range event.Ops[event.File] {
		if e := (event.Event{Kind: event.File, Op: op}); e.ChangesFile() {
			ops = append(ops, string(op))
		}
	}
	for e, err := range ix.Events(Filter{Kinds: []string{string(event.File), string(event.Change)}, Ops: ops}) {
		switch {
		case err != nil:
			return nil, err
		case e.Op == event.Before:
			f.addBefore(e)
		case e.Op == event.After:
			f.addAfter(e)
		case e.Error == "" && !e.Blocked:
			f.addAction(e)
		}
	}
	return f.seqs(), nil
}

// An attempt is all that one process did to one path for one call.
type attempt struct {
	attemptKey
	before  int64 // its first before event, or 0 if it was not held
	holds   int   // how many of its holds changed the path, or are still open
	opens   []int64
	actions []int64 // those that are no open for writing
}

type attemptKey struct {
	path, call string
	proc       int
}

// A hold lasts from a path's before event to its after event.
type hold struct {
	state    event.FileState
	attempts []*attempt
}

// A changeFinder matches actions with the change events that tell whether they had an effect.
type changeFinder struct {
	PathMatcher
	renamed  []string // the selected paths that are an end of a net rename
	attempts map[attemptKey]*attempt
	open     map[string]*hold
	// For each process: its held attempts that may still get an action, and the directories in
	// which it was held since its last rename.
	waiting map[int][]*attempt
	heldIn  map[int]map[string]bool
	moves   []int64 // the renames of directories whose files were not held
}

func (f *changeFinder) attempt(e *event.Attributed, name string) *attempt {
	key := attemptKey{name, e.Call, e.Proc}
	if f.attempts[key] == nil {
		f.attempts[key] = &attempt{attemptKey: key}
	}
	return f.attempts[key]
}

func (f *changeFinder) addBefore(e *event.Attributed) {
	if f.heldIn[e.Proc] == nil {
		f.heldIn[e.Proc] = map[string]bool{}
	}
	if f.heldIn[e.Proc][path.Dir(e.Target)] = true; !f.matches(e.Target) {
		return
	}
	a := f.attempt(e, e.Target)
	if a.holds++; a.before == 0 {
		a.before = e.Seq
	}
	if f.open[e.Target] == nil {
		f.open[e.Target] = &hold{state: e.FileState}
	}
	f.open[e.Target].attempts, f.waiting[e.Proc] = append(f.open[e.Target].attempts, a), append(f.waiting[e.Proc], a)
}

func (f *changeFinder) addAfter(e *event.Attributed) {
	h := f.open[e.Target]
	if delete(f.open, e.Target); h != nil && h.state.Same(&e.FileState) && h.state.Inode == e.Inode {
		for _, a := range h.attempts {
			a.holds--
		}
	}
}

func (f *changeFinder) addAction(e *event.Attributed) {
	for _, name := range e.ChangedPaths() {
		switch {
		case !f.matches(name):
		case e.Op == event.Write:
			a := f.attempt(e, name)
			a.opens = append(a.opens, e.Seq)
		default:
			a := f.attempt(e, name)
			a.actions = append(a.actions, e.Seq)
		}
	}
	if e.Op != event.Rename {
		return
	}
	moved := func(name string) bool { return glob.Within(name, e.Target) || glob.Within(name, e.Dest) }
	for _, a := range f.waiting[e.Proc] {
		if a.holds > 0 && moved(a.path) {
			a.actions = append(a.actions, e.Seq)
		}
	}
	// Without the states of a directory's files, any path below it may have been one.
	if !f.heldIn[e.Proc][e.Target] && (slices.ContainsFunc(f.Paths, moved) || slices.ContainsFunc(f.renamed, moved)) {
		f.moves = append(f.moves, e.Seq)
	}
	delete(f.waiting, e.Proc)
	delete(f.heldIn, e.Proc)
}

func (f *changeFinder) seqs() []int64 {
	seqs := append([]int64{}, f.moves...)
	for a := range maps.Values(f.attempts) {
		seqs = append(seqs, a.actions...)
		switch {
		case a.before != 0 && a.holds == 0: // it opened the file for writing, and left it as it was
		case len(a.opens)+len(a.actions) == 0:
			seqs = append(seqs, a.before)
		default:
			seqs = append(seqs, a.opens...)
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs)
}
