//go:build linux

package undo

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
)

// renameInodes makes the targets name files by their present inodes. A file that an earlier
// undo or redo wrote again has another inode than the record says.
func (p *Plan) renameInodes() {
	present, now := map[string]bool{}, map[string]string{}
	for _, it := range p.items {
		if it.From.Exists() {
			present[it.From.Inode] = true
			if isFile(&it.From) && it.From.SameContent(it.after()) {
				now[it.after().Inode] = it.From.Inode
			}
		}
	}
	for _, it := range p.items {
		if inode := now[it.To.Inode]; inode != "" && !present[it.To.Inode] && isFile(&it.To) {
			it.To.Inode = inode
		}
	}
}

// chooseMethods decides how each item reaches its target, and leaves those that cannot.
func (p *Plan) chooseMethods() {
	holders, names := map[string][]*item{}, make(map[string][]*item, len(p.items))
	present := map[string]bool{} // the contents that applying the plan will keep
	for _, it := range p.items {
		it.Method, it.Source, it.Moved, it.takenBy, it.follows = unchanged, "", nil, nil, nil
		if isFile(&it.From) || isSpecial(&it.From) {
			holders[it.From.Inode] = append(holders[it.From.Inode], it)
		}
		switch {
		case it.left != nil:
			continue
		case isFile(&it.To) || isSpecial(&it.To):
			names[it.To.Inode] = append(names[it.To.Inode], it)
		case it.To.Same(&it.From):
		case !it.To.Exists():
			it.Method = remove
		case isDir(&it.To) && isDir(&it.From):
			it.Method = inPlace
		default:
			it.Method = create
		}
		if it.From.Hash != "" && !it.To.SameContent(&it.From) {
			present[it.From.Hash] = true
		}
	}
	for inode, names := range names {
		chooseForFile(inode, names, holders[inode], p.log.tree)
	}
	var unchecked []*item
	for _, it := range p.items {
		if it.takenBy != nil && isFile(&it.To) && (it.Method == unchanged || it.Method == inPlace) {
			it.Method = create // its present file would have served, but is moved away
		}
		if it.needsContent() && it.data == nil && !it.checked && (!present[it.To.Hash] || p.log.kept.Has(it.To.Hash)) {
			unchecked = append(unchecked, it)
		}
	}
	p.log.tree.each(len(unchecked), func(_ *cursor, i int) {
		it := unchecked[i]
		// Every content is checked as it is written. That is soon enough in a large plan, unless
		// something else would have been changed by then.
		const large = 1000
		if it.checked = true; len(unchecked) < large || it.From.Exists() || it.movedTo != nil || it.repository != nil || !p.log.kept.Has(it.To.Hash) {
			it.missing = p.log.kept.CopyTo(io.Discard, it.To.Hash)
		}
	})
	for _, it := range p.items {
		switch {
		case it.left != nil:
		case it.Method == create && isSpecial(&it.To):
			p.leave(it, harmless(netchange.ReasonSpecial))
		case isSpecial(&it.From) && it.Method != unchanged && it.Method != inPlace && it.takenBy == nil:
			p.leave(it, harmless("it is a socket, a pipe or a device, which cannot be kept"))
		case it.needsContent() && it.missing != nil:
			p.leave(it, it.whyMissing())
		case p.log.kept != nil && it.destroysContent() && it.From.Size > p.log.limits.MaxFileSize:
			p.leave(it, notKeptForRedo(contents.ErrTooLarge))
		}
	}
}

// chooseForFile sets the methods of the names that one file is to have. holders are the
// items that have that file now.
func chooseForFile(inode string, names, holders []*item, t *tree) {
	var first *item // the name to which the others are linked
	var leaving *item
	for _, it := range holders {
		switch {
		case it.left == nil && it.To.Inode != inode:
			leaving = cmp.Or(leaving, it)
		case first == nil || first.left == nil && first.To.Same(&first.From) && !it.To.Same(&it.From), it.left != nil:
			first = it
		}
	}
	if first != nil && first.left == nil && !first.To.Same(&first.From) {
		// A new file would lose the other names, or belong to the wrong user.
		linked := first.From.Links > 1 || len(names) > 1
		if first.Method = create; linked || first.To.SameContent(&first.From) || t.uid != 0 && !t.owns(&first.From) || first.pinned {
			first.Method = inPlace
		}
	}
	for _, it := range names {
		switch {
		case it == first:
		case it.From.Inode == inode: // it changes with first
			it.follows = first
		case first != nil && (it.To.Links > 1 || first.target().Links > 1) && it.To.SameContent(first.target()) && isFile(&it.To):
			it.Method, it.Source, it.follows = link, first.Path, first
		case first == nil && leaving != nil && (it.To.SameContent(&leaving.From) || leaving.From.Links > 1):
			first, leaving.takenBy = it, it
			it.Method, it.Source, it.Moved = move, leaving.Path, &leaving.From
		case it.To.Same(&it.From) && it.From.Links <= 1 && it.To.Links <= 1: // only the inode differs
		case it.To.SameContent(&it.From) && it.From.Links <= 1 && it.To.Links <= 1:
			it.Method = inPlace
		default:
			it.Method, first = create, cmp.Or(first, it)
		}
	}
}

// target returns what the path will be.
func (it *item) target() *state {
	if it.left != nil {
		return &it.From
	}
	return &it.To
}

// needsContent reports whether the item's method writes a content.
func (it *item) needsContent() bool {
	switch it.Method {
	case create:
		return isFile(&it.To)
	case inPlace, move:
		return isFile(&it.To) && !cmp.Or(it.Moved, &it.From).SameContent(&it.To)
	}
	return false
}

// destroysContent reports whether applying the item ends the content that is at its path.
func (it *item) destroysContent() bool {
	switch {
	case it.From.FileType != event.RegularFile || it.left != nil || it.Method == unchanged:
		return false
	case it.takenBy != nil:
		return it.takenBy.needsContent()
	}
	return it.Method != inPlace || it.needsContent()
}

// whyMissing explains why the content that an item needs cannot be read.
func (it *item) whyMissing() error {
	i := slices.IndexFunc(it.edits, func(e edit) bool { return !e.before.Kept && e.before.Hash == it.To.Hash && e.notKept != "" })
	switch {
	case !errors.Is(it.missing, contents.ErrMissing):
		return it.missing
	case it.movedTo != nil && it.To.Hash == "":
		return errors.New("it was moved to " + it.movedTo.Path + ", which has changed since")
	case i >= 0 && it.edits[i].notKept != netchange.ReasonNotKept:
		return errors.New("its content was not kept: " + it.edits[i].notKept)
	case i >= 0 || it.To.Hash == "":
		return errors.New(netchange.ReasonNotKept)
	}
	return it.missing
}
