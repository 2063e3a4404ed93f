package keep

import (
	"path"
	"strings"
)

// recentDeletions holds the last files that were kept by a hard link. A process that has one
// open for reading can still open it for writing, through /proc/self/fd. If it does that to
// an older one, undo finds that the content no longer matches its hash.
type recentDeletions struct {
	files [1024]struct{ name, hash string } // by base name, since the directory may move
	next  int
}

func (d *recentDeletions) add(file, hash string) {
	d.files[d.next].name, d.files[d.next].hash = path.Base(file), hash
	d.next = (d.next + 1) % len(d.files)
}

// unshareDeleted copies the kept content of a deleted file that a call reaches by its descriptor.
// The kernel marks the path of such a file with a suffix.
func (k *Keeper) unshareDeleted(file string) {
	name, deleted := strings.CutSuffix(path.Base(file), " (deleted)")
	for i := 0; deleted && i < len(k.deleted.files); i++ {
		if f := &k.deleted.files[i]; f.name == name && f.hash != "" {
			k.unshare(f.hash)
			f.hash = ""
		}
	}
}
