//go:build linux

// Package jobcontrol makes a launcher transparent to signals and job control.
//
// The command stays in the launcher's process group, on the same terminal, so keys and
// resizes reach it directly. The launcher only has to forward the signals that were sent
// to it alone, and to stop whenever the command stops, because the shell is waiting for
// the launcher.
package jobcontrol

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
)

// The signals that are forwarded to the command. A terminal sends those of the second
// list to the whole process group.
var (
	plainSignals    = []unix.Signal{unix.SIGHUP, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	terminalSignals = []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP, unix.SIGWINCH}
)

// A Job is a child process whose signals and stops this process mirrors.
type Job struct {
	process *os.Process
	signals chan os.Signal
	saved   map[unix.Signal]action
}

// Adopt starts forwarding signals to a child. A process can call it only once. The
// caller must call Wait, and must not use the terminal until that returns.
func Adopt(process *os.Process) *Job {
	j := &Job{process, make(chan os.Signal, 16), map[unix.Signal]action{}}
	// These use sigaction, because package signal cannot restore a stop signal's default
	// action.
	for _, sig := range []unix.Signal{unix.SIGTTIN, unix.SIGTTOU} {
		j.saved[sig] = swapAction(sig, ignoreAction)
	}
	for _, sig := range terminalSignals {
		j.saved[sig] = sigaction(sig, nil)
	}
	for _, sig := range slices.Concat(plainSignals, terminalSignals) {
		if signal.Ignored(sig) { // as under nohup
			continue
		}
		if signal.Notify(j.signals, sig); slices.Contains(terminalSignals, sig) {
			dropTerminalSignal(sig)
		}
	}
	go func() {
		for sig := range j.signals {
			// A program in raw mode handles Ctrl-Z by sending SIGTSTP to its whole group,
			// so it has that signal already.
			if sig != unix.SIGTSTP || !inForeground() {
				_ = process.Signal(sig) // it may have exited
			}
		}
	}()
	return j
}

// Wait waits for the child to exit, and returns its status as a shell would give it.
func (j *Job) Wait() (int, error) {
	defer func() {
		signal.Stop(j.signals)
		close(j.signals)
		for sig, was := range j.saved {
			swapAction(sig, was)
		}
	}()
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(j.process.Pid, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, fmt.Errorf("wait for the command: %w", err)
		case status.Stopped():
			j.stopWithChild(status.StopSignal())
		case status.Signaled():
			return 128 + int(status.Signal()), nil
		default:
			return status.ExitStatus(), nil
		}
	}
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	return Foreground(tty)
}

// Foreground reports whether fd is a terminal with this process in its foreground.
func Foreground(fd int) bool {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
