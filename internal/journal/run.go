package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// A Run is a stored or exported run. Its methods are safe for concurrent use.
type Run struct {
	ID    string
	Dir   string       // empty for a file outside a store
	File  string       // that file
	Start *event.Event // never nil; nearly empty if Err is set
	// RootOwned says that only root can change the run, and that its agent was another user.
	RootOwned bool
	// Protected says that the agent had no permission to alter the run: it is RootOwned, and
	// neither sudo nor a container engine would have made the agent root without a password.
	Protected bool
	// Err says why the run cannot be read.
	Err error

	copy      *os.File // set by OpenCopy
	copyState State
	// held is the live journal as Find opened it. Follow reads it even if the run removes
	// it from the store.
	held     *os.File
	snapshot bool // set by AsSnapshot

	store *Store
	own   *Store // the reader's own store, for files that cannot be written to Dir
}

// State says whether a run has ended, and how.
type State string

// The states.
const (
	Live      State = "live"
	Sealed    State = "sealed"
	Abandoned State = "abandoned" // its recorder died, or its journal has lost its seal
)

func (s *Store) open(id string) *Run {
	r := &Run{ID: id, Dir: filepath.Join(s.RunsDir(), id), store: s}
	if r.Err = r.readStart(); r.Err != nil {
		r.Start = &event.Event{Kind: event.Run, Op: event.Start}
		if newer, ok := errors.AsType[*NewerError](r.Err); ok {
			r.Start = newer.start
		}
		r.Start.ID = id
		if info, err := os.Stat(r.Dir); err == nil && r.Start.Time == 0 {
			r.Start.Time = event.At(info.ModTime())
		}
	}
	r.RootOwned = r.Start.UID != 0 && s.protects(r.Dir)
	r.Protected = r.RootOwned && !r.Start.PasswordlessSudo && r.Start.ContainerSocket == ""
	return r
}

// OpenFile opens a run that `tattle export` wrote, or a journal copied out of
// its store.
func OpenFile(path string) (*Run, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := &Run{File: abs}
	if err := r.readStart(); err != nil {
		return nil, err
	}
	// The id ends up in file names and URLs.
	if r.ID = r.Start.ID; !ValidID(r.ID) {
		return nil, fmt.Errorf("%s: the start event has no valid run id", path)
	}
	return r, nil
}

// OpenCopy opens a temporary copy of another machine's run. The events do not tell the
// run's state or whether it is protected, so the caller does. f needs no name. It must
// stay open while the run is read.
func OpenCopy(f *os.File, state State, protected bool) (*Run, error) {
	r := &Run{File: f.Name(), Protected: protected, copy: f, copyState: state}
	if err := r.readStart(); err != nil {
		return nil, err
	}
	if r.ID = r.Start.ID; !ValidID(r.ID) {
		return nil, errors.New("the start event has no valid run id")
	}
	return r, nil
}

// ReaderStore returns the reader's own store if the run is in one that another user
// writes, and otherwise nil. The reader keeps its files about the run there.
func (r *Run) ReaderStore() *Store {
	if r.own == nil || r.own == r.store || r.store.owner() == os.Geteuid() {
		return nil
	}
	return r.own
}

// IsCopy reports whether the run came from OpenCopy.
func (r *Run) IsCopy() bool { return r.copy != nil }

func (r *Run) reopenCopy() (*os.File, error) {
	fd, err := unix.FcntlInt(r.copy.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "the run's copy"), nil
}

// openJournal opens whichever file holds the events now. Sealing creates one
// before it removes the other, so this order cannot miss both.
func (r *Run) openJournal() (*os.File, error) {
	if r.IsCopy() {
		return r.reopenCopy()
	}
	if r.File != "" {
		return OpenRegular(r.File, os.O_RDONLY)
	}
	f, err := OpenRegular(filepath.Join(r.Dir, plainFile), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return OpenRegular(filepath.Join(r.Dir, sealedFile), os.O_RDONLY)
	}
	return f, err
}

// OpenRegular opens a file of a store, and fails unless it is a regular file. Unlike
// os.OpenFile it does not block on a named pipe, which an agent could put there.
func OpenRegular(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file, and a run is read more than once: save it to a file first", path)
	}
	return f, nil
}

// State reads the run's present state.
func (r *Run) State() State {
	if r.IsCopy() {
		return r.copyState
	}
	f, err := r.openJournal()
	if err != nil {
		return Abandoned
	}
	defer f.Close()
	if r.File == "" && locked(f) {
		return Live
	}
	if end, sealed := r.findEnd(f); sealed || r.File != "" && end != nil {
		return Sealed
	}
	return Abandoned
}

// IsLive reports whether State is Live, without reading the journal.
func (r *Run) IsLive() bool {
	if r.File != "" {
		return r.copyState == Live
	}
	f, err := OpenRegular(filepath.Join(r.Dir, plainFile), os.O_RDONLY) // only a sealed journal is compressed
	if err != nil {
		return false
	}
	defer f.Close()
	return locked(f)
}

// hold keeps a live run's journal open for as long as r is in use.
func (r *Run) hold() {
	if f, err := r.openJournal(); err == nil && locked(f) {
		r.held = f
	} else if err == nil {
		f.Close()
	}
}

// locked reports whether a recorder holds its write lock on a journal.
func locked(f *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// Version changes whenever the run's events or notes do, or the keys that its seal is
// checked against, so that a cache can tell that it is stale. It has each file's inode
// number and ctime, which a program cannot put back as it can the size and the mtime.
func (r *Run) Version() string {
	paths := []string{r.File}
	if r.File == "" {
		paths = append(r.noteFiles(), filepath.Join(r.Dir, plainFile), filepath.Join(r.Dir, sealedFile), filepath.Join(r.store.Dir, publicKeyFile))
	}
	version := fmt.Sprint("live ", r.IsLive())
	for i, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil {
			version += fmt.Sprintf(" %d:%d:%d@%d", i, stat.Ino, stat.Size, stat.Ctim.Nano())
		}
	}
	return version
}

// Size returns the number of bytes that the run takes in its store.
func (r *Run) Size() int64 {
	var size int64
	_ = filepath.WalkDir(r.Dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil // what cannot be seen is not counted
	})
	return size
}
