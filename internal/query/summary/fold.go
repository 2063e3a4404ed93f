package summary

import (
	"cmp"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
)

// A folder turns changes into the items that a person reads. A directory that was deleted
// or moved is one item, and so is a generated directory such as .git or node_modules.
type folder struct {
	paths   *catalog.Paths
	dirs    map[string]*netchange.Change // the changes to directories, by path
	parents map[string]bool              // the directories that have changes below them
	folded  map[string]*Item             // the items of directories, by path
	items   []*Item
}

// foldChanges returns the List of changes, which tracker gave for s.
func foldChanges(tracker *netchange.Tracker, s netchange.Selection, changes []netchange.Change) List {
	overflows := tracker.Overflows(s)
	if len(changes)+len(overflows) == 0 {
		return List{}
	}
	f := &folder{paths: tracker.Paths(), dirs: map[string]*netchange.Change{}, parents: map[string]bool{}, folded: map[string]*Item{}}
	for i := range changes {
		if c := &changes[i]; c.IsDir() {
			f.dirs[c.Path] = c
		}
		f.parents[parentOf(changes[i].Path)] = true
	}
	for i := range changes {
		f.add(&changes[i], tracker.Loss(&changes[i]))
	}
	list := List{Estimated: len(overflows) > 0}
	for _, o := range overflows {
		item := f.directoryItem(&netchange.Change{Path: o.Dir, Kind: o.Kind})
		if item == nil {
			item = &Item{Seq: o.Seq, Op: string(o.Kind), Target: strings.TrimSuffix(o.Dir, "/") + "/", Partial: true}
			f.items, list.Total = append(f.items, item), list.Total+o.Count-1
		}
		item.Count, item.Lost = item.Count+int64(o.Count), cmp.Or(item.Lost, o.Lost)
	}
	list.Total += len(f.items)
	list.Items = f.first()
	for _, item := range f.items {
		if item.Lost != "" && item.Partial {
			list.Lost += int(item.Count)
		} else if item.Lost != "" {
			list.Lost++
		}
	}
	return list
}

func parentOf(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

func (f *folder) add(c *netchange.Change, loss netchange.Loss) {
	item := f.directoryItem(c)
	if item == nil {
		if c.Kind == netchange.Created && c.IsDir() && f.parents[c.Path] {
			return // its files imply it
		}
		item = &Item{Op: string(c.Kind), Target: c.Path, From: c.From}
		if c.Edits[0].MayHaveExisted && !c.IsDir() {
			item.Op = Wrote
		}
		if f.items = append(f.items, item); c.IsDir() {
			item.Target += "/"
		}
	}
	if !c.IsDir() {
		item.Count++
	}
	item.Seq, item.Lost = max(item.Seq, c.Edits[len(c.Edits)-1].LastSeq), cmp.Or(item.Lost, loss)
	item.Shared = item.Shared || c.Shared
}

// directoryItem returns the item of the directory that c folds into, or nil.
func (f *folder) directoryItem(c *netchange.Change) *Item {
	dir := f.outermostCover(c)
	if dir == nil {
		generated := f.paths.GeneratedDir(c.Path)
		if generated == "" && (len(c.Edits) == 0 || c.IsDir()) {
			generated = strings.TrimSuffix(f.paths.GeneratedDir(c.Path+"/"), "/")
		}
		// A file of the user's that is moved into a generated directory is named.
		if generated == "" || c.From != "" && f.paths.GeneratedDir(c.From+"/") == "" {
			return nil
		}
		if dir = f.dirs[generated]; dir == nil || dir.Kind != netchange.Created {
			dir = &netchange.Change{Path: generated, Kind: netchange.Modified}
		}
	}
	key := string(dir.Kind) + dir.Path
	if f.folded[key] == nil {
		item := &Item{Op: string(dir.Kind), Target: dir.Path + "/"}
		if dir.From != "" {
			item.From = dir.From + "/"
		}
		f.folded[key], f.items = item, append(f.items, item)
	}
	return f.folded[key]
}

// outermostCover returns the deletion or the move of a directory that implies all of c, or nil.
// It may be c itself. Directories inside a generated one do not count.
func (f *folder) outermostCover(c *netchange.Change) (cover *netchange.Change) {
	moved := c.Kind == netchange.Renamed && (len(c.Edits) == 0 || c.Replaced == nil && c.Before().Same(c.After()))
	if !moved && c.Kind != netchange.Deleted {
		return nil
	}
	for path := c.Path; path != ""; path = parentOf(path) {
		if dir := f.dirs[path]; dir != nil && dir.Kind == c.Kind && (!moved || len(c.Edits) == 0 || c.From == dir.From+c.Path[len(path):]) {
			cover = dir
		}
	}
	if cover != nil && f.paths.GeneratedDir(cover.Path) != "" && (!moved || f.paths.GeneratedDir(cover.From) != "") {
		return nil
	}
	return cover
}

// The ranks of items, in the order in which a person should see them.
const (
	rankLost = iota
	rankDeleted
	rankWorkspace
	rankElsewhere
	rankGenerated
)

func (f *folder) rank(item *Item) int {
	switch {
	case item.Lost != "":
		return rankLost
	case f.paths.GeneratedDir(item.Target) != "" && item.From == "":
		return rankGenerated
	case item.Op == string(netchange.Deleted):
		return rankDeleted
	case f.paths.InWorkspace(item.Target):
		return rankWorkspace
	}
	return rankElsewhere
}

// first returns the MaxItems items to show, by rank. Directories have some of the places to
// themselves, since one may stand for most of the change, and losses never take them all.
func (f *folder) first() []Item {
	const forLosses, forDirectories = 25, 10
	ranks := make(map[*Item]int, len(f.items))
	for _, item := range f.items {
		ranks[item] = f.rank(item)
	}
	slices.SortStableFunc(f.items, func(a, b *Item) int {
		if ranks[a] == rankLost && ranks[b] == rankLost {
			return cmp.Compare(b.Count, a.Count)
		}
		return ranks[a] - ranks[b]
	})
	shown := map[*Item]bool{}
	show := func(places int, wanted func(*Item) bool) {
		for _, item := range f.items {
			if places > 0 && len(shown) < MaxItems && !shown[item] && wanted(item) {
				shown[item], places = true, places-1
			}
		}
	}
	show(forLosses, func(item *Item) bool { return item.Lost != "" })
	show(forDirectories, func(item *Item) bool { return item.Lost == "" && item.IsFolded() })
	show(MaxItems, func(item *Item) bool { return item.Lost == "" })
	show(MaxItems, func(*Item) bool { return true })
	var items []Item
	for _, item := range f.items {
		if shown[item] {
			items = append(items, *item)
		}
	}
	return items
}
