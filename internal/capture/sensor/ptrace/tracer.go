//go:build linux

package ptrace

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/reexec"
)

var tracerProcess = reexec.Register("tracer", serve)

// A tracer follows every thread of a run. It belongs to one thread, as ptrace demands.
type tracer struct {
	Options
	policy  *policy.Policy // nil unless commands are refused
	out     *outbox
	threads map[int]*thread
	// early holds the threads that were heard from before their parent told of them.
	early map[int]bool
	// started says that the gate has become the command.
	started bool
	streams uint64 // how many have been numbered

	mounts       mountTable
	mountChanges int // counts the run's calls that may have changed any table
}

// serve is the tracer's main function. Descriptor 3 leads to the recorder.
func serve([]string) error {
	runtime.LockOSThread()
	// It ends when the run does. A signal meant for the recorder must not take the run down.
	signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE)
	// Nor may the run, which has the same user, write to its memory.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// Hardly anything lives long here, so the default would collect all the time.
	debug.SetGCPercent(400)

	conn := os.NewFile(3, "recorder")
	tr := &tracer{out: newOutbox(), threads: map[int]*thread{}, early: map[int]bool{}}
	if err := gob.NewDecoder(conn).Decode(&tr.Options); err != nil {
		return err
	}
	if len(tr.Refuse) > 0 {
		tr.policy = policy.New(config.Policy{Commands: config.CommandPolicy{Deny: tr.Refuse}}, policy.Roots{})
	}
	reports := gob.NewEncoder(conn)
	if err := tr.seize(); err != nil {
		return reports.Encode(report{Failure: err.Error()})
	}
	_ = reports.Encode(report{}) // should the recorder be gone, send finds that out

	ctx, finish := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		finish()
	}()
	var sender sync.WaitGroup
	sender.Go(func() { tr.out.send(reports, ctx.Done()) })
	tr.run()
	finish()
	sender.Wait()
	return nil
}

func (tr *tracer) seize() error {
	if err := request(unix.PTRACE_SEIZE, tr.PID, 0, 0); err != nil {
		if other := procField(tr.PID, "status", "TracerPid"); other != "" && other != "0" {
			return fmt.Errorf("process %s already traces the command: run tattle outside that debugger or recording, or use --sudo", other)
		}
		return fmt.Errorf("trace process %d: %w: allow ptrace here, or use --sudo", tr.PID, err)
	}
	if err := errors.Join(request(unix.PTRACE_INTERRUPT, tr.PID, 0, 0), awaitNews()); err != nil {
		return fmt.Errorf("stop process %d: %w", tr.PID, err)
	}
	t := tr.addThread(tr.PID, &process{pid: tr.PID})
	if _, err := t.syscallInfo(); err != nil {
		return fmt.Errorf("this kernel lacks PTRACE_GET_SYSCALL_INFO (%w): tattle needs Linux 5.3 or later", err)
	}
	// Without a tracer every open fails. A process is better ended than left to act on that.
	const options = unix.PTRACE_O_EXITKILL | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACESECCOMP |
		unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC
	return request(unix.PTRACE_SETOPTIONS, tr.PID, 0, options)
}

// awaitNews blocks until a tracee has stopped or ended, and leaves that uncollected.
func awaitNews() error {
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|waitFlags, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

const waitFlags = unix.WALL | unix.WNOTHREAD

// run deals with stops until there is no tracee.
func (tr *tracer) run() {
	type stop struct {
		tid    int
		status unix.WaitStatus
	}
	var round []stop
	for awaitNews() == nil {
		tr.out.Lock()
		// Collect them all before resuming any, or the first in the kernel's list starves the rest.
		for round = round[:0]; len(round) < max(len(tr.threads), 1); {
			var status unix.WaitStatus
			tid, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, ^uintptr(0), uintptr(unsafe.Pointer(&status)), unix.WNOHANG|waitFlags, 0, 0, 0)
			if errno != 0 || tid == 0 {
				break
			}
			round = append(round, stop{int(tid), status})
		}
		for _, s := range round {
			tr.handle(s.tid, s.status)
		}
		tr.out.Unlock()
	}
}

func (tr *tracer) handle(tid int, status unix.WaitStatus) {
	t := tr.threads[tid]
	if t == nil {
		tr.early[tid] = true
		if !status.Stopped() {
			return
		}
		t = tr.adopt(tid)
	}
	if !status.Stopped() {
		t.ended(status)
		return
	}
	sig, deliver := status.StopSignal(), unix.Signal(0)
	switch cause := int(status >> 16); {
	case sig == unix.SIGTRAP|0x80, cause == unix.PTRACE_EVENT_SECCOMP:
		t.atSyscall()
	case cause == unix.PTRACE_EVENT_FORK, cause == unix.PTRACE_EVENT_VFORK, cause == unix.PTRACE_EVENT_CLONE:
		t.cloned()
	case cause == unix.PTRACE_EVENT_EXEC:
		t = t.execed()
	case cause == unix.PTRACE_EVENT_STOP && sig != unix.SIGTRAP:
		// Job control stopped it. It stays so, and SIGCONT reaches it as usual.
		_ = request(unix.PTRACE_LISTEN, tid, 0, 0)
		return
	case cause == 0:
		deliver = sig
	}
	how := unix.PTRACE_CONT
	if t.inCall || t.injected != nil || t.process.stepped() && !tr.out.closed {
		how = unix.PTRACE_SYSCALL
	}
	_ = request(how, tid, 0, uintptr(deliver)) // if it was killed meanwhile, wait says so
}

// atSyscall deals with a stop on the way into a call or out of it. A thread that
// is stepped stops on the way in, and then again if the filter says so.
func (t *thread) atSyscall() {
	// Handlers read memory that the run controls, and the tracer's death would be the run's.
	defer func() {
		if fault := recover(); fault != nil {
			t.emit(&event.Raw{
				Kind: event.Gap, Op: event.Lost, Target: "a system call",
				Reason: fmt.Sprint("a fault in the tracer: ", fault), Remedy: "report this as a bug in tattle",
			})
		}
	}()
	info, err := t.syscallInfo()
	switch {
	case err != nil:
	case info.op == unix.PTRACE_SYSCALL_INFO_EXIT:
		t.leave(int64(info.value))
	case t.inCall:
	case t.injected != nil:
		t.inCall, t.finish, t.injected = true, t.injected, nil
	default:
		if !t.tracer.out.closed {
			t.finish = t.enter(info)
		}
		t.inCall = t.finish != nil || info.op == unix.PTRACE_SYSCALL_INFO_ENTRY
	}
}

func (t *thread) leave(result int64) {
	finish := t.finish
	t.inCall, t.finish = false, nil
	if t.narrow {
		result = int64(int32(result))
	}
	if finish != nil {
		finish(result)
	}
}
