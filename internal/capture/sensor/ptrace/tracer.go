//go:build linux

package ptrace

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/keep"
	"tattle/internal/sandbox/callcheck"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/seccomp"
)

var tracerProcess = reexec.Register("tracer", tracerMain)

// A tracer is the event loop that waits for the run's threads to stop, and resumes
// them. It runs on one OS thread, as ptrace requires.
type tracer struct {
	processes *processTable
	handlers  entryHandlers
	out       *outbox

	// belowListener is set if the run inherits a seccomp filter with a listener, as it does inside
	// another run. A call that the listener holds never stops for the tracer's own filter, so from
	// the command's exec on, everyStop is set and threads stop at every call.
	belowListener, everyStop bool
}

// tracerMain is the tracer process's main function. Descriptor 3 is its socket to
// the recorder, and in an enforced run descriptor 4 is its socket to the broker.
func tracerMain([]string) error {
	runtime.LockOSThread()
	// The tracer exits when the run does. A signal meant for the recorder must not
	// kill it, since that would kill the run.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE)
	// The run has the same user, and must not be able to write to the tracer's
	// memory.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// The live heap is tiny, so with the default setting the collector would run
	// all the time.
	debug.SetGCPercent(400)
	// The default slack of 50 µs is longer than the holder's shortest sleep.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1000, 0, 0, 0)

	conn := os.NewFile(3, "recorder")
	var o Options
	if err := gob.NewDecoder(conn).Decode(&o); err != nil {
		return err
	}
	out := newOutbox()
	out.description = o.Description
	tr := &tracer{processes: newProcessTable(o, out), handlers: newEntryHandlers(), out: out}
	tr.belowListener = !o.EnforceOnly && seccomp.HasListener()
	reports := gob.NewEncoder(conn)
	if err := tr.seize(o.PID); err != nil {
		return reports.Encode(report{Failure: err.Error()})
	}
	if o.Check != nil {
		var err error
		if tr.processes.holder.checker, err = callcheck.New(*o.Check, os.NewFile(4, "broker")); err != nil {
			return reports.Encode(report{Failure: err.Error()})
		}
		tr.processes.holder.user = o.Check.User
	}
	var first report
	if o.Keep != nil {
		var err error
		if out.keeper, err = keep.New(*o.Keep); err != nil {
			first.KeepFailure = err.Error()
		}
	}
	_ = reports.Encode(first) // if the recorder has gone, outbox.send notices

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	var sender sync.WaitGroup
	sender.Go(func() { tr.out.send(reports, ctx.Done()) })
	slog.Debug("tracing", "command_pid", o.PID, "tap", !o.NoTap, "denied_commands", len(o.DenyCommands), "enforce_only", o.EnforceOnly, "below_listener", tr.belowListener)
	tr.run()
	slog.Debug("the last tracee has exited")
	cancel()
	sender.Wait()
	return nil
}

// seize attaches to the process that waits at the exec gate.
func (tr *tracer) seize(pid int) error {
	if err := ptraceRequest(unix.PTRACE_SEIZE, pid, 0, 0); err != nil {
		if other := procField(pid, "status", "TracerPid"); other != "" && other != "0" {
			return fmt.Errorf("process %s already traces the command: start it outside that debugger or earlier run, as in a new tmux server", other)
		}
		return fmt.Errorf("trace process %d: %w: allow ptrace here, or use --sudo", pid, err)
	}
	if err := errors.Join(ptraceRequest(unix.PTRACE_INTERRUPT, pid, 0, 0), waitForTracee()); err != nil {
		return fmt.Errorf("stop process %d: %w", pid, err)
	}
	t := tr.processes.addThread(pid, tr.processes.newProcess(pid, ""))
	if _, err := t.tracee.syscallInfo(); err != nil {
		return fmt.Errorf("this kernel lacks PTRACE_GET_SYSCALL_INFO (%w): tattle needs Linux 5.3 or later", err)
	}
	// EXITKILL: without a tracer every open would fail, and it is safer to kill a
	// process than to let it act on those failures.
	const options = unix.PTRACE_O_EXITKILL | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACESECCOMP |
		unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC
	return ptraceRequest(unix.PTRACE_SETOPTIONS, pid, 0, options)
}

