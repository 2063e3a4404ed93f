//go:build linux

package jobcontrol

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tattle/internal/sys/proc"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	os.Exit(m.Run())
}

// The listener prints each signal that it gets. It starts when its input ends. Given an
// argument, it leaves its process group.
var listener = reexec.Register("listener", func(args []string) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1, unix.SIGTERM, unix.SIGABRT, unix.Signal(40))
	if len(args) > 0 {
		_ = unix.Setpgid(0, 0) // the test fails without it
	}
	_, _ = os.Stdin.Read(make([]byte, 1))
	fmt.Println("ready")
	for sig := range signals {
		fmt.Println(sig)
	}
	return nil
})

var launcher = reexec.Register("launcher", func(args []string) error {
	cmd := listener.Command(args...)
	cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	j := Adopt(cmd.Process)
	stdin.Close()
	_, err = j.Wait()
	return err
})

// A fixture is a launcher with its listener, in the foreground of a terminal.
type fixture struct {
	*testing.T
	launcher  int
	keys, tty *os.File
	output    *bufio.Scanner
}

func newFixture(t *testing.T, args ...string) *fixture {
	f := &fixture{T: t}
	var err error
	f.keys, f.tty, err = pty.Open()
	f.must(err)
	output, out, err := os.Pipe()
	f.must(err)
	defer out.Close()
	f.must(output.SetDeadline(time.Now().Add(time.Minute)))
	// A test in a shell's background would pass SIGINT on as ignored.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT)
	defer signal.Reset(unix.SIGINT)
	cmd := launcher.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = f.tty, out, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	f.must(cmd.Start())
	f.launcher, f.output = cmd.Process.Pid, bufio.NewScanner(output)
	t.Cleanup(func() {
		_, _ = unix.Kill(-f.launcher, unix.SIGKILL), cmd.Wait() // which reports the kill
		_, _, _ = output.Close(), f.keys.Close(), f.tty.Close()
	})
	f.expect("ready")
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) expect(want any) {
	f.Helper()
	if f.output.Scan(); f.output.Text() != fmt.Sprint(want) {
		f.Fatalf("the command printed %q, want %q (read error: %v)", f.output.Text(), want, f.output.Err())
	}
}

func (f *fixture) checkForwarded(sig unix.Signal) {
	f.Helper()
	f.must(unix.Kill(f.launcher, sig))
	f.expect(sig)
}

// awaitStop waits as the launcher's shell would.
func (f *fixture) awaitStop() {
	f.Helper()
	var status unix.WaitStatus
	defer time.AfterFunc(time.Minute, func() { _ = unix.Kill(f.launcher, unix.SIGKILL) }).Stop()
	if _, err := unix.Wait4(f.launcher, &status, unix.WUNTRACED, nil); !status.Stopped() {
		f.Fatalf("wait for the launcher: got status %#x and error %v, want it stopped", status, err)
	}
}

// child returns the launcher's child that has arg among its arguments.
func (f *fixture) child(arg string) int {
	f.Helper()
	for _, pid := range proc.Children(f.launcher) {
		if slices.Contains(proc.Strings(pid, "cmdline"), arg) {
			return pid
		}
	}
	f.Fatalf("got no child with the argument %q, want one", arg)
	return 0
}

func (f *fixture) makeRaw() {
	_, err := term.MakeRaw(int(f.tty.Fd()))
	f.must(err)
}

// The command answers the key by going back to raw mode, before the launcher runs.
func TestATerminalSignalReachesTheCommandOnce(t *testing.T) {
	for key, sig := range map[string]unix.Signal{"\x03": unix.SIGINT, "\x1c": unix.SIGQUIT} {
		t.Run(sig.String(), func(t *testing.T) {
			f := newFixture(t)
			f.must(unix.Kill(f.launcher, unix.SIGSTOP))
			f.awaitStop()
			_, err := f.keys.WriteString(key)
			f.must(err)
			f.expect(sig)
			f.makeRaw()
			f.must(unix.Kill(f.launcher, unix.SIGCONT))
			f.checkForwarded(unix.SIGUSR1)
			f.checkForwarded(unix.SIGUSR1) // in case the first overtook a repeat
		})
	}
}

func TestASignalToTheGroupReachesTheCommandOnce(t *testing.T) {
	for _, c := range []struct {
		name         string
		alsoAlone    bool
		listenerArgs []string
	}{
		{name: "to the group"},
		{name: "to the launcher and then the group, as by timeout", alsoAlone: true},
		{name: "to a group that the command has left", alsoAlone: true, listenerArgs: []string{"leave"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c.listenerArgs...)
			// The launcher is stopped meanwhile, so that a pause in this test does not count.
			f.must(unix.Kill(f.launcher, unix.SIGSTOP))
			f.awaitStop()
			if c.alsoAlone {
				f.must(unix.Kill(f.launcher, unix.SIGTERM))
			}
			f.must(unix.Kill(-f.launcher, unix.SIGTERM))
			f.must(unix.Kill(f.launcher, unix.SIGCONT))
			f.expect(unix.SIGTERM)
			f.checkForwarded(unix.SIGUSR1)
			f.checkForwarded(unix.SIGUSR1) // in case the first overtook a repeat

			time.Sleep(2 * MergeWindow)
			f.checkForwarded(unix.SIGTERM)
		})
	}
}

// Otherwise pkill would signal both, and the launcher would not forward the signal.
func TestTheWitnessDoesNotLookLikeTheLauncher(t *testing.T) {
	f := newFixture(t)
	witness := f.child("")
	status, err := proc.StatusOf(witness)
	f.must(err)
	if args := strings.Join(proc.Strings(witness, "cmdline"), ""); args != "" || status.Name != "signal-witness" {
		t.Errorf("got name %q and arguments %q, want signal-witness and none", status.Name, args)
	}
	f.must(unix.Kill(witness, unix.SIGKILL))
	f.checkForwarded(unix.SIGTERM)
}

func TestASignalToTheLauncherAloneIsPassedOnInEitherMode(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		f.checkForwarded(unix.SIGINT)
		f.checkForwarded(unix.SIGQUIT)
		f.checkForwarded(unix.SIGABRT)
		f.checkForwarded(unix.Signal(40))
		f.makeRaw()
	}
}

// After fg, the command stops again before the launcher runs.
func TestASecondStopIsNotUndone(t *testing.T) {
	f := newFixture(t)
	command := f.child("__listener")
	f.must(unix.Kill(command, unix.SIGSTOP))
	f.awaitStop()
	f.must(unix.Kill(f.child("__waker"), unix.SIGKILL)) // it would continue the launcher at a time of its own
	f.must(unix.Kill(command, unix.SIGCONT))
	f.must(unix.Kill(command, unix.SIGSTOP))
	for !stopped(command) {
		time.Sleep(time.Millisecond)
	}
	f.must(unix.Kill(f.launcher, unix.SIGCONT))
	f.awaitStop()

	f.must(unix.Kill(f.launcher, unix.SIGCONT)) // to it alone, so it continues the command
	f.checkForwarded(unix.SIGUSR1)
}
