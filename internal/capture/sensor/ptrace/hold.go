//go:build linux

package ptrace

import (
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/caller"
)

const (
	// A running call that is older than maySleepAfter is no longer waited for if its thread is in
	// an interruptible sleep, as in the open of a FIFO. No call is waited for longer than maxRun.
	maySleepAfter = 2 * time.Millisecond
	maxRun        = 5 * time.Second
)

// A holder passes each call that may change a path to the keeper, before the call runs.
//
// It lets one such call run at a time, and leaves other threads stopped at the entry of theirs.
// Otherwise a rename could take effect after the tracer had resolved another call's path and
// before the kernel did, and the keeper would keep the wrong file.
type holder struct {
	out *outbox // has the keeper

	queue    []*thread // stopped at the entry of a held call, oldest first
	running  int       // the thread whose call is running, or 0
	since    time.Time
	returned []int // threads whose return the keeper has yet to learn of
}

// holds reports whether a call must be queued.
func (h *holder) holds(c caller.FileCall) bool {
	return h.out.keeper != nil && h.out.recording && c.MayChange()
}

// enqueue keeps t stopped at the entry of c until release reaches it.
func (h *holder) enqueue(t *thread, c caller.FileCall) {
	t.held, h.queue = &c, append(h.queue, t)
}

// release resumes queued threads until one is running a call that the keeper has seen. It is
// called between rounds of stops, with the outbox locked.
func (h *holder) release(resume func(*thread)) {
	for _, tid := range h.returned {
		h.unlocked(func() { h.out.keeper.Returned(tid) })
	}
	h.returned = h.returned[:0]
	for h.running == 0 && len(h.queue) > 0 {
		t := h.queue[0]
		c := *t.held
		t.held, h.queue = nil, h.queue[1:]
		if !t.tracee.dead {
			h.start(t, c)
			resume(t)
		}
	}
}

// start passes a call to the keeper, and sets what t does at the call's exit.
func (h *holder) start(t *thread, c caller.FileCall) {
	defer t.reportPanic()
	report := t.report(c)
	t.inSyscall, t.onExit = true, report
	call, ok := t.tracee.KeepCall(c)
	if !ok {
		return
	}
	var returned atomic.Bool
	var allow bool
	call.PID, call.Returned = t.process.pid, returned.Load
	if h.unlocked(func() { allow = h.out.keeper.Before(call) }); !allow {
		_ = t.tracee.failSyscall(unix.EPERM) // fails only if it was killed
		t.onExit = nil                       // the keeper has reported the refusal
		return
	}
	h.running, h.since = call.TID, time.Now()
	t.onExit = func(result int64) {
		if h.running == call.TID {
			h.running = 0
		}
		returned.Store(true)
		h.returned = append(h.returned, call.TID)
		report(result)
	}
}

// unlocked calls the keeper with the outbox unlocked, since it may wait for its events to be taken.
func (h *holder) unlocked(f func()) {
	h.out.Unlock()
	defer h.out.Lock()
	f()
}

// pause sleeps for a moment while threads are queued, and stops waiting for a running call that
// is blocked. The tracer polls then, because waitid has no timeout.
func (h *holder) pause() {
	age := time.Since(h.since)
	if age > maxRun || age > maySleepAfter && strings.HasPrefix(procField(h.running, "status", "State"), "S") {
		h.running = 0
		return
	}
	// time.Sleep would move to another OS thread and back, which takes longer than most calls.
	interval := unix.NsecToTimespec(int64(min(max(age/4, 10*time.Microsecond), time.Millisecond)))
	_ = unix.Nanosleep(&interval, nil) // a signal only shortens it
}
