package summary

import (
	"context"
	"iter"
	"slices"
	"time"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/price"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Reader is a Judge of one run that also keeps its Digest. It is not safe for
// concurrent use.
type Reader struct {
	*judge.Judge
	run     *journal.Run
	builder *builder
	// following keeps the run live, to the Reader's users, until all of it is read.
	following bool
}

// NewReader returns a Reader that has read nothing yet. Unless options say
// otherwise, it uses the user's prices.
func NewReader(run *journal.Run, options judge.Options) *Reader {
	r := &Reader{run: run, builder: newBuilder()}
	if options.Story.Cost == nil {
		// A server outlives changes to them. The story reports a faulty file.
		if prices, err := price.Load(""); err == nil {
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

// Read judges what a run holds now, by its own config.
func Read(run *journal.Run) (*Digest, error) {
	r := NewReader(run, judge.Options{})
	if err := r.ReadAll(); err != nil {
		return nil, err
	}
	return r.Digest(), nil
}

// ReadAll judges what the run holds now, and closes the Judge.
func (r *Reader) ReadAll() error { return r.read(r.run.Events()) }

// journalLag is how far a live journal is taken to be behind the clock.
const journalLag = 300 * time.Millisecond

// Follow is ReadAll, but it waits for a live run to end, or for ctx. It calls
// idle, which may be nil, whenever it has caught up.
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

// Digest describes the run as far as it has been judged.
func (r *Reader) Digest() *Digest {
	d := r.builder.digest(r.Story(), r.Findings())
	d.State, d.Protected = journal.Live, r.run.Protected
	if !r.following {
		d.State = r.run.State()
	}
	d.Accepted, d.Skipped, d.Skills = len(r.Accepted()), slices.Clone(r.Skipped()), r.Skills()
	return d
}
