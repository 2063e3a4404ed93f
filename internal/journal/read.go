package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
)

// A live journal is polled often at first, so that the end of a short run is noticed
// promptly, and later only as often as the recorder flushes it.
const minPoll, maxPoll = 10 * time.Millisecond, 50 * time.Millisecond

// Events yields the events that the run holds now, and then its notes. Nothing follows
// an error. A torn last line is not an error: the run then has no end event.
//
// Damage is not an error either. If the journal fails its check, the events that can
// still be read are numbered anew and marked Unverified, and a gap with the op Damaged
// follows them. In a live journal the marks start where the damage is found.
func (r *Run) Events() iter.Seq2[*event.Event, error] {
	if r.snapshot {
		return r.snapshotEvents()
	}
	return r.events(nil, noWait)
}

func noWait() bool { return false }

// Tail is Events, but whenever it has caught up with a live run it calls wait, and reads on
// if that returns true.
func (r *Run) Tail(wait func() bool) iter.Seq2[*event.Event, error] { return r.events(r.held, wait) }

// Follow is Events, but it waits for a live run to end. It calls idle, which may
// be nil, whenever it has caught up, and stops without an error when ctx ends.
func (r *Run) Follow(ctx context.Context, idle func()) iter.Seq2[*event.Event, error] {
	return r.FollowWithWakeUp(ctx, idle, nil)
}

// FollowWithWakeUp is Follow for a caller that cannot wait for the next poll. Each value
// received from wakeUp is followed by a read to the journal's end, and then by a call of idle.
func (r *Run) FollowWithWakeUp(ctx context.Context, idle func(), wakeUp <-chan struct{}) iter.Seq2[*event.Event, error] {
	began := time.Now()
	return r.Tail(func() bool {
		if idle != nil {
			idle()
		}
		select {
		case <-ctx.Done():
			return false
		case <-wakeUp:
			return true
		case <-time.After(min(max(time.Since(began)/50, minPoll), maxPoll)):
			return true
		}
	})
}

