//go:build linux

package ptrace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/event"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

// helperCommand registers main as a mode of the test binary, and returns a
// function that builds its command line.
func helperCommand(name string, main func(args []string) error) func(args ...string) []string {
	helper := reexec.Register(name, main)
	return func(args ...string) []string { return append([]string{"/proc/self/exe"}, helper.Args(args...)...) }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitAndTake waits for a command that must succeed, and returns what was
// recorded.
func waitAndTake(t *testing.T, r *sensortest.Recording) ([]*event.Raw, []event.Chunk) {
	t.Helper()
	if state := r.Wait(); !state.Success() {
		t.Fatalf("the command ended with %v, want success", state)
	}
	return r.Take()
}

func withOp(op event.Op, events []*event.Raw) []*event.Raw {
	return slices.DeleteFunc(slices.Clone(events), func(e *event.Raw) bool { return e.Op != op })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func tracerPID(t *testing.T, pid int) int {
	tracer, _ := strconv.Atoi(procField(pid, "status", "TracerPid"))
	if tracer == 0 {
		t.Fatalf("process %d has no tracer", pid)
	}
	return tracer
}

func TestJobControl(t *testing.T) {
	r := sensortest.Start(t, sensorWith(Options{}), t.TempDir(), "/bin/sh", "-c",
		`trap 'echo caught' USR1; kill -STOP $$; : >resumed; kill -USR1 $$; kill -TERM $$`)
	var status unix.WaitStatus
	_, err := unix.Wait4(r.PID, &status, unix.WUNTRACED, nil)
	must(t, err)
	if !status.Stopped() || status.StopSignal() != unix.SIGSTOP {
		t.Fatalf("wait status: got %#x, want a stop by SIGSTOP", status)
	}
	for range 3 { // wait for a few reports, during which it must stay stopped
		if events, _ := r.Take(); len(withOp(event.Write, events)) > 0 {
			t.Fatal("got a write while the command was stopped, want none")
		}
	}
	must(t, unix.Kill(r.PID, unix.SIGCONT))
	if out, _ := io.ReadAll(r.Stdout); string(out) != "caught\n" {
		t.Errorf("output: got %q, want %q", out, "caught\n")
	}
	if got := r.Wait().String(); got != "signal: terminated" {
		t.Errorf("the command ended with %q, want SIGTERM", got)
	}
	if events, _ := r.Take(); len(withOp(event.Write, events)) != 1 {
		t.Errorf("got %d writes after SIGCONT, want 1", len(withOp(event.Write, events)))
	}
}

const floodSize = 20_000 // several times what the backlog and the socket hold

// flood opens many paths, then uses a socket and starts a program.
var flood = helperCommand("flood", func([]string) error {
	for i := range floodSize {
		if _, err := unix.Open("/no/such/"+strconv.Itoa(i), unix.O_RDONLY, 0); !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("open: %w", err)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	return errors.Join(err, unix.Close(fd), exec.Command("/bin/true").Run())
})

func startAtGate(t testing.TB) *execgate.Held {
	held, err := execgate.Start(func(cmd *exec.Cmd) { cmd.Stderr = os.Stderr })
	must(t, err)
	t.Cleanup(func() {
		_ = held.Cmd.Process.Kill()
		held.Abort()
	})
	return held
}

func release(t testing.TB, held *execgate.Held, argv []string) {
	must(t, held.Release(execgate.ExecSpec{Path: argv[0], Argv: argv, Env: os.Environ(), Steps: []execgate.Step{filterStep("")}}))
}

// waitUntilStalled returns once a process has stopped making progress.
func waitUntilStalled(t *testing.T, pid int) {
	last := ""
	eventually(t, "the command stalls", func() bool {
		time.Sleep(100 * time.Millisecond)
		before := last
		last = procField(pid, "status", "voluntary_ctxt_switches")
		return last == before
	})
	if state := procField(pid, "status", "State"); strings.HasPrefix(state, "Z") {
		t.Fatal("the command ran to its end while nobody read its record")
	}
}

func TestSlowRecorderLosesNothing(t *testing.T) {
	held := startAtGate(t)
	s, err := New(Options{PID: held.PID()})
	must(t, err)
	defer s.Close()
	release(t, held, flood())
	waitUntilStalled(t, held.PID())

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_ = held.Cmd.Wait()
		cancel()
	}()
	var opens int
	var last *event.Raw
	must(t, s.Run(ctx, func(b event.Batch) {
		for _, last = range b.Events {
			if last.Target == "/no/such/"+strconv.Itoa(opens) {
				opens++
			}
		}
	}))
	<-ctx.Done()
	if opens != floodSize || last.Op != event.Exit || *last.Exit != 0 {
		t.Errorf("got %d opens in order and then %+v, want %d and an exit with status 0", opens, last, floodSize)
	}
}

// stalledRecorder starts a tracer, and never reads from it.
var stalledRecorder = helperCommand("stalled-recorder", func(args []string) error {
	pid, _ := strconv.Atoi(args[0])
	s, err := New(Options{PID: pid})
	if err != nil {
		return err
	}
	fmt.Println("ready")
	time.Sleep(time.Minute)
	return s.Close()
})

func TestCommandOutlivesKilledRecorder(t *testing.T) {
	held := startAtGate(t)
	argv := stalledRecorder(strconv.Itoa(held.PID()))
	recorder := exec.Command(argv[0], argv[1:]...)
	out, err := recorder.StdoutPipe()
	must(t, err)
	must(t, recorder.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	tracer, err := unix.PidfdOpen(tracerPID(t, held.PID()), 0)
	must(t, err)
	defer unix.Close(tracer)

	release(t, held, flood())
	waitUntilStalled(t, held.PID())
	must(t, recorder.Process.Kill())
	_ = recorder.Wait()
	must(t, unix.PidfdSendSignal(tracer, unix.SIGTERM, nil, 0))
	must(t, held.Cmd.Wait())
	eventually(t, "the tracer ends with its last tracee", func() bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(tracer), Events: unix.POLLIN}}, 0)
		return n == 1
	})
}

