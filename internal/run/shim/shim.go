// Package shim makes and recognises the shims of `tattle wrap`. A shim has the name of a program,
// comes before it on PATH, and starts it under tattle.
//
// The shims of a directory are hard links to one copy of tattle's binary. Beside them is a symbolic
// link to the installed tattle, which does the recording, so an upgrade applies at once. A link
// to tattle could start nothing once tattle is removed, and a shell script would change the
// environment: dash drops each variable whose name it does not accept.
package shim

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
)

const (
	dirName = "tattle-shims"
	// linkName names the link to tattle. It also marks the files beside it as shims.
	linkName = ".tattle"
)

// A Dir is the absolute path of a directory of shims.
type Dir string

// UserDir returns the user's directory, which may not exist yet. It is beside the default store
// and not in it, so that deleting the records does not end the recording.
func UserDir() (Dir, error) {
	dir := filepath.Join(filepath.Dir(journal.DefaultDir()), dirName)
	switch {
	case !filepath.IsAbs(dir):
		return "", errors.New("there is no directory for the shims: set HOME to an absolute path")
	case strings.Contains(dir, ":") || safetext.Line(dir) != dir:
		return "", fmt.Errorf("%q cannot go on PATH, as it has a colon or a control character: set XDG_DATA_HOME to another directory", dir)
	}
	return Dir(dir), nil
}

// Of returns the shim that path leads to, without symbolic links, or "" if it leads to none.
// It opens no file, so it adds no event to a run.
func Of(path string) string {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || CheckName(filepath.Base(path)) != nil {
		return ""
	}
	// Another user's link, in a directory such as /tmp, marks nothing.
	var file, link unix.Stat_t
	if unix.Stat(path, &file) != nil || unix.Lstat(DirOf(path).Link(), &link) != nil || link.Mode&unix.S_IFMT != unix.S_IFLNK || link.Uid != file.Uid {
		return ""
	}
	return path
}

// Self returns the shim that this process is, or "" if it is tattle itself.
func Self() string { return Of(executable()) }

func executable() string {
	path, err := os.Executable()
	if err != nil { // without /proc
		path, _ = exec.LookPath(os.Args[0])
	}
	return path
}

// DirOf returns the directory of a shim.
func DirOf(shim string) Dir { return Dir(filepath.Dir(shim)) }

// Path returns the path of the shim for a command.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Link returns the path of the directory's link to tattle.
func (d Dir) Link() string { return d.Path(linkName) }

// Tattle returns the path of the tattle that the shims start.
func (d Dir) Tattle() (string, error) { return os.Readlink(d.Link()) }

// Names returns the commands that have a shim, sorted.
func (d Dir) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the shims: %w", err)
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && CheckName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// CheckName returns an error unless a shim can have this name.
func CheckName(name string) error {
	switch {
	case name == "" || name[0] == '.' || strings.Contains(name, "/"):
		return fmt.Errorf("%q is not the name of a command: give it as you would type it, such as claude", name)
	case name == "tattle" || name == "sudo":
		return fmt.Errorf("%s cannot be wrapped, as starting a run may need it", name)
	}
	return nil
}

// Add makes a shim for each name, and renews those that exist: all become this build, and start
// this tattle. Each is replaced atomically.
func (d Dir) Add(names []string) error {
	existing, err := d.Names()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(string(d), ".new")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	names = slices.Compact(slices.Sorted(slices.Values(append(existing, names...))))
	staged := Dir(staging)
	for i, name := range names {
		// The copy is also for a file system without hard links.
		if i == 0 || os.Link(staged.Path(names[0]), staged.Path(name)) != nil {
			if err := copySelf(staged.Path(name)); err != nil {
				return err
			}
		}
	}
	if err := os.Symlink(stablePath(), staged.Link()); err != nil {
		return err
	}
	// The link comes first: without it a shim would take itself for tattle.
	for _, name := range append([]string{linkName}, names...) {
		if err := os.Rename(staged.Path(name), d.Path(name)); err != nil {
			return err
		}
	}
	return nil
}

func copySelf(path string) error {
	from, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), to.Close())
}

// stablePath returns the path of this tattle. It prefers the one on PATH, which a package manager
// may point at a new directory with each upgrade.
func stablePath() string {
	self := executable()
	if onPath, err := exec.LookPath("tattle"); err == nil && sameFile(onPath, self) {
		return onPath
	}
	return self
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Remove removes the named shims, and the directory with the last one.
func (d Dir) Remove(names []string) error {
	for _, name := range names {
		if err := os.Remove(d.Path(name)); err != nil {
			return err
		}
	}
	if left, err := d.Names(); err != nil || len(left) > 0 {
		return err
	}
	if err := os.Remove(d.Link()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = unix.Rmdir(string(d)) // it stays if it holds other files, or is a link
	return nil
}
