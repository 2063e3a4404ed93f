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

// Only what exists can be mounted on. So a protected path that is missing gets a
// dangling symbolic link, which every program takes for a missing file, in the
// run and outside it. Runs share these: each holds a shared lock on the folder,
// and the last to leave clears it.
type placeholders struct {
	locked map[string]*os.File
	made   []string // folders, outermost first
}

// mkdirAll makes a folder, and remembers what it made.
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

// clear is called once the run has no process left. What it cannot remove is harmless.
func (p *placeholders) clear() {
	for dir, f := range p.locked {
		if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			entries, _ := f.ReadDir(0)
			for _, entry := range entries {
				path := filepath.Join(dir, entry.Name())
				if entry.Type() == fs.ModeSymlink && isHeld(path) {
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

func isHeld(path string) bool {
	target, _ := os.Readlink(path)
	return isPlaceholder(target)
}
