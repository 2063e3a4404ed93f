//go:build linux

package hold

import (
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	// idleFactor is how many times Options.MaxStall the Keeper may take without using the processor,
	// as on a slow disk.
	idleFactor = 3
	// busyFactor is how many times MaxStall it may take while it works, as when it copies a large
	// directory.
	busyFactor = 150
	// minWork is the processor time that counts as work. Timers alone use less.
	minWork = 10 * time.Millisecond
)

// A stallDetector tells a task that is stuck from one that is only long, by a clock of
// processor time.
type stallDetector struct {
	clock    int32
	maxStall time.Duration

	began, worked event.MonoTime // when the task began, and when it was last seen to work
	used          time.Duration  // the clock's reading at that time
}

// threadClock returns the clock of the processor time that a thread of this process has used.
func threadClock(tid int) int32 { return ^int32(tid)<<3 | 6 }

// stalled reports whether the task that began at a time has stalled. Call it at intervals.
func (d *stallDetector) stalled(began event.MonoTime) bool {
	var reading unix.Timespec
	_ = unix.ClockGettime(d.clock, &reading) // a thread that has ended does no work
	now, used := event.Monotonic(), time.Duration(reading.Nano())
	if began != d.began || used-d.used >= minWork {
		d.began, d.worked, d.used = began, now, used
	}
	return now.Sub(d.worked) > idleFactor*d.maxStall || now.Sub(began) > busyFactor*d.maxStall
}
