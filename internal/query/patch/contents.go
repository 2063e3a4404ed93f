package patch

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// The bounds on a file whose lines are compared, which bound the memory of a diff.
const (
	maxCompared = 8 << 20 // bytes
	maxLines    = 500_000
)

var errTooLarge = errors.New("it is too large to compare")

// CheckOwn returns an error unless this user recorded the run on this machine. Only then do
// its paths and hashes say anything about the files here.
func CheckOwn(run *journal.Run) error {
	switch machine, _ := os.Hostname(); { // without a name, no run is this machine's
	case run.Dir == "":
		return errors.New("an exported run holds no contents of files")
	case run.Start.Machine != machine:
		return errors.New("the run was recorded on another machine")
	case run.Start.UID != os.Geteuid():
		return errors.New("the run is another user's")
	}
	return nil
}

// Contents reads what a run's files held.
type Contents struct {
	// Err says why there are no contents at all, if there are none.
	Err  error
	kept *contents.Run
}

// OpenContents returns the contents that this user has of a run.
func OpenContents(run *journal.Run) *Contents {
	if err := CheckOwn(run); err != nil {
		return &Contents{Err: err}
	}
	if run.Start.Undo != event.UndoOn {
		return &Contents{Err: errors.New(netchange.ReasonNoContents)}
	}
	store, err := contents.Open(contents.DefaultDir())
	if errors.Is(err, fs.ErrNotExist) {
		return &Contents{Err: errors.New("there are no kept contents in " + contents.DefaultDir())}
	} else if err != nil {
		return &Contents{Err: err}
	}
	return &Contents{kept: store.Run(run.ID)}
}

// Read returns the content of a regular file's state. One that is not kept, as the output
// of a build is not, is read from the file at path if that still holds it.
func (c *Contents) Read(state *event.FileState, path string) ([]byte, error) {
	switch {
	case c.Err != nil:
		return nil, c.Err
	case state.Size > maxCompared:
		return nil, errTooLarge
	case state.Hash == "":
		return nil, errors.New(netchange.ReasonNotKept)
	case state.Size == 0:
		return nil, nil
	}
	content, err := c.kept.Read(state.Hash, state.Size)
	if err == nil {
		return unlessTooLarge(content)
	}
	if content, unread := ReadFile(event.Unescape(path)); unread == nil && c.Hash(content) == state.Hash {
		return content, nil
	}
	if !state.Kept && errors.Is(err, contents.ErrMissing) {
		err = errors.New(netchange.ReasonNotKept)
	}
	return nil, err
}

// Hash returns the hash that the record would have for content, or "" if Err is set.
func (c *Contents) Hash(content []byte) (hash string) {
	if c.Err == nil {
		hash, _, _ = c.kept.Store().Hash(bytes.NewReader(content)) // reading memory cannot fail
	}
	return hash
}

// ReadFile reads a regular file that is small enough to compare.
func ReadFile(name string) ([]byte, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() { // to open a device may act on it
		return nil, errors.New("it is not a regular file")
	}
	return readAndClose(journal.OpenRegular(name, os.O_RDONLY))
}

func readAndClose(f *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxCompared+1))
	if err != nil {
		return nil, err
	}
	return unlessTooLarge(content)
}

func unlessTooLarge(content []byte) ([]byte, error) {
	if len(content) > maxCompared || bytes.Count(content, []byte("\n")) > maxLines {
		return nil, errTooLarge
	}
	return content, nil
}
