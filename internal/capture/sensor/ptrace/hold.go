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

	running int // the thread whose call is running, or 0
	since   time.Time
	queue   []*thread // stopped until that call returns, oldest first
}

// holds reports whether a call must go through hold.
func (h *holder) holds(c caller.FileCall) bool {
	return h.out.keeper != nil && h.out.recording && c.MayChange()
}

// hold handles the entry of a call that may change a path. If another is running, it queues
// t, whose stop must be handled again when next returns it.
func (h *holder) hold(t *thread, c caller.FileCall) exitHandler {
	if h.running != 0 {
		t.queued, h.queue = true, append(h.queue, t)
		return nil
	}
	report := t.files.report(c)
	call, ok := t.tracee.KeepCall(c)
	if !ok {
		return report
	}
	var returned atomic.Bool
	call.PID, call.Returned = t.process.pid, returned.Load
	if !h.out.keeper.Before(call) {
		_ = t.tracee.failSyscall(unix.EPERM) // fails only if it was killed
	}
	h.running, h.since = call.TID, time.Now()
	return func(result int64) {
		if h.running == call.TID {
			h.running = 0
		}
		returned.Store(true)
		h.out.keeper.Returned(call.TID)
		report(result)
	}
}

// next returns a queued thread whose call may now run, or nil.
func (h *holder) next() *thread {
	if h.running != 0 || len(h.queue) == 0 {
		return nil
	}
	t := h.queue[0]
	t.queued, h.queue = false, h.queue[1:]
	return t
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
