//go:build linux

package jobcontrol

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/proc"
)

// Foreground reports whether fd is a terminal with this process in its foreground.
func Foreground(fd int) bool { return foregroundGroup(fd) == unix.Getpgrp() }

func foregroundGroup(tty int) int {
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(group)
}

// lendTerminal gives the terminal to a process group that the child has created, once a
// member has been stopped for using it. Alone, a child such as timeout would have led the
// foreground group already, and stayed in it. takeBack ends that. SIGTTOU must be ignored
// meanwhile.
func (j *Job) lendTerminal() (takeBack func()) {
	if unix.Getpgrp() != os.Getpid() {
		return func() {}
	}
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return func() {}
	}
	child, quit := j.process.Pid, make(chan struct{})
	var poll sync.WaitGroup
	poll.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-quit:
				return
			case <-tick:
			}
			// If the child itself is stopped, that is for stopWithChild.
			if j.leftGroup() && Foreground(tty) && !stopped(child) && slices.ContainsFunc(proc.Tree(child), stopped) &&
				unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, child) == nil {
				j.signalOwnGroup(unix.SIGCONT)
			}
		}
	})
	return func() {
		close(quit)
		if poll.Wait(); foregroundGroup(tty) == child {
			_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, unix.Getpgrp()) // the terminal may have hung up
		}
		unix.Close(tty)
	}
}
