package sandbox

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/proc"
)

// Terminate terminates every process of the run, including those that were reparented. It
// waits up to grace between SIGTERM and SIGKILL, and sends no SIGTERM if grace is 0.
func (s *Sandbox) Terminate(grace time.Duration) {
	const pollInterval, killTimeout = 10 * time.Millisecond, 5 * time.Second
	if grace > 0 {
		s.signal(unix.SIGTERM)
	}
	for deadline := time.Now().Add(grace); time.Now().Before(deadline) && s.signal(0) > 0; {
		time.Sleep(5 * pollInterval)
	}
	// Each round also catches the children that were forked during the round before.
	for deadline := time.Now().Add(killTimeout); s.signal(unix.SIGKILL) > 0 && time.Now().Before(deadline); {
		time.Sleep(pollInterval)
	}
}

// signal sends sig to the run's live processes, and returns how many there were.
func (s *Sandbox) signal(sig unix.Signal) (count int) {
	if s.userns == nil {
		return 0
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !s.contains(pid) {
			continue
		}
		p, _ := os.FindProcess(pid) // opens a pidfd, so a reused pid is never signalled
		if s.contains(pid) && proc.Alive(pid) && !errors.Is(p.Signal(sig), os.ErrProcessDone) {
			count++
		}
		_ = p.Release()
	}
	return count
}

// contains reports whether a process is in the run's user namespace, or in a descendant
// of it. No process can leave those.
func (s *Sandbox) contains(pid int) bool {
	var ours, theirs unix.Stat_t
	if unix.Fstat(int(s.userns.Fd()), &ours) != nil {
		return false
	}
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for err == nil {
		child := fd
		found := unix.Fstat(child, &theirs) == nil && theirs.Ino == ours.Ino && theirs.Dev == ours.Dev
		if !found {
			fd, err = unix.IoctlRetInt(child, unix.NS_GET_PARENT)
		}
		if unix.Close(child); found {
			return true
		}
	}
	return false
}
