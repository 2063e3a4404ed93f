package netchange

import (
	"cmp"
	"slices"
	"strings"

	"tattle/internal/catalog"
)

// An Entry is one line of the list that a person reads. It is one change, or it is folded:
// it stands for a directory that was deleted or moved, or for all that changed in a generated
// directory such as .git or node_modules.
type Entry struct {
	Path, From    string
	Kind          Kind
	Lost          Loss // of any of its changes
	IsDir, Folded bool
	Changes       []*Change // by path
	Files         int       // how many files changed, those of overflows included
	Seq           int64     // of its last change
	// Partial says that the entry is an overflow, and not about the directory itself.
	Partial bool
}

// A Folder makes the entries of a list, and puts them in order.
type Folder struct {
	Paths *catalog.Paths
	// Expands, if it is set, says which directories are not folded.
	Expands func(dir *Change) bool

	dirs    map[string]*Change // the changes to directories, by path
	folded  map[string]*Entry  // by kind and path
	entries []*Entry
}

// Fold returns the entries of changes and overflows: losses, the largest first, then other
// deletions, the workspace, the rest, and generated directories. A new directory that has
// changes below it is in no entry, since they imply it.
func (f Folder) Fold(changes []Change, overflows []Overflow) []*Entry {
	f.dirs, f.folded = map[string]*Change{}, map[string]*Entry{}
	parents := map[string]bool{}
	for i := range changes {
		if c := &changes[i]; c.IsDir() {
			f.dirs[c.Path] = c
		}
		parents[parentOf(changes[i].Path)] = true
	}
	for i := range changes {
		c := &changes[i]
		isDir, isMove := c.IsDir(), c.Kind == Renamed && c.Replaced == nil && c.Before().Same(c.After())
		e := f.foldedEntry(c, isDir, isMove)
		if e == nil && isDir && c.Kind == Created && parents[c.Path] {
			continue
		} else if e == nil {
			e = &Entry{Path: c.Path, From: c.From, Kind: c.Kind, IsDir: isDir}
			f.entries = append(f.entries, e)
		}
		if !isDir {
			e.Files++
		}
		e.Changes, e.Lost, e.Seq = append(e.Changes, c), cmp.Or(e.Lost, c.Lost), max(e.Seq, c.Edits[len(c.Edits)-1].LastSeq)
	}
	for _, o := range overflows {
		e := f.foldedEntry(&Change{Path: o.Dir, Kind: o.Kind}, true, o.Kind == Renamed)
		if e == nil {
			e = &Entry{Path: o.Dir, Kind: o.Kind, IsDir: true, Folded: true, Partial: true, Seq: o.Seq}
			f.entries = append(f.entries, e)
		}
		e.Files, e.Lost = e.Files+o.Count, cmp.Or(e.Lost, o.Lost)
	}
	var ranks [rankCount][]*Entry
	for _, e := range f.entries {
		rank := f.rank(e)
		ranks[rank] = append(ranks[rank], e)
	}
	// Of losses with as many files, those in the workspace come first.
	weight := func(e *Entry) int {
		if f.Paths.InWorkspace(e.Path) {
			return 2*e.Files + 1
		}
		return 2 * e.Files
	}
	slices.SortStableFunc(ranks[rankLost], func(a, b *Entry) int { return weight(b) - weight(a) })
	return slices.Concat(ranks[:]...)
}

func parentOf(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// foldedEntry returns the entry of the directory that c folds into, or nil. isMove says that
// c is a rename and no more.
func (f *Folder) foldedEntry(c *Change, isDir, isMove bool) *Entry {
	dir := f.outermostCover(c, isMove)
	if dir == nil {
		dir = f.generatedDir(c, isDir)
	}
	if dir == nil || f.expands(dir) {
		return nil
	}
	key := string(dir.Kind) + dir.Path
	if f.folded[key] == nil {
		f.folded[key] = &Entry{Path: dir.Path, From: dir.From, Kind: dir.Kind, IsDir: true, Folded: true}
		f.entries = append(f.entries, f.folded[key])
	}
	return f.folded[key]
}

func (f *Folder) expands(dir *Change) bool { return f.Expands != nil && f.Expands(dir) }

// generatedDir returns the change to the generated directory that c is, or is in, or nil.
func (f *Folder) generatedDir(c *Change, isDir bool) *Change {
	name := f.Paths.GeneratedDir(c.Path)
	if name == "" && isDir {
		name = strings.TrimSuffix(f.Paths.GeneratedDir(c.Path+"/"), "/")
	}
	// A file of the user's that is moved into a generated directory is named.
	if name == "" || c.From != "" && f.Paths.GeneratedDir(c.From+"/") == "" {
		return nil
	}
	if dir := f.dirs[name]; dir != nil && dir.Kind == Created {
		return dir
	}
	return &Change{Path: name, Kind: Modified}
}

// outermostCover returns the deletion or the move of a directory that implies all of c, or nil.
// It may be c itself. Directories inside a generated one do not count.
func (f *Folder) outermostCover(c *Change, isMove bool) (cover *Change) {
	if !isMove && c.Kind != Deleted {
		return nil
	}
	for path := c.Path; path != ""; path = parentOf(path) {
		// An overflow has no From.
		if dir := f.dirs[path]; dir != nil && dir.Kind == c.Kind && (c.From == "" || c.From == dir.From+c.Path[len(path):]) && !f.expands(dir) {
			cover = dir
		}
	}
	switch generated := f.Paths.GeneratedDir; {
	case cover == nil, generated(cover.Path) != "" && (!isMove || generated(cover.From) != ""):
		return nil
	case cover.Path != c.Path && generated(cover.Path+"/") != "" && generated(c.Path) == "": // a git hook
		return nil
	}
	return cover
}

// The ranks of entries, in the order in which a person should see them. A patch needs
// deletions early too, since they may make room for another file.
const (
	rankLost = iota
	rankDeleted
	rankWorkspace
	rankElsewhere
	rankGenerated
	rankCount
)

func (f *Folder) rank(e *Entry) int {
	switch {
	case e.Lost != NoLoss:
		return rankLost
	case e.Folded && e.From == "" && f.Paths.GeneratedDir(e.Path+"/") != "":
		return rankGenerated
	case e.Kind == Deleted:
		return rankDeleted
	case f.Paths.InWorkspace(e.Path):
		return rankWorkspace
	}
	return rankElsewhere
}
