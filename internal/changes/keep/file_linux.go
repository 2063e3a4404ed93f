package keep

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const noFD = descriptor(-1)

// A descriptor is an open file. An os.File would cost two more system calls for each.
type descriptor int

func (d descriptor) Fd() uintptr { return uintptr(d) }

func (d descriptor) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		switch got, err := unix.Pread(int(d), p[n:], offset+int64(n)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		default:
			n += got
		}
	}
	return n, nil
}

func (d descriptor) close() {
	if d != noFD {
		unix.Close(int(d))
	}
}

// closeWithin closes a remote file, which may wait for its server. The close must come before the
// held call: NFS and FUSE only rename a deleted file that is open, and its directory's removal fails.
func (d descriptor) closeWithin(timeout time.Duration) {
	closed := make(chan struct{})
	go func() {
		d.close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(timeout):
	}
}

// A file is what is at a path, which may be nothing.
type file struct {
	snapshot
	path  string
	err   error // the state is not known
	mount *mount

	mode    uint32
	mountID uint64
	owned   bool // by the user

	// pathFD has O_PATH, so opening it has no effect on a FIFO or a device. fd is for
	// reading, and is opened through pathFD when it is needed.
	pathFD, fd descriptor
}

// nothingAt returns the file for a path that is known not to exist.
func (fs *fileSystem) nothingAt(path string) *file {
	return &file{path: path, mount: fs.mounts.find(path), pathFD: noFD, fd: noFD}
}

// open finds what is at path, and follows no symbolic link. The caller closes the file.
func (fs *fileSystem) open(path string) *file {
	f := fs.nothingAt(path)
	if f.mount.kernel {
		f.err = unix.EACCES
	} else {
		f.err = fs.access(f, 0, fs.lookUp)
	}
	return f
}

// stat is like open, but returns a file that is closed.
func (fs *fileSystem) stat(path string) *file {
	f := fs.open(path)
	f.close()
	return f
}

func (f *file) close() {
	if f.mount.remote && f.fd != noFD {
		f.fd.closeWithin(remoteTimeout)
	} else {
		f.fd.close()
	}
	f.pathFD.close()
	f.pathFD, f.fd = noFD, noFD
}

const pathFlags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC

func (fs *fileSystem) lookUp(f *file) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, f.path, &unix.OpenHow{Flags: pathFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil && !isAbsent(err) {
		fd, err = fs.openByNames(f)
	}
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	f.pathFD = descriptor(fd)
	var st unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, StatxMask, &st); err != nil {
		return err
	}
	f.FileState, f.id = StateOf(&st), fileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}
	f.mode, f.mountID, f.owned = uint32(st.Mode), st.Mnt_id, st.Uid == fs.uid
	if !f.isDir() {
		f.names = int(st.Nlink)
	}
	if !f.owned || st.Gid != fs.gid {
		f.Owner = fmt.Sprintf("%d:%d", st.Uid, st.Gid)
	}
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fd, "", target)
		if err != nil {
			return err
		}
		f.PointsTo = string(target[:n])
	}
	return nil
}

// sizeAndTime returns those that the file has now.
func (f *file) sizeAndTime() (size, mtime int64, err error) {
	var st unix.Stat_t
	err = unix.Fstat(int(f.pathFD), &st)
	return st.Size, st.Mtim.Nano(), err
}

// refresh reads f's size and time again. Once f is known to have no writer, they are final.
func (fs *fileSystem) refresh(f *file) {
	f.err = fs.access(f, 0, func(f *file) (err error) {
		f.Size, f.MTime, err = f.sizeAndTime()
		return err
	})
}

// isAbsent reports whether err says that nothing is at a path. ELOOP means that a directory
// on the way has become a symbolic link.
func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// openByNames opens a path one name at a time. That works without openat2, beyond PATH_MAX,
// and through the user's own directories that lack search permission.
func (fs *fileSystem) openByNames(f *file) (fd int, err error) {
	if fd, err = unix.Open("/", pathFlags, 0); err != nil {
		return -1, err
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(f.path, "/"), "/") {
		dir := fd
		fd, err = fs.openDespiteMode(f.mount, dir, unix.S_IXUSR, func() (int, error) { return unix.Openat(dir, name, pathFlags, 0) })
		unix.Close(dir)
		if err != nil {
			return -1, err
		}
	}
	return fd, nil
}

