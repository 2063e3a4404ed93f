//go:build linux

package ptrace

import (
	"encoding/gob"
	"log/slog"
	"sync"
	"time"

	"tattle/internal/event"
)

const (
	reportInterval = event.Heartbeat / 2
	// maxBacklog is how many bytes may wait for the recorder before the run is
	// paused.
	maxBacklog = 2 << 20
	// eventSize estimates the size of an event without its strings.
	eventSize = 1 << 10
)

// A report is one message from the tracer to the recorder.
type report struct {
	Batch   event.Batch
	Last    bool
	Failure string // why the tracer could not start; only in the first report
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
	// recording is unset before the command starts, and in a tracer that only
	// enforces. All events but those of blocked commands are then dropped.
	recording bool
	// closed is set once the recorder has gone, or has had the last report.
	closed bool
}

func newOutbox() *outbox {
	o := &outbox{full: make(chan struct{}, 1)}
	o.hasRoom.L = o
	return o
}

// reserve waits until the backlog has room. It returns false if the outbox is
// closed.
func (o *outbox) reserve(size int) bool {
	for o.size >= maxBacklog && !o.closed {
		select {
		case o.full <- struct{}{}:
		default:
		}
		o.hasRoom.Wait()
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
	if o.reserve(size) {
		e.Time = event.Monotonic()
		o.batch.Events = append(o.batch.Events, e)
	}
}

func (o *outbox) addChunk(c event.Chunk) {
	if o.reserve(eventSize + len(c.Data)) {
		c.Time = event.Monotonic()
		o.batch.Chunks = append(o.batch.Chunks, c)
	}
}

// take empties the outbox, and closes it if this is the last report.
func (o *outbox) take(last bool) report {
	o.Lock()
	defer o.Unlock()
	r := report{Batch: o.batch, Last: last}
	r.Batch.UpTo = event.Monotonic()
	o.batch, o.size, o.closed = event.Batch{}, 0, last
	o.hasRoom.Broadcast()
	return r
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
		if err := to.Encode(o.take(last)); err != nil {
			slog.Debug("the recorder has gone; the run continues unrecorded", "err", err)
			o.take(true)
			return
		}
	}
}
