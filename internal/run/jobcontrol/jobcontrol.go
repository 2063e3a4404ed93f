//go:build linux

// Package jobcontrol makes a launcher transparent to signals and job control.
//
// The command stays in the launcher's process group, on the same terminal, so keys,
// resizes and other signals to the group reach it directly. The launcher only has to
// forward the signals that were sent to it alone, and to stop whenever the command stops,
// because the shell is waiting for the launcher.
package jobcontrol

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/signals"
)

// A Job is a child process whose signals and stops this process mirrors.
type Job struct {
	process   *os.Process
	forwarder *forwarder
	stops     atomic.Int64 // how often the child has stopped
	saved     map[unix.Signal]signals.Action
}

// Adopt starts forwarding signals to a child. A process can call it only once. The
// caller must call Wait, and must not use the terminal until that returns.
func Adopt(process *os.Process) *Job {
	// Package signal cannot restore a stop signal's default action, so these are saved.
	j := &Job{process: process, saved: map[unix.Signal]signals.Action{
		unix.SIGTTIN: signals.Swap(unix.SIGTTIN, signals.Ignore),
		unix.SIGTTOU: signals.Swap(unix.SIGTTOU, signals.Ignore),
		unix.SIGTSTP: signals.ActionOf(unix.SIGTSTP),
	}}
	j.forwarder = startForwarder(j)
	return j
}

// Wait waits for the child to exit.
func (j *Job) Wait() (unix.WaitStatus, error) {
	defer j.release()
	defer j.lendTerminal()()
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(j.process.Pid, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, fmt.Errorf("wait for the command: %w", err)
		case status.Stopped():
			j.stops.Add(1)
			j.stopWithChild(status.StopSignal())
		default:
			return status, nil
		}
	}
}

// repeatGrace is how long the launcher survives repeats of the signals that its command
// got, such as a second Ctrl-C, so that it can finish the record.
const repeatGrace = 2 * time.Second

// release gives this process its own signals back.
func (j *Job) release() {
	repeats := make(chan os.Signal, 1)
	j.forwarder.stop(repeats)
	time.AfterFunc(repeatGrace, func() { signal.Stop(repeats) })
	for sig, was := range j.saved {
		signals.Swap(sig, was)
	}
}

// leftGroup reports whether the child has moved to another process group, as timeout
// and interactive shells do.
func (j *Job) leftGroup() bool {
	group, err := unix.Getpgid(j.process.Pid)
	return err == nil && group != unix.Getpgrp()
}

// signalOwnGroup signals the process group that the child has created, if this process
// leads a group, and reports whether it did. Alone, the child would have been that leader,
// so the two groups would have been one.
func (j *Job) signalOwnGroup(sig unix.Signal) bool {
	return unix.Getpgrp() == os.Getpid() && unix.Kill(-j.process.Pid, sig) == nil
}
