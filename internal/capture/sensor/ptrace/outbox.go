//go:build linux

package ptrace

import (
	"cmp"
	"encoding/gob"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tattle/internal/capture/sensor"
	"tattle/internal/changes/keep"
	"tattle/internal/event"
)

const (
	reportInterval = event.Heartbeat / 2
	// maxBacklog is how many bytes may wait for the recorder before the run is
	// paused.
	maxBacklog = 2 << 20
	// maxKeptBacklog is how many bytes may wait for a stalled recorder before the keeper's events
	// are lost too. It is larger, because a change cannot be undone without them.
	maxKeptBacklog = 256 << 20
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
	// openConnections returns the events about open connections that join a report, and
	// nextTraffic is when it is next called.
	openConnections func(now event.MonoTime, ending bool) []*event.Raw
	nextTraffic     event.MonoTime
	// recording is unset before the command starts, and in a tracer that only
	// enforces. All events but those of blocked commands are then dropped.
	recording bool
	// description is Options.Description, which holds until closed is set.
	description []byte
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
	if o.reserve(sizeOf(e), e.Kind == event.Process) {
		e.Time = event.Monotonic()
		o.batch.Events = append(o.batch.Events, e)
	}
}

func sizeOf(e *event.Raw) int {
	size := eventSize + len(e.Target) + len(e.Typed) + len(e.Dest)
	for _, arg := range e.Argv {
		size += len(arg)
	}
	return size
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
	if now := r.Batch.UpTo; o.recording && !o.closed && (last || now >= o.nextTraffic) {
		o.nextTraffic = now + event.MonoTime(sensor.TrafficInterval)
		r.Batch.Events = append(r.Batch.Events, o.openConnections(now, last)...)
	}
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
		kept := take()
		r.Batch.UpTo, r.Batch.Events = min(r.Batch.UpTo, kept.UpTo), append(r.Batch.Events, kept.Events...)
		slices.SortStableFunc(r.Batch.Events, func(a, b *event.Raw) int { return cmp.Compare(a.Time, b.Time) })
	}
	o.batch, o.size, o.closed, o.stalled, o.lost = event.Batch{}, 0, last, false, 0
	o.hasRoom.Broadcast()
	return r
}

// stallUntil lets the run go on without the recorder, until sent is closed. Meanwhile it takes
// the keeper's events, or else the keeper would pause the run.
func (o *outbox) stallUntil(sent <-chan struct{}) {
	for {
		o.Lock()
		o.stalled = true
		o.hasRoom.Broadcast()
		if o.keeper != nil && !o.closed {
			for _, e := range o.keeper.Take().Events {
				if o.size >= maxKeptBacklog {
					o.lost++
					continue
				}
				o.size, o.batch.Events = o.size+sizeOf(e), append(o.batch.Events, e)
			}
		}
		o.Unlock()
		select {
		case <-sent:
			return
		case <-time.After(reportInterval):
		}
	}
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
		sent := make(chan struct{})
		stall := time.AfterFunc(maxStall, func() { o.stallUntil(sent) })
		err := to.Encode(r)
		stall.Stop()
		close(sent)
		if err != nil {
			slog.Debug("the recorder has gone; the run continues unrecorded", "err", err)
			o.take(true)
			return
		}
	}
}
