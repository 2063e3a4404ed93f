//go:build linux

package undo

import (
	"errors"
	"os"
	"slices"

	"tattle/internal/event"
)

// Unfinished returns the plan of an undo or redo that was interrupted, or nil. It has to be
// applied before another is made.
func (l *Log) Unfinished() (*Plan, error) {
	op, err := l.read(pendingFile)
	if op == nil {
		return nil, err
	}
	return &Plan{log: l, op: op, resumed: true}, nil
}

var errMovedMeanwhile = errors.New("its git repository has moved since the interruption")

// recheck repeats the checks that were made before the operation was logged, since the user may
// have worked on for days. It notes an error in each entry that must now be left.
func (p *Plan) recheck() {
	c := p.log.tree.cursor()
	defer c.close()
	moved := p.movedRepositories(c)
	for _, e := range p.op.entries {
		if dir, role := gitRole(e.Path); moved[dir] && e.Method != unchanged && (role == gitState || role == gitObject && !e.To.Exists()) {
			e.err = errMovedMeanwhile
		} else if isFile(&e.From) && e.Method != unchanged {
			if f, err := c.open(e.Path, &e.From, os.O_RDONLY); err == nil { // if not, it may be done already
				e.err = checkNoWriter(f)
				f.Close()
			}
		}
	}
}

// movedRepositories returns the .git directories in which a ref, a HEAD or an index is neither
// as the operation found it, nor as it leaves it.
func (p *Plan) movedRepositories(c *cursor) map[string]bool {
	moved := map[string]bool{}
	check := func(name string, allowed ...*state) {
		dir, role := gitRole(name)
		if role != gitState || !isPosition(dir, name) && !isIndex(name) {
			return
		}
		it := &item{entry: entry{Path: name}}
		it.From, _ = c.stat(name)                   // what cannot be seen counts as missing
		_ = hashFile(c, p.log.kept, name, &it.From) // and what cannot be read, as changed
		moved[dir] = moved[dir] || !slices.ContainsFunc(allowed, func(s *state) bool {
			return it.From.SameContent(s) || isIndex(name) && p.sameIndex(c, it, &it.From, s)
		})
	}
	for _, e := range p.op.entries {
		// A path that takes several steps may also be between them.
		if (e.Method == create || e.Method == remove) && e.ParkIn == "" && !isDir(&e.From) && !isDir(&e.To) {
			check(e.Path, &e.From, &e.To)
		}
	}
	for name, hash := range p.op.Positions {
		check(name, &state{FileType: event.RegularFile, Hash: hash})
	}
	return moved
}