func TestKilledTracerIsAGap(t *testing.T) {
	r := sensortest.Start(t, sensorWith(Options{}), "", "/bin/cat")
	must(t, unix.Kill(tracerPID(t, r.PID), unix.SIGKILL))
	if got := r.Wait().String(); got != "signal: killed" {
		t.Errorf("the command ended with %q, want SIGKILL", got)
	}
	if events, _ := r.Take(); len(withOp(event.Lost, events)) != 1 {
		t.Errorf("got %d gaps, want 1", len(withOp(event.Lost, events)))
	}
}

func TestSecondTracerIsRefused(t *testing.T) {
	held := startAtGate(t)
	s, err := New(Options{PID: held.PID()})
	must(t, err)
	defer s.Close()
	if _, err := New(Options{PID: held.PID()}); err == nil || !strings.Contains(err.Error(), "already traces") {
		t.Errorf("second New: got %v, want an error that says another process already traces", err)
	}
}

// tryEscapes tries each call that would hide actions from the tracer.
var tryEscapes = helperCommand("try-escapes", func([]string) error {
	for _, c := range []struct {
		want                  unix.Errno
		number, first, second uintptr
	}{
		{unix.ENOSYS, unix.SYS_IO_URING_SETUP, 1, 0},
		{unix.ENOSYS, unix.SYS_CLONE3, 0, 0},
		{unix.EPERM, unix.SYS_CLONE, unix.CLONE_UNTRACED | unix.CLONE_THREAD, 0}, // otherwise EINVAL
		{unix.EINVAL, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER},
		{0, unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0},
	} {
		if _, _, errno := unix.Syscall(c.number, c.first, c.second, 0); errno != c.want {
			return fmt.Errorf("system call %d: got %q, want %q", c.number, unix.ErrnoName(errno), unix.ErrnoName(c.want))
		}
	}
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable != 1 {
		return fmt.Errorf("no longer dumpable: %w", err)
	}
	return nil
})

func TestEscapesAreDisabled(t *testing.T) {
	waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", tryEscapes()...))
}

func TestForkStormKeepsEventsInOrder(t *testing.T) {
	// Some are killed in the middle of a fork, an exec or an open.
	events, _ := waitAndTake(t, sensortest.Start(t, sensorWith(Options{}), "", "/bin/sh", "-c", `
		for i in $(seq 100); do (cat </dev/null | cat) & [ $((i % 3)) = 0 ] && kill -9 $!; done | cat; wait`))
	live := map[int]bool{events[0].PID: true}
	for _, e := range events {
		if live[e.PID] == (e.Op == event.Fork) {
			t.Fatalf("got %+v, want each process's events between its one fork and its exit", e)
		}
		live[e.PID] = e.Op != event.Exit
	}
	if forks := len(withOp(event.Fork, events)); forks < 200 {
		t.Errorf("got %d forks, want at least 200", forks)
	}
}
