//go:build linux

package ebpf

import (
	"cmp"
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

// highWaterDivisor puts a ring buffer's high-water mark at this fraction of its size.
const highWaterDivisor = 8

// DefaultMaxStall is the longest that a run waits for a recorder that does not run at all,
// as after SIGSTOP.
const DefaultMaxStall = 2 * time.Second

// blockedFactor is how many times longer a run waits for a recorder that runs but takes no
// events, since that may only be busy with a large request or a slow disk.
const blockedFactor = 3

// Backpressure freezes a run's cgroup while a ring buffer is filling up, so that
// a flood slows the run instead of overflowing the ring. It freezes above the
// high-water mark, an eighth of the ring, and thaws at the low-water mark. It
// also thaws while the ring's reader is stalled, since losing events, which is a gap,
// harms the run less than waiting without end.
//
// Its methods are safe for concurrent use. They return no errors: a failed freeze
// or thaw is retried at the next call, and the ring's owner counts any overflow.
type Backpressure struct {
	ring                *ringbuf.Reader
	highWater, lowWater int // in bytes
	maxStall            time.Duration

	mu       sync.Mutex
	group    *cgroup.Group // nil if there is nothing to freeze
	frozen   bool
	progress event.MonoTime // when the reader last handed events on
	recheck  *time.Timer    // notices a stall while the run is frozen
}

// NewBackpressure returns a Backpressure that thaws group once ring holds at most
// lowWater unread bytes. It does nothing if group is nil or tattle did not create it.
// maxStall may be 0, for DefaultMaxStall.
func NewBackpressure(ring *ringbuf.Reader, group *cgroup.Group, lowWater int, maxStall time.Duration) *Backpressure {
	if group != nil && !group.Owned {
		group = nil
	}
	return &Backpressure{
		ring: ring, group: group, highWater: ring.BufferSize() / highWaterDivisor, lowWater: lowWater,
		maxStall: cmp.Or(maxStall, DefaultMaxStall), progress: event.Monotonic(),
	}
}

// Progress notes that the reader has handed events on, and then is like Check.
func (b *Backpressure) Progress() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := event.Monotonic()
	if now.Sub(b.progress) > b.maxStall/2 {
		b.setFrozen(false) // the watchdog may have thawed the run, which must then be frozen anew
	}
	b.progress = now
	b.adjust(b.ring.AvailableBytes())
}

// Deadline returns the time after which the run must not wait for the reader, unless a
// later call returns a later time.
func (b *Backpressure) Deadline() event.MonoTime {
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(event.Monotonic().Add(b.maxStall), b.blockedDeadline())
}

func (b *Backpressure) blockedDeadline() event.MonoTime {
	return b.progress.Add(blockedFactor * b.maxStall)
}

// Check freezes or thaws the run according to the ring's current fill level.
func (b *Backpressure) Check() {
	b.mu.Lock()
	defer b.mu.Unlock()
	// The level is read under the lock, so that a stale one never undoes a newer decision.
	b.adjust(b.ring.AvailableBytes())
}

// Adjust is Check for a caller that already knows how many bytes are unread.
func (b *Backpressure) Adjust(unread int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.adjust(unread)
}

// During calls f, and calls Check every millisecond until f returns. The ring's
// reader uses it around work that may block.
func (b *Backpressure) During(f func()) {
	const interval = time.Millisecond
	done, stopped := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(interval, func() {
		defer close(stopped)
		for {
			b.Check()
			select {
			case <-done:
				return
			case <-time.After(interval):
			}
		}
	})
	f()
	if !timer.Stop() {
		close(done)
		<-stopped
	}
}

// Stop thaws the run, and makes later calls do nothing.
func (b *Backpressure) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setFrozen(false)
	b.group = nil
}

func (b *Backpressure) adjust(unread int) {
	switch {
	case unread <= b.lowWater:
		b.setFrozen(false)
	case unread > b.highWater || b.frozen:
		b.setFrozen(event.Monotonic() < b.blockedDeadline())
	}
}

func (b *Backpressure) setFrozen(frozen bool) {
	if frozen != b.frozen && b.group != nil && b.group.Freeze(frozen) == nil {
		if b.frozen = frozen; frozen {
			b.scheduleRecheck()
		}
	}
}

// scheduleRecheck checks again at intervals for as long as the run is frozen, because a
// frozen run and a blocked reader cause no other call.
func (b *Backpressure) scheduleRecheck() {
	if b.recheck != nil {
		b.recheck.Reset(b.maxStall / 8)
		return
	}
	b.recheck = time.AfterFunc(b.maxStall/8, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.frozen && b.group != nil { // after Stop, the ring may be closed
			b.adjust(b.ring.AvailableBytes())
			b.scheduleRecheck()
		}
	})
}
