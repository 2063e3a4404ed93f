//go:build linux

package ptrace

import (
	"cmp"
	"encoding/gob"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tattle/internal/changes/keep"
	"tattle/internal/event"
)

const (
	reportInterval = event.Heartbeat / 2
	// maxBacklog is how many bytes may wait for the recorder before the run is
	// paused.
	maxBacklog = 2 << 20
	// maxStall is the longest that the run is paused for a recorder that takes no report.
	maxStall = 6 * time.Second
	// eventSize estimates the size of an event without its strings.
	eventSize = 1 << 10
)

// A report is one message from the tracer to the recorder.
type report struct {
	Batch   event.Batch
	Last    bool
	Failure string // why the tracer could not start; only in the first report
	// KeepFailure says why the keeper could not start; only in the first report.
	KeepFailure string
}

// An outbox queues events and chunks for the recorder. The tracer holds its lock
// from collecting a stop until it has handled it. So once a parent has learnt of a
// child's exit, the next report includes that exit.
type outbox struct {
	sync.Mutex
	hasRoom sync.Cond
	full    chan struct{}
	batch   event.Batch
	size    int
	// keeper is nil unless contents are kept. Its events join each report.
	keeper *keep.Keeper
	// recording is unset before the command starts, and in a tracer that only
	// enforces. All events but those of blocked commands are then dropped.
	recording bool
	// closed is set once the recorder has gone, or has had the last report.
	closed bool
	// stalled is set while a report has waited for longer than maxStall. lost counts what
	// did not fit in the backlog meanwhile.
	stalled bool
	lost    int64
}

func newOutbox() *outbox {
	o := &outbox{full: make(chan struct{}, 1)}
	o.hasRoom.L = o
	return o
}

// reserve waits until the backlog has room. It returns false if the outbox is closed, or if
// the recorder has stalled and the item is not essential to understanding later ones.
func (o *outbox) reserve(size int, essential bool) bool {
	for o.size >= maxBacklog && !o.closed && !o.stalled {
		select {
		case o.full <- struct{}{}:
		default:
		}
		o.hasRoom.Wait()
	}
	if o.size >= maxBacklog && !essential {
		o.lost++
		return false
	}
	o.size += size
	return !o.closed
}

func (o *outbox) addEvent(e *event.Raw) {
	if !o.recording && !e.Blocked {
		return
	}
	size := eventSize + len(e.Target) + len(e.Typed) + len(e.Dest)
	for _, arg := range e.Argv {
		size += len(arg)
	}
	if o.reserve(size, e.Kind == event.Process) {
		e.Time = event.Monotonic()
		o.batch.Events = append(o.batch.Events, e)
	}
}

// addChunk reports whether c was queued.
func (o *outbox) addChunk(c event.Chunk) bool {
	queued := o.reserve(eventSize+len(c.Data), len(c.Data) == 0)
	if queued {
		c.Time = event.Monotonic()
		o.batch.Chunks = append(o.batch.Chunks, c)
	}
	return queued
}

// take empties the outbox, and closes it if this is the last report.
func (o *outbox) take(last bool) report {
	o.Lock()
	defer o.Unlock()
	r := report{Batch: o.batch, Last: last}
	r.Batch.UpTo = event.Monotonic()
	if o.lost > 0 {
		r.Batch.Events = append(r.Batch.Events, &event.Raw{
			Time: r.Batch.UpTo, Kind: event.Gap, Op: event.Lost, Target: "events", Count: o.lost,
			Reason: "the recorder was stopped or stalled, and the run went on without it",
			Remedy: "record again, and keep the recorder running and its disk responsive",
		})
	}
	if o.keeper != nil && !o.closed {
		take := o.keeper.Take
		if last {
			take = o.keeper.Finish
		}
		r.Batch = merge(r.Batch, take())
	}
	o.batch, o.size, o.closed, o.stalled, o.lost = event.Batch{}, 0, last, false, 0
	o.hasRoom.Broadcast()
	return r
}

// merge returns one batch with the tracer's events and the keeper's, in time order. It is
// complete only as far as both are.
func merge(own, kept event.Batch) event.Batch {
	own.UpTo = min(own.UpTo, kept.UpTo)
	if len(kept.Events) > 0 {
		own.Events = append(own.Events, kept.Events...)
		slices.SortStableFunc(own.Events, func(a, b *event.Raw) int { return cmp.Compare(a.Time, b.Time) })
	}
	return own
}

func (o *outbox) markStalled() {
	o.Lock()
	defer o.Unlock()
	o.stalled = true
	o.hasRoom.Broadcast()
}

// send writes reports until done is closed, or the recorder has gone.
func (o *outbox) send(to *gob.Encoder, done <-chan struct{}) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-o.full:
		case <-done:
			last = true
		}
		r := o.take(last)
		stall := time.AfterFunc(maxStall, o.markStalled)
		err := to.Encode(r)
		stall.Stop()
		if err != nil {
			slog.Debug("the recorder has gone; the run continues unrecorded", "err", err)
			o.take(true)
			return
		}
	}
}
