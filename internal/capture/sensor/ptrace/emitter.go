//go:build linux

package ptrace

import (
	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// identity is how events name a process.
type identity struct {
	pid int
	exe string
}

// An emitter puts one process's events into the outbox.
type emitter struct {
	process *identity
	out     *outbox
	// unreadable is set once a gap has said that the current program cannot be inspected.
	unreadable bool
}

func (em *emitter) emit(e *event.Raw) {
	e.PID = em.process.pid
	em.out.addEvent(e)
}

// emitResult emits e with the error, if any, in a system call's result. It emits
// nothing for a call that is about to be restarted, which will stop again.
func (em *emitter) emitResult(e *event.Raw, result int64) {
	if !sensor.Interrupted(result) {
		e.Error = sensor.Errno(result)
		em.emit(e)
	}
}

// emitOnExit returns an exitHandler that calls emitResult.
func (em *emitter) emitOnExit(e *event.Raw) exitHandler {
	return func(result int64) { em.emitResult(e, result) }
}

// emitLookup emits the lookup event for a DNS message, if it is one.
func (em *emitter) emitLookup(message []byte) {
	if e := sensor.Lookup(message); e != nil {
		em.emit(e)
	}
}

// reportUnreadable emits a gap, once for each program, because the kernel denies
// access to the process's memory or descriptors.
func (em *emitter) reportUnreadable() {
	if !em.unreadable {
		em.unreadable = true
		reason, remedy := whyUnreadable(em.process.pid)
		em.emit(&event.Raw{Kind: event.Gap, Op: event.Lost, Target: "paths and addresses", Reason: reason, Remedy: remedy})
	}
}
