//go:build linux && kernel

package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/hold"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/proc"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

const userID = 61001

func asUser() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: userID, Gid: userID}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A waiting is a process at the exec gate, with the options that install the filter in it.
type waiting struct {
	*execgate.Held
	Options
	output bytes.Buffer
	// heldCalls gets the number of calls that were held, once no process has the filter.
	heldCalls chan int
}

func start(t testing.TB, attr *syscall.SysProcAttr) *waiting {
	w := &waiting{heldCalls: make(chan int, 1)}
	var err error
	w.Held, err = execgate.Start(func(cmd *exec.Cmd) {
		cmd.Dir, cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = "/", attr, &w.output, &w.output
	})
	must(t, err)
	t.Cleanup(w.Abort)
	w.Options = Options{PID: w.Held.PID(), Call: w.Held.Call, Authorize: func() error { return nil }, Listen: func(listener *os.File) error {
		go func() { w.heldCalls <- answerAll(listener) }()
		return nil
	}}
	return w
}

// answerAll lets every call continue, and counts them.
func answerAll(listener *os.File) (count int) {
	defer listener.Close()
	for fds := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}}; fds[0].Revents&unix.POLLHUP == 0; {
		if _, err := unix.Poll(fds, -1); err != nil || fds[0].Revents&unix.POLLIN == 0 {
			continue
		}
		var notification [10]uint64
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener.Fd(), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&notification))); errno == 0 {
			response := [3]uint64{notification[0], 0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE << 32}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener.Fd(), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
			count++
		}
	}
	return count
}

// The look helper prints the state that it started with, and makes one call that is held.
var look = reexec.Register("look", func([]string) error {
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Println(regexp.MustCompile(`(?m)^(Cap|[UG]id|NoNew|Tracer|Spec).*`).FindAllString(string(status), -1))
	for _, name := range []string{"limits", "personality"} {
		text, err := os.ReadFile("/proc/self/" + name)
		fmt.Println(string(text), err)
	}
	for fd := range 16 {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags == 0 {
			fmt.Println("inherited descriptor", fd)
		}
	}
	fmt.Println(unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0))
	return os.WriteFile(os.DevNull, nil, 0)
})

// run releases the process as the look helper, and returns its output.
func (w *waiting) run(t testing.TB) string {
	t.Helper()
	helper := look.Command()
	must(t, w.Release(execgate.ExecSpec{Path: helper.Path, Argv: helper.Args}))
	if err := w.Cmd.Wait(); err != nil {
		t.Fatalf("%v: %s", err, &w.output)
	}
	return w.output.String()
}

// The opener helper opens a file.
var opener = reexec.Register("opener", func(args []string) error {
	_, err := os.Open(args[0])
	return err
})

// unusualState gives the process some of what an exec with file capabilities resets.
var unusualState = execgate.RegisterStep("unusual state", func(string) error {
	const noRandomization = 0x0040000
	_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, noRandomization, 0, 0)
	var stack unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_STACK, &stack)
	stack.Cur = min(stack.Max, 64<<20)
	return errors.Join(err, unix.Setrlimit(unix.RLIMIT_STACK, &stack))
})

var noNewPrivileges = execgate.RegisterStep("no new privileges", func(string) error {
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
})

func TestTheProcessGainsTheFilterAndNothingElse(t *testing.T) {
	withAmbient := func() *syscall.SysProcAttr {
		attr := asUser()
		attr.AmbientCaps = []uintptr{unix.CAP_NET_BIND_SERVICE, unix.CAP_WAKE_ALARM}
		return attr
	}
	for _, c := range []struct {
		name  string
		attr  func() *syscall.SysProcAttr
		steps []execgate.Step
	}{
		{"root", func() *syscall.SysProcAttr { return nil }, nil},
		{"a user", asUser, nil},
		{"a user with no_new_privs", asUser, []execgate.Step{noNewPrivileges("")}},
		{"a user with ambient capabilities", withAmbient, nil},
		{"a user with a large stack and a personality", asUser, []execgate.Step{unusualState("")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			bare, filtered := start(t, c.attr()), start(t, c.attr())
			for _, step := range c.steps {
				must(t, errors.Join(bare.RunStep(step), filtered.RunStep(step)))
			}
			must(t, Filter(filtered.Options))
			if got, want := filtered.run(t), bare.run(t); got != want {
				t.Errorf("got, with the filter:\n%s\nwant, as without:\n%s", got, want)
			}
			if held := <-filtered.heldCalls; held != 1 {
				t.Errorf("got %d held calls, want the one open for writing", held)
			}
		})
	}
}

