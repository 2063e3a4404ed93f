package patch

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/overlay"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// A change is one part of a patch, from either source. Its paths are escaped as in events.
type change struct {
	from, path    string // equal unless the file was renamed
	kind          netchange.Kind
	before, after event.FileState
	lost          bool
	notes         []string
	unknown       string // why the states cannot be compared, if they cannot
	// folded counts the changes below path, for a directory that stands for them all.
	folded map[netchange.Kind]int
}

// changes returns the selected changes: losses first, then the workspace, then the rest.
func (r *Run) changes(s netchange.Selection) (list []*change) {
	if r.Overlay != nil {
		list = r.overlayChanges(s.Paths) // none is folded, because apply would make it unseen
	} else {
		list = r.fold(r.Tracker.Changes(s), s.Paths)
	}
	parents := map[string]bool{}
	for _, c := range list {
		parents[path.Dir(c.path)], parents[path.Dir(c.from)] = true, true
	}
	// As in git, a directory comes and goes with its files.
	list = slices.DeleteFunc(list, func(c *change) bool {
		return parents[c.path] && c.kind != netchange.Mode && c.kind != netchange.Modified && cmp.Or(c.before.FileType, c.after.FileType) == event.Directory
	})
	// Deletions come early, since they may make room for another file.
	rank := func(c *change) (n int) {
		for _, later := range []bool{!c.lost, !glob.Within(c.path, r.Summary.Workspace), c.folded != nil, c.kind != netchange.Deleted} {
			if n *= 2; later {
				n++
			}
		}
		return n
	}
	slices.SortStableFunc(list, func(a, b *change) int { return rank(a) - rank(b) })
	return list
}

// fold returns the parts of net changes. Those in a directory such as .git become one,
// unless one of named is that directory or is in it.
func (r *Run) fold(net []netchange.Change, named []string) (list []*change) {
	folds := map[string]*change{}
	for i := range net {
		c := &net[i]
		dir := r.paths.GeneratedDir(c.Path)
		if c.IsDir() {
			dir = r.paths.GeneratedDir(c.Path + "/")
		}
		if dir == "" || !glob.Within(c.Origin(), dir) && r.paths.GeneratedDir(c.Origin()+"/") == "" ||
			slices.ContainsFunc(named, func(name string) bool { return glob.Within(name, dir) }) {
			list = append(list, r.partsOf(c)...)
			continue
		}
		if folds[dir] == nil {
			folds[dir] = &change{from: dir, path: dir, kind: netchange.Modified, folded: map[netchange.Kind]int{}}
			list = append(list, folds[dir])
		}
		if folds[dir].lost = folds[dir].lost || r.Tracker.Loss(c) != netchange.NoLoss; c.Path == dir {
			folds[dir].kind = c.Kind
		} else if !c.IsDir() {
			folds[dir].folded[c.Kind]++
		}
	}
	return list
}

// partsOf returns a part for each edit of c, so that what others did in between is in none.
func (r *Run) partsOf(c *netchange.Change) (parts []*change) {
	if c.Replaced != nil {
		parts = r.partsOf(c.Replaced)
	}
	from, lost := c.Origin(), r.Tracker.Loss(c) != netchange.NoLoss
	for i, e := range c.Edits {
		part := &change{from: from, path: c.Path, kind: c.Kind, before: e.Before, after: e.After, lost: lost}
		if len(c.Edits) > 1 {
			part.notes = append(part.notes, fmt.Sprintf("part %d of %d, since something else changed it in between", i+1, len(c.Edits)))
		}
		if e.Shared && len(e.Calls) > 1 {
			part.notes = append(part.notes, "shared: "+strings.Join(e.Calls, " and ")+" wrote it at the same time")
		} else if e.Shared {
			part.notes = append(part.notes, "shared: "+netchange.ReasonShared)
		}
		if e.Unknown || e.Unheld {
			part.unknown = cmp.Or(c.Reason, netchange.ReasonNotKept)
		}
		parts, from = append(parts, part), c.Path
	}
	return parts
}

// SelectOverlay returns the overlay's changes at or below paths, or all if there are no paths.
func (r *Run) SelectOverlay(paths []string) []overlay.Change {
	if r.Overlay == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Overlay.Changes), func(c overlay.Change) bool {
		return len(paths) > 0 && !slices.ContainsFunc(paths, func(p string) bool { return glob.Within(path.Join(c.Mount, c.Path), p) })
	})
}

func (r *Run) overlayChanges(paths []string) (list []*change) {
	for _, o := range r.SelectOverlay(paths) {
		name := path.Join(o.Mount, o.Path)
		c := &change{from: name, path: name, kind: netchange.Modified, before: stateOf(o.Old), after: stateOf(o.New)}
		switch {
		case !c.before.Exists():
			c.kind = netchange.Created
		case !c.after.Exists():
			c.kind, c.lost = netchange.Deleted, true
		case c.before.SameContent(&c.after):
			c.kind = netchange.Mode
		}
		if o.Stale {
			c.notes = []string{"also changed here during the run"}
		}
		list = append(list, c)
	}
	return list
}

func stateOf(s overlay.State) event.FileState {
	switch s.Type {
	case overlay.File:
		return event.FileState{FileType: event.RegularFile, Perm: event.FormatPerm(uint32(s.Mode)), Size: s.Size, Hash: s.SHA256}
	case overlay.Directory:
		return event.FileState{FileType: event.Directory}
	case overlay.Symlink:
		return event.FileState{FileType: event.SymbolicLink, PointsTo: s.Target}
	case overlay.Other:
		return event.FileState{FileType: event.SpecialFile}
	}
	return event.FileState{}
}

// content returns what a state holds: a regular file's bytes, or a link's target.
func (r *Run) content(state *event.FileState, path string) ([]byte, error) {
	switch {
	case state.FileType != event.RegularFile:
		return []byte(event.Unescape(state.PointsTo)), nil
	case r.Overlay != nil:
		return readAndClose(r.Overlay.Content(overlay.State{SHA256: state.Hash}))
	}
	return r.Contents.Read(state, path)
}
