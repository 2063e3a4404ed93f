package journal

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// SystemDir holds one protected store for each user, named by uid.
const SystemDir = "/var/lib/tattle"

// SystemStore returns the protected store of uid below root, which is SystemDir outside
// tests. Only root can write it, and Grant lets uid read it.
func SystemStore(root string, uid int) *Store {
	return &Store{Dir: filepath.Join(root, strconv.Itoa(uid)), system: true}
}

// SystemUIDs lists the users who have a protected store below root.
func SystemUIDs(root string) []int {
	entries, _ := os.ReadDir(root) // root does not exist before the first run
	var uids []int
	for _, entry := range entries {
		if uid, err := strconv.Atoi(entry.Name()); err == nil && entry.IsDir() {
			uids = append(uids, uid)
		}
	}
	return uids
}

// DelegatedStore returns a read-only store for a process that can reach only a store's
// RunsDir, such as through a descriptor in /proc/self/fd. That process cannot examine
// the directories above, so rootOnly gives the result of the real store's RootOnly.
func DelegatedStore(runsDir string, rootOnly bool) *Store {
	return &Store{Dir: runsDir, delegated: true, delegatedRootOnly: rootOnly}
}

// RootOnly reports whether nobody but root can add, remove or replace the store's runs.
func (s *Store) RootOnly() bool { return rootOnly(s.RunsDir()) }

// RootOnly reports whether nobody but root can change the run.
func (r *Run) RootOnly() bool { return r.store != nil && r.store.protects(r.Dir) }

// protects reports whether nobody but root can change the run in dir.
func (s *Store) protects(dir string) bool {
	if !s.delegated {
		return rootOnly(dir)
	}
	info, err := os.Lstat(dir)
	return s.delegatedRootOnly && err == nil && ownerOf(info) == 0 && info.Mode()&0o022 == 0
}

// rootOnly reports whether nobody but root can change or replace path. A directory above
// path may be writable by others if it is sticky, as /tmp is.
func rootOnly(path string) bool {
	for first := true; ; first = false {
		info, err := os.Lstat(path)
		if err != nil || ownerOf(info) != 0 {
			return false
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			if target, err := filepath.EvalSymlinks(path); err != nil || !rootOnly(target) {
				return false
			}
		} else if info.Mode()&0o022 != 0 && (first || info.Mode()&fs.ModeSticky == 0) {
			return false
		}
		if path == filepath.Dir(path) {
			return true
		}
		path = filepath.Dir(path)
	}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
