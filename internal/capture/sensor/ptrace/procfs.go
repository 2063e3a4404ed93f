//go:build linux

package ptrace

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// deletedSuffix is what /proc appends to the path of a file that has been unlinked.
const deletedSuffix = " (deleted)"

// fdLink returns the link in /proc for one of the thread's descriptors, or for its
// working directory if fd is AT_FDCWD.
func (t *tracee) fdLink(fd int) string {
	if fd == unix.AT_FDCWD {
		return t.procDir + "cwd"
	}
	return t.procDir + "fd/" + strconv.Itoa(fd)
}

// readLink reads a symbolic link. For a link in /proc, it fails if the path is
// longer than PATH_MAX.
func readLink(path string) (string, error) {
	var buf [sensor.MaxPath]byte
	n, err := unix.Readlink(path, buf[:])
	return string(buf[:max(n, 0)]), err
}

// readProcLink returns the path of the file behind a link in /proc. It removes
// deletedSuffix, unless that is really part of the file's name.
func readProcLink(link string) (string, error) {
	target, err := readLink(link)
	if before, marked := strings.CutSuffix(target, deletedSuffix); marked {
		var st unix.Stat_t
		if unix.Stat(link, &st) == nil && st.Nlink == 0 {
			return before, nil
		}
	}
	return target, err
}

// isFileSystemPath reports whether the target of a link in /proc is a path in the
// file system, as opposed to a pipe, a socket or a memfd.
func isFileSystemPath(p string) bool { return path.IsAbs(p) && !strings.HasPrefix(p, "/memfd:") }

// procField returns the value of a "Name: value" line in /proc/TID/FILE, or "".
func procField(tid int, file, name string) string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/" + file) // the thread may have exited
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
