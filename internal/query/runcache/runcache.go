// Package runcache decides where a cache of a run is kept, when it is stale, and whether it
// may be trusted.
//
// A stored run's caches are in the run's own directory. So they are deleted with the run,
// and whoever could forge one could forge the journal as well. In particular, a protected
// run is never read from a file that its user could write.
package runcache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/analysis/price"
	"tattle/internal/journal"
)

// A File is one cache of one run. It need not exist.
type File struct {
	Path string // empty if the run can have no cache
	// Key has the versions of all that an analysis of the run depends on. Content that was
	// written under another key is stale.
	Key      string
	Writable bool

	run   *journal.Run
	owner int // the directory's uid; a file with another owner is not trusted
}

// IsRecorded reports whether this process is part of a run. It then writes no cache, since that
// would be recorded as tampering with the store. The program sets it as it starts.
var IsRecorded = func() bool { return false }

// For returns the run's cache of that name. A live run and a copy from a fleet have none.
func For(run *journal.Run, name string) File {
	// The binary is part of the key, so formats and the analysis may change freely.
	key := fmt.Sprint(run.Version(), "; tattle ", binaryVersion(), "; prices ", fileVersion(price.UserFile()))
	if run.IsLive() || run.IsCopy() {
		return File{Key: key}
	}
	f := File{Path: filepath.Join(run.Dir, name), Key: key, run: run}
	if run.File != "" {
		f.Path = exportCache(run.File, filepath.Ext(name))
	}
	dir, err := os.Stat(filepath.Dir(f.Path))
	if f.Path == "" || err != nil {
		return File{Key: key}
	}
	f.owner = owner(dir)
	if f.Writable = f.owner == os.Geteuid(); !f.Writable && !run.RootOwned {
		return File{Key: key} // another user's directory, which may hold a forged cache
	}
	f.Writable = f.Writable && !IsRecorded()
	return f
}

// exportCache returns the path, in the user's cache directory, for a cache of an exported
// run. It returns "" if there is no such directory that this user owns.
func exportCache(export, extension string) string {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "tattle", "index"); err != nil {
		return ""
	}
	// Under sudo, HOME may still be the invoking user's, and root must create nothing
	// there.
	for parent := dir; ; parent = filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil {
			if owner(info) != os.Geteuid() || os.MkdirAll(dir, 0o700) != nil {
				return ""
			}
			return filepath.Join(dir, fmt.Sprintf("%.16x%s", sha256.Sum256([]byte(export)), extension))
		} else if parent == filepath.Dir(parent) {
			return ""
		}
	}
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// binaryVersion is that of the running program, even once an upgrade has replaced its file.
var binaryVersion = sync.OnceValue(func() string {
	if version := fileVersion("/proc/self/exe"); version != "" {
		return version
	}
	binary, _ := os.Executable()
	return fileVersion(binary)
})

// fileVersion uses the ctime, since a package manager or `cp -p` can keep the size and the mtime.
func fileVersion(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d@%d", stat.Ino, stat.Size, stat.Ctim.Nano())
}

// Trusted reports whether the file exists and may be read. It may still be stale.
func (f File) Trusted() bool {
	info, err := os.Lstat(f.Path)
	return err == nil && info.Mode().IsRegular() && owner(info) == f.owner && info.Mode()&0o022 == 0
}

// Replace has write fill a temporary file, and renames that into place, so readers never
// see a partial one. Processes may race to do this: they write the same content.
func (f File) Replace(write func(*os.File) error) error {
	if !f.Writable {
		return fs.ErrPermission
	}
	dir := filepath.Dir(f.Path)
	removeOld(dir, ".index-*", time.Hour)
	if f.run.File != "" {
		removeOld(dir, "*", 7*24*time.Hour)
	}
	temp, err := os.CreateTemp(dir, ".index-")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	mode := fs.FileMode(0o600)
	if f.run.RootOwned {
		mode = 0o644 // like the journal: the mode of the store's top directory decides who can read
	}
	if err := errors.Join(write(temp), temp.Chmod(mode), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.Path)
}

// removeOld removes the files in dir that match pattern and are older than age.
func removeOld(dir, pattern string, age time.Duration) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && time.Since(info.ModTime()) > age {
			os.Remove(filepath.Join(dir, name))
		}
	}
}
