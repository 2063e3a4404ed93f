//go:build linux

package undo

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"slices"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/changes/diff"
	"tattle/internal/event"
)

// maxMerged is the size of the largest file whose lines are merged.
const maxMerged = 16 << 20

// A conflict is a reason to leave a path that --force overrides.
type conflict string

func (c conflict) Error() string { return string(c) }

// A harmless is a reason to leave a path from which nothing is missing.
type harmless string

func (h harmless) Error() string { return string(h) }

func linkInTheWay(link string) error {
	return errors.New(link + " is a symbolic link now, and none is followed")
}

// A version is a state of a path that is being worked out.
type version struct {
	state
	data   []byte // its content, if that is the result of a merge
	merged bool
}

// hashFile sets the hash of the file that stat found at a path, if it is a regular one.
func hashFile(c *cursor, kept *contents.Run, path string, found *state) error {
	if !isFile(found) {
		return nil
	}
	f, err := c.open(path, found, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	found.Hash, found.Size, err = kept.Store().Hash(io.LimitReader(f, found.Size+1)) // it may be growing
	return err
}

// observe sets From to what is at the path now. It reads a file only if a recorded hash may match.
func (p *Plan) observe(c *cursor, it *item) (err error) {
	if it.From, err = c.stat(it.Path); err != nil {
		return err
	}
	edits := it.edits
	if it.movedFrom != nil {
		edits = slices.Concat(edits, it.movedFrom.edits)
	}
	if it.From.Size <= maxMerged && isFile(&it.From) && len(edits) > len(it.edits) && !untouched(&it.From, it.after()) ||
		slices.ContainsFunc(edits, func(e edit) bool { return mayMatch(&it.From, &e.before) || mayMatch(&it.From, &e.after) }) {
		return hashFile(c, p.log.kept, it.Path, &it.From)
	}
	return nil
}

func mayMatch(now, recorded *state) bool {
	return recorded.Hash != "" && (now.Size == recorded.Size || now.Size <= maxMerged)
}

// revertAll takes an item's edits back from the present state, newest first.
func (p *Plan) revertAll(c *cursor, it *item, now version) (_ version, err error) {
	if len(it.edits) > 1 && sameFile(&now.state, it.before()) {
		return now, nil
	}
	for _, e := range slices.Backward(it.edits) {
		if now, err = p.revert(c, it, now, &e); err != nil {
			return now, err
		}
	}
	return now, nil
}

// revert takes one edit back from now, which is a version of it's path.
func (p *Plan) revert(c *cursor, it *item, now version, e *edit) (version, error) {
	before, after := &e.before, &e.after
	next := version{state: *before}
	switch {
	case e.unheld:
		if !now.Exists() && !before.Exists() || !before.Exists() && !after.Exists() {
			return now, nil
		}
		return now, errors.New(e.notKept)
	case e.unknown && sameFile(&now.state, before), !e.unknown && sameFile(before, after) && (it.movedTo == nil || before.Inode == after.Inode):
		return now, nil
	case !now.Exists() && (e.unknown || p.op.Retried):
		return next, nil
	case e.unknown:
		return now, conflict(netchange.ReasonUnknown + ", so later edits cannot be told from the run's")
	case e.shared && !sameFile(&now.state, before):
		return now, conflict(netchange.ReasonShared)

	case before.SameContent(after): // only its mode or its links changed
		if now.FileType != before.FileType {
			return now, nil
		}
		if next = now; now.SameContent(after) && before.Inode != after.Inode {
			next.Inode, next.Links, next.Hash = before.Inode, before.Links, cmp.Or(now.Hash, before.Hash)
			next.Size, next.MTime = before.Size, before.MTime
		}
	case now.SameContent(after):
		next.merged = now.merged
	case now.SameContent(before):
		next = now
	case isFile(&now.state) && isFile(before) && isFile(after):
		var err error
		if next, err = p.merge(c, it, now, e); err != nil {
			return now, err
		}
	case !now.Exists():
		return now, conflict("it was deleted or moved since")
	case !after.Exists():
		return now, conflict("something else has taken its name since")
	default:
		return now, conflict("it was changed since")
	}
	if now.FileType != before.FileType || now.FileType != after.FileType {
		return next, nil
	}
	if before.Inode == after.Inode { // an editor may have replaced the file since
		next.Inode, next.Links = now.Inode, now.Links
	}
	if before.Owner == after.Owner {
		next.Owner = now.Owner
	}
	switch now.Perm {
	case after.Perm, before.Perm:
		next.Perm = before.Perm
	default:
		switch {
		case before.Perm == after.Perm:
			next.Perm = now.Perm
		case it.forced:
			next.Perm = before.Perm
		default:
			return now, conflict("its mode was changed since")
		}
	}
	return next, nil
}

// merge takes an edit back from a file that has later edits too.
func (p *Plan) merge(c *cursor, it *item, now version, e *edit) (version, error) {
	var texts [3][]byte
	for i, v := range []version{{state: e.after}, now, {state: e.before}} {
		var err error
		if texts[i], err = p.read(c, it, v); errors.Is(err, contents.ErrDamaged) {
			return now, err
		} else if err != nil {
			return now, conflict("it was changed since")
		}
	}
	merge := diff.Merge
	if it.forced {
		merge = diff.MergeForced
	}
	data, ok := merge(texts[0], texts[1], texts[2])
	if !ok {
		return now, conflict("it was changed since, and the edits overlap")
	}
	next := version{state: now.state, data: data, merged: true}
	next.Hash, next.Size, _ = p.log.kept.Store().Hash(bytes.NewReader(data)) // reading memory cannot fail
	return next, nil
}

// read returns the content of a version of it's path, unless it is too large to merge.
func (p *Plan) read(c *cursor, it *item, v version) ([]byte, error) {
	return p.readUpTo(c, it, v, maxMerged)
}

func (p *Plan) readUpTo(c *cursor, it *item, v version, limit int64) ([]byte, error) {
	switch {
	case v.data != nil:
		return v.data, nil
	case v.Size > limit || !isFile(&v.state):
		return nil, contents.ErrTooLarge
	case !v.SameContent(&it.From):
		return p.log.kept.Read(v.Hash, v.Size)
	}
	return c.read(it.Path, &it.From, limit)
}

// decideItem works out what a path should become.
func (p *Plan) decideItem(c *cursor, it *item) {
	if it.left = p.observe(c, it); it.left != nil {
		return
	}
	if !it.From.Exists() && it.after().Exists() { // it may only seem to be gone
		if link := c.linkThatHides(it.Path); link != "" {
			it.left = linkInTheWay(link)
			return
		}
	}
	if isIndex(it.Path) {
		p.decideIndex(c, it)
	} else {
		it.setTarget(p.revertAll(c, it, version{state: it.From}))
	}
}

func (it *item) setTarget(v version, err error) {
	if it.left = err; err != nil {
		v = version{state: it.From}
	}
	it.To, it.data, it.merged = v.state, v.data, v.merged
	it.To.Kept, it.To.InGit = false, false
}

// followRename takes a renamed file back together with the edits that were made to it since.
func (p *Plan) followRename(c *cursor, to *item) {
	from := to.movedFrom
	if !isConflict(to.left) || !isFile(&to.From) || len(to.edits) > 1 || len(from.edits) > 1 || to.edits[0].shared || !isFile(to.after()) {
		return
	}
	// The old path must be free, or about to be. In a swap both files may have been edited.
	if from.left != nil && (from.movedFrom == nil || !isConflict(from.left) || !isFile(&from.From)) {
		return
	}
	across := edit{before: *from.before(), after: *to.after()}
	if across.before.SameContent(&across.after) {
		across.before.Hash = across.after.Hash
	}
	back, err := p.revert(c, to, version{state: to.From}, &across)
	if err != nil {
		return
	}
	back.Inode, back.Links, back.merged = to.From.Inode, to.From.Links, true
	if c.mountOf(from.Path) != c.mountOf(to.Path) { // mv has copied it, and no rename can take it back
		back.Inode, back.Links = from.before().Inode, 0
	}
	if !to.followed {
		to.To = *to.before()
	}
	to.left = nil
	conflictAtOldPath := from.left
	from.setTarget(back, nil)
	from.left, from.followed = conflictAtOldPath, true
}

// overrule settles a conflict in favour of the undo. If it can, it overwrites only the lines or
// the mode that conflict. Otherwise the path becomes what it was before its first edit.
func (p *Plan) overrule(c *cursor, it *item) {
	it.forced = true
	if it.movedFrom == nil && it.movedTo == nil { // the lines of two different files do not merge
		if v, err := p.revertAll(c, it, version{state: it.From}); err == nil {
			it.setTarget(v, nil)
			return
		}
	}
	it.setTarget(version{state: *it.before()}, nil)
	if it.before().Inode == it.after().Inode && it.From.FileType == it.To.FileType && it.From.Links <= 1 {
		it.To.Inode = it.From.Inode
	}
	if !it.redirected { // the later steps of the run are overwritten too
		it.Undoes = [][2]int64{{it.edits[0].first, math.MaxInt64}}
	}
}

func isConflict(err error) bool {
	_, ok := errors.AsType[conflict](err)
	return ok
}

func isHarmless(err error) bool {
	_, ok := errors.AsType[harmless](err)
	return ok
}

// isSpecial reports whether s is a socket, a pipe or a device, which can only be moved.
func isSpecial(s *state) bool { return s.FileType == event.SpecialFile }