func TestTheUserCannotReachTheTrampolineOrItsListener(t *testing.T) {
	w := start(t, asUser())
	listen, path := w.Listen, ""
	w.Listen = func(listener *os.File) error {
		pid := w.Options.PID
		path = proc.Link(pid, "exe")
		for fd := range 16 {
			if strings.Contains(proc.Link(pid, fmt.Sprint("fd/", fd)), "seccomp") {
				t.Errorf("got the listener as the process's descriptor %d, want it closed there", fd)
			}
		}
		// The kernel makes the same check for this as for ptrace and pidfd_getfd.
		read := opener.Command(fmt.Sprintf("/proc/%d/mem", pid))
		read.SysProcAttr = asUser()
		if out, _ := read.CombinedOutput(); !strings.Contains(string(out), "permission denied") {
			t.Errorf("as the user, open the process's memory: got %q, want it denied", out)
		}
		run := exec.Command(path)
		run.Dir, run.SysProcAttr = "/", asUser()
		if err := run.Run(); run.ProcessState == nil || run.ProcessState.Sys().(syscall.WaitStatus).Signal() != unix.SIGILL {
			t.Errorf("as the user, run the trampoline: got %v, want SIGILL", err)
		}
		opened, err := os.Open(path)
		if err != nil {
			return err
		}
		t.Cleanup(func() {
			defer opened.Close()
			if _, err := unix.Fgetxattr(int(opened.Fd()), capabilityAttribute, nil); !errors.Is(err, unix.ENODATA) {
				t.Errorf("the capability of a trampoline that was kept open: got %v, want none", err)
			}
		})
		return listen(listener)
	}
	must(t, Filter(w.Options))
	if _, err := os.Stat(path); path == "" || !os.IsNotExist(err) {
		t.Errorf("the trampoline %q afterwards: got %v, want it removed", path, err)
	}
}

func TestAProcessWhoseCallsNobodyAnswersIsKilled(t *testing.T) {
	for name, attr := range map[string]*syscall.SysProcAttr{"root": nil, "a user": asUser()} {
		t.Run(name, func(t *testing.T) {
			w := start(t, attr)
			must(t, Probe(w.Options))
			if _, err := w.Held.Call(installCall); !errors.Is(err, execgate.ErrExited) {
				t.Errorf("a call afterwards: got %v, want %v", err, execgate.ErrExited)
			}
		})
	}
}

func TestAnotherProgramInPlaceOfTheTrampolineIsLeftAlone(t *testing.T) {
	w := start(t, asUser())
	// The setuid program is a trampoline too, so calls injected into it would work.
	dir, err := os.MkdirTemp("/var/tmp", "tattle-test")
	must(t, err)
	defer os.RemoveAll(dir)
	other := filepath.Join(dir, "setuid")
	must(t, errors.Join(os.Chmod(dir, 0o755), os.WriteFile(other, encodeImage(hold.Filter(), capabilities{}), 0o755), os.Chmod(other, 0o755|os.ModeSetuid)))
	w.Options.Call = func(c execgate.Call) (int, error) {
		if c != installCall {
			c = execgate.Restart(other)
		}
		return w.Held.Call(c)
	}
	w.Listen = func(*os.File) error {
		t.Error("got a listener from the other program, want none")
		return errors.ErrUnsupported
	}
	if err := Filter(w.Options); !errors.Is(err, errNoExec) {
		t.Errorf("got %v, want %v", err, errNoExec)
	}
}

func TestADescriptorThatIsNoListenerIsRefused(t *testing.T) {
	w := start(t, asUser())
	w.Options.Call = func(execgate.Call) (int, error) { return unix.Stdout, nil }
	if err := Filter(w.Options); err == nil || !strings.Contains(err.Error(), "not a seccomp listener") {
		t.Errorf("got %v, want the descriptor refused", err)
	}
}

func TestSignalsDoNotDisturbTheInstallation(t *testing.T) {
	for range 5 {
		w := start(t, asUser())
		done, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			for signals := []unix.Signal{unix.SIGWINCH, unix.SIGSTOP, unix.SIGCONT}; ; {
				for _, signal := range signals {
					_ = unix.Kill(w.Options.PID, signal)
				}
				select {
				case <-done:
					return
				default:
					_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
				}
			}
		}()
		err := Filter(w.Options)
		close(done)
		<-stopped
		must(t, err)
		if w.run(t); <-w.heldCalls != 1 {
			t.Error("got no held call, want one")
		}
	}
}

func TestASecondListenerIsUnavailable(t *testing.T) {
	for name, attr := range map[string]*syscall.SysProcAttr{"root": nil, "a user": asUser()} {
		t.Run(name, func(t *testing.T) {
			w := start(t, attr)
			must(t, Filter(w.Options))
			if got, _ := errors.AsType[*UnavailableError](Filter(w.Options)); got == nil || !strings.Contains(got.Reason, "already intercepts") {
				t.Fatalf("got %v, want the first listener named as the reason", got)
			}
			w.run(t) // the command starts all the same
		})
	}
}

func BenchmarkFilter(b *testing.B) {
	for name, attr := range map[string]*syscall.SysProcAttr{"root": nil, "user": asUser()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				w := start(b, attr)
				b.StartTimer()
				must(b, Filter(w.Options))
			}
		})
	}
}
