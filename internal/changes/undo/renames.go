//go:build linux

package undo

import (
	"slices"

	"tattle/internal/analysis/netchange"
)

// pairByInode finds the files that left one path and arrived at another.
func (p *Plan) pairByInode() {
	arrived := map[string][]*item{}
	for _, it := range p.items {
		if after := it.after(); after.Inode != "" && !isDir(after) && after.Inode != it.before().Inode {
			arrived[after.Inode] = append(arrived[after.Inode], it)
		}
	}
	for _, it := range p.items {
		if inode := it.before().Inode; len(arrived[inode]) > 0 && inode != it.after().Inode {
			it.movedTo, arrived[inode] = arrived[inode][0], arrived[inode][1:]
			it.movedTo.movedFrom = it
		}
	}
}

// pairEditedCopies finds the files that were renamed and then replaced by an edited copy.
func (p *Plan) pairEditedCopies(s netchange.Selection) {
	var gone, come bool
	for _, it := range p.items {
		gone = gone || it.movedTo == nil && isFile(it.before()) && it.before().Inode != it.after().Inode
		come = come || it.movedFrom == nil && isFile(it.after()) && it.before().Inode != it.after().Inode
	}
	if !gone || !come { // listing the changes is costly
		return
	}
	s.Paths = nil
	for _, c := range p.changes.Changes(s) {
		if from, to := p.byPath[c.From], p.byPath[c.Path]; from != nil && to != nil && from.movedTo == nil && to.movedFrom == nil {
			from.movedTo, to.movedFrom = to, from
		}
	}
}

// followLaterRenames points each edit at the path to which later calls, which are not being
// undone, have moved its file.
func (p *Plan) followLaterRenames() {
	var moves *laterMoves
	for _, it := range p.items {
		if _, role := gitRole(it.Path); !it.hasLaterSteps || role != notInGit || it.movedFrom != nil || it.movedTo != nil || !isFile(it.after()) || isDir(it.before()) {
			continue
		}
		if moves == nil {
			moves = newLaterMoves(p.changes, p.undone)
		}
		if name := moves.follow(it.Path, it.edits[len(it.edits)-1].last); name != "" && p.byPath[name] == nil {
			delete(p.byPath, it.Path)
			// To a later undo, the result is an edit that was made since. No step counts as undone,
			// or undoing the rename would bring the edit back.
			it.Path, it.Undoes, it.redirected, p.byPath[name] = name, nil, true, it
		}
	}
}

// laterMoves has all of a run's steps that have not been undone.
type laterMoves struct {
	steps    map[string][]netchange.Step // by path
	arrivals map[string][]arrival        // by inode
}

// An arrival is a step that brought a file to a path.
type arrival struct {
	path string
	seq  int64 // its LastSeq
}

func newLaterMoves(changes *netchange.Tracker, undone undoneSteps) *laterMoves {
	m := &laterMoves{map[string][]netchange.Step{}, map[string][]arrival{}}
	for name, steps := range changes.Steps(netchange.Selection{}) {
		m.steps[name] = slices.DeleteFunc(steps, func(s netchange.Step) bool { return undone.has(name, s.Seq) })
		for _, s := range m.steps[name] {
			if isFile(&s.After) && s.After.Inode != "" && s.After.Inode != s.Before.Inode {
				m.arrivals[s.After.Inode] = append(m.arrivals[s.After.Inode], arrival{name, s.LastSeq})
			}
		}
	}
	return m
}

// follow returns where the run left the file that was at a path after the step seq, or "" if
// it deleted that file.
func (m *laterMoves) follow(name string, seq int64) string {
	for {
		i := slices.IndexFunc(m.steps[name], func(s netchange.Step) bool { return s.Seq > seq && !s.After.Exists() })
		if i < 0 {
			return name
		}
		left, next := &m.steps[name][i], arrival{}
		for _, a := range m.arrivals[left.Before.Inode] {
			if a.path != name && a.seq > seq && (next.path == "" || a.seq < next.seq) {
				next = a
			}
		}
		if next.path == "" || left.Unknown {
			return ""
		}
		name, seq = next.path, next.seq
	}
}
