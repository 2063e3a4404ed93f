//go:build linux

package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tattle/internal/sys/debuglog"
)

// releaseDescriptors closes the launcher's copies of the command's descriptors, except standard
// error. Otherwise the other end of a pipe would not notice when the command closes it. A
// terminal is kept, for the question about leftovers.
func releaseDescriptors() {
	for _, f := range inheritedFiles() {
		f.Close()
	}
	for _, fd := range []int{unix.Stdin, unix.Stdout} {
		if !term.IsTerminal(fd) {
			replaceWithNull(fd)
		}
	}
}

func replaceWithNull(fd int) {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Dup3(null, fd, 0) // both are open
		unix.Close(null)
	}
}

// stderrPipe describes standard error if it is a pipe or a socket, and is otherwise nil.
func stderrPipe() os.FileInfo {
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
		return info
	}
	return nil
}

// ReleaseStderrWithCommand closes the launcher's standard error if the command closes its
// own and goes on running, so that a reader sees end-of-file. It is for a caller that
// has no summary to print. Call it before Execute, and stop afterwards.
func (r *Run) ReleaseStderrWithCommand() (stop func()) {
	pipe, pid := stderrPipe(), r.command.held.PID()
	ctx, stop := context.WithCancel(context.Background())
	if pipe == nil {
		return stop
	}
	go func() {
		// One look can miss a descriptor that is being moved, or catch the command as it exits.
		for misses, tick := 0, time.Tick(100*time.Millisecond); misses < 2; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if misses++; mayHaveOpen(pid, pipe) {
				misses = 0
			}
		}
		replaceWithNull(unix.Stderr)
	}()
	return stop
}

// mayHaveOpen reports whether a process has file open, or does not let us see.
func mayHaveOpen(pid int, file os.FileInfo) bool {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	matches := func(fd string) bool {
		info, err := os.Stat(dir + fd)
		return err == nil && os.SameFile(info, file) || os.IsPermission(err)
	}
	if matches("2") {
		return true
	}
	entries, err := os.ReadDir(dir)
	return err != nil || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return matches(e.Name()) })
}

// relayStderr returns a standard error for a helper process, which does not keep the
// command's pipe open. Call await once the helper has exited.
func relayStderr() (stderr *os.File, await func()) {
	if stderrPipe() == nil || debuglog.Enabled() { // the log must go on if the launcher is killed
		return os.Stderr, func() {}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return os.Stderr, func() {}
	}
	var relay sync.WaitGroup
	relay.Go(func() {
		defer r.Close()
		_, _ = io.Copy(struct{ io.Writer }{os.Stderr}, struct{ io.Reader }{r}) // not by splice, which would hold the pipe while it waits
	})
	return w, func() {
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(time.Second)) // in case the helper left a child
		relay.Wait()
	}
}
