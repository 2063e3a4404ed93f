//go:build linux

package ebpf

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

const (
	maxLinks = 40  // as many as the kernel follows in one path
	maxSteps = 256 // bounds the work that one name can cause
)

// resolveCached is RESOLVE_CACHED: fail rather than ask the file system.
const resolveCached = 0x20

// localFileSystems are those whose links are read. Any other could keep the
// recorder waiting, or, like /proc, answer it differently than the caller.
var localFileSystems = []string{
	"bcachefs", "btrfs", "devtmpfs", "erofs", "ext2", "ext3", "ext4", "f2fs",
	"overlay", "ramfs", "rootfs", "squashfs", "tmpfs", "xfs", "zfs",
}

// A lookup is a name as one process used it, a moment ago.
type lookup struct {
	name   string
	follow bool // a link in the last place is followed too
	uid    uint32
	time   event.MonoTime
}

// resolve joins a name to a directory, through the symbolic links that are still
// as the caller found them. Where it cannot tell, it goes by the text.
func (v *view) resolve(dir string, l lookup) string {
	whole := dir + "/" + l.name
	if !v.hasLink(whole, l.follow) {
		return path.Clean(whole)
	}
	then := time.Now().Add(l.time.Sub(event.Monotonic()))
	// Walking from the top checks the caller's right to every directory on the way.
	dir, rest := "/", strings.Trim(whole, "/")
	for links, steps := 0, 0; rest != "" && links <= maxLinks && steps < maxSteps; steps++ {
		first, after, _ := strings.Cut(rest, "/")
		if after == "" && !l.follow {
			break
		}
		next := path.Join(dir, first)
		text, ok := v.step(next, l.uid, then)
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

func (v *view) peek(name string, flags uint64) (int, error) {
	return unix.Openat2(int(v.root.Fd()), name, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC | flags,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS | resolveCached,
	})
}

// hasLink settles the common case, a path with no link in it, in one call.
func (v *view) hasLink(name string, follow bool) bool {
	var flags uint64
	if !follow {
		flags = unix.O_NOFOLLOW
	}
	fd, err := v.peek(name, flags)
	if err == nil {
		unix.Close(fd)
	}
	return errors.Is(err, unix.ELOOP)
}

// step returns the text of a link, or "" for a directory that may be entered. The
// recorder lends its rights to nobody, so it enters none that is closed to uid.
func (v *view) step(name string, uid uint32, then time.Time) (text string, ok bool) {
	fd, err := v.peek(name, unix.O_NOFOLLOW)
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
	if !v.isLocal(st.Mnt_id) || time.Unix(st.Ctime.Sec, int64(st.Ctime.Nsec)).After(then) {
		return "", false
	}
	buf := make([]byte, sensor.MaxPath)
	n, err := unix.Readlinkat(fd, "", buf)
	return string(buf[:max(n, 0)]), err == nil && n > 0
}

func (v *view) isLocal(id uint64) bool {
	for fresh := false; ; fresh = true {
		if i := slices.IndexFunc(v.mounts, func(m mount) bool { return m.id == id }); i >= 0 {
			return slices.Contains(localFileSystems, v.mounts[i].fsType)
		}
		if fresh || !v.refresh() {
			return false
		}
	}
}
