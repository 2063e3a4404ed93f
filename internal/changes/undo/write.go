//go:build linux

package undo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// setOwner gives a new file the owner that s has, as far as this user may. It reports
// whether the file has that owner.
func setOwner(dir int, name string, s *state) bool {
	if s.Owner == "" {
		return true
	}
	var uid, gid int
	if _, err := fmt.Sscanf(s.Owner, "%d:%d", &uid, &gid); err != nil {
		return false
	}
	const flags = unix.AT_EMPTY_PATH | unix.AT_SYMLINK_NOFOLLOW
	if unix.Fchownat(dir, name, uid, gid, flags) == nil {
		return true
	}
	_ = unix.Fchownat(dir, name, -1, gid, flags) // the user may at least be in the group
	return false
}

// copyAttributes copies the extended attributes of a file to the new one that will replace
// it, as far as it may. A capability is left out, since it was given to another content. So is
// the access control list unless the modes are the same, since it would set the old mode.
func copyAttributes(dir int, from, to string, sameMode bool) {
	from, to = procPath(dir)+"/"+from, procPath(dir)+"/"+to
	if n, err := unix.Llistxattr(from, nil); err != nil || n == 0 {
		return
	}
	const maxSize = 64 << 10 // the kernel's limit, for the list and for a value
	names, value := make([]byte, maxSize), make([]byte, maxSize)
	n, _ := unix.Llistxattr(from, names)
	for name := range strings.SplitSeq(string(names[:max(n, 0)]), "\x00") {
		wanted := strings.HasPrefix(name, "user.") || name == "security.selinux" || name == "system.posix_acl_access" && sameMode
		if n, err := unix.Lgetxattr(from, name, value); err == nil && wanted {
			_ = unix.Lsetxattr(to, name, value[:n], 0)
		}
	}
}

// renameToFreeName renames a file, and fails if the new name is in use.
func renameToFreeName(fromDir int, from string, toDir int, to string) error {
	err := unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // the file system lacks the flag, as NFS does
		if err = unix.EEXIST; errors.Is(unix.Fstatat(toDir, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW), fs.ErrNotExist) {
			err = unix.Renameat(fromDir, from, toDir, to)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return errChanged
	}
	return err
}

// between calls f with the directories and names of two paths.
func (c *cursor) between(from, to string, f func(fromDir int, from string, toDir int, to string) error) error {
	other := c.cursor()
	defer other.close()
	return c.in(from, func(fromDir int, fromName string) error {
		return other.in(to, func(toDir int, toName string) error { return f(fromDir, fromName, toDir, toName) })
	})
}

func (c *cursor) rename(from, to string) error {
	c.change()
	return c.between(from, to, renameToFreeName)
}

// A descriptor is written without the system calls that package os adds to each open file.
type descriptor int

func (d descriptor) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := unix.Write(int(d), p[written:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return written, err
		}
		written += max(n, 0)
	}
	return written, nil
}

// A prefixMatcher fails unless file's content is the start of what is written to it.
type prefixMatcher struct {
	file   io.Reader
	buffer []byte
}

func (m *prefixMatcher) Write(p []byte) (int, error) {
	m.buffer = slices.Grow(m.buffer[:0], len(p))[:len(p)]
	n, err := io.ReadFull(m.file, m.buffer)
	if !bytes.Equal(m.buffer[:n], p[:n]) || err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, errChanged
	}
	return len(p), nil
}
