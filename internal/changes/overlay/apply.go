package overlay

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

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

// Apply makes the changes on the host. If any is refused it makes none, unless
// partial is set. Each file is replaced atomically.
func (s *Set) Apply(partial bool) (ApplyResult, error) {
	out := ApplyResult{[]Change{}, []Refusal{}}
	a := applier{s, map[string]*os.Root{}, map[string]State{}}
	defer a.close()
	var pending []Change
	for _, c := range s.Changes {
		if done, err := a.check(c); err != nil {
			out.Refused = append(out.Refused, Refusal{c, err.Error()})
		} else if !done {
			pending = append(pending, c)
			a.planned[c.fullPath()] = c.New
		}
	}
	// Check children before their parents: a directory can be removed only if all of its
	// entries will be.
	for i, c := range slices.Backward(pending) {
		if err := a.checkEmptied(c); err != nil {
			out.Refused = append(out.Refused, Refusal{c, err.Error()})
			delete(a.planned, c.fullPath())
			pending = slices.Delete(pending, i, i+1)
		}
	}
	if len(out.Refused) > 0 && !partial {
		return out, nil
	}
	for _, c := range slices.Backward(pending) {
		if c.Old != (State{}) && c.Old.Type != c.New.Type {
			if err := a.roots[c.Mount].Remove(event.Unescape(c.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return out, err
			}
		}
	}
	for _, c := range pending {
		if err := a.create(c); err != nil {
			return out, fmt.Errorf("write %s: %w", c.fullPath(), err)
		}
		out.Applied = append(out.Applied, c)
	}
	return out, nil
}

func (c Change) fullPath() string { return path.Join(c.Mount, c.Path) }

// An applier holds the state of one call of Apply.
type applier struct {
	*Set
	roots   map[string]*os.Root
	planned map[string]State // by full path: the state after the accepted changes
}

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
		a.roots[c.Mount] = root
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
	if parent := path.Dir(name); parent != "." && c.New != (State{}) && a.planned[path.Dir(c.fullPath())].Type != Directory {
		if info, _ := lstat(root, parent); info == nil || !info.IsDir() {
			return false, errors.New("what should hold it is not a folder")
		}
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

// checkEmptied returns an error if c removes a directory that would still have entries.
func (a applier) checkEmptied(c Change) error {
	if c.Old.Type != Directory {
		return nil
	}
	f, err := a.roots[c.Mount].Open(event.Unescape(c.Path))
	if err != nil {
		return nil // it is already deleted
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	for _, name := range names {
		if left, ok := a.planned[path.Join(c.fullPath(), event.Escape(name))]; !ok || left != (State{}) {
			return fmt.Errorf("it still holds %s", event.Escape(name))
		}
	}
	return err
}

// create puts c's new state in place. A file or link is written under a temporary name,
// and then renamed.
func (a applier) create(c Change) (err error) {
	root, name := a.roots[c.Mount], event.Unescape(c.Path)
	temp := path.Join(path.Dir(name), ".tattle-"+rand.Text())
	switch c.New.Type {
	case Directory:
		return root.Mkdir(name, 0o777)
	case Symlink:
		err = root.Symlink(event.Unescape(c.New.Target), temp)
	case File:
		err = a.writeFile(root, temp, c.New)
	default:
		return nil
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp) // it may not have been made
	}
	return err
}

func (a applier) writeFile(root *os.Root, name string, state State) error {
	from, err := a.Content(state)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(state.Mode&fs.ModePerm), to.Close())
}
