//go:build linux

package ebpf

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// maxSteps bounds the lookups that one name can cause.
const maxSteps = 256

// resolveCached is RESOLVE_CACHED: the lookup fails if the dentry cache cannot
// answer it.
const resolveCached = 0x20

// localFileSystems are those on which symbolic links are read. Any other could
// block the recorder or, like /proc, give it a different answer from the caller's.
var localFileSystems = []string{
	"bcachefs", "btrfs", "devtmpfs", "erofs", "ext2", "ext3", "ext4", "f2fs",
	"overlay", "ramfs", "rootfs", "squashfs", "tmpfs", "xfs", "zfs",
}

// A lookup is a path that a process looked up a moment ago.
type lookup struct {
	name   string
	follow bool // a symbolic link in the last component is followed too
	uid    uint32
	time   event.MonoTime
}

// resolve joins a name to a directory, following the symbolic links that have not
// changed since the call. From the first component that it cannot check, it joins
// the rest as text.
func (pr *pathResolver) resolve(dir string, l lookup) string {
	joined := dir + "/" + l.name
	if sensor.FollowsNoLink(l.name, l.follow) || !pr.hasLink(joined, l.follow) {
		return path.Clean(joined)
	}
	callTime := wallTime(l.time)
	// Walk from the root, to check that the caller may enter every directory on
	// the way.
	dir, rest := "/", strings.Trim(joined, "/")
	for links, steps := 0, 0; rest != "" && links <= sensor.MaxSymlinks && steps < maxSteps; steps++ {
		first, after, _ := strings.Cut(rest, "/")
		if after == "" && !l.follow {
			break
		}
		next := path.Join(dir, first)
		text, ok := pr.inspectComponent(next, l.uid, callTime)
		switch {
		case !ok:
			return path.Join(dir, rest)
		case text == "":
			dir, rest = next, after
			continue
		case path.IsAbs(text):
			dir = "/"
		}
		rest = strings.Trim(text+"/"+after, "/")
		links++
	}
	return path.Join(dir, rest)
}

// openCached opens name with O_PATH inside the run's root. It follows no symbolic
// link, and does no I/O. A mount or a rename anywhere on the machine can make one such
// lookup fail with EAGAIN, so it tries a few times.
func (pr *pathResolver) openCached(name string, flags uint64) (fd int, err error) {
	how := unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC | flags,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS | resolveCached,
	}
	for range 4 {
		if fd, err = unix.Openat2(int(pr.root.Fd()), name, &how); !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return fd, err
}

// wallTime converts t to the clock of file times. It reads both clocks again if it
// was preempted between them.
func wallTime(t event.MonoTime) time.Time {
	for {
		before, now := event.Monotonic(), time.Now()
		if event.Monotonic().Sub(before) < time.Millisecond {
			return now.Add(t.Sub(before))
		}
	}
}

// hasLink reports whether name contains a symbolic link. Most do not, and this
// takes one call.
func (pr *pathResolver) hasLink(name string, follow bool) bool {
	var flags uint64
	if !follow {
		flags = unix.O_NOFOLLOW
	}
	fd, err := pr.openCached(name, flags)
	if err == nil {
		unix.Close(fd)
	}
	return errors.Is(err, unix.ELOOP)
}

// inspectComponent returns the target of a symbolic link, or "" for a directory
// that uid may enter. ok is false for a directory that is closed to uid, so that
// the recorder's privileges reveal nothing that the caller could not see.
func (pr *pathResolver) inspectComponent(name string, uid uint32, callTime time.Time) (text string, ok bool) {
	fd, err := pr.openCached(name, unix.O_NOFOLLOW)
	if err != nil {
		return "", false
	}
	defer unix.Close(fd)
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, &st) != nil {
		return "", false
	}
	if st.Mode&unix.S_IFMT != unix.S_IFLNK {
		return "", uid == 0 || uid == st.Uid || st.Mode&unix.S_IXOTH != 0 && st.Mode&unix.S_IXGRP != 0
	}
	if !pr.isLocalMount(st.Mnt_id) || time.Unix(st.Ctime.Sec, int64(st.Ctime.Nsec)).After(callTime) {
		return "", false
	}
	buf := make([]byte, sensor.MaxPath)
	n, err := unix.Readlinkat(fd, "", buf)
	return string(buf[:max(n, 0)]), err == nil && n > 0
}

func (pr *pathResolver) isLocalMount(id uint64) bool {
	for refreshed := false; ; refreshed = true {
		if i := slices.IndexFunc(pr.mounts, func(m *mountinfo.Info) bool { return uint64(m.ID) == id }); i >= 0 {
			return slices.Contains(localFileSystems, pr.mounts[i].FSType)
		}
		if refreshed || !pr.refreshMounts() {
			return false
		}
	}
}