// openDespiteMode calls open. If the mode of a file of the user's own forbids that, it adds
// a permission to the file for as long as open takes: a process can delete or move what it
// cannot read.
func (fs *fileSystem) openDespiteMode(m *mount, pathFD int, permission uint32, open func() (int, error)) (int, error) {
	fd, err := open()
	if !errors.Is(err, unix.EACCES) || m.remote {
		return fd, err
	}
	fs.awaitChmods()
	fs.becomeUser()
	var st unix.Stat_t
	name := strconv.Itoa(pathFD)
	// chmod clears the setgid bit of a file that belongs to another group.
	if unix.Fstat(pathFD, &st) != nil || st.Uid != fs.uid || st.Mode&unix.S_ISGID != 0 && st.Gid != fs.gid {
		return fd, err
	}
	if mode := st.Mode & 0o7777; mode&permission == 0 && unix.Fchmodat(fs.ownFDs, name, mode|permission, 0) == nil {
		defer func() { _ = unix.Fchmodat(fs.ownFDs, name, mode, 0) }() // it has just worked
	}
	return open()
}

// openForReading opens a regular file or a directory. Only a file's owner can keep a read
// from updating its access time.
func (fs *fileSystem) openForReading(f *file) error {
	if f.fd != noFD {
		return nil
	}
	return fs.access(f, 0, func(f *file) error {
		flags := unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC // O_NONBLOCK: do not wait for a lease's holder
		if f.owned || fs.uid == 0 {
			flags |= unix.O_NOATIME
		}
		fd, err := fs.openDespiteMode(f.mount, int(f.pathFD), unix.S_IRUSR, func() (int, error) {
			fd, err := unix.Openat(fs.ownFDs, strconv.Itoa(int(f.pathFD)), flags, 0)
			if errors.Is(err, unix.EPERM) { // root without CAP_FOWNER
				return unix.Openat(fs.ownFDs, strconv.Itoa(int(f.pathFD)), flags&^unix.O_NOATIME, 0)
			}
			return fd, err
		})
		if err == nil {
			f.fd = descriptor(fd)
		}
		return err
	})
}

// An answer is the result of a test that cannot always be made.
type answer int

const (
	unknown answer = iota
	no
	yes
)

// hasWriter says whether any process has a regular file open for writing, or mapped through
// such a descriptor: only then does the kernel refuse a read lease. An open with O_NONBLOCK
// would fail during the lease, so none of the run's opens of f may be in flight.
func (fs *fileSystem) hasWriter(f *file) answer {
	if f.mount.noLeases || fs.openForReading(f) != nil {
		return unknown
	}
	fs.becomeUser()
	switch _, err := unix.FcntlInt(f.fd.Fd(), unix.F_SETLEASE, unix.F_RDLCK); {
	case errors.Is(err, unix.EAGAIN):
		return yes
	case err != nil:
		return unknown
	}
	_, _ = unix.FcntlInt(f.fd.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	return no
}

// A dirEntry is a name in a directory.
type dirEntry struct {
	name     string
	ino      uint64
	maybeDir bool
}

// list returns the entries of a directory, and stops once it has limit of them.
func (fs *fileSystem) list(dir *file, limit int) ([]dirEntry, error) {
	if err := fs.openForReading(dir); err != nil {
		return nil, err
	}
	entries := new([]dirEntry) // read only if the step finishes
	err := fs.access(dir, 0, func(dir *file) error {
		if _, err := unix.Seek(int(dir.fd), 0, io.SeekStart); err != nil {
			return err
		}
		for buffer := make([]byte, 8<<10); len(*entries) < limit; {
			n, err := unix.Getdents(int(dir.fd), buffer)
			if n <= 0 {
				return err
			}
			*entries = appendEntries(*entries, buffer[:n])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return *entries, nil
}

// appendEntries decodes what getdents64 wrote. Package os hides the inode numbers.
func appendEntries(entries []dirEntry, records []byte) []dirEntry {
	var layout unix.Dirent
	for len(records) > 0 {
		size := binary.NativeEndian.Uint16(records[unsafe.Offsetof(layout.Reclen):])
		name, _, _ := bytes.Cut(records[unsafe.Offsetof(layout.Name):size], []byte{0})
		if kind := records[unsafe.Offsetof(layout.Type)]; string(name) != "." && string(name) != ".." {
			entries = append(entries, dirEntry{string(name), binary.NativeEndian.Uint64(records), kind == unix.DT_DIR || kind == unix.DT_UNKNOWN})
		}
		records = records[size:]
	}
	return entries
}
