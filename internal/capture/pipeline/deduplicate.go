package pipeline

import (
	"cmp"
	"slices"

	"tattle/internal/event"
)

// maxActions is the number of distinct actions whose repeats are recognised at a time.
const maxActions = 4096

// actionKey holds all that must match for one event to repeat another.
type actionKey struct {
	proc               int
	conn               int64
	op                 event.Op
	target, typed, err string
	holds              string
	flags              [5]bool
}

// A deduplicator replaces repeats of an action with one event that counts them. The
// first occurrence is written at once, and the count is written before any other event.
// So a repeat never moves past another action, and neither its cause nor the flow of
// data changes.
type deduplicator struct {
	write   func(*event.Event)
	seen    map[actionKey]int // 1 + the index in pending, or 0 if the action has no pending count
	pending []repeat
}

type repeat struct {
	key   actionKey
	event *event.Event
}

func canRepeat(e *event.Event) bool {
	switch e.Kind {
	case event.File:
		return e.Op == event.Read || e.Op == event.List || e.Op == event.Write
	case event.Net:
		return e.Op == event.Send || e.Op == event.Receive
	}
	return false
}

// absorb reports whether e repeats an earlier event, and if so counts it. Otherwise it
// writes the pending counts, and the caller writes e.
func (d *deduplicator) absorb(e *event.Event) bool {
	if canRepeat(e) {
		key := actionKey{e.Proc, e.Conn, e.Op, e.Target, e.Typed, e.Error, e.Holds, [...]bool{e.Created, e.Truncated, e.Inferred, e.Blocked, e.Cut}}
		if i, ok := d.seen[key]; ok {
			d.count(key, i, e)
			return true
		}
		d.flush()
		if len(d.seen) >= maxActions {
			clear(d.seen)
		}
		d.seen[key] = 0
	}
	d.flush()
	return false
}

func (d *deduplicator) count(key actionKey, i int, e *event.Event) {
	if i == 0 {
		d.pending = append(d.pending, repeat{key, new(*e)})
		d.seen[key] = len(d.pending)
		return
	}
	sum := d.pending[i-1].event
	sum.Time, sum.Count = e.Time, sum.Weight()+e.Weight()
	sum.Sent, sum.Received = sum.Sent+e.Sent, sum.Received+e.Received
}

// flush writes the pending counts, each at the time of its last repeat.
func (d *deduplicator) flush() {
	if len(d.pending) == 0 {
		return
	}
	slices.SortStableFunc(d.pending, func(a, b repeat) int { return cmp.Compare(a.event.Time, b.event.Time) })
	for _, r := range d.pending {
		d.seen[r.key] = 0
		d.write(r.event)
	}
	clear(d.pending)
	d.pending = d.pending[:0]
}
