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
	maxShared    = 5_000
	maxOpen      = 50_000
	maxOverflows = 1_000
)

// An Overflow counts the files in one directory whose changes a bounded Tracker had no room
// for. It counts steps and not net changes, so a file may be counted more than once.
type Overflow struct {
	Dir   string // the innermost that holds them all
	Kind  Kind
	Count int
	Lost  Loss  // of any of them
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
	shares           map[overflowKey]int // the paths followed past the limits, by actor and top directory
	shared           int                 // their sum
	overflows        map[overflowKey]*Overflow
}

// NewBounded returns a Tracker whose memory does not grow with the number of paths. It
// gives the same changes as one from New for the first thousands, and only counts the rest:
// see Overflows. It does not serve Links and Hashes.
func NewBounded() *Tracker {
	t := New()
	t.bound, t.versions.limit = &bound{shares: map[overflowKey]int{}, overflows: map[overflowKey]*Overflow{}}, maxOther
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
	isDir := s.before.is(event.Directory) || s.after.is(event.Directory)
	source := t.files[movedFrom]
	f.tookShare = *count >= limit && (source == nil || *count >= 2*limit)
	if !f.tookShare || t.hasShare(name, movedFrom, isDir, s) {
		f.tookShare = f.tookShare && source == nil
		*count++
		return f
	}
	moved := movedFrom != "" && s.after.exists() && s.after.creator == nil
	if moved && source != nil && !source.steps[len(source.steps)-1].after.exists() {
		t.dropLastStep(source) // without its destination, the file would seem to be deleted
	} else if moved && !isDir {
		t.overflow(movedFrom, Deleted, s).Count--
	}
	switch {
	case isDir:
	case moved:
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

// mayBeMove reports whether s looks like the old end of a rename, which keeps no content.
func (s *step) mayBeMove() bool {
	return s.before.is(event.RegularFile) && !s.after.exists() && !s.unheld && !s.before.kept && s.before.reason == nil
}

// hasShare reports whether name may be followed although the limit is reached. Each call has
// a share, and so, while there is room, has each top directory that it changes. A directory
// near the top needs none, since it stands for all that was below it.
func (t *Tracker) hasShare(name, movedFrom string, isDir bool, s *step) bool {
	b, key := t.bound, overflowKey{actor: s.actors[0], dir: t.topDir(name)}
	nearTop := isDir && strings.Count(strings.TrimPrefix(name, key.dir), "/") <= 1
	switch {
	case s.mayBeMove() || movedFrom != "" && s.after.creator == nil && t.files[movedFrom] == nil:
		return false // the two ends of a move are followed together, or not at all
	case t.files[movedFrom] != nil && t.files[movedFrom].tookShare:
		return true
	case len(t.byActor[key.actor]) < perCall:
		return true
	case b.shared >= maxShared || b.shares[key] >= perCall && !nearTop:
		return false
	}
	key.dir = strings.Clone(key.dir)
	b.shares[key]++
	b.shared++
	return true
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

func (t *Tracker) overflowKeyOf(name string, a *actor, kind Kind) overflowKey {
	key := overflowKey{a, cmp.Or(t.paths.GeneratedDir(name), t.topDir(name)), kind}
	if t.bound.overflows[key] == nil && len(t.bound.overflows) >= maxOverflows {
		key.dir = "/"
	}
	return key
}

// markOverflow marks the overflow that counted an actor's change to name, if one did.
func (t *Tracker) markOverflow(name string, a *actor, loss Loss) {
	if t.bound == nil {
		return
	}
	kind := Modified
	if loss == LostDeleted {
		kind = Deleted
	}
	if o := t.bound.overflows[t.overflowKeyOf(name, a, kind)]; o != nil {
		o.Lost = cmp.Or(o.Lost, loss)
	}
}

func (t *Tracker) overflow(name string, kind Kind, s *step) *Overflow {
	key := t.overflowKeyOf(name, s.actors[0], kind)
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
