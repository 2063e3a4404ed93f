//go:build linux

package undo

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/glob"
)

type state = event.FileState

func isFile(s *state) bool { return s.FileType == event.RegularFile }

func isDir(s *state) bool { return s.FileType == event.Directory }

func permOf(s *state) uint32 {
	bits, _ := strconv.ParseUint(s.Perm, 8, 12) // a state without Perm has no bits
	return uint32(bits)
}

// A tree is the file system as undo reaches it. Where the mode of the user's own file or
// directory denies access, the tree widens the mode until setModes. It notes each such mode
// in a file first, so that the next undo can put it back if this one is killed.
type tree struct {
	uid, gid int
	notes    string // the file of notes
	// beforeChange, if set, is called before each change to the file system.
	beforeChange func()

	mu    sync.Mutex
	modes map[string]savedMode // what setModes will set
}

type savedMode struct {
	Path, Inode, Perm string
}

// ownerAccess returns the permission bits that undo needs on a file or directory.
func ownerAccess(s *state) uint32 {
	if isDir(s) {
		return 0o700
	}
	return 0o600
}

// openTree returns a tree, after restoring the modes that a killed undo left wide. Without
// a file for its notes, it widens none.
func openTree(notes string) *tree {
	t := &tree{uid: os.Geteuid(), gid: os.Getegid(), notes: notes, modes: map[string]savedMode{}}
	f, err := journal.OpenRegular(notes, os.O_RDONLY|unix.O_NOFOLLOW)
	if err != nil {
		return t
	}
	defer f.Close()
	if s, err := t.stateAt(int(f.Fd()), ""); err != nil || !t.owns(&s) {
		return t
	}
	c := t.cursor()
	defer c.close()
	for decoder := json.NewDecoder(f); ; {
		var saved savedMode
		if decoder.Decode(&saved) != nil { // the last note may be torn, and then it had no effect
			break
		}
		// A mode that is not the widened one was set by the user since.
		if now, err := c.stat(saved.Path); err == nil && permOf(&now) == permOf(&state{Perm: saved.Perm})|ownerAccess(&now) {
			t.modes[saved.Path] = saved
		}
	}
	t.setModes()
	return t
}

// change is called before each change to the file system.
func (t *tree) change() {
	if t.beforeChange != nil {
		t.beforeChange()
	}
}

// setModeLater makes setModes give a directory a mode.
func (t *tree) setModeLater(name, inode, perm string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.modes[name] = savedMode{name, inode, perm}
}

// setModes restores the modes that were widened and sets those of setModeLater, children
// before their parents. It returns the errors by path. No cursor may be in use meanwhile.
func (t *tree) setModes() map[string]error {
	failed := map[string]error{}
	for len(t.modes) > 0 { // reaching a path may widen its parents again
		c := t.cursor()
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(t.modes))) {
			saved := t.modes[name]
			if err := c.chmod(name, saved.Inode, permOf(&state{Perm: saved.Perm})); err != nil {
				failed[name] = err
			}
			delete(t.modes, name)
		}
		c.close()
	}
	t.change()
	_ = os.Remove(t.notes) // there may be none
	return failed
}

// widen gives the owner access to the open file or directory fd, which is at name. It
// reports whether access is worth another try.
func (t *tree) widen(fd int, name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, err := t.stateAt(fd, "")
	if err != nil || !t.owns(&now) || !isFile(&now) && !isDir(&now) {
		return false
	}
	wide := permOf(&now) | ownerAccess(&now)
	if wide == permOf(&now) {
		return true // another goroutine may just have done it
	}
	saved := savedMode{name, now.Inode, now.Perm}
	f, err := journal.OpenRegular(t.notes, os.O_WRONLY|os.O_CREATE|os.O_APPEND|unix.O_NOFOLLOW)
	if err != nil || errors.Join(json.NewEncoder(f).Encode(saved), f.Close()) != nil {
		return false
	}
	if _, ok := t.modes[name]; !ok {
		t.modes[name] = saved
	}
	t.change()
	return unix.Chmod(procPath(fd), wide) == nil
}

func (t *tree) owns(s *state) bool {
	return s.Owner == "" || strings.HasPrefix(s.Owner, strconv.Itoa(t.uid)+":")
}

