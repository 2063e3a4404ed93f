package pipeline

import (
	"cmp"
	"slices"

	"tattle/internal/event"
)

// maxFolds is the number of distinct actions whose repeats are recognised at a time.
const maxFolds = 4096

// sameness holds all that must match for one event to repeat another.
type sameness struct {
	proc               int
	conn               int64
	op                 event.Op
	target, typed, err string
	flags              [5]bool
}

// A folder writes the first of a run of repeats at once, and their count before
// anything else is written. So a repeat never moves past another action, and
// neither its cause nor the flow of data changes.
type folder struct {
	write   func(*event.Event)
	seen    map[sameness]int // an index into pending, from 1; 0 if none is waiting
	pending []repeat
}

type repeat struct {
	key   sameness
	event *event.Event
}

func foldable(e *event.Event) bool {
	switch e.Kind {
	case event.File:
		return e.Op == event.Read || e.Op == event.List || e.Op == event.Write
	case event.Net:
		return e.Op == event.Send
	}
	return false
}

func (f *folder) add(e *event.Event) {
	if foldable(e) {
		key := sameness{e.Proc, e.Conn, e.Op, e.Target, e.Typed, e.Error, [...]bool{e.Created, e.Truncated, e.Inferred, e.Blocked, e.Cut}}
		if i, ok := f.seen[key]; ok {
			f.count(key, i, e)
			return
		}
		f.flush()
		if len(f.seen) >= maxFolds {
			clear(f.seen)
		}
		f.seen[key] = 0
	}
	f.flush()
	f.write(e)
}

func (f *folder) count(key sameness, i int, e *event.Event) {
	if i == 0 {
		f.pending = append(f.pending, repeat{key, e})
		f.seen[key] = len(f.pending)
		return
	}
	sum := f.pending[i-1].event
	sum.Time, sum.Count, sum.Sent = e.Time, sum.Weight()+e.Weight(), sum.Sent+e.Sent
}

// flush writes the counts that are waiting, each at the time of its last repeat.
func (f *folder) flush() {
	if len(f.pending) == 0 {
		return
	}
	slices.SortStableFunc(f.pending, func(a, b repeat) int { return cmp.Compare(a.event.Time, b.event.Time) })
	for _, r := range f.pending {
		f.seen[r.key] = 0
		f.write(r.event)
	}
	clear(f.pending)
	f.pending = f.pending[:0]
}
