//go:build linux

package jobcontrol

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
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

// The listener names each signal that it gets. It starts when its input ends.
var listener = reexec.Register("listener", func([]string) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGUSR1)
	_, _ = os.Stdin.Read(make([]byte, 1))
	fmt.Println("ready")
	for sig := range signals {
		fmt.Println(sig)
	}
	return nil
})

var launcher = reexec.Register("launcher", func([]string) error {
	cmd := listener.Command()
	cmd.Stdout = os.Stdout
	gate, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	j := Adopt(cmd.Process)
	gate.Close()
	_, err = j.Wait()
	return err
})

// A stage is a launcher with its listener, in the foreground of a terminal.
type stage struct {
	*testing.T
	launcher  int
	keys, tty *os.File
	heard     *bufio.Scanner
}

func newStage(t *testing.T) *stage {
	s := &stage{T: t}
	var err error
	s.keys, s.tty, err = pty.Open()
	s.must(err)
	heard, out, err := os.Pipe()
	s.must(err)
	defer out.Close()
	s.must(heard.SetDeadline(time.Now().Add(time.Minute)))
	// A test in a shell's background would hand down SIGINT as ignored.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT)
	defer signal.Reset(unix.SIGINT)
	cmd := launcher.Command()
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = s.tty, out, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.must(cmd.Start())
	s.launcher, s.heard = cmd.Process.Pid, bufio.NewScanner(heard)
	t.Cleanup(func() {
		_, _ = unix.Kill(-s.launcher, unix.SIGKILL), cmd.Wait() // which reports the kill
		_, _, _ = heard.Close(), s.keys.Close(), s.tty.Close()
	})
	s.hear("ready")
	return s
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) hear(want any) {
	s.Helper()
	if s.heard.Scan(); s.heard.Text() != fmt.Sprint(want) {
		s.Fatalf("the command got %q, not %q: %v", s.heard.Text(), want, s.heard.Err())
	}
}

func (s *stage) passesOn(sig unix.Signal) {
	s.Helper()
	s.must(unix.Kill(s.launcher, sig))
	s.hear(sig)
}

// awaitStop waits as the launcher's shell would.
func (s *stage) awaitStop() {
	s.Helper()
	var status unix.WaitStatus
	defer time.AfterFunc(time.Minute, func() { _ = unix.Kill(s.launcher, unix.SIGKILL) }).Stop()
	if _, err := unix.Wait4(s.launcher, &status, unix.WUNTRACED, nil); !status.Stopped() {
		s.Fatalf("the launcher did not stop: %v", err)
	}
}

func (s *stage) makeRaw() {
	_, err := term.MakeRaw(int(s.tty.Fd()))
	s.must(err)
}

// The command answers the key by going back to raw mode, before the launcher runs.
func TestAKeysSignalComesOnce(t *testing.T) {
	for key, sig := range map[string]unix.Signal{"\x03": unix.SIGINT, "\x1c": unix.SIGQUIT} {
		s := newStage(t)
		s.must(unix.Kill(s.launcher, unix.SIGSTOP))
		s.awaitStop()
		_, err := s.keys.WriteString(key)
		s.must(err)
		s.hear(sig)
		s.makeRaw()
		s.must(unix.Kill(s.launcher, unix.SIGCONT))
		s.passesOn(unix.SIGUSR1)
		s.passesOn(unix.SIGUSR1) // in case the first overtook a repeat
	}
}

func TestASignalToTheLauncherAloneIsPassedOnInEitherMode(t *testing.T) {
	s := newStage(t)
	for range 2 {
		s.passesOn(unix.SIGINT)
		s.passesOn(unix.SIGQUIT)
		s.makeRaw()
	}
}

// After fg, the command stops again before the launcher runs.
func TestASecondStopIsNotUndone(t *testing.T) {
	s := newStage(t)
	command := proc.Children(s.launcher)[0]
	s.must(unix.Kill(command, unix.SIGSTOP))
	s.awaitStop()
	for _, pid := range proc.Children(s.launcher) {
		if pid != command { // the waker, which would choose its own moment
			s.must(unix.Kill(pid, unix.SIGKILL))
		}
	}
	s.must(unix.Kill(command, unix.SIGCONT))
	s.must(unix.Kill(command, unix.SIGSTOP))
	for !stopped(command) {
		time.Sleep(time.Millisecond)
	}
	s.must(unix.Kill(s.launcher, unix.SIGCONT))
	s.awaitStop()

	s.must(unix.Kill(s.launcher, unix.SIGCONT)) // to it alone, so it continues the command
	s.passesOn(unix.SIGUSR1)
}
