//go:build linux

package undo

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"tattle/internal/analysis/netchange"
)

// A write through one name of a file changes all its names, but the journal has only the
// names that the run used. So a file with several names has a history of its own.

// linkedFiles holds the selected steps of the files with several names, by inode.
type linkedFiles struct {
	steps map[string][]*netchange.Edit
	// edits has each file's net edit, unless something that is not selected changed it meanwhile.
	edits map[string]edit
}

func (l *linkedFiles) add(step *netchange.Edit) {
	if l.steps == nil {
		l.steps = map[string][]*netchange.Edit{}
	}
	if step.Before.Links > 1 {
		l.steps[step.Before.Inode] = append(l.steps[step.Before.Inode], step)
	}
	if step.After.Links > 1 && (step.After.Inode != step.Before.Inode || step.Before.Links <= 1) {
		l.steps[step.After.Inode] = append(l.steps[step.After.Inode], step)
	}
}

// align makes every name of a file begin with the file's first state, and end with its last.
func (l *linkedFiles) align(items []*item) {
	l.edits = map[string]edit{}
	for _, it := range items { // a file that has lost its other names is still the same file
		for _, e := range it.edits {
			if inode := e.before.Inode; l.steps[inode] != nil && e.before.Links <= 1 && e.after.Links <= 1 {
				l.steps[inode] = append(l.steps[inode], &netchange.Edit{Before: e.before, After: e.after, Seq: e.first})
			}
		}
	}
	for inode, steps := range l.steps {
		if e, ok := netEdit(inode, steps); ok && !e.before.Same(&e.after) {
			l.edits[inode] = e
		}
	}
	l.steps = nil
	for _, it := range items {
		if e, ok := l.edits[it.before().Inode]; ok {
			it.before().Links = max(it.before().Links, e.before.Links)
			setContent(it.before(), &e.before)
		}
		if e, ok := l.edits[it.after().Inode]; ok {
			setContent(it.after(), &e.after)
		}
		// Edits that only seemed apart, because another name was written between them, are one.
		if n := len(it.edits); n > 1 && !slices.ContainsFunc(it.edits[1:], func(e edit) bool { return l.edits[e.before.Inode].first == 0 }) {
			it.edits[0].after, it.edits[0].last, it.edits[0].unknown = *it.after(), it.edits[n-1].last, it.edits[n-1].unknown
			it.edits = it.edits[:1]
		}
	}
}

func setContent(s, from *state) {
	s.Hash, s.Size, s.MTime, s.Perm = from.Hash, from.Size, from.MTime, from.Perm
}

// netEdit returns a file's first and last state. It fails if a step finds the file in a
// state that no earlier step left it in.
func netEdit(inode string, steps []*netchange.Edit) (net edit, ok bool) {
	slices.SortFunc(steps, func(a, b *netchange.Edit) int { return cmp.Compare(a.Seq, b.Seq) })
	var recent []state
	isRecent := func(s *state) bool { return slices.ContainsFunc(recent, func(r state) bool { return r.Same(s) }) }
	for _, step := range steps {
		if step.Unheld || step.Unknown {
			return net, false
		}
		if step.Before.Inode == inode {
			if len(recent) == 0 {
				net = edit{before: step.Before, after: step.Before, first: step.Seq}
				recent = append(recent, step.Before)
			} else if !isRecent(&step.Before) {
				return net, false
			}
		}
		if step.After.Inode == inode && (!isRecent(&step.After) || step.Before.Inode == inode && !step.Before.Same(&step.After)) {
			const remembered = 16 // the steps of a file's names can overlap
			net.after, recent = step.After, append(recent[max(len(recent)-remembered, 0):], step.After)
		}
	}
	return net, net.first != 0
}

// maxSearched is how many directory entries one plan looks at for the other names of files.
const maxSearched = 200_000

// findSurvivors adds an item for a remaining name of each file that is to get a name back.
func (p *Plan) findSurvivors(c *cursor) {
	if !slices.ContainsFunc(p.items, func(it *item) bool { return it.To.Links > 1 }) {
		return
	}
	names := map[string]int{}
	wanted := map[string]*item{}
	for _, it := range p.items {
		if isFile(&it.To) && it.left == nil {
			if names[it.To.Inode]++; it.To.Links > 1 && (wanted[it.To.Inode] == nil || it.To.Links > wanted[it.To.Inode].To.Links) {
				wanted[it.To.Inode] = it
			}
		}
	}
	for _, it := range p.items {
		delete(wanted, it.From.Inode)
	}
	maps.DeleteFunc(wanted, func(inode string, it *item) bool { return names[inode] >= it.To.Links })
	if len(wanted) == 0 {
		return
	}
	// The nearest directories come first: those of the names, the workspace, and then their parents.
	var roots, parents []string
	for _, it := range wanted {
		roots, parents = append(roots, path.Dir(it.Path)), append(parents, path.Dir(path.Dir(it.Path)))
	}
	roots = slices.Concat(slices.Sorted(slices.Values(roots)), []string{p.run.Workspace},
		slices.Sorted(slices.Values(parents)), []string{path.Dir(p.run.Workspace), p.run.Home})
	seen, budget := map[string]bool{"/": true}, maxSearched
	for _, root := range roots {
		for queue := []string{root}; len(queue) > 0 && len(wanted) > 0 && budget > 0; queue = queue[1:] {
			dir := queue[0]
			if seen[dir] {
				continue
			}
			seen[dir] = true
			found, _ := c.stat(dir)
			if !isDir(&found) {
				continue
			}
			entries, _ := c.list(dir, &found) // what cannot be listed is not searched
			for _, name := range entries[:min(len(entries), budget)] {
				budget--
				if s, _ := c.stat(name); isDir(&s) {
					queue = append(queue, name)
				} else if it := wanted[s.Inode]; it != nil && p.byPath[name] == nil {
					delete(wanted, s.Inode)
					p.addSurvivor(c, name, &it.To)
				}
			}
		}
	}
}

// addRecordedNames adds the other names that the journal has for the items' files: those of
// a file that gets a name back, and those of one that loses a name, which a redo will need.
func (p *Plan) addRecordedNames(c *cursor) {
	seen := map[string]bool{}
	add := func(recorded string, file *state) {
		if seen[recorded] || file.Links <= 1 {
			return
		}
		seen[recorded] = true
		for _, name := range p.changes.Links(recorded) {
			if p.byPath[name] != nil {
				continue
			}
			// If an earlier undo brought the name back, it made a new inode for the file.
			if now, _ := c.stat(name); now.Inode == file.Inode ||
				p.undone[name] != nil && now.Size == file.Size && hashFile(c, p.log.kept, name, &now) == nil && now.Same(file) {
				p.addSurvivor(c, name, file)
			}
		}
	}
	for _, it := range p.items {
		if it.left == nil && it.To.Inode != it.From.Inode {
			add(it.after().Inode, &it.From)
			add(it.before().Inode, &it.To)
		}
	}
}

// addSurvivor adds an item for a name of file that no selected step touched.
func (p *Plan) addSurvivor(c *cursor, name string, file *state) {
	e, edited := p.links.edits[file.Inode]
	if !edited {
		e = edit{before: *file, after: *file}
	}
	it := &item{entry: entry{Path: name}, edits: []edit{e}}
	p.decideItem(c, it)
	p.add(it)
}
