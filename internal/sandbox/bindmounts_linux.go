package sandbox

import (
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"tattle/internal/sys/glob"
)

// bindAliases returns the other paths at which bind mounts show path, or something below it.
func bindAliases(mounts []*mountinfo.Info, path string) (found []string) {
	holder := new(mountinfo.Info) // the mount that path is on
	for _, m := range mounts {
		if glob.Within(path, m.Mountpoint) && len(m.Mountpoint) >= len(holder.Mountpoint) {
			holder = m
		}
	}
	onDevice := filepath.Join(holder.Root, path[len(holder.Mountpoint):]) // from the root of its file system
	for _, m := range mounts {
		if m == holder || m.Major != holder.Major || m.Minor != holder.Minor {
			continue
		}
		original, alias := path, m.Mountpoint
		if rel, ok := glob.Under(m.Root, onDevice); ok {
			alias = filepath.Join(m.Mountpoint, rel)
		} else if rel, ok := glob.Under(onDevice, m.Root); ok {
			original = filepath.Join(path, rel)
		} else {
			continue
		}
		// A later mount may cover either path.
		a, errA := os.Lstat(original)
		b, errB := os.Lstat(alias)
		if errA == nil && errB == nil && os.SameFile(a, b) && alias != path {
			found = append(found, alias)
		}
	}
	return found
}
