//go:build linux

package undo

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/contents"
	"tattle/internal/changes/undolog"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// The files that undo keeps beside a run's contents, with which they expire.
const (
	lockFile    = "undo.lock"
	modesFile   = "undo-modes.jsonl"   // see tree
	pendingFile = "undo-pending.jsonl" // the undo or redo that is being executed
)

const logFormat = 1

// An operation is one undo or redo. Its file has this header, and then an entry on each line.
type operation struct {
	Format int        `json:"format"`
	Number int        `json:"number"` // of the undo, or of the undo that a redo takes back
	Redo   bool       `json:"redo,omitempty"`
	Token  string     `json:"token"` // makes its temporary names unique
	Time   event.Time `json:"time"`  // at which it began
	// Retried says that the entries are those that a redo had to leave.
	Retried bool `json:"retried,omitempty"`
	// Positions has the hash of each git ref and HEAD that an undo left as it was. By them
	// its redo tells whether the repository has moved.
	Positions map[string]string `json:"positions,omitempty"`

	entries []*entry // sorted by path
}

// An entry takes one path from one state to another.
type entry struct {
	Path   string `json:"path"`
	From   state  `json:"from,omitzero"`
	To     state  `json:"to,omitzero"`
	Method method `json:"method,omitempty"`
	// Source is the path whose file a move or a link brings here.
	Source string `json:"source,omitempty"`
	// Moved is the state of the file that a move brings here.
	Moved *state `json:"moved,omitempty"`
	// ParkIn is the directory in which From waits for the move that takes it away.
	ParkIn string `json:"park_in,omitempty"`
	// Undoes has the first and last Seq of each stretch of the run's steps that this takes back.
	Undoes [][2]int64 `json:"undoes,omitempty"`
	Action Action     `json:"action,omitempty"`

	err error // why it was not executed
}

// A method is how an entry reaches its new state.
type method string

const (
	unchanged method = ""       // the path stays, or changes through another name of its file
	remove    method = "remove" // To does not exist
	create    method = "create" // To is a new file, directory or symbolic link
	inPlace   method = "in place"
	move      method = "move"
	link      method = "link"
)

// A Log is the undos of one run that can be redone. It locks out other undos of that run.
type Log struct {
	kept   *contents.Run
	limits contents.Limits
	tree   *tree
	lock   *os.File // nil in a dry run that is the first use
}

// ErrNoContents says that a run has no kept contents.
var ErrNoContents = errors.New("its kept contents have expired or were pruned")

// Open opens the log of a run. limits apply to the contents that are kept for redo. For a
// dry run it creates nothing, and no plan may be applied.
func Open(kept *contents.Run, limits contents.Limits, dryRun bool) (*Log, error) {
	if _, err := os.Lstat(kept.Dir()); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoContents
	}
	l := &Log{kept: kept, limits: limits}
	flags := os.O_RDWR | unix.O_NOFOLLOW
	if !dryRun {
		flags |= os.O_CREATE
	}
	lock, err := journal.OpenRegular(l.path(lockFile), flags)
	if err != nil && (!dryRun || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if err == nil && errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		lock.Close()
		return nil, contents.ErrBusy
	}
	l.lock, l.tree = lock, openTree(l.path(modesFile))
	return l, nil
}

// Close releases the lock.
func (l *Log) Close() { l.lock.Close() }

func (l *Log) path(name string) string { return filepath.Join(l.kept.Dir(), name) }

// doneName names the file of an undo that redo can take back. Package undolog reads it too.
func doneName(number int) string { return undolog.Name(number) }

// count returns the number of the last undo that has a file.
func (l *Log) count() int {
	for n := 0; ; n++ {
		if _, err := os.Lstat(l.path(doneName(n + 1))); err != nil {
			return n
		}
	}
}

// read returns the operation in a file, or nil if there is no such file.
func (l *Log) read(name string) (*operation, error) {
	f, err := journal.OpenRegular(l.path(name), os.O_RDONLY|unix.O_NOFOLLOW)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	// The log says what to write where, so another user's must not be obeyed.
	if s, err := l.tree.stateAt(int(f.Fd()), ""); err != nil || !l.tree.owns(&s) {
		return nil, fmt.Errorf("the undo log %s is another user's", f.Name())
	}
	op, err := decodeOperation(f)
	if err != nil {
		return nil, fmt.Errorf("the undo log %s cannot be read: %w", f.Name(), err)
	}
	return op, nil
}

