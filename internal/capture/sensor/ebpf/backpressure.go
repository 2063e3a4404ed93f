//go:build linux

package ebpf

import (
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"tattle/internal/sys/cgroup"
)

// highWaterDivisor puts a ring buffer's high-water mark at this fraction of its size.
const highWaterDivisor = 8

// Backpressure freezes a run's cgroup while a ring buffer is filling up, so that
// a flood slows the run instead of overflowing the ring. It freezes above the
// high-water mark, an eighth of the ring, and thaws at the low-water mark.
//
// Its methods are safe for concurrent use. They return no errors: a failed freeze
// or thaw is retried at the next call, and the ring's owner counts any overflow.
type Backpressure struct {
	ring                *ringbuf.Reader
	highWater, lowWater int // in bytes

	mu     sync.Mutex
	group  *cgroup.Group // nil if there is nothing to freeze
	frozen bool
}

// NewBackpressure returns a Backpressure that thaws group once ring holds at most
// lowWater unread bytes. It does nothing if group is nil or tattle did not create it.
func NewBackpressure(ring *ringbuf.Reader, group *cgroup.Group, lowWater int) *Backpressure {
	if group != nil && !group.Owned {
		group = nil
	}
	return &Backpressure{ring: ring, group: group, highWater: ring.BufferSize() / highWaterDivisor, lowWater: lowWater}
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
	case unread > b.highWater:
		b.setFrozen(true)
	case unread <= b.lowWater:
		b.setFrozen(false)
	}
}

func (b *Backpressure) setFrozen(frozen bool) {
	if frozen != b.frozen && b.group != nil && b.group.Freeze(frozen) == nil {
		b.frozen = frozen
	}
}
