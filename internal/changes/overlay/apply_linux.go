package overlay

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"tattle/internal/changes/undo"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/realpath"
)

// Apply makes the changes on the host. If any is refused it makes none, unless
// partial is set. Each file is replaced atomically.
func (s *Set) Apply(partial bool) (ApplyResult, error) {
	out := ApplyResult{[]Change{}, []Refusal{}}
	a := applier{s, map[string]*os.Root{}, map[string]string{}}
	defer a.close()
	var pending []Change
	states := map[string]event.FileState{}
	for _, c := range s.Changes {
		if done, err := a.check(c); err != nil {
			out.Refused = append(out.Refused, Refusal{c, err.Error()})
		} else if !done {
			pending, states[a.fullPath(c)] = append(pending, c), c.New.target()
		}
	}
	batch, left := undo.NewBatch(states), map[string]string{}
	for _, l := range batch.Left() {
		left[l.Path] = l.Reason
	}
	pending = slices.DeleteFunc(pending, func(c Change) bool {
		reason, refused := left[a.fullPath(c)]
		if refused {
			out.Refused = append(out.Refused, Refusal{c, reason})
		}
		return refused
	})
	if len(out.Refused) > 0 && !partial {
		return out, nil
	}
	if err := batch.Write(a); err != nil {
		return out, err
	}
	out.Applied = append(out.Applied, pending...)
	return out, nil
}

// target returns s as package undo writes it.
func (s State) target() event.FileState {
	switch s.Type {
	case File:
		return event.FileState{FileType: event.RegularFile, Perm: event.FormatPerm(uint32(s.Mode.Perm())), Size: s.Size, Hash: s.SHA256}
	case Directory:
		return event.FileState{FileType: event.Directory}
	case Symlink:
		return event.FileState{FileType: event.SymbolicLink, PointsTo: s.Target}
	}
	return event.FileState{}
}

// An applier holds the state of one call of Apply.
type applier struct {
	*Set
	roots    map[string]*os.Root
	resolved map[string]string // each mount without symbolic links, which may be the user's own
}

func (a applier) fullPath(c Change) string { return path.Join(a.resolved[c.Mount], c.Path) }

func (a applier) close() {
	for _, root := range a.roots {
		root.Close()
	}
}

// check returns an error if c must be refused. done reports that it is already in place.
func (a applier) check(c Change) (done bool, err error) {
	name := event.Unescape(c.Path)
	if name != path.Clean(name) || !staysInside(name) || name == "." {
		return false, errors.New("its path leads out of the folder")
	}
	if a.roots[c.Mount] == nil {
		root, err := os.OpenRoot(event.Unescape(c.Mount))
		if err != nil {
			return false, err
		}
		a.roots[c.Mount], a.resolved[c.Mount] = root, event.Escape(realpath.Resolve(root.Name()))
	}
	root := a.roots[c.Mount]
	now, err := stateOf(root, name, fileState)
	switch {
	case err != nil || now == c.New:
		return true, err
	case c.Stale:
		return false, errors.New("it changed here during the run")
	case now != c.Old && (now != State{} || c.Old.Type == c.New.Type):
		// A missing path is accepted when the type changes, because an interrupted Apply may
		// have removed the old entry without creating the new one.
		return false, errors.New("it has changed here since the run")
	case c.New.Type == Symlink && !c.linkStaysInside():
		return false, errors.New("it is a link that leads out of the folder")
	}
	if c.New.Type == File {
		return false, a.verifyContent(c.New)
	}
	return false, nil
}

// staysInside reports whether a clean path names something within the directory it is relative to.
func staysInside(name string) bool {
	return !path.IsAbs(name) && name != ".." && !strings.HasPrefix(name, "../")
}

// linkStaysInside reports whether a new symbolic link points within its mount. It allows
// ".." only at the start of the target, where it passes through real directories. After a
// name, which may be another link, ".." could lead anywhere.
func (c Change) linkStaysInside() bool {
	target := c.New.Target
	parts := strings.Split(target, "/")
	for len(parts) > 0 && (parts[0] == ".." || parts[0] == ".") {
		parts = parts[1:]
	}
	if target == "" || slices.Contains(parts, "..") {
		return false
	}
	if path.IsAbs(target) {
		return glob.Within(path.Clean(target), c.Mount)
	}
	return staysInside(path.Join(path.Dir(c.Path), target))
}

// verifyContent checks that a file's stored content still has its hash and size.
func (a applier) verifyContent(want State) error {
	f, err := a.Content(want)
	if err != nil {
		return err
	}
	defer f.Close()
	if got, err := fileState(f, want.Mode); err != nil || got != want {
		return cmp.Or(err, errors.New("the run's copy of it is damaged"))
	}
	return nil
}

// CopyTo copies a stored content to w.
func (a applier) CopyTo(w io.Writer, hash string) error {
	f, err := a.Content(State{SHA256: hash})
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
