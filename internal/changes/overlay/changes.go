// Package overlay transfers the files that an agent changed in a microVM's overlay mounts
// to the host, stores them in the run's directory, and applies them on request.
//
// The guest sends a tar stream of absolute paths. As in overlayfs, a character device is a
// whiteout: the path and everything below it were deleted. The host does not trust the
// stream. It writes no file under a name that the guest chose until Apply, and it reads
// each path's previous state from its own file system.
package overlay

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
	"time"

	"tattle/internal/event"
)

const (
	typeWhiteout = tar.TypeChar

	// changesDir, in a run's directory, holds listFile and each file's content, named by
	// its SHA-256.
	changesDir = "changes"
	listFile   = "list.json"
	// checkpointFile, beside listFile, holds Set.Checkpoint if that is set.
	checkpointFile = "checkpoint"
)

// The types of State.
const (
	File      = "file"
	Directory = "folder"
	Symlink   = "symlink"
	Other     = "other" // a socket, a pipe or a device
)

// A State is what is at a path. The zero value means that the path does not exist.
type State struct {
	Type   string      `json:"type"`
	Mode   fs.FileMode `json:"mode,omitempty"` // of a file: its permission bits
	Size   int64       `json:"size,omitempty"`
	SHA256 string      `json:"sha256,omitempty"`
	Target string      `json:"target,omitempty"`
}

// A Change is one path's state before and after a run. Its strings are escaped with
// event.Escape.
type Change struct {
	Mount string `json:"mount"`
	Path  string `json:"path"` // within Mount
	Old   State  `json:"old,omitzero"`
	New   State  `json:"new,omitzero"`
	// Stale reports that the host's own file changed during the run, so that the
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

// A Refusal is a change that Apply did not make, with the reason.
type Refusal struct {
	Change
	Reason string `json:"reason"`
}

// An ApplyResult is the result of Apply. A change that was already in place is in neither list.
type ApplyResult struct {
	Applied []Change  `json:"applied"`
	Refused []Refusal `json:"refused"`
}

// A Set is the changes of one run, parents first.
type Set struct {
	Changes []Change
	// Checkpoint is when the changes were saved, if the guest failed before it sent the final ones.
	Checkpoint time.Time
	dir        string
}

// ErrNoOverlay is the error of opening a run that has no changes of an overlay.
var ErrNoOverlay = errors.New("this run kept no changes: that takes `run --vm` with an overlay mount")

// Open reads the changes that are stored in a run's directory.
func Open(runDir string) (*Set, error) {
	s := &Set{dir: filepath.Join(runDir, changesDir)}
	list, err := os.ReadFile(filepath.Join(s.dir, listFile))
	if runDir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoOverlay
	}
	if err == nil {
		err = json.Unmarshal(list, &s.Changes)
	}
	if text, missing := os.ReadFile(filepath.Join(s.dir, checkpointFile)); err == nil && missing == nil {
		err = s.Checkpoint.UnmarshalText(text)
	}
	if err != nil {
		return nil, fmt.Errorf("read the run's changes: %w", err)
	}
	return s, nil
}

// Content opens the stored content of a file's State.
func (s *Set) Content(state State) (*os.File, error) { return os.OpenInRoot(s.dir, state.SHA256) }

// storeContent stores a file's content under its hash, and returns its State.
func (s *Set) storeContent(content io.Reader, mode fs.FileMode) (State, error) {
	f, err := os.CreateTemp(s.dir, ".")
	if err != nil {
		return State{}, err
	}
	state, err := fileState(io.TeeReader(content, f), mode)
	if err := errors.Join(err, f.Close()); err != nil {
		return State{}, err
	}
	return state, os.Rename(f.Name(), filepath.Join(s.dir, state.SHA256))
}

// fileState hashes a file's content, and returns its State.
func fileState(content io.Reader, mode fs.FileMode) (State, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	return State{Type: File, Mode: mode.Perm(), Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// lstat is Lstat that follows no symbolic link, not even among name's parents: a path below
// a link counts as missing. It returns nil and no error for a missing path.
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

// stateOf returns the State of name. For a regular file it calls read with the content.
func stateOf(root *os.Root, name string, read func(io.Reader, fs.FileMode) (State, error)) (State, error) {
	info, err := lstat(root, name)
	if info == nil {
		return State{}, err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return State{Type: Directory}, nil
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
