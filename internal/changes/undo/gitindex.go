//go:build linux

package undo

import (
	"bytes"
	"slices"

	"tattle/internal/changes/gitrepo"
)

// sameIndex reports whether two versions of it's path are indexes with the same entries.
func (p *Plan) sameIndex(c *cursor, it *item, a, b *state) bool {
	if a.SameContent(b) {
		return true
	}
	textA, errA := p.readUpTo(c, it, version{state: *a}, maxIndex)
	textB, errB := p.readUpTo(c, it, version{state: *b}, maxIndex)
	return errA == nil && errB == nil && gitrepo.SameIndex(textA, textB)
}

const maxIndex = 256 << 20

// decideIndex decides an index. `git status` rewrites it with new stat data, which is no edit.
func (p *Plan) decideIndex(c *cursor, it *item) {
	var edits []edit
	for _, e := range it.edits {
		if e.unheld || e.unknown || !p.sameIndex(c, it, &e.before, &e.after) {
			edits = append(edits, e)
		}
	}
	if len(edits) == 0 {
		it.refreshed = true
		if it.setTarget(version{state: it.From}, nil); len(it.edits) == 1 && it.From.SameContent(it.after()) && p.log.kept.Has(it.before().Hash) {
			it.setTarget(p.revert(c, it, version{state: it.From}, &it.edits[0]))
		}
		return
	}
	now := &it.From
	for _, e := range slices.Backward(edits) {
		if e.unheld || !e.unknown && !p.sameIndex(c, it, now, &e.after) || e.unknown && now.Exists() {
			if it.setTarget(version{state: it.From}, nil); e.unheld || !p.sameIndex(c, it, &it.From, it.before()) {
				it.left = conflict("it was changed since")
			}
			return
		}
		now = &e.before
	}
	if p.sameIndex(c, it, now, it.before()) {
		now = it.before()
	}
	it.setTarget(version{state: *now}, nil)
}

// decideIndexesAgain allows for a `git status` between planning and applying.
func (p *Plan) decideIndexesAgain(c *cursor) {
	for _, it := range p.items {
		if !it.isActive() || !isIndex(it.Path) || it.movedFrom != nil || it.movedTo != nil {
			continue
		}
		if now, _ := c.stat(it.Path); !untouched(&now, &it.From) {
			p.unsettled, it.checked = true, false
			if p.decideItem(c, it); it.left != nil {
				p.leaveDependents(it)
			}
		}
	}
}

// isRefreshed reports whether a path is a git index that has the entries of a kept one. Editors
// and prompts run `git status` as soon as files change, and so rewrite the index during an undo.
func (x *executor) isRefreshed(c *cursor, name string, now, kept *state) bool {
	if !isIndex(name) || !isFile(now) || kept.Hash == "" || kept.Size > maxIndex {
		return false
	}
	present, err := c.read(name, now, maxIndex)
	var old bytes.Buffer
	return err == nil && x.contents.CopyTo(&old, kept.Hash) == nil && gitrepo.SameIndex(present, old.Bytes())
}
