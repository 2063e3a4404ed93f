package netchange

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// The limits of a bounded Tracker. Generated files have a limit of their own, and each call
// a share beyond both, so that one huge change does not hide a small one that follows it.
const (
	maxGenerated = 5_000
	maxOther     = 15_000
	perCall      = 200
	maxOpen      = 50_000
	maxOverflows = 1_000
)

// An Overflow counts the files in one directory whose changes a bounded Tracker had no room
// for. It counts steps and not net changes, so a file may be counted more than once.
type Overflow struct {
	Dir   string // the innermost that holds them all
	Kind  Kind
	Count int
	Seq   int64 // of the first
}

type overflowKey struct {
	actor *actor
	dir   string
	kind  Kind
}

// A bound limits the paths that a Tracker follows, and counts the changes to the rest.
type bound struct {
	generated, other int
	overflows        map[overflowKey]*Overflow
}

// NewBounded returns a Tracker whose memory does not grow with the number of paths. It
// gives the same changes as one from New for the first thousands, and only counts the rest:
// see Overflows. It does not serve Links and Hashes.
func NewBounded() *Tracker {
	t := New()
	t.bound, t.versions.limit = &bound{overflows: map[overflowKey]*Overflow{}}, maxOther
	return t
}

// admit returns an empty history for name, whose first step is s, or nil if there is no room.
func (t *Tracker) admit(name, movedFrom string, s *step) *file {
	f, b := &file{path: strings.Clone(name)}, t.bound
	if b == nil {
		return f
	}
	count, limit := &b.other, maxOther
	if f.generated = t.paths.GeneratedDir(name) != ""; f.generated {
		count, limit = &b.generated, maxGenerated
	}
	// Without its destination, a moved file would seem to be deleted.
	// A directory near the top stands for all that was below it.
	isDir := s.before.is(event.Directory) || s.after.is(event.Directory)
	needed := t.files[movedFrom] != nil || isDir && strings.Count(strings.TrimPrefix(name, t.topDir(name)), "/") <= 2
	if *count < limit || len(t.byActor[s.actors[0]]) < perCall || needed && *count < 2*limit {
		*count++
		return f
	}
	if isDir {
		return nil
	}
	switch {
	case movedFrom != "" && s.after.creator == nil:
		t.overflow(movedFrom, Deleted, s).Count--
		t.overflow(name, Renamed, s).Count++
	case !s.after.exists():
		t.overflow(name, Deleted, s).Count++
	case !s.before.exists():
		t.overflow(name, Created, s).Count++
	default:
		t.overflow(name, Modified, s).Count++
	}
	return nil
}

func (b *bound) release(f *file) {
	switch {
	case b == nil:
	case f.generated:
		b.generated--
	default:
		b.other--
	}
}

func (t *Tracker) overflow(name string, kind Kind, s *step) *Overflow {
	key := overflowKey{s.actors[0], cmp.Or(t.paths.GeneratedDir(name), t.topDir(name)), kind}
	if t.bound.overflows[key] == nil && len(t.bound.overflows) >= maxOverflows {
		key.dir = "/"
	}
	o := t.bound.overflows[key]
	if o == nil {
		key.dir = strings.Clone(key.dir)
		o = &Overflow{Dir: strings.Clone(path.Dir(name)), Kind: kind, Seq: s.seq}
		t.bound.overflows[key] = o
	}
	for !glob.Within(name, o.Dir) && o.Dir != "/" {
		o.Dir = path.Dir(o.Dir)
	}
	return o
}

// topDir returns the outermost directory above name that is below the workspace, or else
// below the home directory or the root.
func (t *Tracker) topDir(name string) string {
	for _, root := range []string{t.paths.Workspace(), t.paths.Home(), "/"} {
		if rel, ok := glob.Under(root, name); ok {
			if top, _, nested := strings.Cut(rel, "/"); nested {
				return path.Join(root, top)
			}
			return root
		}
	}
	return "/"
}

// Overflows returns what Changes leaves out for lack of room, sorted by directory. It
// ignores s.Paths.
func (t *Tracker) Overflows(s Selection) (list []Overflow) {
	if t.bound == nil {
		return nil
	}
	for key, o := range t.bound.overflows {
		if o.Count > 0 && s.picks(key.actor) && t.shows(key.actor, o.Dir) {
			list = append(list, *o)
		}
	}
	slices.SortFunc(list, func(a, b Overflow) int {
		return cmp.Or(cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Seq, b.Seq))
	})
	return list
}
