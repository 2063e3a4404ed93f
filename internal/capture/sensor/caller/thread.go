//go:build linux

package caller

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

// A Thread is the thread that made a system call. Its methods that read memory return no
// errors: they return as much as could be read.
type Thread struct {
	TID     int
	ProcDir string // "/proc/TID/"
	Mounts  *MountView
	// OnDenied, if set, is called when the kernel denies access to the thread's memory or descriptors.
	OnDenied func()
	// AsRoot, if set, runs a function with the rights to read the descriptors of any process. It is
	// for a caller that looks up paths with fewer rights than it has.
	AsRoot func(func())
}

// NewThread returns the Thread with an id in this process's pid namespace.
func NewThread(tid int, mounts *MountView) Thread {
	return Thread{TID: tid, ProcDir: "/proc/" + strconv.Itoa(tid) + "/", Mounts: mounts}
}

func (t *Thread) denied() {
	if t.OnDenied != nil {
		t.OnDenied()
	}
}

// Readv fills buf from the given ranges of memory, and returns the part that was filled.
func (t *Thread) Readv(buf []byte, from ...unix.RemoteIovec) []byte {
	if len(buf) == 0 || len(from) == 0 {
		return nil
	}
	n, err := unix.ProcessVMReadv(t.TID, []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}, from, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		t.denied()
	}
	return buf[:max(n, 0)]
}

// Read reads up to size bytes of memory.
func (t *Thread) Read(addr uint64, size int) []byte {
	return t.Readv(make([]byte, size), unix.RemoteIovec{Base: uintptr(addr), Len: size})
}

// Uint32 reads a 32-bit integer, or returns 0.
func (t *Thread) Uint32(addr uint64) uint32 {
	var word [4]byte
	t.Readv(word[:], unix.RemoteIovec{Base: uintptr(addr), Len: len(word)})
	return binary.LittleEndian.Uint32(word[:])
}

// CString reads a NUL-terminated string, or its first limit bytes. Most strings
// are short, so the first read is small.
func (t *Thread) CString(addr uint64, limit int) string {
	var text []byte
	for size := 256; addr != 0 && len(text) < limit; size *= 4 {
		piece := t.Read(addr+uint64(len(text)), min(size, limit-len(text)))
		before, _, ended := bytes.Cut(piece, []byte{0})
		if ended && text == nil {
			return string(before)
		}
		if text = append(text, before...); ended || len(piece) == 0 {
			break
		}
	}
	return string(text)
}

// FDLink returns the link in /proc for one of the thread's descriptors, or for its
// working directory if fd is AT_FDCWD.
func (t *Thread) FDLink(fd int) string {
	if fd == unix.AT_FDCWD {
		return t.ProcDir + "cwd"
	}
	return t.ProcDir + "fd/" + strconv.Itoa(fd)
}

// deletedSuffix is what /proc appends to the path of a file that has been unlinked.
const deletedSuffix = " (deleted)"

// ReadLink reads a symbolic link. For a link in /proc, it fails if the path is
// longer than PATH_MAX.
func ReadLink(path string) (string, error) {
	var buf [sensor.MaxPath]byte
	n, err := unix.Readlink(path, buf[:])
	return string(buf[:max(n, 0)]), err
}

// ReadProcLink returns the path of the file behind a link in /proc. It removes
// the suffix " (deleted)", unless that is really part of the file's name.
func ReadProcLink(link string) (string, error) {
	target, err := ReadLink(link)
	if before, marked := strings.CutSuffix(target, deletedSuffix); marked {
		var st unix.Stat_t
		if unix.Stat(link, &st) == nil && st.Nlink == 0 {
			return before, nil
		}
	}
	return target, err
}