// stateAt returns the state of a directory's entry without its hash, or of fd itself if
// name is empty.
func (t *tree) stateAt(fd int, name string) (state, error) {
	var st unix.Statx_t
	if err := unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, keep.StatxMask, &st); err != nil {
		return state{}, err
	}
	s := keep.StateOf(&st)
	if int(st.Uid) != t.uid || int(st.Gid) != t.gid {
		s.Owner = strconv.Itoa(int(st.Uid)) + ":" + strconv.Itoa(int(st.Gid))
	}
	if s.FileType == event.SymbolicLink {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fd, name, target)
		if err != nil {
			return state{}, err
		}
		s.PointsTo = event.Escape(string(target[:n]))
	}
	return s, nil
}

// procPath returns a path that reaches the file of a descriptor, even one opened with O_PATH.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// each calls f for each index below n, on several goroutines. Neighbouring indexes get the
// same cursor, since sorted paths share their directories.
func (t *tree) each(n int, f func(c *cursor, i int)) {
	const chunk = 512
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8, (n+chunk-1)/chunk) {
		workers.Go(func() {
			c := t.cursor()
			defer c.close()
			for start := int(next.Add(chunk)) - chunk; start < n; start = int(next.Add(chunk)) - chunk {
				for i := start; i < min(start+chunk, n); i++ {
					f(c, i)
				}
			}
		})
	}
	workers.Wait()
}

// A cursor opens a path one component at a time, and follows no symbolic link in any. It
// keeps the directories of the last path open. It is not safe for concurrent use.
type cursor struct {
	*tree
	dirs []openDir // each is the parent of the next
}

type openDir struct {
	path string
	fd   int
}

func (t *tree) cursor() *cursor { return &cursor{tree: t} }

func (c *cursor) close() { c.leave("") }

// leave closes the directories that are not dir or above it.
func (c *cursor) leave(dir string) {
	for n := len(c.dirs); n > 0 && !glob.Within(dir, c.dirs[n-1].path); n-- {
		unix.Close(c.dirs[n-1].fd)
		c.dirs = c.dirs[:n-1]
	}
}

// dir returns a descriptor of a directory, which is valid until the cursor moves elsewhere.
func (c *cursor) dir(dir string) (fd int, err error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if c.leave(dir); len(c.dirs) > 0 && c.dirs[len(c.dirs)-1].path == dir {
		return c.dirs[len(c.dirs)-1].fd, nil
	}
	if dir == "/" {
		fd, err = unix.Open("/", flags, 0)
	} else {
		err = c.in(dir, func(parent int, name string) (err error) {
			fd, err = unix.Openat(parent, name, flags, 0)
			return err
		})
	}
	if err == nil {
		c.dirs = append(c.dirs, openDir{dir, fd})
	}
	return fd, err
}

var errBadPath = errors.New("the record does not give it a plain, absolute path")

// in calls f with the directory that holds a path, and the path's name in it. If access is
// denied, it widens the directory's mode and calls f again.
func (c *cursor) in(full string, f func(dir int, name string) error) error {
	slash := strings.LastIndexByte(full, '/')
	parent, name := full[:max(slash, 0)], event.Unescape(full[slash+1:])
	if slash == 0 {
		parent = "/"
	}
	if !path.IsAbs(full) || name == "" || name == "." || name == ".." {
		return errBadPath
	}
	dir, err := c.dir(parent)
	if err != nil {
		return err
	}
	if err = f(dir, name); errors.Is(err, unix.EACCES) && c.widen(dir, parent) {
		err = f(dir, name)
	}
	return err
}

// stat returns what is at a path, without its hash. Nothing is at a path below a symbolic link.
func (c *cursor) stat(full string) (s state, err error) {
	err = c.in(full, func(dir int, name string) (err error) {
		s, err = c.stateAt(dir, name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return state{}, nil
	}
	if isDir(&s) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if saved, ok := c.modes[full]; ok && saved.Inode == s.Inode {
			s.Perm = saved.Perm
		}
	}
	return s, err
}

// linkThatHides returns the symbolic link among a path's parents, if the path exists for a
// program that follows it.
func (c *cursor) linkThatHides(full string) string {
	if _, err := os.Lstat(event.Unescape(full)); err != nil {
		return ""
	}
	for dir := path.Dir(full); len(dir) > 1; dir = path.Dir(dir) {
		if s, _ := c.stat(dir); s.FileType == event.SymbolicLink {
			return dir
		}
	}
	return ""
}

// A mount is the part of the tree within which a file can be renamed. The subvolumes of btrfs
// share an id, and differ in their devices.
type mount struct{ id, device uint64 }

// mountOf returns the mount of the nearest existing directory above a path.
func (c *cursor) mountOf(full string) mount {
	var st unix.Statx_t
	for dir := full; len(dir) > 1; {
		dir = path.Dir(dir)
		if fd, err := c.dir(dir); err == nil && unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) == nil {
			break
		}
	}
	return mount{st.Mnt_id, unix.Mkdev(st.Dev_major, st.Dev_minor)}
}

