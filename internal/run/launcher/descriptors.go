//go:build linux

package launcher

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// Descriptors describes what a command inherits, for its start event: the standard streams
// that are files, and all of extra, which is in the form of exec.Cmd.ExtraFiles.
func Descriptors(extra []*os.File) (list []event.Descriptor) {
	for fd := range 3 + len(extra) {
		if fd >= 3 && extra[fd-3] == nil {
			continue
		}
		target, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || target == "" || fd < 3 && !isStorage(fd, target) {
			continue
		}
		access := map[int]string{unix.O_RDONLY: "read", unix.O_WRONLY: "write", unix.O_RDWR: "read-write"}[flags&unix.O_ACCMODE]
		list = append(list, event.Descriptor{FD: fd, Target: event.Escape(target), Access: access})
	}
	return list
}

// isStorage reports whether a descriptor has a path, and is no terminal or /dev/null.
func isStorage(fd int, target string) bool {
	var stat unix.Stat_t
	return strings.HasPrefix(target, "/") && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFCHR
}
