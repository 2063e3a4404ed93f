//go:build linux

package ptrace

import (
	"os"
	"path"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"tattle/internal/sys/glob"
)

// A mountTable is a cached copy of one mount namespace's mountinfo.
type mountTable struct {
	list       []*mountinfo.Info
	byID       map[uint64]*mountinfo.Info
	generation int // runMounts.generation when it was read
}

// refresh reads the table from file, unless it has been read in this generation.
// If that fails the table is empty, and paths stay untranslated.
func (m *mountTable) refresh(file string, generation int) {
	if m.byID != nil && m.generation == generation {
		return
	}
	*m = mountTable{byID: map[uint64]*mountinfo.Info{}, generation: generation}
	f, err := os.Open(file)
	if err != nil {
		return
	}
	defer f.Close()
	m.list, _ = mountinfo.GetMountsFromReader(f, nil)
	for _, mount := range m.list {
		m.byID[uint64(mount.ID)] = mount
	}
}

// runMounts is the mount table of the namespace in which the run started, which
// is also the tracer's.
type runMounts struct {
	table      mountTable
	generation int // counts the run's calls that may have changed any mount table
}

// A mountView relates one process's mounts to the run's.
type mountView struct {
	run   *runMounts
	table mountTable
	// isolated is set if the process's root directory, mount namespace or pid
	// namespace may differ from the tracer's.
	isolated bool
}

// isolate records that the process is entering a call that may change its root,
// mounts or namespaces, and wraps that call's exitHandler. The process counts as
// isolated at once, because its child can stop before the call returns.
func (v *mountView) isolate(onExit exitHandler) exitHandler {
	v.isolated = true
	return func(result int64) {
		v.run.generation++
		onExit(result)
	}
}

// translate returns the path that the run's mount namespace has for a local path,
// so that a bind mount cannot disguise a file. A file that is not visible in the
// run's namespace keeps its local path.
func (v *mountView) translate(root threadRoot, local string) string {
	// The file may not exist, but its nearest existing ancestor is on the same mount.
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_STATX_DONT_SYNC
	var st unix.Statx_t
	for at := local; unix.Statx(unix.AT_FDCWD, root.tracerPath(at), flags, unix.STATX_MNT_ID, &st) != nil; at = path.Dir(at) {
		if at == "/" {
			return local
		}
	}
	v.run.table.refresh("/proc/self/mountinfo", v.run.generation)
	if v.run.table.byID[st.Mnt_id] != nil {
		return local
	}
	v.table.refresh(root.procDir+"mountinfo", v.run.generation)
	inner := v.table.byID[st.Mnt_id]
	if inner == nil {
		return local
	}
	onDevice, ok := rebase(local, path.Join(root.chroot, inner.Mountpoint), inner.Root)
	if !ok {
		return local
	}
	// Prefer a mount that gives the same path, and otherwise take the first.
	found := local
	for _, m := range v.run.table.list {
		if m.Major != inner.Major || m.Minor != inner.Minor {
			continue
		}
		if outer, ok := rebase(onDevice, m.Root, m.Mountpoint); ok && outer == local {
			return local
		} else if ok && found == local {
			found = outer
		}
	}
	return found
}

// rebase replaces the directory from with to, at the start of p.
func rebase(p, from, to string) (string, bool) {
	rel, ok := glob.Under(from, p)
	return path.Join(to, rel), ok
}
