package secretfile

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/catalog"
)

const (
	maxListed = 1024 // entries of a directory in which files are pinned
	maxPinned = 64
)

// A view is the file system as the run saw it when it began, which is not the recorder's
// if the run is in a container. It does not change once it is open.
type view struct {
	root      *os.File
	guessed   bool     // the run's root directory could not be opened, so root is the recorder's
	namespace *os.File // keeps the run's mounts after its last process has exited; may be nil
	// pinned holds O_PATH descriptors by path. The recorder learns of an open some
	// milliseconds late, and through these it can still read a file that is gone by then.
	pinned map[string]*os.File
	// listed holds the names in the same directories, which may likewise be gone.
	listed map[string]bool
}

func openRoot(pid int) (*os.File, error) {
	return os.OpenFile("/proc/"+strconv.Itoa(pid)+"/root", unix.O_PATH, 0)
}

func mountNamespace(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/ns/mnt" }

// openView opens the view of a process, and pins the secret files in dirs. It reads none of them.
func openView(pid int, dirs ...string) (v *view, err error) {
	v = &view{pinned: map[string]*os.File{}, listed: map[string]bool{}}
	v.root, err = openRoot(pid)
	if v.guessed = err != nil; !v.guessed {
		v.namespace, _ = os.Open(mountNamespace(pid)) // without it, only the last reads can fail
	} else if v.root, err = os.OpenFile("/", unix.O_PATH, 0); err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		for _, entry := range v.list(dir) {
			file := path.Join(dir, entry.Name())
			v.listed[entry.Name()] = true
			if !entry.Type().IsRegular() || len(v.pinned) == maxPinned || v.pinned[file] != nil || catalog.SecretFileByName(file) == catalog.NotSecretFile {
				continue
			}
			if f, _, err := openPath(v.root, file); err == nil {
				v.pinned[file] = f
			}
		}
	}
	return v, nil
}

// list returns the first entries of dir, if it is on a local file system.
func (v *view) list(dir string) []fs.DirEntry {
	f, _, err := openPath(v.root, dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	if !slices.Contains(localFileSystems, fileSystem(f)) {
		return nil
	}
	opened, err := reopen(f, unix.O_DIRECTORY|unix.O_NOATIME)
	if err != nil {
		return nil
	}
	defer opened.Close()
	entries, _ := opened.ReadDir(maxListed) // what was read before an error will do
	return entries
}

// read reads a file that the process pid has opened, unless it is the version old.
func (v *view) read(file string, pid int, old version) (snapshot, error) {
	ownMounts := v.guessed || v.isInOtherNamespace(pid)
	if ownMounts {
		if c, err := readInProcess(pid, file, old); err == nil {
			return c, nil
		}
	}
	c, err := readPath(v.root, file, old)
	if c.guessed = ownMounts; errors.Is(err, fs.ErrNotExist) && !ownMounts {
		return readInProcess(pid, file, old) // it may have called chroot
	}
	return c, err
}

// isInOtherNamespace reports whether a process is known to have other mounts than the view.
func (v *view) isInOtherNamespace(pid int) bool {
	ours, err := v.namespace.Stat()
	theirs, theirErr := os.Stat(mountNamespace(pid))
	return err == nil && theirErr == nil && !os.SameFile(ours, theirs)
}

// readInProcess reads file below the root directory of a process.
func readInProcess(pid int, file string, old version) (snapshot, error) {
	root, err := openRoot(pid)
	if err != nil {
		return snapshot{}, err
	}
	defer root.Close()
	return readPath(root, file, old)
}

func (v *view) close() {
	v.root.Close()
	v.namespace.Close()
	for _, f := range v.pinned {
		f.Close()
	}
}