func decodeOperation(r io.Reader) (*operation, error) {
	decoder, op := json.NewDecoder(bufio.NewReaderSize(r, 64<<10)), new(operation)
	if err := decoder.Decode(op); err != nil {
		return nil, err
	}
	if op.Format != logFormat || op.Number < 1 || !filepath.IsLocal(op.Token) || op.Token != filepath.Base(op.Token) {
		return nil, errors.New("it is damaged, or a newer tattle wrote it")
	}
	for {
		e := new(entry)
		if err := decoder.Decode(e); errors.Is(err, io.EOF) {
			return op, nil
		} else if err != nil {
			return nil, err
		}
		if n := len(op.entries); n > 0 && op.entries[n-1].Path >= e.Path || (e.Method == move) != (e.Moved != nil) {
			return nil, errors.New("it is damaged")
		}
		op.entries = append(op.entries, e)
	}
}

// write replaces a file by an operation, durably and atomically.
func (l *Log) write(name string, op *operation) error {
	temp := l.path(".undo")
	_ = os.Remove(temp) // a killed undo may have left one
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(f, 256<<10)
	encoder := json.NewEncoder(buffer)
	err = encoder.Encode(op)
	for i := 0; err == nil && i < len(op.entries); i++ {
		err = encoder.Encode(op.entries[i])
	}
	if err = errors.Join(err, buffer.Flush(), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(temp) // the disk may be full
		return err
	}
	return l.rename(".undo", name)
}

func (l *Log) rename(from, to string) error {
	l.tree.change()
	if err := os.Rename(l.path(from), l.path(to)); err != nil {
		return err
	}
	return syncPath(l.kept.Dir())
}

func (l *Log) remove(name string) error {
	l.tree.change()
	return os.Remove(l.path(name))
}

func syncPath(name string) error {
	f, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// commit records that the pending operation has been executed. It can be repeated.
func (l *Log) commit(op *operation, resumed bool) error {
	if op.Redo {
		return l.commitRedo(op)
	}
	if !slices.ContainsFunc(op.entries, func(e *entry) bool { return e.err != nil }) {
		return l.rename(pendingFile, doneName(op.Number))
	}
	done := *op
	done.entries = nil
	for _, e := range op.entries {
		if e.err == nil {
			done.entries = append(done.entries, e)
		} else if resumed { // it may have been executed before the interruption, and edited since
			unsure := *e
			unsure.Undoes = nil
			done.entries = append(done.entries, &unsure)
		}
	}
	if len(done.entries) > 0 {
		if err := l.write(doneName(op.Number), &done); err != nil {
			return err
		}
	}
	return l.remove(pendingFile)
}

// commitRedo drops the entries of an undo that a redo has taken back. The others stay for
// another try, since they may hold the only copy of an edit that --force overwrote.
func (l *Log) commitRedo(redo *operation) error {
	undone, err := l.read(doneName(redo.Number))
	if err != nil {
		return err
	}
	if undone != nil {
		undone.Retried = true
		undone.entries = slices.DeleteFunc(undone.entries, func(e *entry) bool {
			i, found := redo.find(e.Path)
			return found && redo.entries[i].err == nil
		})
		if len(undone.entries) == 0 && redo.Number == l.count() { // the numbers must have no gap
			err = l.remove(doneName(redo.Number))
		} else {
			err = l.write(doneName(redo.Number), undone)
		}
	}
	if err != nil {
		return err
	}
	return l.remove(pendingFile)
}

func (op *operation) find(path string) (index int, found bool) {
	return slices.BinarySearchFunc(op.entries, path, func(e *entry, path string) int { return strings.Compare(e.Path, path) })
}

// undoneSteps has, by path, the stretches of steps that have been undone and not redone.
type undoneSteps map[string][][2]int64

func (l *Log) undoneSteps() (undoneSteps, error) {
	undone := undoneSteps{}
	for number := 1; ; number++ {
		op, err := l.read(doneName(number))
		if op == nil {
			return undone, err
		}
		for _, e := range op.entries {
			undone[e.Path] = append(undone[e.Path], e.Undoes...)
		}
	}
}

func (u undoneSteps) has(path string, seq int64) bool {
	return slices.ContainsFunc(u[path], func(stretch [2]int64) bool { return stretch[0] <= seq && seq <= stretch[1] })
}
