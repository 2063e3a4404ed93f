//go:build linux

package undo

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
)

// A Plan is an undo or a redo that has been worked out. Making one changes no file.
type Plan struct {
	log   *Log
	op    *operation
	run   *event.Event // its start event
	force bool
	// needsParents says that a missing directory is not created for the items below it.
	needsParents bool
	// resumed says that op has been logged and begun. Such a plan has no items.
	resumed bool

	changes     *netchange.Tracker // nil in a redo
	undone      undoneSteps
	skipsUndone bool
	stillLeft   []Left // in a redo, what is left of the later undos
	// stepsInGit is filled by gitSteps.
	stepsInGit map[string][]netchange.Step
	positions  map[string]string // in a redo, the Positions of the undo
	links      linkedFiles

	items        []*item // sorted by path
	byPath       map[string]*item
	repositories []*repository
	unsettled    bool // an item was left since the methods were chosen
}

// An item is an entry while it is planned. A plan has one for each path, so the flags are
// together at the end, where they need no padding.
type item struct {
	entry
	edits []edit // oldest first
	// left is why the path stays as it is. The entry's To and Method then mean nothing.
	left error

	data     []byte   // To's content, if no file has it yet
	missing  error    // why To's content cannot be read
	children []string // of a directory that is to go
	// movedFrom is where the edits brought this path's file from, and movedTo where they took
	// the one that it had.
	movedFrom, movedTo *item
	takenBy            *item // the item that From is moved to
	follows            *item // another name of To's file, which decides its content
	repository         *repository

	// hasLaterSteps says that the run changed the path again, in steps that are not selected.
	hasLaterSteps  bool
	redirected     bool // the edits were made at another path, from which those steps moved the file
	merged, forced bool
	followed       bool // To is the present file of movedTo
	refreshed      bool // it is a git index whose entries the edits did not change
	pinned         bool // no other file can take its name: it is a mount point, or its parent is closed to the user
	checked        bool // missing is known
	implied        bool // it is a missing parent of other items
}

func (l *Log) newPlan(run *event.Event, op *operation) *Plan {
	op.Format, op.Token = logFormat, strings.ToLower(rand.Text()[:10])
	op.Positions = map[string]string{}
	return &Plan{log: l, op: op, run: run, byPath: map[string]*item{}}
}

// IsRedo reports whether the plan takes back an undo.
func (p *Plan) IsRedo() bool { return p.op.Redo }

// IsResumed reports whether the plan came from Unfinished.
func (p *Plan) IsResumed() bool { return p.resumed }

// SkipsUndone reports whether an earlier undo has taken back some of the selected changes.
func (p *Plan) SkipsUndone() bool { return p.skipsUndone }

func (p *Plan) add(it *item) {
	p.items, p.byPath[it.Path] = append(p.items, it), it
}

func (p *Plan) sort() {
	slices.SortFunc(p.items, func(a, b *item) int { return strings.Compare(a.Path, b.Path) })
}

// decide works out each item's target, and then which items have to be left.
func (p *Plan) decide() {
	tree := p.log.tree
	defer tree.setModes()
	tree.each(len(p.items), func(c *cursor, i int) { p.decideItem(c, p.items[i]) })
	c := tree.cursor()
	defer c.close()
	for _, it := range p.items {
		if it.movedFrom != nil {
			p.followRename(c, it)
		}
	}
	p.findRepositories(c)
	for _, it := range p.items {
		if p.force && isConflict(it.left) && it.repository == nil {
			p.overrule(c, it)
		}
	}
	if p.changes != nil {
		p.addRecordedNames(c)
	}
	p.renameInodes()
	p.findSurvivors(c)
	p.sort()
	tree.each(len(p.items), func(c *cursor, i int) { p.inspect(c, p.items[i]) })
	for _, it := range p.items {
		if it.left != nil {
			p.leaveDependents(it)
		}
	}
	p.settle()
}