// events reads held or, if that is nil, the file that holds the events now.
func (r *Run) events(held *os.File, wait func() bool) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		f, err := held, error(nil)
		if f == nil {
			if f, err = r.openJournal(); err != nil {
				yield(nil, err)
				return
			}
			defer f.Close()
		}
		var seq int64
		ended, err := r.scan(f, r.newChecker(""), wait, func(e *event.Event) bool {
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

// readStart sets r.Start. To keep a list of runs quick, it checks a file only if it
// takes that to tell a damaged journal from a faulty export.
func (r *Run) readStart() error {
	f, err := r.openJournal()
	if err != nil {
		return err
	}
	defer f.Close()
	keep := func(e *event.Event) bool {
		r.Start = e
		return false
	}
	unchecked := scanner{check: r.newChecker(""), each: keep}
	if _, err = unchecked.read(f, false, noWait); err != nil || r.File != "" && !ValidID(r.Start.ID) {
		_, err = r.scan(f, r.newChecker(""), noWait, keep)
	}
	return err
}

// scan checks the journal in f with c, and passes its events to each until it returns
// false. At the end of a live journal it asks wait whether to go on. ended says that no
// more will come.
func (r *Run) scan(f *os.File, c *checker, wait func() bool, each func(*event.Event) bool) (ended bool, err error) {
	// A journal that has ended is checked before it is read, because damage at its very end
	// leaves its first event unverified too.
	live := locked(f)
	if !live {
		err = c.checkFile(f)
	}
	if err == nil {
		s := scanner{check: c, each: each}
		ended, err = s.read(f, live, wait)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return ended, nil
}

// A scanner turns a file's lines into events. It goes on past a bad line in a journal,
// and fails at one in an export.
type scanner struct {
	check   *checker
	each    func(*event.Event) bool
	stopped bool // each has returned false

	seq    int64 // of the last event, as is time
	time   event.Time
	sawEnd bool
}

// read reads f. It gives the lines to the checker if the journal is live.
func (s *scanner) read(f *os.File, live bool, wait func() bool) (ended bool, err error) {
	lines, err := newLineReader(f, true)
	if err != nil {
		return false, err
	}
	defer lines.close()
	c := s.check
	for growing := live; !s.stopped; {
		line, err := lines.next()
		switch {
		case err == nil:
			if live {
				c.add(line, lines.number)
			}
			if err := s.addLine(line, lines.number, false); err != nil {
				return false, err
			}
		case errors.Is(err, errLongLine):
			c.fail("%w, after line %d", err, lines.number)
		case errors.Is(err, io.EOF) && growing && c.seal == nil:
			// Once the lock is gone, read again: the recorder may have written before it left.
			if growing = locked(f); growing && !wait() {
				s.reportDamage()
				return false, nil
			}
		default:
			if !errors.Is(err, io.EOF) {
				c.fail("the file is corrupt after line %d: %w", lines.number, err)
			} else if live {
				c.finish(f, lines.partial)
			}
			return s.finish(lines.partial, lines.number+1)
		}
	}
	return false, nil
}

// finish reads the file's last line, which has no newline and may be empty.
func (s *scanner) finish(line []byte, number int) (ended bool, err error) {
	c := s.check
	if err := s.addLine(line, number, true); err != nil {
		return false, err
	}
	switch {
	case s.seq == 0 && c.damage != nil:
		return false, fmt.Errorf("no event can be read: %w", c.damage)
	case s.seq == 0:
		return false, errors.New("the file holds no events")
	case s.sawEnd && c.isJournal && c.seal == nil:
		c.damage = cmp.Or(c.damage, c.noSeal())
	}
	s.reportDamage()
	return !s.stopped, nil
}

func (s *scanner) reportDamage() {
	if damage := s.check.damage; damage != nil && s.seq > 0 {
		s.emit(DamageGap(s.seq+1, s.time, damage.Error()))
	}
}

// DamageGap returns the event that follows those of a damaged journal.
func DamageGap(seq int64, at event.Time, reason string) *event.Event {
	return &event.Event{Seq: seq, Time: at, Kind: event.Gap, Op: event.Damaged, Target: "the journal", Reason: reason}
}

func (s *scanner) addLine(line []byte, number int, torn bool) error {
	if line = bytes.TrimSpace(line); len(line) == 0 || isBlock(line) || isSeal(line) {
		return nil
	}
	if s.seq == 0 {
		if err := checkFormat(line); err != nil {
			return err
		}
	}
	c := s.check
	e, err := parseLine(line)
	if err == nil {
		err = s.checkOrder(e)
	}
	switch {
	case err == nil && e.Seq > s.seq+1:
		c.fail("the events between %d and %d are missing", s.seq, e.Seq)
	case err == nil:
	case torn && s.seq > 0:
		return nil
	case !c.isJournal && c.damage == nil:
		return fmt.Errorf("line %d: %w", number, err)
	default:
		c.fail("line %d: %w", number, err)
	}
	if e == nil || isStart(e) && s.seq > 0 {
		return nil
	}
	if s.seq == 0 && !isStart(e) {
		s.emitUnverified(&event.Event{Time: e.Time, Kind: event.Run, Op: event.Start, Target: "(unknown)", Format: event.Format})
	}
	if c.damage != nil {
		s.emitUnverified(e)
	} else {
		s.emit(e)
	}
	return nil
}

func isStart(e *event.Event) bool { return e.Kind == event.Run && e.Op == event.Start }

func (s *scanner) checkOrder(e *event.Event) error {
	switch {
	case s.seq == 0 && !isStart(e):
		return errors.New("a run must begin with its start event, as `tattle export` writes it")
	case e.Seq <= s.seq || s.seq > 0 && isStart(e):
		return fmt.Errorf("event %d follows event %d: a file holds one run, in order", e.Seq, s.seq)
	}
	return nil
}

// emitUnverified passes on an event of a damaged journal, with the fields repaired that
// readers cannot do without.
func (s *scanner) emitUnverified(e *event.Event) {
	if e.Seq, e.Unverified = s.seq+1, true; isStart(e) {
		r := s.check.run
		for _, id := range []string{r.ID, e.ID, filepath.Base(filepath.Dir(r.File)), "unknown"} {
			if ValidID(id) {
				e.ID = id
				break
			}
		}
		if _, err := config.Stored(e); err != nil {
			e.Config = nil
		}
	}
	s.emit(e)
}

func (s *scanner) emit(e *event.Event) {
	s.seq, s.time = e.Seq, e.Time
	s.sawEnd = s.sawEnd || e.Kind == event.Run && e.Op == event.End
	s.stopped = s.stopped || !s.each(e)
}

func parseLine(line []byte) (*event.Event, error) {
	e, err := event.Parse(line)
	switch {
	case err != nil:
		return nil, fmt.Errorf("not an event on one line, as `tattle export` writes it: %w", err)
	case e.Kind == "" || e.Op == "":
		return nil, errors.New("the event lacks its kind or op")
	}
	// An export carries costs, which every reader computes again.
	if e.Usage != nil {
		e.Usage.CostUSD, e.Usage.CostEstimated = nil, false
		e.Usage.Bound() // anyone may have written the file
	}
	return e, nil
}
