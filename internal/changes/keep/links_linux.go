package keep

import (
	"path"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxNames bounds the names that are remembered for one file.
	maxNames = 32
	// maxIndexed is how many directory entries a run reads, in all, to find hard links.
	maxIndexed = 50_000
)

// A linkIndex remembers where files with several hard links may have their other names.
// The kernel cannot say, so the names come from the record, and from one bounded search
// that waits until the run first changes such a file.
type linkIndex struct {
	names    *simplelru.LRU[uint64, []string] // by inode number; a name may be stale
	searched map[string]bool                  // directories
	room     int                              // of maxIndexed
}

func newLinkIndex() linkIndex {
	return linkIndex{newCache[uint64, []string](2 * maxIndexed), map[string]bool{}, maxIndexed}
}

func (x *linkIndex) add(ino uint64, name string) {
	if names, _ := x.names.Get(ino); !slices.Contains(names, name) {
		x.names.Add(ino, append(names[max(0, len(names)+1-maxNames):], name))
	}
}

// otherNames returns the covered paths, besides its own, at which f is known to be. When it
// returns, no call that conflicts with c is changing them.
func (k *Keeper) otherNames(c *heldCall, f *file) []string {
	if f.names < 2 {
		return nil
	}
	names := k.knownNames(c, f)
	for _, root := range []string{k.scope.paths.Workspace(), path.Dir(f.path), k.scope.paths.Home()} {
		if len(names)+1 < f.names && k.searchForLinks(root, f) {
			names = k.knownNames(c, f)
		}
	}
	return names
}

func (k *Keeper) knownNames(c *heldCall, f *file) (names []string) {
	// A call that is in flight at one name may give the file another.
	for checked := map[string]bool{f.path: true}; ; {
		known, _ := k.links.names.Get(f.id.ino)
		i := slices.IndexFunc(known, func(name string) bool { return !checked[name] })
		if i < 0 {
			return names
		}
		name := known[i]
		checked[name] = true
		if s := k.steps[name]; s != nil && s.call == c {
			continue
		}
		k.awaitPath(name)
		if k.fs.stat(name).id != f.id {
			k.links.remove(f.id.ino, name)
		} else if k.scope.covers(name, c.PID) {
			names = append(names, name)
		}
	}
}

func (x *linkIndex) remove(ino uint64, name string) {
	names, _ := x.names.Peek(ino)
	x.names.Add(ino, slices.DeleteFunc(names, func(other string) bool { return other == name }))
}

// searchForLinks adds the files below root that are on f's mount to the index, nearest first.
// It reports whether it read anything.
func (k *Keeper) searchForLinks(root string, f *file) (searched bool) {
	x := &k.links
	for queue := []string{root}; len(queue) > 0 && x.room > 0; queue = queue[1:] {
		name := queue[0]
		if name == "" || x.searched[name] || k.scope.paths.IsScratch(name) || k.scope.paths.IsBulk(name+"/") || k.scope.isGuarded(name) ||
			k.fs.mounts.find(name).point != f.mount.point {
			continue
		}
		x.searched[name], searched = true, true
		dir := k.fs.open(name)
		var entries []dirEntry
		if dir.isDir() {
			entries, _ = k.fs.list(dir, x.room) // what cannot be listed is not found
		}
		dir.close()
		x.room -= 1 + len(entries)
		for _, entry := range entries {
			child := path.Join(name, entry.name)
			if x.add(entry.ino, child); entry.maybeDir {
				queue = append(queue, child)
			}
		}
	}
	return searched
}
