package keep

import (
	"path"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

const (
	// maxMoves bounds the files of one rename, which are in memory until it returns.
	maxMoves = 250_000
	// maxMovedPath bounds their paths, which in a deep tree add up to the square of its depth.
	maxMovedPath = 2 * unix.PathMax
)

// A move is a file that a rename or a link brings to a covered path.
type move struct {
	from    string // empty if the path is not covered
	dest    string
	to      *step
	state   snapshot
	writers []int
}

func (k *Keeper) holdRename(c *heldCall) {
	destCovered := k.scope.covers(c.Dest, c.PID)
	if !destCovered && !k.scope.covers(c.Path, c.PID) {
		return
	}
	source := k.fs.open(c.Path)
	defer source.close()
	dest := k.fs.open(c.Dest)
	defer dest.close()
	if source.err != nil {
		k.loseUnreadable(source)
	}
	if c.redirects = source.redirects() || dest.redirects(); c.redirects && len(k.calls) > 0 {
		k.awaitAll()
		k.holdRename(c) // they may have changed either end
		return
	}
	if c.source = source.id; source.Exists() && source.id == dest.id {
		k.beginUnchanged(c, source)
		k.beginUnchanged(c, dest)
		return
	}
	if k.cannotRename(c, source, dest) {
		return
	}
	k.beginMoves(c, source, c.Dest, dest.Exists() && !c.exchanges())
	if c.exchanges() {
		k.beginMoves(c, dest, c.Path, false)
	} else if destCovered && dest.Exists() {
		k.beginRemoval(c, dest)
	}
	if !destCovered {
		for _, s := range c.steps {
			k.beginOtherNames(c, &file{snapshot: s.before, path: s.path, mount: source.mount})
		}
	}
	for i := range c.moves {
		m := &c.moves[i]
		if m.dest != c.Dest || dest.err == nil {
			m.to = k.begin(c, k.fs.nothingAt(m.dest), reading{}) // or the step that c has there already
		}
	}
}

// cannotRename reports whether c is sure to fail.
func (k *Keeper) cannotRename(c *heldCall, source, dest *file) bool {
	switch {
	case !source.Exists(), glob.Within(c.Dest, c.Path), glob.Within(c.Path, c.Dest):
		return true
	case source.mount != dest.mount: // mv tries this before it copies
		if parent := k.fs.stat(path.Dir(c.Dest)); parent.Exists() && parent.mountID != source.mountID {
			return true
		}
	}
	if !dest.Exists() || c.exchanges() {
		return !dest.Exists() && c.exchanges()
	}
	if c.Flags&unix.RENAME_NOREPLACE != 0 || source.isDir() != dest.isDir() {
		return true
	}
	if dest.isDir() {
		entries, _ := k.fs.list(dest, 1) // if that fails, the directory may be empty
		return len(entries) > 0
	}
	return false
}

// beginMoves begins the steps of f and of all that is below it, which c moves to dest.
func (k *Keeper) beginMoves(c *heldCall, f *file, dest string, replaces bool) {
	if max(len(c.moves), len(c.steps)) >= maxMoves || len(f.path) > maxMovedPath {
		k.out.lose(gapTooMany)
		return
	}
	k.beginMove(c, f, dest, replaces)
	if !f.isDir() {
		return
	}
	entries, err := k.fs.list(f, maxMoves)
	if f.close(); err != nil {
		k.out.lose(gapUnreadable + ": " + err.Error())
	}
	for _, entry := range entries {
		child := k.fs.open(f.path + "/" + entry.name)
		switch {
		case child.err != nil:
			k.out.lose(gapUnreadable + ": " + child.err.Error())
		case child.Exists() && child.mountID == f.mountID:
			k.beginMoves(c, child, dest+"/"+entry.name, false)
		}
		child.close()
	}
}

func (k *Keeper) beginMove(c *heldCall, f *file, dest string, replaces bool) {
	m, destCovered := move{dest: dest}, k.scope.covers(dest, c.PID)
	sourceCovered := k.scope.covers(f.path, c.PID)
	if sourceCovered {
		var r reading
		if !destCovered {
			r, k.linkedOut = k.readingAtRisk(f, keepCopy), k.linkedOut || f.Links > 1
		} else if f.path == c.Path || f.path == c.Dest {
			r = k.readingUnharmed(c, f)
		}
		if s := k.begin(c, f, r); s != nil {
			m.from, m.writers = f.path, s.interrupted
		}
	}
	if !destCovered {
		return
	}
	// A content that replaces another, or that comes from outside, is as new as a written one.
	if f.InGit = false; f.isRegular() && (replaces || !sourceCovered) {
		r := k.readingWritten(dest, f.Size, !replaces, time.Now())
		if !sourceCovered && k.fs.hasWriter(f) == yes {
			m.writers, r.treatment = []int{c.PID}, keepCopy
		}
		k.read(f, r)
	}
	m.state = f.snapshot
	c.moves = append(c.moves, m)
}

// resolveRename gives each step of a rename its after state. That follows from the states
// before it, so what someone else has done since is left out.
func (k *Keeper) resolveRename(c *heldCall) {
	source, dest := k.fs.stat(c.Path), k.fs.stat(c.Dest)
	if source.err != nil {
		return // each step looks for itself
	}
	moved := source.id != c.source
	for _, s := range c.steps {
		switch {
		case !moved:
			s.after = new(s.before)
			s.after.InGit = false
		case glob.Within(s.path, c.Path) || glob.Within(s.path, c.Dest): // and so not just another name of a file that is gone
			s.after, s.interrupted = &snapshot{}, nil
		}
	}
	for i := range c.moves {
		m := &c.moves[i]
		if !moved || m.to == nil {
			continue
		}
		for _, now := range [...]*file{source, dest} {
			if now.path == m.dest && now.id == m.state.id && now.FileType != event.SymbolicLink {
				m.state.Inode = now.Inode // overlayfs may have copied it up
			}
		}
		m.to.after, m.to.movedFrom, m.to.interrupted = &m.state, m.from, m.writers
	}
}
