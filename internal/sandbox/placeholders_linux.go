package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// placeholders keeps protected paths that are missing from being created.
//
// Only what exists can be mounted on, so such a path gets a dangling symbolic link, which
// every program inside and outside the run takes for a missing file. Concurrent runs share
// the links: each holds a shared lock on the directory, and the last to end removes them.
type placeholders struct {
	locked map[string]*os.File // by directory
	made   []string            // the directories that were created, outermost first
}

// mkdirAll creates a directory and its parents, and remembers which it created.
func (p *placeholders) mkdirAll(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := p.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	p.made = append(p.made, dir)
	return nil
}

// put creates the placeholder for path, or takes a share in an existing one.
func (p *placeholders) put(path string) error {
	dir := filepath.Dir(path)
	if err := p.mkdirAll(dir); err != nil {
		return err
	}
	if err := p.lock(dir); err != nil {
		return err
	}
	if err := os.Symlink(placeholderRoot+path, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (p *placeholders) lock(dir string) error {
	if p.locked[dir] != nil {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	if p.locked == nil {
		p.locked = map[string]*os.File{}
	}
	p.locked[dir] = f
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err = unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB); err == nil {
			return nil
		} else if !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			return fmt.Errorf("lock %s: %w", dir, err)
		}
	}
}

// remove deletes the links that no other run shares, and the directories that are still
// empty. Call it once the run has no process left. What it cannot delete is harmless.
func (p *placeholders) remove() {
	for dir, f := range p.locked {
		if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			entries, _ := f.ReadDir(0)
			for _, entry := range entries {
				path := filepath.Join(dir, entry.Name())
				if entry.Type() == fs.ModeSymlink && isPlaceholder(path) {
					_ = os.Remove(path)
				}
			}
		}
		f.Close()
	}
	for _, dir := range slices.Backward(p.made) {
		_ = unix.Rmdir(dir) // only if it is still empty
	}
	*p = placeholders{}
}

func isPlaceholder(path string) bool {
	target, _ := os.Readlink(path)
	return isPlaceholderTarget(target)
}
