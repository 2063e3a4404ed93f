//go:build linux

// Package jobcontrol makes a launcher transparent to signals and job control.
//
// The command stays in the launcher's process group, on the same terminal, so
// keys and resizes reach it directly. What is left is to pass on the signals that
// only the launcher got, and to stop whenever the command does, since it is the
// launcher that the shell is waiting for.
package jobcontrol

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"golang.org/x/sys/unix"
)

// The signals that are meant for the command. A terminal sends the keyed ones.
var (
	passed = []unix.Signal{unix.SIGHUP, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}
	keyed  = []unix.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP, unix.SIGWINCH}
)

// A Job is a child process that this one stands in for.
type Job struct {
	process *os.Process
	signals chan os.Signal
	saved   map[unix.Signal]action
}

// Adopt begins to stand in for a child, which a process can do once. The caller
// must call Wait, and until then leave the terminal alone.
func Adopt(process *os.Process) *Job {
	j := &Job{process, make(chan os.Signal, 16), map[unix.Signal]action{}}
	// Package signal cannot give a stop signal its default action back.
	for _, sig := range []unix.Signal{unix.SIGTTIN, unix.SIGTTOU} {
		j.saved[sig] = swap(sig, ignore)
	}
	for _, sig := range keyed {
		j.saved[sig] = sigaction(sig, nil)
	}
	for _, sig := range slices.Concat(passed, keyed) {
		if signal.Ignored(sig) { // as under nohup
			continue
		}
		if signal.Notify(j.signals, sig); slices.Contains(keyed, sig) {
			dropTerminals(sig)
		}
	}
	go func() {
		for sig := range j.signals {
			// A program in raw mode answers Ctrl-Z by stopping its whole group.
			if sig != unix.SIGTSTP || !inForeground() {
				_ = process.Signal(sig) // it may have exited
			}
		}
	}()
	return j
}

// Wait returns the child's status as a shell would give it.
func (j *Job) Wait() (int, error) {
	defer func() {
		signal.Stop(j.signals)
		close(j.signals)
		for sig, was := range j.saved {
			swap(sig, was)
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
			j.stopAlong(status.StopSignal())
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
