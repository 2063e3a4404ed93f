package journal

import (
	"iter"
	"time"

	"tattle/internal/event"
)

// Snapshot is the state of an export of a live run. It shows in the run's last event, so a
// summary has this state and Run.State never does.
const Snapshot State = "snapshot"

// AsSnapshot returns the run for an export, which outlasts the moment that it was read in. If
// the run is live, its Events end with an [event.SnapshotGap].
func (r *Run) AsSnapshot() *Run {
	snapshot := *r
	snapshot.snapshot = true
	return &snapshot
}

func (r *Run) snapshotEvents() iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		live, seq := r.IsLive(), int64(0)
		for e, err := range r.events(nil, noWait) {
			if !yield(e, err) || err != nil {
				return
			}
			live, seq = live && (e.Kind != event.Run || e.Op != event.End), e.Seq
		}
		if live {
			yield(event.SnapshotGap(seq+1, event.At(time.Now())), nil)
		}
	}
}
