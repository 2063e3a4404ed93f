//go:build linux && kernel

package ebpf

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

var (
	toucher = registerHelper("touch", func(args []string) { touch(args[0]) })

	// waiter opens a file before its pause, one after it, and one through a new
	// child.
	waiter = registerHelper("wait", func(args []string) {
		touch(args[0] + "-early")
		pause()
		touch(args[0])
		check(spawn(toucher, args[0]+"-child").Wait())
	})
	waitersParent = registerHelper("wait-below", func(args []string) { check(spawn(waiter, args...).Wait()) })

	// leaver moves to the cgroup in its argument.
	leaver = registerHelper("leave", func(args []string) {
		check(os.WriteFile(args[0]+"/cgroup.procs", []byte("0"), 0))
		if must(cgroup.Of(os.Getpid())).Path != args[0] {
			panic("still inside")
		}
		touch("moved")
		check(spawn(toucher, "moved-child").Wait())
	})
)

func TestFollowsAProcessOutOfTheCgroup(t *testing.T) {
	dir := scratch(t)
	outside := must(cgroup.Of(os.Getpid())).Path
	expect(t, summarize(dir, recordHelper(t, dir, leaver, outside)), "read moved ENOENT", "read moved-child ENOENT")
}

func TestOutsidersLeaveNoEvent(t *testing.T) {
	dir := scratch(t)
	outsider, resume := startPaused(t, dir, waiter, "outsider")
	held, release := startAtGate(t, dir)
	finish := collect(newSensor(t, Options{PID: held.PID(), Cgroup: newCgroup(t, held.PID())}))
	resume()
	expect(t, summarize(dir, recordHelper(t, dir, toucher, "other-run")), "read other-run ENOENT")
	release(toucher, "ours")
	check(held.Cmd.Wait())

	events := finish()
	expect(t, summarize(dir, events), "read ours ENOENT")
	for _, e := range events {
		if e.PID != held.PID() {
			t.Errorf("got %+v, want only events of process %d (the outsider is %d)", e, held.PID(), outsider)
		}
	}
}

func TestAttachToAProcess(t *testing.T) {
	dir := scratch(t)
	pid, resume := startPaused(t, dir, waitersParent, "ours")
	_, resumeOutsider := startPaused(t, dir, waiter, "outsider")
	finish := collect(newSensor(t, Options{PID: pid, Attach: true}))
	resumeOutsider()
	resume()

	events := finish()
	expect(t, summarize(dir, events), "read ours ENOENT", "read ours-child ENOENT")
	if last := events[len(events)-1]; last.Op != event.Exit || last.PID != pid || last.Target != must(os.Executable()) {
		t.Errorf("the last event: got %+v, want the exit of process %d", last, pid)
	}
}

func TestAttachToACgroup(t *testing.T) {
	dir := scratch(t)
	resident, resumeResident := startPaused(t, dir, waiter, "resident")
	newcomer, resumeNewcomer := startPaused(t, dir, waiter, "newcomer")
	group := must(cgroup.Open(newCgroup(t, resident).Path))
	below := filepath.Join(group.Path, "below")
	check(os.Mkdir(below, 0o755))
	defer os.Remove(below)

	finish := collect(newSensor(t, Options{Cgroup: group, Attach: true}))
	check(os.WriteFile(below+"/cgroup.procs", []byte(strconv.Itoa(newcomer)), 0))
	resumeResident()
	resumeNewcomer()
	expect(t, summarize(dir, finish()),
		"read resident ENOENT", "read resident-child ENOENT", "read newcomer ENOENT", "read newcomer-child ENOENT")
}

func TestAttachToNothing(t *testing.T) {
	const beyondPIDMax = 1<<22 + 1
	if _, err := New(Options{PID: beyondPIDMax, Attach: true}); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("New: got %v, want an error that says the process does not exist", err)
	}
}

var (
	sleeper   = registerHelper("sleep", func([]string) { time.Sleep(time.Hour) })
	killer    = registerHelper("kill", func([]string) { check(spawn(sleeper).Process.Signal(syscall.SIGTERM)) })
	rawKiller = registerHelper("raw-kill", func([]string) { check(unix.Kill(spawn(sleeper).Process.Pid, unix.SIGTERM)) })

	inPIDNamespace = registerHelper("in-pid-namespace", func(args []string) {
		cmd := helper(args[0]).Command()
		cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
		check(cmd.Run())
	})
)

func TestSignalTargetInANestedNamespaceHasItsOuterPID(t *testing.T) {
	for name, p := range map[string]helper{"pidfd": killer, "kill": rawKiller} {
		t.Run(name, func(t *testing.T) {
			events := recordHelper(t, "/", inPIDNamespace, string(p))
			target := slices.IndexFunc(events, func(e *event.Raw) bool { return slices.Equal(e.Argv[min(1, len(e.Argv)):], sleeper.Args()) })
			signal := slices.IndexFunc(events, func(e *event.Raw) bool { return e.Detail == "SIGTERM" })
			if target < 0 || signal < 0 {
				t.Fatalf("got the target's exec at index %d and the signal at %d, want both", target, signal)
			}
			if got, want := events[signal].Target, strconv.Itoa(events[target].PID); got != want {
				t.Errorf("the signal's target: got %s, want %s", got, want)
			}
		})
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	held, _ := startAtGate(t, "/")
	s := newSensor(t, Options{PID: held.PID(), Cgroup: newCgroup(t, held.PID())})
	var ids []ebpf.ProgramID
	for _, program := range s.objects.Programs {
		id, _ := must(program.Info()).ID()
		ids = append(ids, id)
	}
	collect(s)()

	// The kernel frees a detached program a little later.
	for _, id := range ids {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			program, err := ebpf.NewProgramFromID(id)
			if errors.Is(err, os.ErrNotExist) {
				break
			}
			check(err)
			program.Close()
			if time.Now().After(deadline) {
				t.Fatalf("program %d is still loaded", id)
			}
		}
	}
	runtime.KeepAlive(s) // or finalisers would do what Close had missed
}

var unprivileged = registerHelper("unprivileged", func([]string) {
	check(syscall.Setuid(65534))
	if err := Probe(); !errors.Is(err, os.ErrPermission) || !strings.Contains(err.Error(), "--sudo") {
		panic(err)
	}
})

func TestProbe(t *testing.T) {
	if err := Probe(); err != nil {
		t.Errorf("Probe as root: got %v, want nil", err)
	}
	if out, err := unprivileged.Command().CombinedOutput(); err != nil {
		t.Errorf("Probe as nobody: got %s, want a permission error that mentions --sudo", out)
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	held, _ := startAtGate(b, "/")
	var starting time.Duration
	for b.Loop() {
		began := time.Now()
		s := newSensor(b, Options{PID: held.PID()})
		starting += time.Since(began)
		check(s.Close())
	}
	b.ReportMetric(starting.Seconds()*1000/float64(b.N), "ms/start")
}
