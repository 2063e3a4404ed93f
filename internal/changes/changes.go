// Package changes carries what an agent did to an overlay out of the guest, keeps
// it beside the run, and applies it on request.
//
// The guest sends a tar stream of absolute paths, in which a character device
// means that the path, with all below it, has gone. The host believes none of it:
// it writes no file under a name that the guest chose until Apply, and works out
// for itself what each path held before.
package changes

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"tattle/internal/event"
)

const (
	typeGone = tar.TypeChar

	// A run's folder has this one, with the list and each content under its hash.
	keptDir  = "changes"
	listFile = "list.json"
)

// The types of State.
const (
	File    = "file"
	Folder  = "folder"
	Symlink = "symlink"
	Other   = "other" // a socket, a pipe or a device
)

// A State is what a path holds. The zero value is nothing.
type State struct {
	Type   string      `json:"type"`
	Mode   fs.FileMode `json:"mode,omitempty"` // of a file: its permission bits
	Size   int64       `json:"size,omitempty"`
	SHA256 string      `json:"sha256,omitempty"`
	Target string      `json:"target,omitempty"`
}

// A Change is one path's. Its strings have been through event.Escape.
type Change struct {
	Mount string `json:"mount"`
	Path  string `json:"path"` // within Mount
	Old   State  `json:"old,omitzero"`
	New   State  `json:"new,omitzero"`
	// Stale says that the host's own file changed during the run, so that the
	// agent may not have started from Old.
	Stale bool `json:"stale,omitempty"`
}

// Verb is "added", "deleted" or "modified".
func (c Change) Verb() string {
	switch {
	case c.Old == State{}:
		return "added"
	case c.New == State{}:
		return "deleted"
	}
	return "modified"
}

// A Set is the changes of one run, parents first.
type Set struct {
	Changes []Change
	dir     string
}

// Open reads the changes that are kept in a run's folder.
func Open(runDir string) (*Set, error) {
	s := &Set{dir: filepath.Join(runDir, keptDir)}
	list, err := os.ReadFile(filepath.Join(s.dir, listFile))
	if runDir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("this run kept no changes: that takes `run --vm` with an overlay mount, and a guest that lasts to the end")
	}
	if err == nil {
		err = json.Unmarshal(list, &s.Changes)
	}
	if err != nil {
		return nil, fmt.Errorf("read the run's changes: %w", err)
	}
	return s, nil
}

// Content opens what a file held.
func (s *Set) Content(state State) (*os.File, error) { return os.OpenInRoot(s.dir, state.SHA256) }

// keep stores a file's content, and describes it.
func (s *Set) keep(content io.Reader, mode fs.FileMode) (State, error) {
	f, err := os.CreateTemp(s.dir, ".")
	if err != nil {
		return State{}, err
	}
	state, err := describe(io.TeeReader(content, f), mode)
	if err := errors.Join(err, f.Close()); err != nil {
		return State{}, err
	}
	return state, os.Rename(f.Name(), filepath.Join(s.dir, state.SHA256))
}

func describe(content io.Reader, mode fs.FileMode) (State, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return State{Type: File, Mode: mode.Perm(), Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// lstat follows no link, not even among name's parents: what lies behind one is
// not at name. It returns nil if nothing is.
func lstat(root *os.Root, name string) (fs.FileInfo, error) {
	if parent := path.Dir(name); parent != "." {
		if info, err := lstat(root, parent); info == nil || !info.IsDir() {
			return nil, err
		}
	}
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

// look finds the State of name, and has read describe a file.
func look(root *os.Root, name string, read func(io.Reader, fs.FileMode) (State, error)) (State, error) {
	info, err := lstat(root, name)
	if info == nil {
		return State{}, err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return State{Type: Folder}, nil
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		return State{Type: Symlink, Target: event.Escape(target)}, err
	case 0:
		f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return State{}, err
		}
		defer f.Close()
		return read(f, info.Mode())
	}
	return State{Type: Other}, nil
}
