//go:build linux

package caller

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
	generation int // RunMounts.generation when it was read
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

// RunMounts is the mount table of the namespace in which the run started, which
// is also this process's. The zero value is ready to use.
type RunMounts struct {
	table      mountTable
	generation int // counts the run's calls that may have changed any mount table
	root       unix.Statx_t
}

// Invalidate drops the cached mount tables, after a call that may have changed any of them.
func (m *RunMounts) Invalidate() { m.generation++ }

// Inspect returns a Thread for one system call, and finds out whether it is isolated. It is
// for a caller that does not see the run's changes to mounts and namespaces.
func (m *RunMounts) Inspect(tid int) Thread {
	m.Invalidate()
	t := NewThread(tid, &MountView{Run: m})
	// Each mount namespace has mounts of its own, even for the same file systems.
	theirs, ok := statMount(t.ProcDir + "root/")
	t.Mounts.Isolated = !ok || theirs.Mask&unix.STATX_MNT_ID == 0 || !m.isOwnRoot(&theirs)
	return t
}

// isOwnRoot reports whether a thread's root directory is this process's. That changes only
// by pivot_root, which changes the thread's too, so it is read again only if they differ.
func (m *RunMounts) isOwnRoot(root *unix.Statx_t) bool {
	same := func() bool { return root.Mnt_id == m.root.Mnt_id && root.Ino == m.root.Ino }
	if !same() {
		m.root, _ = statMount("/")
	}
	return same()
}

func statMount(path string) (st unix.Statx_t, ok bool) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_STATX_DONT_SYNC
	err := unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_MNT_ID|unix.STATX_INO, &st)
	return st, err == nil
}

// A MountView relates one process's mounts to the run's.
type MountView struct {
	Run *RunMounts
	// Isolated is set if the process's root directory, mount namespace or pid
	// namespace may differ from this process's.
	Isolated bool
	table    mountTable
}

// translate returns the path that the run's mount namespace has for a local path,
// so that a bind mount cannot disguise a file. A file that is not visible in the
// run's namespace keeps its local path.
func (v *MountView) translate(root threadRoot, local string) (translated string, visible bool) {
	// The file may not exist, but its nearest existing ancestor is on the same mount.
	at := local
	st, ok := statMount(root.ownPath(at))
	for ; !ok; st, ok = statMount(root.ownPath(at)) {
		if at == "/" {
			return local, false
		}
		at = path.Dir(at)
	}
	// Sandboxes mount most things at their usual paths, and then no table is needed.
	if outer, ok := statMount(at); ok && outer.Ino == st.Ino && outer.Dev_major == st.Dev_major && outer.Dev_minor == st.Dev_minor {
		return local, true
	}
	v.Run.table.refresh("/proc/self/mountinfo", v.Run.generation)
	if v.Run.table.byID[st.Mnt_id] != nil {
		return local, true
	}
	v.table.refresh(root.procDir+"mountinfo", v.Run.generation)
	inner := v.table.byID[st.Mnt_id]
	if inner == nil {
		return local, false
	}
	onDevice, ok := rebase(local, path.Join(root.chroot, inner.Mountpoint), inner.Root)
	if !ok {
		return local, false
	}
	// Prefer a mount that gives the same path, and otherwise take the first.
	translated = local
	for _, m := range v.Run.table.list {
		if m.Major != inner.Major || m.Minor != inner.Minor {
			continue
		}
		if outer, ok := rebase(onDevice, m.Root, m.Mountpoint); ok && outer == local {
			return local, true
		} else if ok && !visible {
			translated, visible = outer, true
		}
	}
	return translated, visible
}

// rebase replaces the directory from with to, at the start of p.
func rebase(p, from, to string) (string, bool) {
	rel, ok := glob.Under(from, p)
	return path.Join(to, rel), ok
}