// waitForTracee blocks until a tracee has stopped or exited. It does not collect
// the status.
func waitForTracee() error {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|waitFlags, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

const waitFlags = unix.WALL | unix.WNOTHREAD

// run handles stops until no tracee is left.
func (tr *tracer) run() {
	type stop struct {
		tid    int
		status unix.WaitStatus
	}
	var stops []stop
	holder := &tr.processes.holder
	for {
		if len(holder.queue) == 0 {
			if waitForTracee() != nil {
				return
			}
		} else if len(stops) == 0 {
			holder.pause()
		}
		tr.out.Lock()
		// Collect all the stops before resuming any thread. Otherwise the first
		// thread in the kernel's list would starve the rest.
		for stops = stops[:0]; len(stops) < max(len(tr.processes.threads), 1); {
			var status unix.WaitStatus
			tid, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, ^uintptr(0), uintptr(unsafe.Pointer(&status)), unix.WNOHANG|waitFlags, 0, 0, 0)
			if errno != 0 || tid == 0 {
				break
			}
			stops = append(stops, stop{int(tid), status})
		}
		for _, s := range stops {
			tr.handle(s.tid, s.status)
		}
		holder.release(func(t *thread) { tr.resume(t, 0) })
		tr.out.Unlock()
	}
}

// handle processes one stop or exit, and resumes the thread.
func (tr *tracer) handle(tid int, status unix.WaitStatus) {
	t := tr.processes.threads[tid]
	if t == nil {
		tr.processes.early[tid] = true
		if !status.Stopped() {
			return
		}
		t = tr.processes.addEarly(tid)
	}
	if !status.Stopped() {
		tr.processes.onExit(t, status)
		return
	}
	sig, deliver := status.StopSignal(), unix.Signal(0)
	switch ptraceEvent := int(status >> 16); {
	case sig == unix.SIGTRAP|0x80, ptraceEvent == unix.PTRACE_EVENT_SECCOMP:
		tr.handleSyscall(t)
	case ptraceEvent == unix.PTRACE_EVENT_FORK, ptraceEvent == unix.PTRACE_EVENT_VFORK, ptraceEvent == unix.PTRACE_EVENT_CLONE:
		tr.processes.onClone(t)
	case ptraceEvent == unix.PTRACE_EVENT_EXEC:
		t, tr.everyStop = tr.processes.onExec(t), tr.belowListener
	case ptraceEvent == unix.PTRACE_EVENT_STOP && sig != unix.SIGTRAP:
		// A job control stop. The thread stays stopped, and SIGCONT resumes it as usual.
		_ = ptraceRequest(unix.PTRACE_LISTEN, tid, 0, 0)
		return
	case ptraceEvent == 0:
		deliver = sig
	}
	tr.resume(t, deliver)
}

// resume lets a stopped thread go on with a signal, or with 0 for none, unless its call is held.
func (tr *tracer) resume(t *thread, deliver unix.Signal) {
	if t.held != nil {
		return
	}
	resume := unix.PTRACE_CONT
	if t.needsSyscallStop() || (tr.everyStop || t.process.fds.needsEveryStop()) && !tr.out.closed {
		resume = unix.PTRACE_SYSCALL
	}
	_ = ptraceRequest(resume, t.tracee.TID, 0, uintptr(deliver)) // if it was killed meanwhile, wait reports that
}

func (tr *tracer) handleSyscall(t *thread) {
	handlers := tr.handlers
	if tr.out.closed && tr.processes.holder.checker == nil {
		handlers = nil // the recorder has gone, and there is nothing to enforce
	}
	neededEveryStop := t.process.fds.needsEveryStop()
	t.syscallStop(handlers)
	if neededEveryStop || !t.process.fds.needsEveryStop() {
		return
	}
	// Interrupt the process's other threads, so that each is resumed with
	// PTRACE_SYSCALL before it can make another call.
	for tid := range t.process.tids {
		if tid != t.tracee.TID {
			_ = ptraceRequest(unix.PTRACE_INTERRUPT, tid, 0, 0) // it may be exiting
		}
	}
}
