package microvm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
)

// maxClockSkew is how far a guest's clock may run ahead of the host's.
const maxClockSkew = time.Minute

// A journalWriter writes a microVM run's journal on the host. The host supplies the start and
// end events. The events between come from the guest, and are validated first. It is safe for
// concurrent use.
type journalWriter struct {
	store   *journal.Store
	start   event.Redacted
	limit   int64
	started chan struct{} // closed once the run is in the store

	mu       sync.Mutex
	writer   *journal.Writer
	pending  []event.Redacted // host events that came before the run was in the store
	lastTime event.Time
	sawEnd   bool // the guest's recorder sent its end event
	sealed   bool
}

// readEvents writes the guest's JSON lines to the journal, until EOF or an error.
func (j *journalWriter) readEvents(from io.Reader) error {
	lines := bufio.NewScanner(flushingReader{from, j})
	lines.Buffer(make([]byte, 64<<10), journal.MaxLine)
	for lines.Scan() {
		if err := j.handleLine(lines.Bytes()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read the guest's events: %w", err)
	}
	return nil
}

// flushingReader flushes the journal before each read, since a read may block.
type flushingReader struct {
	io.Reader
	journal *journalWriter
}

func (f flushingReader) Read(p []byte) (int, error) {
	f.journal.mu.Lock()
	if w := f.journal.writer; w != nil {
		_ = w.Flush() // a Writer records a gap for what it cannot write
	}
	f.journal.mu.Unlock()
	return f.Reader.Read(p)
}

func (j *journalWriter) handleLine(line []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	e, err := event.Parse(line)
	switch {
	case j.writer == nil && (err != nil || e.Kind != event.Run || e.Op != event.Start):
		return errors.New("the guest's record does not begin with its start")
	case j.writer == nil:
		return j.createRun(e)
	case j.writer.Size() > j.limit:
		return fmt.Errorf("the record passed %d bytes, twice store.max_run_size", j.limit)
	case err == nil && e.Kind == event.Run && e.Op == event.End:
		j.sawEnd = true
	case err != nil || !allowedFromGuest(e):
		j.append(event.AssertRedacted(newGap("an event", "the guest sent one that is malformed, or not its to send", 1))) //nolint:forbidigo // its text is constant
	default:
		e.Count = min(max(e.Count, 0), math.MaxInt32)
		j.append(event.AssertRedacted(e)) //nolint:forbidigo // the guest's recorder has redacted it
	}
	return nil
}

// allowedFromGuest rejects unknown kinds, and the events that only the host may write.
func allowedFromGuest(e *event.Event) bool {
	_, known := event.Ops[e.Kind]
	return known && e.Kind != event.Run && e.Op != event.Review && e.Op != event.Restored && e.Op != event.Damaged
}

func newGap(target, reason string, count int64) *event.Event {
	return &event.Event{Kind: event.Gap, Op: event.Lost, Target: target, Reason: reason, Count: count}
}

// createRun creates the run in the store. From the guest's start event it takes only what the
// host cannot know: the time, and which sensor and tap work there.
func (j *journalWriter) createRun(guestStart *event.Event) (err error) {
	start := j.start.Event()
	start.Sensor, start.Tap = fmt.Sprintf("%.16s", guestStart.Sensor), fmt.Sprintf("%.16s", guestStart.Tap)
	start.Time = j.clamp(guestStart.Time)
	if j.writer, err = j.store.Create(j.start); err != nil {
		return err
	}
	for _, e := range j.pending {
		j.append(e)
	}
	close(j.started)
	return nil
}

// clamp keeps event times from going backwards, or more than maxClockSkew into the future.
func (j *journalWriter) clamp(t event.Time) event.Time {
	j.lastTime = max(j.lastTime, min(t, event.At(time.Now().Add(maxClockSkew))))
	return j.lastTime
}

func (j *journalWriter) append(e event.Redacted) {
	e.Event().Time = j.clamp(e.Event().Time)
	_ = j.writer.Append(e) // a Writer records a gap for what it cannot write
}

// addHostEvent records an event that the host observed, with the time of the guest's latest one.
func (j *journalWriter) addHostEvent(e event.Redacted) {
	const maxPending = 1000
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.writer == nil && len(j.pending) < maxPending:
		j.pending = append(j.pending, e)
	case j.writer != nil && !j.sealed && j.writer.Size() <= j.limit:
		j.append(e)
		_ = j.writer.Flush() // as in append
	}
}

// run returns the run, or nil if it has not begun.
func (j *journalWriter) run() *journal.Run {
	select {
	case <-j.started:
		return j.writer.Run()
	default:
		return nil
	}
}

// seal ends a run that has begun, with the given gaps and the digests of its other files.
// status may be nil.
func (j *journalWriter) seal(status *unix.WaitStatus, digests map[string]string, gaps ...event.Redacted) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealed = true
	for _, gap := range gaps {
		j.append(gap)
	}
	end := &event.Event{Time: event.At(time.Now()), Kind: event.Run, Op: event.End, Target: j.start.Event().Target, Digests: digests}
	if status != nil {
		end.Exit, end.Signal = event.ExitOf(*status)
	}
	j.append(event.AssertRedacted(end)) //nolint:forbidigo // its only free text comes from the start event
	return j.writer.Seal()
}
