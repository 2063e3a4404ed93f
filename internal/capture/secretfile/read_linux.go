package secretfile

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxFileSize is the size of the largest file that is read.
const maxFileSize = 1 << 20

var errNotRead = errors.New("not a small regular file")

// A version identifies one state of one file.
type version struct {
	dev, inode uint64
	size       int64
	ctime      unix.Timespec
}

// A snapshot is the result of reading a file once.
type snapshot struct {
	version
	data      []byte
	local     bool // it is on one of the localFileSystems; set with data
	unchanged bool // it is the version that was read before, so data is nil
	// stableSince is the last time at which the file changed, or its path came to name it.
	stableSince time.Time
	mtime       time.Time // unlike the ctime, a program can set it
	// guessed says that the path was looked up in another root directory than the process's,
	// so this may not be the file that it opened.
	guessed bool
}

// openPath opens file below root with O_PATH, which has no effect even on a FIFO or a
// device. It follows no symbolic link: the sensor reports resolved paths, so a link can
// only have been put there since.
//
// replaced is the last time at which a directory on the way could have been swapped for
// another. That changes both the directory and its parent.
func openPath(root *os.File, file string) (f *os.File, replaced time.Time, err error) {
	var parentChanged time.Time
	f = root
	for name := range strings.SplitSeq(strings.TrimPrefix(file, "/"), "/") {
		fd, err := unix.Openat(int(f.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if f != root {
			f.Close()
		}
		if err != nil {
			return nil, time.Time{}, err
		}
		f = os.NewFile(uintptr(fd), name)
		var st unix.Stat_t
		if err := unix.Fstat(fd, &st); err != nil {
			f.Close()
			return nil, time.Time{}, err
		}
		changed := changeTime(st.Ctim)
		if both := slices.MinFunc([]time.Time{changed, parentChanged}, time.Time.Compare); both.After(replaced) {
			replaced = both
		}
		parentChanged = changed
	}
	return f, replaced, nil
}

// changeTime returns the latest time that a ctime can stand for. The kernel takes it from
// a clock that advances once a tick, and some file systems keep only seconds.
func changeTime(ctime unix.Timespec) time.Time {
	if ctime.Nsec == 0 {
		return time.Unix(ctime.Unix()).Add(2 * time.Second)
	}
	tick := unix.NsecToTimespec(int64(10 * time.Millisecond))
	_ = unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &tick) // if this fails, the longest tick stands
	return time.Unix(ctime.Unix()).Add(2 * time.Duration(tick.Nano()))
}

// readPath reads file below root, unless it is the version old.
func readPath(root *os.File, file string, old version) (snapshot, error) {
	f, replaced, err := openPath(root, file)
	if err != nil {
		return snapshot{}, err
	}
	defer f.Close()
	c, err := read(f, old)
	if replaced.After(c.stableSince) {
		c.stableSince = replaced
	}
	return c, err
}

// kernelFileSystems have files that look regular, but that make up their content when they
// are read, and may block or lose data by it.
var kernelFileSystems = []uint32{
	unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC, unix.BPF_FS_MAGIC,
	unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.EFIVARFS_MAGIC, unix.PSTOREFS_MAGIC,
}

// localFileSystems always answer, and let a file be deleted while it is held open.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
	0x2fc12fc1, // ZFS
}

func fileSystem(f *os.File) uint32 {
	var st unix.Statfs_t
	_ = unix.Fstatfs(int(f.Fd()), &st) // 0 is no known type
	return uint32(st.Type)
}

// read reads the file that f, which is opened with O_PATH, refers to, unless it is the
// version old. The kernel checks the calling thread's rights to it.
func read(f *os.File, old version) (c snapshot, err error) {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return c, err
	}
	c.version, c.stableSince = version{uint64(st.Dev), st.Ino, st.Size, st.Ctim}, changeTime(st.Ctim) //nolint:unconvert // the type of Dev varies
	c.mtime = time.Unix(st.Mtim.Unix())
	if c.unchanged = c.version == old; c.unchanged {
		return c, nil
	}
	kind := fileSystem(f)
	if st.Mode&unix.S_IFMT != unix.S_IFREG || st.Size > maxFileSize || slices.Contains(kernelFileSystems, kind) {
		return c, errNotRead
	}
	c.local = slices.Contains(localFileSystems, kind)
	opened, err := reopen(f, unix.O_NOATIME)
	if errors.Is(err, unix.EPERM) { // only the owner may leave the access time alone
		opened, err = reopen(f, 0)
	}
	if err != nil {
		return c, err
	}
	defer opened.Close()
	if c.data, err = io.ReadAll(io.LimitReader(opened, st.Size)); err != nil {
		return c, err
	}
	err = unix.Fstat(int(f.Fd()), &st) // it may have changed meanwhile
	c.stableSince = changeTime(st.Ctim)
	return c, err
}

// reopen opens for reading the very file that f refers to. It does not wait for a lease.
func reopen(f *os.File, flags int) (*os.File, error) {
	return os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(f.Fd())), os.O_RDONLY|unix.O_NONBLOCK|flags, 0)
}

// exists reports whether there is anything at file below root.
func exists(root *os.File, file string) bool {
	var st unix.Stat_t
	return unix.Fstatat(int(root.Fd()), strings.TrimPrefix(file, "/"), &st, unix.AT_SYMLINK_NOFOLLOW) == nil
}
