package uprobe

import (
	"sync"
	"time"

	"github.com/cilium/ebpf"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/event"
)

// A heartbeat keeps moving ahead the deadline after which the egress program delays no
// packet. If the recorder is stopped or stalled, the deadline passes, and the run's
// traffic flows until the recorder is back. It is safe for concurrent use.
type heartbeat struct {
	variable     *ebpf.Variable
	backpressure *sensor.Backpressure // decides the deadline
	interval     time.Duration

	mu       sync.Mutex
	timer    *time.Timer // nil once stopped
	deadline event.MonoTime
	resumed  event.MonoTime // when a deadline that had passed was last moved ahead
}

func startHeartbeat(variable *ebpf.Variable, backpressure *sensor.Backpressure, interval time.Duration) *heartbeat {
	h := &heartbeat{variable: variable, backpressure: backpressure, interval: interval}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(interval, h.beat)
	h.extend()
	return h
}

func (h *heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer != nil {
		h.extend()
		h.timer.Reset(h.interval)
	}
}

// resume ends a stall at once, and not at the next beat.
func (h *heartbeat) resume() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.deadline < event.Monotonic() {
		h.extend()
	}
}

func (h *heartbeat) extend() {
	if now := event.Monotonic(); h.deadline != 0 && h.deadline < now {
		h.resumed = now
	}
	h.deadline = h.backpressure.Deadline()
	_ = h.variable.Set(uint64(h.deadline)) // on a failure packets are not delayed, which leads to gaps
}

// stalledSince reports whether the deadline has been in the past at any time since t.
func (h *heartbeat) stalledSince(t event.MonoTime) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.resumed > t || h.deadline < event.Monotonic()
}

func (h *heartbeat) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer.Stop()
	h.timer = nil
}