// inspect finds what would keep an item's path from being changed.
func (p *Plan) inspect(c *cursor, it *item) {
	if it.left != nil || sameFile(&it.To, &it.From) && (it.To.Inode == it.From.Inode || !isFile(&it.To)) {
		return
	}
	it.pinned = !c.mayChangeEntries(it.Path)
	switch {
	case it.pinned && (it.From.FileType != it.To.FileType || !isDir(&it.To) && it.From.Inode != it.To.Inode):
		it.left = unix.EACCES
	case isDir(&it.From) && !isDir(&it.To):
		it.children, it.left = c.list(it.Path, &it.From)
	case isFile(&it.From):
		if f, err := c.open(it.Path, &it.From, os.O_RDONLY); err == nil { // if not, it can still be moved
			it.left, it.pinned = checkNoWriter(f), it.pinned || isMountPoint(f)
			f.Close()
		}
	}
}

// leave decides that an item's path stays as it is.
func (p *Plan) leave(it *item, reason error) {
	if it.left == nil {
		it.left, p.unsettled = reason, true
		p.leaveDependents(it)
	}
}

// leaveDependents leaves what cannot go back without an item that is left.
func (p *Plan) leaveDependents(it *item) {
	// Removing a renamed file that cannot have its old path back would delete it.
	if to := it.movedTo; to != nil && to.From.Exists() && !to.To.Same(&to.From) {
		reason := "it cannot go back to " + it.Path
		if isConflict(it.left) {
			p.leave(to, conflict(reason))
		} else {
			p.leave(to, errors.New(reason))
		}
	}
	if from := it.movedFrom; from != nil && from.followed {
		p.leave(from, errors.New("it was moved to "+it.Path+", which is left"))
	}
	if it.repository != nil {
		it.repository.itemLeft(p, it)
	}
}

// settle leaves items until all that remain can be applied together.
func (p *Plan) settle() {
	p.items = slices.DeleteFunc(p.items, func(it *item) bool {
		if it.implied {
			delete(p.byPath, it.Path)
		}
		return it.implied
	})
	c := p.log.tree.cursor()
	defer c.close()
	var missing map[string]*item
	for p.unsettled = true; p.unsettled; {
		p.unsettled = false
		p.chooseMethods()
		p.checkEmptied()
		missing = p.checkParents(c)
	}
	for _, it := range missing {
		p.add(it)
	}
	if len(missing) > 0 {
		p.sort()
	}
}

func (it *item) isActive() bool { return it != nil && it.left == nil && it.Method != unchanged }

// checkEmptied leaves each directory that is to go, but would still have entries.
func (p *Plan) checkEmptied() {
	filled := map[string]string{} // by directory: an entry that it will have
	for _, it := range slices.Backward(p.items) {
		if it.isActive() && isDir(&it.From) && !isDir(&it.To) {
			stays := filled[it.Path]
			for _, child := range it.children {
				if other := p.byPath[child]; !other.isActive() || other.To.Exists() {
					stays = child
				}
			}
			if reason := "it still holds " + path.Base(stays); stays != "" && it.To.Exists() {
				p.leave(it, errors.New(reason))
			} else if stays != "" {
				p.leave(it, harmless(reason))
			}
		}
		if it.isActive() && it.To.Exists() && !it.From.Exists() {
			filled[path.Dir(it.Path)] = it.Path
		}
	}
}

// checkParents leaves each item that has no directory to go into. It returns items for the
// directories that are simply missing.
func (p *Plan) checkParents(c *cursor) map[string]*item {
	missing, checked := map[string]*item{}, map[string]error{"/": nil}
	var check func(dir string) error
	check = func(dir string) (err error) {
		if err, ok := checked[dir]; ok {
			return err
		}
		defer func() { checked[dir] = err }()
		it := p.byPath[dir]
		if it.isActive() && isDir(&it.To) {
			return nil // it has been checked itself, since parents sort first
		}
		now, err := c.stat(dir)
		switch {
		case err != nil || isDir(&now):
			return err
		case p.needsParents:
			return errors.New("what should hold it is not a folder")
		case it.isActive() && !it.To.Exists():
			it.To, it.Method = p.missingDir(c, dir), create // a file of the run makes way
			return nil
		case now.FileType == event.SymbolicLink:
			return linkInTheWay(dir)
		case now.Exists() || it != nil && it.left != nil:
			return errors.New(dir + " is not a directory now")
		}
		if err := check(path.Dir(dir)); err != nil {
			return err
		}
		if it != nil {
			it.To, it.Method = p.missingDir(c, dir), create
		} else {
			missing[dir] = &item{entry: entry{Path: dir, To: p.missingDir(c, dir), Method: create}, implied: true}
		}
		return nil
	}
	for _, it := range p.items {
		if it.isActive() && it.To.Exists() && !it.From.Exists() {
			if err := check(path.Dir(it.Path)); err != nil {
				p.leave(it, err)
			}
		}
	}
	return missing
}

