//go:build linux

package undo

import (
	"errors"
	"fmt"
	"io"

	"tattle/internal/event"
)

// A Source has contents by their hashes.
type Source interface {
	CopyTo(w io.Writer, hash string) error
}

// A Batch gives paths new states in the way of an undo, but keeps and logs nothing. It is for
// a caller that has itself checked what it overwrites.
type Batch struct{ plan *Plan }

// NewBatch plans to give each path its state. A directory without Perm gets the default mode.
func NewBatch(states map[string]event.FileState) *Batch {
	p := (&Log{tree: openTree("")}).newPlan(nil, new(operation))
	p.needsParents = true
	c := p.log.tree.cursor()
	defer c.close()
	for path, to := range states {
		it := &item{entry: entry{Path: path, To: to}, checked: true}
		it.To.Inode = "new " + path // no two share a file
		if it.From, it.left = c.stat(path); isDir(&it.From) && !isDir(&to) {
			it.children, it.left = c.list(path, &it.From)
		}
		p.add(it)
	}
	p.sort()
	p.settle()
	return &Batch{p}
}

// Left returns the paths that cannot be given their states.
func (b *Batch) Left() []Left { return b.plan.Report().Left }

// Write gives the other paths their states.
func (b *Batch) Write(contents Source) error {
	op := b.plan.op
	op.entries = b.plan.entries()
	err := (&executor{operation: op, tree: b.plan.log.tree, contents: contents}).run()
	for _, e := range op.entries {
		if e.err != nil && err == nil {
			err = errors.New(e.Path + ": " + describe(e.err))
		}
	}
	if err != nil {
		return fmt.Errorf("write %w", err)
	}
	return nil
}
