//go:build linux

package ptrace

import (
	"fmt"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
)

// A thread tracks the system call that one tracee is in, and holds the decoders
// that the table of calls dispatches to.
type thread struct {
	process *process
	tracee  tracee
	mem     memory
	holder  *holder

	files     fileDecoder
	sockets   socketDecoder
	transfers transferDecoder
	exec      execDecoder
	system    systemDecoder

	held      *caller.FileCall // the call at whose entry the holder keeps it stopped, or nil
	inSyscall bool             // it was seen entering a call, and must stop at the exit
	onExit    exitHandler      // what to do at that stop, or nil
}

func newThread(tid int, p *process, run *processTable) *thread {
	t := &thread{process: p, holder: &run.holder, tracee: tracee{Thread: caller.NewThread(tid, &p.mounts)}}
	tracee, mem, events := &t.tracee, &t.mem, &p.events
	tracee.OnDenied = events.reportUnreadable
	t.mem = memory{&tracee.Thread, tracee}
	t.files = fileDecoder{tracee: tracee, mem: mem, events: events, copier: &run.copier}
	t.sockets = socketDecoder{tracee: tracee, mem: mem, events: events, fds: &p.fds, streams: &run.streams}
	t.transfers = transferDecoder{tracee: tracee, mem: mem, events: events, fds: &p.fds, streams: &run.streams, sockets: &t.sockets}
	t.exec = execDecoder{tracee: tracee, mem: mem, events: events, policy: run.policy}
	t.system = systemDecoder{tracee: tracee, mem: mem, events: events, findProcess: run.findProcess}
	return t
}

// syscallStop handles a stop at the entry or the exit of a system call. A thread
// that stops at every call can stop twice at one entry: once for ptrace, and once
// for the filter. With nil handlers, nothing new is decoded.
func (t *thread) syscallStop(handlers entryHandlers) {
	defer t.reportPanic()
	info, err := t.tracee.syscallInfo()
	switch {
	case err != nil: // it was killed
	case info.op == unix.PTRACE_SYSCALL_INFO_EXIT:
		t.exitSyscall(int64(info.value))
	case t.inSyscall: // the second stop at this entry
	case t.tracee.injected != nil:
		t.inSyscall, t.onExit, t.tracee.injected = true, t.tracee.injected, nil
	default:
		t.onExit = t.enterSyscall(handlers, info)
		t.inSyscall = t.onExit != nil || info.op == unix.PTRACE_SYSCALL_INFO_ENTRY
	}
}

// reportPanic, when deferred, turns a panic into a gap. Decoders read memory that the run
// controls, and if the tracer died the kernel would kill the run.
func (t *thread) reportPanic() {
	if fault := recover(); fault != nil {
		t.process.events.emit(&event.Raw{
			Kind: event.Gap, Op: event.Lost, Target: "a system call",
			Reason: fmt.Sprint("a fault in the tracer: ", fault), Remedy: "report this as a bug in tattle",
		})
	}
}

// enterSyscall runs the handler of the call that t is entering, if there is one.
func (t *thread) enterSyscall(handlers entryHandlers, info syscallInfo) exitHandler {
	id := seccomp.ID{Arch: info.arch, Number: uint32(info.value)}
	handle := handlers[id]
	if handle == nil {
		return nil
	}
	t.tracee.compat = id.Compat()
	return handle(t, id.Args(info.args))
}

func (t *thread) exitSyscall(result int64) {
	onExit := t.onExit
	t.inSyscall, t.onExit = false, nil
	if t.tracee.compat {
		result = int64(int32(result))
	}
	if onExit != nil {
		onExit(result)
	}
}

// needsSyscallStop reports whether t must stop at its next system call entry or
// exit, whatever the filter says, to finish what it is doing.
func (t *thread) needsSyscallStop() bool { return t.inSyscall || t.tracee.injected != nil }

// markDead reports the call that t died in, whose real outcome is unknown, as EINTR.
func (t *thread) markDead() {
	t.tracee.dead = true
	t.exitSyscall(-int64(unix.EINTR))
}