// missingDir returns the state of a directory that has to be created: as the run last saw it,
// or else open to no more users than the nearest directory above it.
func (p *Plan) missingDir(c *cursor, dir string) state {
	if p.changes != nil {
		for _, e := range slices.Backward(p.changes.History(dir)) {
			if isDir(&e.Before) && e.Before.Perm != "" {
				return e.Before
			}
		}
	}
	perm := uint32(0o700)
	for above := path.Dir(dir); above != "/"; above = path.Dir(above) {
		if s, _ := c.stat(above); isDir(&s) {
			perm |= permOf(&s) & 0o055
			break
		}
	}
	return state{FileType: event.Directory, Perm: event.FormatPerm(perm)}
}

// entries completes the entries that the plan logs.
func (p *Plan) entries() (entries []*entry) {
	for _, it := range p.items {
		if it.left != nil {
			if p.op.Redo && isHarmless(it.left) { // no later redo needs to try it again
				entries = append(entries, &entry{Path: it.Path, From: it.From, To: it.From})
			}
			continue
		}
		if it.follows != nil {
			setContent(&it.To, it.follows.target())
		}
		if it.Method == unchanged && it.To.Same(&it.From) {
			// Such an entry tells a redo where another name of a file is, or notes that steps which
			// cancel out are undone, or that a redo has dealt with the path.
			e := &entry{Path: it.Path, From: it.From, To: it.From}
			if len(it.edits) == 1 && sameFile(it.before(), it.after()) {
				e.Undoes = it.Undoes
			}
			if it.From.Links > 1 || e.Undoes != nil || p.op.Redo {
				entries = append(entries, e)
			}
			continue
		}
		if it.ParkIn = ""; it.takenBy != nil {
			it.ParkIn = path.Dir(it.Path)
			for above := p.byPath[it.ParkIn]; above.isActive() && !isDir(&above.To); above = p.byPath[it.ParkIn] {
				it.ParkIn = path.Dir(it.ParkIn)
			}
		}
		it.Action = it.action()
		entries = append(entries, &it.entry)
	}
	return entries
}

func (it *item) action() Action {
	switch {
	case it.takenBy != nil && !it.To.Exists():
		return "" // the other end tells of the move
	case it.forced:
		return Overwrite
	case it.Method == move:
		return Move
	case !it.To.Exists():
		return Remove
	case it.merged:
		return Merge
	case !it.From.Exists():
		return Restore
	case it.To.SameContent(&it.From) && it.To.Perm != it.From.Perm:
		return Chmod
	}
	return Revert
}

// Report says what the plan will do, or after Apply, what it did.
func (p *Plan) Report() *Report {
	entries := p.op.entries
	if entries == nil {
		entries = p.entries()
	}
	r := &Report{Items: make([]Item, 0, len(entries)), Left: append([]Left{}, p.stillLeft...), Redo: p.op.Redo}
	addLeft := func(path string, err error) {
		r.Left = append(r.Left, Left{path, describe(err), isConflict(err), isHarmless(err)})
	}
	for _, e := range entries {
		if e.err != nil {
			addLeft(e.Path, e.err)
		} else if e.Action != "" {
			item := Item{Path: e.Path, Action: e.Action, Dir: isDir(&e.To) || !e.To.Exists() && isDir(&e.From)}
			if e.Method == move {
				item.From = e.Source
			}
			r.Items = append(r.Items, item)
		}
	}
	for _, repo := range p.repositories {
		if repo.left != nil {
			addLeft(repo.dir, repo.left)
		}
	}
	for _, it := range p.items {
		if it.left != nil && !errors.Is(it.left, errWithRepository) {
			addLeft(it.Path, it.left)
		}
	}
	slices.SortFunc(r.Left, func(a, b Left) int { return cmp.Compare(a.Path, b.Path) })
	r.Left = slices.Compact(r.Left)
	return r
}
