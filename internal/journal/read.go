package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"tattle/internal/event"
)

// A live journal is polled often at first, so that the end of a short run is noticed
// promptly, and later only as often as the recorder flushes it.
const minPoll, maxPoll = 10 * time.Millisecond, 50 * time.Millisecond

// Events yields the events that the run holds now, and then its notes. Nothing follows
// an error. A torn last line is not an error: the run then has no end event.
func (r *Run) Events() iter.Seq2[*event.Event, error] {
	return r.events(func() bool { return false })
}

// Follow is Events, but it waits for a live run to end. It calls idle, which may
// be nil, whenever it has caught up, and stops without an error when ctx ends.
func (r *Run) Follow(ctx context.Context, idle func()) iter.Seq2[*event.Event, error] {
	began := time.Now()
	return r.events(func() bool {
		if idle != nil {
			idle()
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(max(time.Since(began)/50, minPoll), maxPoll)):
			return true
		}
	})
}

func (r *Run) events(wait func() bool) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		var seq int64
		ended, err := r.scan(wait, func(e *event.Event) bool {
			seq = e.Seq
			return yield(e, nil)
		})
		if err != nil {
			yield(nil, err)
		} else if ended {
			r.notes(seq, yield)
		}
	}
}

func (r *Run) readStart() error {
	_, err := r.scan(func() bool { return false }, func(e *event.Event) bool {
		r.Start = e
		return false
	})
	return err
}

// scan passes the journal's events to each until it returns false. At the end of
// a live journal it asks wait whether to go on. ended says that no more will come.
func (r *Run) scan(wait func() bool, each func(*event.Event) bool) (ended bool, err error) {
	f, err := r.openJournal()
	if err != nil {
		return false, err
	}
	defer f.Close()
	if ended, err = scanFile(f, wait, each); err != nil {
		return false, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return ended, nil
}

func scanFile(f *os.File, wait func() bool, each func(*event.Event) bool) (ended bool, err error) {
	lines, err := newLineReader(f)
	if err != nil {
		return false, err
	}
	defer lines.close()
	var seq int64
	for live := true; ; {
		line, err := lines.next()
		last := errors.Is(err, io.EOF)
		switch {
		case last && live:
			// Once the lock is gone, read again: the recorder may have written before it left.
			if live = locked(f); live && !wait() {
				return false, nil
			}
			continue
		case last:
			line = lines.partial
		case err != nil:
			return false, fmt.Errorf("damaged after event %d: %w", seq, err)
		}
		if seq == 0 {
			if err := checkFormat(line); err != nil {
				return false, err
			}
		}
		e, err := parseLine(line, seq)
		if err != nil && (!last || seq == 0) {
			return false, fmt.Errorf("line %d: %w", max(lines.number, 1), err)
		}
		if e != nil {
			if seq = e.Seq; !each(e) {
				return false, nil
			}
		}
		if last && seq == 0 {
			return false, errors.New("the file holds no events")
		}
		if last || isSeal(line) && seq > 0 {
			return true, nil
		}
	}
}

// parseLine returns the event that follows number seq, or nil if the line holds none.
func parseLine(line []byte, seq int64) (*event.Event, error) {
	if line = bytes.TrimSpace(line); len(line) == 0 || isBlock(line) || isSeal(line) {
		return nil, nil
	}
	e, err := event.Parse(line)
	switch {
	case err != nil:
		return nil, fmt.Errorf("not an event on one line, as `tattle export` writes it: %w", err)
	case seq == 0 && (e.Kind != event.Run || e.Op != event.Start):
		return nil, errors.New("a run must begin with its start event, as `tattle export` writes it")
	case e.Kind == "" || e.Op == "":
		return nil, errors.New("the event lacks its kind or op")
	case e.Seq <= seq:
		return nil, fmt.Errorf("event %d follows event %d: a file holds one run, in order", e.Seq, seq)
	}
	// An export carries costs, which every reader computes again.
	if e.Usage != nil {
		e.Usage.CostUSD = nil
	}
	return e, nil
}
