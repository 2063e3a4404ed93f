package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"tattle/internal/event"
)

func (r *Run) noteFiles() []string {
	if r.Dir == "" {
		return nil
	}
	files := []string{filepath.Join(r.Dir, notesFile)}
	if r.own != nil && r.own != r.store {
		files = append(files, filepath.Join(r.own.Dir, notesDir, r.ID+".jsonl"))
	}
	return files
}

// AddNote stores a note beside the journal or, for a protected run, in the user's own
// store. The seal does not cover notes, and they are read only once the run has ended.
func (r *Run) AddNote(note event.Redacted) error {
	e := note.Event()
	files := r.noteFiles()
	if len(files) == 0 {
		return errors.New("a run outside a store takes no notes")
	}
	if e.Kind != event.Note {
		return fmt.Errorf("a %s event is not a note", e.Kind)
	}
	if e.Time == 0 {
		e.Time = event.At(time.Now())
	}
	// The first newline ends a line that a crash may have torn.
	line, err := e.AppendJSON([]byte{'\n'})
	if err == nil {
		err = appendFile(files[len(files)-1], append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("add note: %w", err)
	}
	return nil
}

// NotesSize returns the size of the run's notes, which grows with each one added.
func (r *Run) NotesSize() (size int64) {
	for _, path := range r.noteFiles() {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

func appendFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := OpenRegular(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// notes yields the run's notes, with numbers that follow seq. The agent may be able to
// write their file, so only events of kind note are taken from it, and damage to it is
// reported as a note, never as an error.
func (r *Run) notes(seq int64, yield func(*event.Event, error) bool) {
	more := true
	emit := func(e *event.Event) bool {
		seq++
		e.Seq = seq
		more = more && yield(e, nil)
		return more
	}
	for _, path := range r.noteFiles() {
		if err := scanNotes(path, emit); err != nil && !errors.Is(err, fs.ErrNotExist) {
			emit(&event.Event{Time: r.Start.Time, Kind: event.Note, Op: event.Review, Target: path, Error: err.Error()})
		}
	}
}

func scanNotes(path string, each func(*event.Event) bool) error {
	f, err := OpenRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	lines, err := newLineReader(f, false)
	if err != nil {
		return err
	}
	defer lines.close()
	var damage error
	for {
		line, err := lines.next()
		if err != nil {
			return damage
		}
		if len(line) == 1 {
			continue
		}
		if e, err := event.Parse(line); err != nil || e.Kind != event.Note {
			damage = fmt.Errorf("line %d is not a note", lines.number)
		} else if !each(e) {
			return nil
		}
	}
}
