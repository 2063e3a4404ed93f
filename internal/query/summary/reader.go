package summary

import (
	"context"
	"iter"
	"slices"
	"time"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/price"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Reader analyses the journal of one run and builds its summary. It is not safe for
// concurrent use.
type Reader struct {
	*judge.Judge
	run     *journal.Run
	builder *builder
	// following is set during Follow. It makes the summary's state "live" until the whole
	// journal has been read, even if the run has ended meanwhile.
	following bool
}

// NewReader returns a Reader that has read nothing yet. Unless options say
// otherwise, it uses the user's prices.
func NewReader(run *journal.Run, options judge.Options) *Reader {
	r := &Reader{run: run, builder: newBuilder()}
	if options.Story.Cost == nil {
		// The prices are loaded for each run, since they can change while a server is up. If
		// the file is faulty, the story reports that.
		if prices, err := price.Load(); err == nil {
			options.Story.Cost = prices.Cost
		}
	}
	onEvent := options.OnEvent
	options.OnEvent = func(e *event.Attributed) {
		r.builder.add(r.Story(), e)
		if onEvent != nil {
			onEvent(e)
		}
	}
	r.Judge = judge.New(options)
	return r
}

// Read returns the summary of the events that a run has now, analysed under the config
// that the run was recorded with.
func Read(run *journal.Run) (*Run, error) {
	r := NewReader(run, judge.Options{})
	if err := r.ReadAll(); err != nil {
		return nil, err
	}
	return r.Summary(), nil
}

// ReadWhole is like Read, but follows every path, in memory that grows with their number. It
// also returns the Tracker. observe, which may be nil, gets every event.
func ReadWhole(run *journal.Run, observe func(*event.Attributed)) (*Run, *netchange.Tracker, error) {
	r := NewReader(run, judge.Options{Story: story.Options{AllChanges: true}, OnEvent: observe})
	if err := r.ReadAll(); err != nil {
		return nil, nil, err
	}
	return r.Summary(), r.Story().Changes(), nil
}

// ReadChanges is like Read without findings, and with the changes in a Tracker that follows every
// path, and not in the summary. The Tracker gets each event after restore, which may put back the
// paths that redaction altered. The summary and observe get them as they were recorded. Either
// function may be nil.
func ReadChanges(run *journal.Run, restore func(*event.Event), observe func(*event.Attributed)) (*Run, *netchange.Tracker, error) {
	tracker := netchange.New()
	if restore != nil {
		tracker.RequireNames()
	}
	r := NewReader(run, judge.Options{NoFindings: true, Story: story.Options{NoChanges: true}, OnEvent: func(e *event.Attributed) {
		if observe != nil {
			observe(e)
		}
		if e.Names != "" && restore != nil {
			e = &event.Attributed{Event: new(*e.Event), Attribution: e.Attribution}
			restore(e.Event)
		}
		tracker.Add(e)
	}})
	if err := r.ReadAll(); err != nil {
		return nil, nil, err
	}
	return r.Summary(), tracker, nil
}

// ReadAll analyses the events that the run has now, and then closes r.
func (r *Reader) ReadAll() error { return r.read(r.run.Events()) }

// journalLag is how far a live journal is assumed to be behind the clock.
const journalLag = 300 * time.Millisecond

// Follow is like ReadAll, but waits for more events until the run ends or ctx is done.
// It calls idle, which may be nil, whenever it has caught up with the journal.
func (r *Reader) Follow(ctx context.Context, idle func()) error {
	r.following = true
	defer func() { r.following = false }()
	return r.read(r.run.Follow(ctx, func() {
		r.Advance(event.At(time.Now().Add(-journalLag)))
		if idle != nil {
			idle()
		}
	}))
}

func (r *Reader) read(events iter.Seq2[*event.Event, error]) error {
	for e, err := range events {
		if err == nil {
			err = r.Add(e)
		}
		if err != nil {
			return err
		}
	}
	r.Close()
	return nil
}

// Tally yields a run's events, for a reader that builds no summary, and counts them into
// totals. Once all are read, totals says whether the run is complete.
func Tally(run *journal.Run, totals *story.Summary) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		for e, err := range run.Events() {
			if err == nil {
				totals.Observe(e)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Summary returns the summary of what has been read so far.
func (r *Reader) Summary() *Run {
	sum := r.builder.summary(r.Story(), r.Findings())
	sum.State, sum.Protected = journal.Live, r.run.Protected
	if sum.Snapshot != 0 {
		sum.State = journal.Snapshot
	} else if !r.following {
		sum.State = r.run.State()
	}
	sum.Accepted, sum.Skipped, sum.Skills = len(r.Accepted()), slices.Clone(r.Skipped()), r.Skills()
	sum.Masked = r.Masked()
	sum.Inconclusive = sum.whyInconclusive()
	for i := range sum.Calls {
		sum.Calls[i].Status = sum.Calls[i].status(sum.wasLive())
	}
	return sum
}
