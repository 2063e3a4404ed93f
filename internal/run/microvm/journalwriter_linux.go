package microvm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
)

// clockSlack is how far a guest's clock may run ahead of the host's.
const clockSlack = time.Minute

// A scribe writes the journal. Its start and end are the host's own, and what comes
// between is the guest's account, made well-formed. It is safe for concurrent use.
type scribe struct {
	store *journal.Store
	start event.Redacted
	limit int64
	begun chan struct{} // closed once the run is in the store

	mu     sync.Mutex
	writer *journal.Writer
	early  []event.Redacted // the host's events from before that
	last   event.Time
	whole  bool // the guest's recorder saw the run to its end
	sealed bool
}

// read takes the guest's lines until they end.
func (s *scribe) read(from io.Reader) error {
	lines := bufio.NewScanner(flushing{from, s})
	lines.Buffer(make([]byte, 64<<10), journal.MaxLine)
	for lines.Scan() {
		if err := s.take(lines.Bytes()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read the guest's events: %w", err)
	}
	return nil
}

// flushing writes the journal out before each wait for more.
type flushing struct {
	io.Reader
	scribe *scribe
}

func (f flushing) Read(p []byte) (int, error) {
	f.scribe.mu.Lock()
	if w := f.scribe.writer; w != nil {
		_ = w.Flush() // a Writer accounts for what it cannot write
	}
	f.scribe.mu.Unlock()
	return f.Reader.Read(p)
}

func (s *scribe) take(line []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := event.Parse(line)
	switch {
	case s.writer == nil && (err != nil || e.Kind != event.Run || e.Op != event.Start):
		return errors.New("the guest's record does not begin with its start")
	case s.writer == nil:
		return s.begin(e)
	case s.writer.Size() > s.limit:
		return fmt.Errorf("the record passed %d bytes, twice store.max_run_size", s.limit)
	case err == nil && e.Kind == event.Run && e.Op == event.End:
		s.whole = true
	case err != nil || !guestMaySay(e):
		s.append(event.AssertRedacted(lost("an event", "the guest sent one that is malformed, or not its to send", 1)))
	default:
		e.Count = min(max(e.Count, 0), math.MaxInt32)
		s.append(event.AssertRedacted(e)) // by the guest's recorder
	}
	return nil
}

func guestMaySay(e *event.Event) bool {
	_, known := event.Ops[e.Kind]
	return known && e.Kind != event.Run && e.Op != event.Review
}

func lost(target, reason string, count int64) *event.Event {
	return &event.Event{Kind: event.Gap, Op: event.Lost, Target: target, Reason: reason, Count: count}
}

// begin believes only what the host cannot know: which sensor and tap work there.
func (s *scribe) begin(theirs *event.Event) (err error) {
	start := s.start.Event()
	start.Sensor, start.Tap = fmt.Sprintf("%.16s", theirs.Sensor), fmt.Sprintf("%.16s", theirs.Tap)
	start.Time = s.clamp(theirs.Time)
	if s.writer, err = s.store.Create(s.start); err != nil {
		return err
	}
	for _, e := range s.early {
		s.append(e)
	}
	close(s.begun)
	return nil
}

func (s *scribe) clamp(t event.Time) event.Time {
	s.last = max(s.last, min(t, event.At(time.Now().Add(clockSlack))))
	return s.last
}

func (s *scribe) append(e event.Redacted) {
	e.Event().Time = s.clamp(e.Event().Time)
	_ = s.writer.Append(e) // a Writer accounts for what it cannot write
}

// add records an event of the host's own, at the time of the guest's latest.
func (s *scribe) add(e event.Redacted) {
	const maxEarly = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.writer == nil && len(s.early) < maxEarly:
		s.early = append(s.early, e)
	case s.writer != nil && !s.sealed && s.writer.Size() <= s.limit:
		s.append(e)
		_ = s.writer.Flush() // as above
	}
}

// run returns the run, or nil if it has not begun.
func (s *scribe) run() *journal.Run {
	select {
	case <-s.begun:
		return s.writer.Run()
	default:
		return nil
	}
}

// seal ends a run that has begun, with the given gaps. exit may be nil.
func (s *scribe) seal(exit *int, gaps ...event.Redacted) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	for _, gap := range gaps {
		s.append(gap)
	}
	end := &event.Event{Time: event.At(time.Now()), Kind: event.Run, Op: event.End, Target: s.start.Event().Target, Exit: exit}
	s.append(event.AssertRedacted(end)) // its only text comes from the start event
	return s.writer.Seal()
}
