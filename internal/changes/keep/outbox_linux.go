package keep

import (
	"maps"
	"slices"
	"sync"
	"time"

	"tattle/internal/event"
)

const (
	// maxQueued is how many events may wait for Take. When there are that many, the run
	// waits for up to maxStall, and then goes on without being recorded.
	maxQueued = 16 << 10
	maxStall  = 5 * time.Second
	// gapInterval is the least time between two gaps with the same reason.
	gapInterval = 10 * time.Second
)

// The reasons of gaps.
const (
	gapStalled    = "the recorder fell behind"
	gapUnfinished = "a system call did not return in time"
	gapReleased   = "a system call could not be held for long enough"
	gapUnreadable = "a path could not be examined"
	gapTooMany    = "a directory that was moved holds too many files, or is too deep"
)

// An outbox holds events until they are taken. It has its own lock, so that Take never waits
// for a file.
type outbox struct {
	mu        sync.Mutex
	events    []*event.Raw
	taken     chan struct{} // closed by the next take; nil if nobody waits
	stalled   bool
	unbounded bool // the run is over, so nobody takes events until the last
	lost      map[string]int64
	lastGap   time.Time
}

// add gives e its time. It does so under the lock, so that no event is older than an UpTo.
func (o *outbox) add(e *event.Raw) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isFull() && !o.stalled {
		o.waitForRoom()
	}
	if o.stalled = o.isFull(); o.stalled {
		o.count(gapStalled)
		e.Recycle()
		return
	}
	e.Time = event.Monotonic()
	o.events = append(o.events, e)
}

func (o *outbox) isFull() bool { return len(o.events) >= maxQueued && !o.unbounded }

func (o *outbox) waitForRoom() {
	if o.taken == nil {
		o.taken = make(chan struct{})
	}
	taken := o.taken
	o.mu.Unlock()
	defer o.mu.Lock()
	select {
	case <-taken:
	case <-time.After(maxStall):
	}
}

// lose records that a change was missed.
func (o *outbox) lose(reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count(reason)
}

func (o *outbox) count(reason string) {
	if o.lost == nil {
		o.lost = map[string]int64{}
	}
	o.lost[reason]++
}

// removeBound lets the last events in, however many are waiting.
func (o *outbox) removeBound() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unbounded = true
	o.wake()
}

func (o *outbox) wake() {
	if o.taken != nil {
		close(o.taken)
	}
	o.taken, o.stalled = nil, false
}

func (o *outbox) take() event.Batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := event.Batch{Events: o.events, UpTo: event.Monotonic()}
	o.events = nil
	o.wake()
	if len(o.lost) > 0 && (o.unbounded || time.Since(o.lastGap) >= gapInterval) {
		for _, reason := range slices.Sorted(maps.Keys(o.lost)) {
			b.Events = append(b.Events, &event.Raw{
				Time: b.UpTo, Kind: event.Gap, Op: event.Lost, Target: "changes to files, which cannot be undone",
				Count: o.lost[reason], Reason: reason,
			})
		}
		o.lost, o.lastGap = nil, time.Now()
	}
	return b
}