// isMountPoint reports whether f is mounted by itself, as /etc/hosts is in a container.
func isMountPoint(f *os.File) bool {
	var st unix.Statx_t
	return unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

var errChanged = errors.New("it changed while tattle was working")

// handle opens a path with O_PATH, and checks that it is still the file with that inode.
func (c *cursor) handle(full, inode string) (fd int, now state, err error) {
	err = c.in(full, func(dir int, name string) (err error) {
		fd, err = unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return -1, now, err
	}
	if now, err = c.stateAt(fd, ""); err != nil || now.Inode != inode || now.FileType == event.SymbolicLink {
		unix.Close(fd)
		return -1, now, errChanged
	}
	return fd, now, nil
}

// open opens the regular file or directory that stat found at a path.
func (c *cursor) open(full string, found *state, flags int) (*os.File, error) {
	handle, now, err := c.handle(full, found.Inode)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	if !isFile(&now) && !isDir(&now) {
		return nil, errChanged
	}
	if isFile(&now) && now.Links > 1 {
		widening.Lock()
		defer widening.Unlock()
	}
	fd, err := unix.Open(procPath(handle), flags|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EACCES) && c.widen(handle, full) {
		fd, err = unix.Open(procPath(handle), flags|unix.O_CLOEXEC, 0)
		if isFile(&now) { // it may be moved before setModes
			c.narrow(handle, full)
		}
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), full), nil
}

// read returns up to limit bytes of the regular file that stat found at a path.
func (c *cursor) read(full string, found *state, limit int64) ([]byte, error) {
	f, err := c.open(full, found, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// widening keeps two goroutines from widening one file under two names.
var widening sync.Mutex

// narrow restores the mode that widen has just widened.
func (t *tree) narrow(fd int, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change()
	if saved, ok := t.modes[name]; ok && unix.Chmod(procPath(fd), permOf(&state{Perm: saved.Perm})) == nil {
		delete(t.modes, name)
	}
}

// chmod sets the mode of the file at a path, which must have that inode.
func (c *cursor) chmod(full, inode string, perm uint32) error {
	fd, now, err := c.handle(full, inode)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if permOf(&now) == perm {
		return nil
	}
	c.change()
	return unix.Chmod(procPath(fd), perm)
}

// list returns the paths of a directory's entries.
func (c *cursor) list(full string, found *state) ([]string, error) {
	f, err := c.open(full, found, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	for i, name := range names {
		names[i] = path.Join(full, event.Escape(name))
	}
	return names, err
}

// mayChangeEntries reports whether the directory that holds a path lets the user add and
// remove entries, or can be widened so that it does. A directory that is missing does.
func (c *cursor) mayChangeEntries(full string) bool {
	if c.uid == 0 {
		return true
	}
	dir, err := c.dir(path.Dir(full))
	if err != nil || unix.Access(procPath(dir), unix.W_OK) == nil {
		return true
	}
	s, err := c.stateAt(dir, "")
	return err == nil && c.owns(&s)
}

var errOpenForWriting = errors.New("it is open for writing in another process")

// checkNoWriter fails if any process has f's file open for writing, or mapped so. It asks
// for a lease, which says nothing on a network file system or about another user's file.
func checkNoWriter(f *os.File) error {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) && grantsLeases(f) {
		return errOpenForWriting
	}
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // fails if there was no lease
	return nil
}

// grantsLeases reports whether a refused lease means a writer. NFS and SMB also refuse one
// when the server has not delegated the file.
func grantsLeases(f *os.File) bool {
	var st unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &st) != nil {
		return true
	}
	return !slices.Contains([]uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}, uint32(st.Type))
}
