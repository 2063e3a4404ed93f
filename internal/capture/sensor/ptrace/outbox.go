//go:build linux

package ptrace

import (
	"encoding/gob"
	"sync"
	"time"

	"tattle/internal/event"
)

const (
	reportEvery = event.Heartbeat / 2
	// backlog is the most bytes that wait for the recorder before the run does.
	backlog = 2 << 20
	// eventSize is roughly what an event takes, beside its strings.
	eventSize = 1 << 10
)

// A report is one message from the tracer to the recorder.
type report struct {
	Batch   event.Batch
	Last    bool
	Failure string // only in the first
}

// An outbox gathers what the tracer saw. The tracer holds its lock from
// collecting a stop until it has dealt with it. So once a parent has learnt of a
// child's exit, any later report has that exit.
type outbox struct {
	sync.Mutex
	room  sync.Cond
	full  chan struct{}
	batch event.Batch
	size  int
	// closed says that nobody listens any more.
	closed bool
}

func newOutbox() *outbox {
	o := &outbox{full: make(chan struct{}, 1)}
	o.room.L = o
	return o
}

// reserve waits until there is room, and reports whether anyone listens.
func (o *outbox) reserve(size int) bool {
	for o.size >= backlog && !o.closed {
		select {
		case o.full <- struct{}{}:
		default:
		}
		o.room.Wait()
	}
	o.size += size
	return !o.closed
}

func (o *outbox) addEvent(e *event.Raw) {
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
	o.room.Broadcast()
	return r
}

// send reports until done, or until the recorder has gone.
func (o *outbox) send(to *gob.Encoder, done <-chan struct{}) {
	beat := time.NewTicker(reportEvery)
	defer beat.Stop()
	for last := false; !last; {
		select {
		case <-beat.C:
		case <-o.full:
		case <-done:
			last = true
		}
		if to.Encode(o.take(last)) != nil {
			o.take(true)
			return
		}
	}
}
