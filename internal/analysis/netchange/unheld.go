package netchange

import (
	"hash/fnv"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// unheld is what a Tracker needs to follow the sensor's file events where no call was held:
// in a run without contents, and for io_uring.
type unheld struct {
	held recentPaths // those that had a before event
	read recentPaths // those that were read, and so existed
	// setAside has the file events that count only if calls turn out to have gone unheld.
	// missedHolds is set once they may have.
	setAside    []*event.Attributed
	missedHolds bool
	uid         int // of the run's user
	// children has the entries of each directory that lead to a path with an unheld step,
	// so that they can move with the directory.
	children map[string]map[string]struct{}
	entries  int
	inodes   int // how many have been made up
}

// recentPaths remembers, in fixed memory, most of the last thousands of paths added to it.
type recentPaths struct{ slots *[1 << 15]uint64 }

func (r *recentPaths) add(name string) {
	if r.slots == nil {
		r.slots = new([1 << 15]uint64)
	}
	sum := hashPath(name)
	r.slots[sum%uint64(len(r.slots))] = sum
}

func (r *recentPaths) has(name string) bool {
	sum := hashPath(name)
	return r.slots != nil && r.slots[sum%uint64(len(r.slots))] == sum
}

// hashPath has no random seed, so that every reader of a run gets the same changes.
func hashPath(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // it never fails
	return h.Sum64()
}

// maxSetAside is more events than races with symbolic links and renames can explain.
const maxSetAside = 4096

// setsAside reports whether e is a system call that must have been held. If the sensor's path
// for it had no before event, the path is wrong: the sensor resolves it after the call, when a
// symbolic link or a directory may have changed. A gap about unheld calls comes after their
// events, so e is kept until then.
func (t *Tracker) setsAside(e *event.Attributed) bool {
	if !t.holds || t.unheld.missedHolds || !e.Inferred || e.IOUring {
		return false
	}
	if f := t.files[e.Target]; f != nil && f.steps[0].unheld { // its earlier changes were not held either
		return false
	}
	removesOrAlters := e.Op == event.Delete || e.Op == event.Rename || e.Op == event.Mkdir || e.Op == event.Chmod
	if t.isUnheld(e, e.Written()) || removesOrAlters && t.isUnheld(e, e.Target) {
		t.unheld.setAside = append(t.unheld.setAside, &event.Attributed{Event: new(*e.Event), Attribution: e.Attribution})
	}
	if len(t.unheld.setAside) > maxSetAside {
		t.noteMissedHolds()
	}
	return true
}

// noteMissedHolds follows the events that were set aside, and all later ones.
func (t *Tracker) noteMissedHolds() {
	events := t.unheld.setAside
	t.unheld.setAside, t.unheld.missedHolds = nil, true
	for _, e := range events {
		t.addFileEvent(e)
	}
}

func (t *Tracker) addFileEvent(e *event.Attributed) {
	if e.Error != "" || e.Blocked || e.Count > 0 && t.holds { // repeats are counted long after their hold
		return
	}
	if e.Op != event.Read && e.Op != event.List && t.setsAside(e) {
		return
	}
	switch e.Op {
	case event.Read:
		if !catalog.IsRoutineRead(e.Target, t.paths.Home(), t.paths.Workspace()) {
			t.unheld.read.add(e.Target)
		}
	case event.Write:
		if t.isUnheld(e, e.Target) {
			t.write(e)
		}
	case event.Mkdir:
		if t.isUnheld(e, e.Target) {
			t.addUnheld(e, e.Target, state{}, t.madeUp(event.Directory, t.actorOf(e.Attribution)))
		}
	case event.Link, event.Symlink:
		if fileType := event.RegularFile; t.isUnheld(e, e.Dest) {
			if e.Op == event.Symlink {
				fileType = event.SymbolicLink
			}
			t.addUnheld(e, e.Dest, state{}, t.madeUp(fileType, t.actorOf(e.Attribution)))
		}
	case event.Delete:
		if t.isUnheld(e, e.Target) {
			t.addUnheld(e, e.Target, t.existing(e.Target), state{})
		}
	case event.Chmod:
		if t.isUnheld(e, e.Target) {
			before := t.existing(e.Target)
			t.addUnheld(e, e.Target, before, state{before.version, t.metadataOf(metadata{fileType: before.fileType, perm: e.Mode})})
		}
	case event.Rename:
		if e.Target != e.Dest && !t.wasHeld(e.Target) && !t.wasHeld(e.Dest) {
			t.move(e, e.Target, e.Dest)
		}
	}
}

// isUnheld reports whether e's change to name belongs in the list, and has no change events.
func (t *Tracker) isUnheld(e *event.Attributed, name string) bool {
	// The kernel calls a file that was opened with O_TMPFILE #INODE.
	number, nameless := strings.CutPrefix(strings.TrimSuffix(path.Base(name), " (deleted)"), "#")
	if nameless && number != "" && strings.Trim(number, "0123456789") == "" {
		return false
	}
	if !strings.HasPrefix(name, "/") || t.wasHeld(name) || t.paths.IsScratch(name) {
		return false
	}
	// Without model traffic, the agent's own writes are not known to be housekeeping.
	return e.Cause == event.ByCall || t.paths.Kind(name) != catalog.AgentState
}

func (t *Tracker) wasHeld(name string) bool {
	if !t.holds {
		return false
	}
	f := t.files[name]
	return t.open[name] != nil || t.unheld.held.has(name) || f != nil && !f.steps[0].unheld
}

func (t *Tracker) write(e *event.Attributed) {
	if e.Created && !t.current(e.Target).exists() {
		t.addUnheld(e, e.Target, state{}, t.madeUp(event.RegularFile, t.actorOf(e.Attribution)))
		return
	}
	before := t.existing(e.Target)
	after := state{new(*before.version), before.metadata}
	after.mtime, after.written = e.Seq, true
	t.addUnheld(e, e.Target, before, after)
}

// move follows a rename. Of a directory's files, it moves those that the run is known to
// have changed.
func (t *Tracker) move(e *event.Attributed, from, to string) {
	file := t.existing(from)
	if t.isUnheld(e, from) {
		t.addUnheld(e, from, file, state{})
	} else {
		file = t.madeUp(file.fileType, t.actorOf(e.Attribution))
	}
	if t.isUnheld(e, to) {
		replaced := t.current(to)
		if t.files[to] == nil && t.unheld.read.has(to) {
			replaced = t.madeUp(event.RegularFile, nil)
		}
		t.addUnheld(e, to, replaced, file)
	}
	if strings.HasPrefix(to, from+"/") { // no kernel allows it
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.unheld.children[from])) {
		if child := from + "/" + name; t.current(child).exists() || t.files[child] == nil && t.unheld.children[child] != nil {
			t.move(e, child, to+"/"+name)
		}
	}
}

