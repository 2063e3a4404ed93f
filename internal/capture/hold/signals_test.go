//go:build linux && kernel

package hold

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/sys/reexec"
)

// The signalled helper has threads that each go through rounds of five held calls.
const signalledThreads, signalledRounds = 3, 10

// signalled changes files while its threads get signals whose handler lacks SA_RESTART. It prints
// how many calls failed with EINTR.
var signalled = reexec.Register("test-signalled", func([]string) error {
	var action struct{ handler, flags, restorer, mask uint64 }
	const restartFlag = 0x10000000
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0) // the next call would fail too
	action.flags &^= restartFlag
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGALRM), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0); errno != 0 {
		return errno
	}
	var threads sync.WaitGroup
	counts, errs := make([]any, signalledThreads), make([]error, signalledThreads)
	for i := range signalledThreads {
		threads.Go(func() { counts[i], errs[i] = changeFilesUnderSignals(fmt.Sprint(i)) })
	}
	threads.Wait()
	fmt.Println(counts...)
	return errors.Join(errs...)
})

func changeFilesUnderSignals(name string) (interrupted int, err error) {
	runtime.LockOSThread() // the thread ends with the goroutine, and so do its signals
	go func(tid int) {
		for unix.Tgkill(os.Getpid(), tid, unix.SIGALRM) == nil {
			time.Sleep(time.Millisecond)
		}
	}(unix.Gettid())
	// A call that ran twice, or with other arguments, would make the next one fail.
	calls := []func() error{
		func() error { return unix.Mkdir(name, 0o700) },
		func() error {
			_, err := unix.Open(name+"/a", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
			return err
		},
		func() error { return unix.Rename(name+"/a", name+"/b") },
		func() error { return unix.Unlink(name + "/b") },
		func() error { return unix.Rmdir(name) },
	}
	for i := 0; i < signalledRounds*len(calls) && err == nil; i++ {
		for err = calls[i%len(calls)](); errors.Is(err, unix.EINTR); err = calls[i%len(calls)]() {
			interrupted++
		}
	}
	return interrupted, err
}

// runUnderSignals runs a command that prints counts of calls that failed with EINTR, and returns
// their sum. Each hold outlasts the interval between signals, so the calls that wait to be
// received meanwhile are interrupted.
func runUnderSignals(t *testing.T, f *fixture, dir string, argv ...string) (interrupted int, events []*event.Raw) {
	f.keeper = &callLog{before: func(keep.Call) bool { time.Sleep(2 * time.Millisecond); return true }}
	out, events := f.run(t, dir, argv...)
	for field := range strings.FieldsSeq(out) {
		var count int
		_, err := fmt.Sscan(field, &count)
		must(t, err)
		interrupted += count
	}
	return interrupted, events
}

// wantRestarts checks that interrupted holds were restarted, and that the calls that failed are
// counted in gaps, with at most extra others. On an overloaded machine, the standby is too late for
// about one call in a thousand.
func wantRestarts(t *testing.T, f *fixture, failed, extra int) {
	t.Helper()
	state := f.holder.receiver.state
	until(t, "the standby's count", func() bool { return int(state.notRestarted.Load()) >= failed })
	counted, restarted := f.counted(""), int(state.restarted.Load())
	t.Logf("%d calls were restarted, and %d failed", restarted, failed)
	if counted < failed || counted > failed+extra {
		t.Errorf("got gaps for %d calls, want the %d that failed with EINTR", counted, failed)
	}
	if kernelRestarts := FilterFlags()&restartBeforeReceive != 0; kernelRestarts && failed > 0 || !kernelRestarts && restarted <= 4*failed {
		t.Errorf("got %d restarts and %d calls that failed with EINTR, want nearly all restarted", restarted, failed)
	}
}

func TestASignalDoesNotFailAHeldCall(t *testing.T) {
	var f fixture
	dir := scratch(t)
	failed, events := runUnderSignals(t, &f, dir, self(t, signalled)...)
	wantRestarts(t, &f, failed, 0)
	wantEachCallOnce(t, dir, events)
}

func wantEachCallOnce(t *testing.T, dir string, events []*event.Raw) {
	t.Helper()
	changes := 0
	for _, e := range events {
		if e.Kind == event.File && strings.HasPrefix(e.Target, dir+"/") {
			changes++
		}
	}
	if want := signalledThreads * signalledRounds * 5; changes != want {
		t.Errorf("got %d file events, want %d: one for each call, and none for an interrupted hold", changes, want)
	}
}

// A standby that is late reads a request when its thread has gone on to another call. In a Go program,
// that call has the same instruction and stack pointers, and must not be restarted as the earlier one.
func TestALateStandbyRestartsNoOtherCall(t *testing.T) {
	f := fixture{withStandby: func(standby *os.Process) {
		for standby.Signal(unix.SIGSTOP) == nil {
			time.Sleep(40 * time.Millisecond)
			_ = standby.Signal(unix.SIGCONT) // it may have ended
			time.Sleep(2 * time.Millisecond)
		}
	}}
	dir := scratch(t)
	_, events := runUnderSignals(t, &f, dir, self(t, signalled)...)
	wantEachCallOnce(t, dir, events)
}

func TestSignalsInCompiledPrograms(t *testing.T) {
	builds := map[string][]string{"native": nil}
	if runtime.GOARCH == "amd64" {
		builds["32-bit"] = []string{"-m32"}
	}
	for name, flags := range builds {
		t.Run(name, func(t *testing.T) {
			var f fixture
			dir := scratch(t)
			if out, err := exec.Command("gcc", append(flags, "-o", dir+"/signals", "testdata/signals.c")...).CombinedOutput(); err != nil {
				t.Fatalf("gcc: %v\n%s", err, out)
			}
			failed, _ := runUnderSignals(t, &f, dir, dir+"/signals", "20", "500")
			wantRestarts(t, &f, failed, 2) // each process's last open fails in any case
		})
	}
}

var traced = reexec.Register("test-traced", func(args []string) error {
	runtime.LockOSThread()
	child, err := os.StartProcess(args[0], args, &os.ProcAttr{Files: []*os.File{nil, os.Stdout, os.Stderr}, Sys: &unix.SysProcAttr{Ptrace: true}})
	for err == nil {
		var status unix.WaitStatus
		var tid int
		if tid, err = unix.Wait4(-1, &status, unix.WALL, nil); err == nil && status.Stopped() {
			signal := status.StopSignal()
			if signal != unix.SIGALRM {
				signal = 0
			}
			_ = unix.PtraceSetOptions(tid, unix.PTRACE_O_TRACECLONE) // it may have been killed
			_ = unix.PtraceCont(tid, int(signal))
		} else if tid == child.Pid {
			os.Exit(status.ExitStatus())
		}
	}
	return err
})

// A thread can have only one tracer, so the standby cannot restart the calls of a traced one.
func TestCallsThatCannotBeRestartedAreInAGap(t *testing.T) {
	var f fixture
	failed, _ := runUnderSignals(t, &f, scratch(t), self(t, traced, self(t, signalled)...)...)
	if kernelRestarts := FilterFlags()&restartBeforeReceive != 0; (failed == 0) != kernelRestarts {
		t.Errorf("got %d calls that failed with EINTR, on a kernel that restarts them: %v", failed, kernelRestarts)
	}
	until(t, "the standby's count", func() bool { return int(f.holder.receiver.state.notRestarted.Load()) >= failed })
	if counted := f.counted("EINTR"); counted != failed {
		t.Errorf("got gaps for %d calls, want the %d that failed", counted, failed)
	}
}
