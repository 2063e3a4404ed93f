//go:build linux

package undo

import (
	"errors"
	"slices"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// An edit takes a path from one state to another, with nothing in between that is to stay.
type edit struct {
	before, after state
	first, last   int64 // the Seq of its first and last step
	time          event.Time
	// unknown says that after was not recorded, and shared that it includes what another call wrote.
	unknown, shared bool
	unheld          bool   // the states are only inferred, or the path is not the true one
	notKept         string // why the content of before is missing, if it is
}

// sameFile reports whether nothing happened between two states. A copy differs from its
// original only if that makes or breaks a hard link.
func sameFile(a, b *state) bool {
	return a.Same(b) && (a.Inode == b.Inode || a.Links <= 1 && b.Links <= 1)
}

// Undo plans to take back the selected changes, apart from those that are undone already.
// With force, it overwrites later edits that it cannot merge.
func (l *Log) Undo(run *event.Event, changes *netchange.Tracker, s netchange.Selection, force bool) (*Plan, error) {
	undone, err := l.undoneSteps()
	if err != nil {
		return nil, err
	}
	p := l.newPlan(run, &operation{Number: l.count() + 1})
	p.force, p.changes, p.undone = force, changes, undone
	for path, steps := range changes.Steps(s) {
		it := &item{entry: entry{Path: path}}
		for i := range steps {
			if step := &steps[i]; step.Selected && undone.has(path, step.Seq) {
				p.skipsUndone = p.skipsUndone || len(s.Paths) == 0 || isWithinAny(path, s.Paths)
			} else if step.Selected {
				it.addStep(step, i > 0 && len(it.edits) > 0 && it.edits[len(it.edits)-1].last == steps[i-1].LastSeq)
				p.links.add(&step.Edit)
			}
		}
		if len(it.edits) > 0 {
			it.hasLaterSteps = !steps[len(steps)-1].Selected
			p.add(it)
		}
	}
	p.links.align(p.items)
	p.pairByInode()
	p.pairEditedCopies(s)
	if len(s.Paths) > 0 {
		p.keepOnly(s.Paths)
	}
	p.followLaterRenames()
	p.decide()
	return p, nil
}

// addStep adds a step to the last edit if it begins as that ended. adjacent says that no
// other step lies between the two.
func (it *item) addStep(step *netchange.Step, adjacent bool) {
	n := len(it.edits)
	if n == 0 || it.edits[n-1].unknown || !sameFile(&it.edits[n-1].after, &step.Before) {
		it.edits = append(it.edits, edit{before: step.Before, first: step.Seq, time: step.Time, notKept: step.Reason})
		adjacent = false
	}
	e := &it.edits[len(it.edits)-1]
	e.after, e.last, e.unknown = step.After, step.LastSeq, step.Unknown
	e.shared = e.shared || step.Mixed
	if step.Unheld || step.Reason == netchange.ReasonRedacted {
		e.unheld, e.notKept = true, step.Reason
	}
	if adjacent {
		it.Undoes[len(it.Undoes)-1][1] = step.LastSeq
	} else {
		it.Undoes = append(it.Undoes, [2]int64{step.Seq, step.LastSeq})
	}
}

// ErrNothingToRedo says that no undo of the run is left to take back.
var ErrNothingToRedo = errors.New("there is no undo to take back")

// Redo plans to take back the last undo. If an earlier redo left some of its paths, and none of
// them can go back yet, it reports them again and goes on to the undo before.
func (l *Log) Redo(run *event.Event) (*Plan, error) {
	var p *Plan
	var stillLeft []Left
	for number := l.count(); number > 0; number-- {
		undone, err := l.read(doneName(number))
		if err != nil {
			return nil, err
		}
		if undone == nil || len(undone.entries) == 0 {
			continue
		}
		p = l.newPlan(run, &operation{Number: number, Redo: true, Retried: undone.Retried})
		p.positions, p.stillLeft = undone.Positions, stillLeft
		for _, e := range undone.entries {
			p.add(&item{entry: entry{Path: e.Path}, edits: []edit{{before: e.From, after: e.To, time: undone.Time}}})
		}
		p.pairByInode()
		p.decide()
		if !undone.Retried || len(p.entries()) > 0 {
			break
		}
		stillLeft = p.Report().Left
	}
	if p == nil {
		return nil, ErrNothingToRedo
	}
	return p, nil
}

func (it *item) before() *state { return &it.edits[0].before }

func (it *item) after() *state { return &it.edits[len(it.edits)-1].after }

func isWithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return glob.Within(path, dir) })
}

// keepOnly drops the items that are not at or below paths, unless a rename or a git
// repository ties them to one that is.
func (p *Plan) keepOnly(paths []string) {
	units := map[string][]*item{}
	var queue []*item
	for _, it := range p.items {
		if dir, role := gitRole(it.Path); role != notInGit {
			units[dir] = append(units[dir], it)
		}
		if isWithinAny(it.Path, paths) {
			queue = append(queue, it)
		}
	}
	picked := map[*item]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		if it := queue[0]; !picked[it] {
			picked[it] = true
			queue = append(queue, it.movedFrom, it.movedTo)
			if dir, role := gitRole(it.Path); role > gitSetting || role == gitSetting && p.byPath[dir] != nil {
				queue, units[dir] = append(queue, units[dir]...), nil
			}
		}
	}
	all := p.items
	p.items, p.byPath = nil, map[string]*item{}
	for _, it := range all {
		if picked[it] {
			p.add(it)
		}
	}
}