// current returns the state in which the run last left name, if it has changed it.
func (t *Tracker) current(name string) state {
	if f := t.files[name]; f != nil {
		return f.steps[len(f.steps)-1].after
	}
	return state{}
}

// existing returns the state of a path at which something is known to exist.
func (t *Tracker) existing(name string) state {
	switch s := t.current(name); {
	case s.exists():
		return s
	case t.unheld.children[name] != nil:
		return t.madeUp(event.Directory, nil)
	}
	return t.madeUp(event.RegularFile, nil)
}

// madeUp returns the state of a file that differs from every other.
func (t *Tracker) madeUp(fileType event.FileType, creator *actor) state {
	t.unheld.inodes++
	v := &version{inode: "unheld-" + strconv.Itoa(t.unheld.inodes), creator: creator, written: creator != nil}
	if v.lineage = v.inode; fileType == event.SymbolicLink {
		v.hash = v.inode
	}
	return state{v, t.metadataOf(metadata{fileType: fileType})}
}

func (t *Tracker) addUnheld(e *event.Attributed, name string, before, after state) {
	t.revision++
	movedFrom := ""
	if e.Op == event.Rename && after.exists() {
		movedFrom = e.Target
	}
	t.addStep(name, movedFrom, &step{
		before: before, after: after, actors: []*actor{t.actorOf(e.Attribution)}, seq: e.Seq, lastSeq: e.Seq, endSeq: e.Seq,
		time: e.Time, unheld: true,
		guessed: movedFrom != "" && !before.exists() && t.files[name] == nil,
	})
	if f := t.files[name]; f != nil {
		t.unheld.addEntry(f.path, t.bound != nil)
	} else if siblings := t.unheld.children[path.Dir(name)]; t.unheld.children[name] == nil {
		known := len(siblings)
		delete(siblings, path.Base(name))
		t.unheld.entries -= known - len(siblings)
	}
}

// addEntry enters name in its directory, and that in its own, and so on.
func (u *unheld) addEntry(name string, bounded bool) {
	if u.children == nil {
		u.children = map[string]map[string]struct{}{}
	}
	for !bounded || u.entries < maxOpen {
		i := strings.LastIndexByte(name, '/')
		if i <= 0 {
			return
		}
		dir, base := name[:i], name[i+1:]
		if _, known := u.children[dir][base]; known {
			return
		}
		if u.children[dir] == nil {
			u.children[dir] = map[string]struct{}{}
		}
		u.children[dir][base], name = struct{}{}, dir
		u.entries++
	}
}
