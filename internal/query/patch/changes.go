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
	notes         []string
	unknown       string           // why the states cannot be compared, if they cannot
	folded        *netchange.Entry // set for a directory that stands for all the changes in it
}

// changes returns the parts of the selected changes, in the order of their entries.
func (r *Run) changes(s netchange.Selection) (list []*change) {
	// Only a generated directory is folded, unless s names it or a path in it. Nothing in an
	// overlay is, because apply would make it unseen.
	folder := netchange.Folder{Paths: r.paths, Expands: func(dir *netchange.Change) bool {
		return r.Overlay != nil || r.paths.GeneratedDir(dir.Path+"/") == "" || r.paths.GeneratedDir(dir.Origin()+"/") == "" ||
			slices.ContainsFunc(s.Paths, func(name string) bool { return glob.Within(name, dir.Path) })
	}}
	changes, stale := r.overlayChanges(s.Paths)
	if r.Overlay == nil {
		changes = r.Tracker.Changes(s)
	}
	parents := map[string]bool{}
	for i := range changes {
		parents[path.Dir(changes[i].Path)], parents[path.Dir(changes[i].Origin())] = true, true
	}
	for _, e := range folder.Fold(changes, nil) {
		switch {
		case e.Folded:
			list = append(list, &change{from: cmp.Or(e.From, e.Path), path: e.Path, kind: e.Kind, folded: e})
		case e.IsDir && parents[e.Path] && e.Changes[0].Replaced == nil && (e.Kind == netchange.Deleted || e.Kind == netchange.Renamed):
			// As in git, a directory goes with its files.
		default:
			list = append(list, partsOf(e.Changes[0])...)
			if last := list[len(list)-1]; stale[e.Path] {
				last.notes = append(last.notes, "also changed here during the run")
			}
		}
	}
	return list
}

// partsOf returns a part for each edit of c, so that what others did in between is in none.
func partsOf(c *netchange.Change) (parts []*change) {
	if c.Replaced != nil {
		parts = partsOf(c.Replaced)
	}
	from := c.Origin()
	for i, e := range c.Edits {
		part := &change{from: from, path: c.Path, kind: c.Kind, before: e.Before, after: e.After}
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

// overlayChanges returns the overlay's changes as net changes, and the paths that were also
// changed outside the microVM.
func (r *Run) overlayChanges(paths []string) (list []netchange.Change, stale map[string]bool) {
	stale = map[string]bool{}
	for _, o := range r.SelectOverlay(paths) {
		c := netchange.Change{Path: path.Join(o.Mount, o.Path), Kind: netchange.Modified, Edits: []netchange.Edit{{Before: stateOf(o.Old), After: stateOf(o.New)}}}
		switch {
		case !c.Before().Exists():
			c.Kind = netchange.Created
		case !c.After().Exists():
			c.Kind = netchange.Deleted
		case c.Before().SameContent(c.After()):
			c.Kind = netchange.Mode
		}
		list, stale[c.Path] = append(list, c), o.Stale
	}
	return list, stale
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
