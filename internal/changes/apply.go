package changes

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
)

// A Refusal says why a change is not to be made.
type Refusal struct {
	Change
	Reason string `json:"reason"`
}

// An Outcome is what Apply did. A change that was in place already is in neither list.
type Outcome struct {
	Applied []Change  `json:"applied"`
	Refused []Refusal `json:"refused"`
}

// Apply makes the changes on the host. If any is refused it makes none, unless
// partly is set. Each file is replaced in one step.
func (s *Set) Apply(partly bool) (Outcome, error) {
	out := Outcome{[]Change{}, []Refusal{}}
	a := applier{s, map[string]*os.Root{}, map[string]State{}}
	defer a.close()
	var due []Change
	for _, c := range s.Changes {
		if done, err := a.check(c); err != nil {
			out.Refused = append(out.Refused, Refusal{c, err.Error()})
		} else if !done {
			due = append(due, c)
			a.planned[c.full()] = c.New
		}
	}
	// Children come first, for a folder that is to go must be empty by then.
	for i, c := range slices.Backward(due) {
		if err := a.emptied(c); err != nil {
			out.Refused = append(out.Refused, Refusal{c, err.Error()})
			delete(a.planned, c.full())
			due = slices.Delete(due, i, i+1)
		}
	}
	if len(out.Refused) > 0 && !partly {
		return out, nil
	}
	for _, c := range slices.Backward(due) {
		if c.Old != (State{}) && c.Old.Type != c.New.Type {
			if err := a.roots[c.Mount].Remove(event.Unescape(c.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return out, err
			}
		}
	}
	for _, c := range due {
		if err := a.make(c); err != nil {
			return out, fmt.Errorf("write %s: %w", c.full(), err)
		}
		out.Applied = append(out.Applied, c)
	}
	return out, nil
}

func (c Change) full() string { return path.Join(c.Mount, c.Path) }

type applier struct {
	*Set
	roots   map[string]*os.Root
	planned map[string]State // what the accepted changes will leave
}

func (a applier) close() {
	for _, root := range a.roots {
		root.Close()
	}
}

// check says why c must not be made, or that it has been.
func (a applier) check(c Change) (done bool, err error) {
	name := event.Unescape(c.Path)
	if name != path.Clean(name) || !inward(name) || name == "." {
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
	now, err := look(root, name, describe)
	switch {
	case err != nil || now == c.New:
		return true, err
	case c.Stale:
		return false, errors.New("it changed here during the run")
	case now != c.Old && (now != State{} || c.Old.Type == c.New.Type):
		// Nothing, between two types, is how an interrupted Apply leaves it.
		return false, errors.New("it has changed here since the run")
	case c.New.Type == Symlink && !c.linksInward():
		return false, errors.New("it is a link that leads out of the folder")
	}
	if parent := path.Dir(name); parent != "." && c.New != (State{}) && a.planned[path.Dir(c.full())].Type != Folder {
		if info, _ := lstat(root, parent); info == nil || !info.IsDir() {
			return false, errors.New("what should hold it is not a folder")
		}
	}
	if c.New.Type == File {
		return false, a.intact(c.New)
	}
	return false, nil
}

func inward(name string) bool {
	return !path.IsAbs(name) && name != ".." && !strings.HasPrefix(name, "../")
}

// linksInward allows ".." only at the start of a target, where it climbs real
// folders. After a name, which may be another link, it could lead anywhere.
func (c Change) linksInward() bool {
	target := c.New.Target
	parts := strings.Split(target, "/")
	for len(parts) > 0 && (parts[0] == ".." || parts[0] == ".") {
		parts = parts[1:]
	}
	if target == "" || slices.Contains(parts, "..") {
		return false
	}
	if path.IsAbs(target) {
		return strings.HasPrefix(path.Clean(target)+"/", c.Mount+"/")
	}
	return inward(path.Join(path.Dir(c.Path), target))
}

func (a applier) intact(want State) error {
	f, err := a.Content(want)
	if err != nil {
		return err
	}
	defer f.Close()
	if got, err := describe(f, want.Mode); err != nil || got != want {
		return cmp.Or(err, errors.New("the run's copy of it is damaged"))
	}
	return nil
}

// emptied says why a folder that c removes would not be empty.
func (a applier) emptied(c Change) error {
	if c.Old.Type != Folder {
		return nil
	}
	f, err := a.roots[c.Mount].Open(event.Unescape(c.Path))
	if err != nil {
		return nil // it has gone already
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	for _, name := range names {
		if left, ok := a.planned[path.Join(c.full(), event.Escape(name))]; !ok || left != (State{}) {
			return fmt.Errorf("it still holds %s", event.Escape(name))
		}
	}
	return err
}

func (a applier) make(c Change) (err error) {
	root, name := a.roots[c.Mount], event.Unescape(c.Path)
	draft := path.Join(path.Dir(name), ".tattle-"+rand.Text())
	switch c.New.Type {
	case Folder:
		return root.Mkdir(name, 0o777)
	case Symlink:
		err = root.Symlink(event.Unescape(c.New.Target), draft)
	case File:
		err = a.copy(root, draft, c.New)
	default:
		return nil
	}
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may not have been made
	}
	return err
}

func (a applier) copy(root *os.Root, name string, state State) error {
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
