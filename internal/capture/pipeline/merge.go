package pipeline

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"tattle/internal/event"
)

const (
	never = event.MonoTime(math.MaxInt64)
	// maxBacklog is the memory, in bytes, past which a source is made to wait.
	maxBacklog = 8 << 20
	// hurryAt is the memory past which the sources that hold a lane up are hurried.
	hurryAt   = 256 << 10
	eventSize = 1 << 10 // roughly, with a short path
)

// An item is one of an event, a chunk, or a function to call at its time.
type item struct {
	time    event.MonoTime
	size    int
	event   *event.Raw
	chunk   *event.Chunk
	call    func()
	byProxy bool
}

func byTime(a, b item) int { return cmp.Compare(a.time, b.time) }

// A lane holds what one source has delivered, in order.
type lane struct {
	items  []item
	size   int
	upTo   event.MonoTime
	source event.Hurrier // nil if it cannot be hurried
}

// full is never true of a lane that is waiting for its own source's promise.
func (l *lane) full() bool { return l.size > maxBacklog && l.items[0].time <= l.upTo }

// A merger interleaves lanes by time. It is safe for concurrent use.
type merger struct {
	mu    sync.Mutex
	room  sync.Cond
	lanes []*lane
	ready chan struct{} // signalled whenever a lane has changed
}

func newMerger() *merger {
	m := &merger{ready: make(chan struct{}, 1)}
	m.room.L = &m.mu
	return m
}

func (m *merger) lane(upTo event.MonoTime, source event.Hurrier) *lane {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := &lane{upTo: upTo, source: source}
	m.lanes = append(m.lanes, l)
	return l
}

// put adds items to a lane, waiting while that is full.
func (m *merger) put(l *lane, upTo event.MonoTime, items ...item) {
	m.mu.Lock()
	for len(items) > 0 && l.full() {
		m.room.Wait()
	}
	from := max(len(l.items)-1, 0)
	l.items = append(l.items, items...)
	if !slices.IsSortedFunc(l.items[from:], byTime) {
		// Only the tail that the new items reach into needs sorting.
		oldest := slices.MinFunc(items, byTime).time
		for from > 0 && l.items[from-1].time > oldest {
			from--
		}
		slices.SortStableFunc(l.items[from:], byTime)
	}
	for _, it := range items {
		l.size += it.size
	}
	l.upTo = max(l.upTo, upTo)
	if n := len(items); n > 0 && (l.size > hurryAt || items[n-1].call != nil) {
		for _, other := range m.lanes {
			if other != l && other.source != nil && other.upTo < items[n-1].time {
				other.source.Hurry()
			}
		}
	}
	m.mu.Unlock()
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

// take appends to out, in order, the items that nothing can still precede, and
// returns the time up to which that is so. Of equal times, the earlier lane's
// comes first.
func (m *merger) take(out []item) ([]item, event.MonoTime) {
	m.mu.Lock()
	horizon := never
	for _, l := range m.lanes {
		horizon = min(horizon, l.upTo)
	}
	for _, l := range m.lanes {
		n := 0
		for ; n < len(l.items) && l.items[n].time <= horizon; n++ {
			l.size -= l.items[n].size
		}
		out = append(out, l.items[:n]...)
		l.items = slices.Delete(l.items, 0, n)
	}
	m.mu.Unlock()
	m.room.Broadcast()
	if !slices.IsSortedFunc(out, byTime) {
		slices.SortStableFunc(out, byTime)
	}
	return out, horizon
}

// itemsOf unpacks a batch from the index'th of several sources, and makes its
// stream numbers unique among theirs.
func itemsOf(b event.Batch, index, sources int, byProxy bool) []item {
	items := make([]item, 0, len(b.Events)+len(b.Chunks))
	for _, e := range b.Events {
		size := eventSize + len(e.Target) + len(e.Typed) + len(e.Dest)
		for _, arg := range e.Argv {
			size += len(arg) + 16
		}
		items = append(items, item{time: e.Time, size: size, event: e, byProxy: byProxy})
	}
	for i := range b.Chunks {
		c := &b.Chunks[i]
		c.Stream = c.Stream*uint64(sources) + uint64(index)
		items = append(items, item{time: c.Time, size: eventSize + len(c.Data), chunk: c, byProxy: byProxy})
	}
	return items
}
