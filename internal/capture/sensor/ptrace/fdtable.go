//go:build linux

package ptrace

import (
	"maps"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/caller"
	"tattle/internal/sys/seccomp"
)

// The socket range is the descriptors on which reads, writes and closes stop. A
// seccomp filter cannot tell a socket from a file, but it can compare numbers, so
// each new socket is moved into this range before the program learns its number.
// The range lies below 1024, which is both select's limit and the usual RLIMIT_NOFILE.
const firstSocketFD, lastSocketFD = 768, 1023

func inSocketRange(fd int) bool { return firstSocketFD <= fd && fd <= lastSocketFD }

// traceIfSocket stops a call if one of its arguments is in the socket range.
func traceIfSocket(arg uint32) seccomp.Code {
	return seccomp.IfBetween(arg, firstSocketFD, lastSocketFD, trace)
}

// An fdTable holds the descriptors of one process whose traffic is counted.
//
// Some lie outside the socket range, where the filter does not stop: a copy made by
// dup, a socket that found the range full, or an MCP server's standard stream. While
// a process has one of those, it stops at every system call.
type fdTable struct {
	events     *emitter
	watched    map[int]*watchedFile
	outOfRange int // how many watched descriptors are outside the socket range
	// stdinChecked is set once the program's standard input has been checked for JSON-RPC.
	stdinChecked bool
}

func descriptorSyscalls() []syscallSpec[fdTable] {
	ifEitherIsSocket := seccomp.Sequence(traceIfSocket(0), traceIfSocket(1))
	return []syscallSpec[fdTable]{
		{"close", traceIfSocket(0), (*fdTable).close},
		{"close_range", seccomp.IfAtLeast(1, firstSocketFD, trace), (*fdTable).closeRange},
		{"dup", traceIfSocket(0), (*fdTable).dup},
		{"dup2", ifEitherIsSocket, (*fdTable).dup},
		{"dup3", ifEitherIsSocket, (*fdTable).dup},
	}
}

// needsEveryStop reports whether the process must stop at every system call.
func (ft *fdTable) needsEveryStop() bool { return ft.outOfRange > 0 }

// watch records that fd refers to f.
func (ft *fdTable) watch(fd int, f *watchedFile) {
	f.refs++
	ft.unwatch(fd)
	if ft.watched == nil {
		ft.watched = map[int]*watchedFile{}
	}
	ft.watched[fd] = f
	if !inSocketRange(fd) {
		ft.outOfRange++
	}
}

// unwatch records that fd is closed. A connection ends with its last descriptor.
func (ft *fdTable) unwatch(fd int) {
	f := ft.watched[fd]
	if f == nil {
		return
	}
	delete(ft.watched, fd)
	if !inSocketRange(fd) {
		ft.outOfRange--
	}
	if f.refs--; f.refs == 0 {
		f.disconnect(ft.events, f.handshake.failure())
	}
}

// inherit copies a parent's descriptors, as fork does.
func (ft *fdTable) inherit(parent *fdTable) {
	ft.watched, ft.outOfRange, ft.stdinChecked = maps.Clone(parent.watched), parent.outOfRange, parent.stdinChecked
	for _, f := range ft.watched {
		f.refs++
	}
}

// afterExec drops the descriptors that were close-on-exec.
func (ft *fdTable) afterExec(t *tracee) {
	ft.stdinChecked = false
	for fd, f := range ft.watched {
		if link, _ := caller.ReadLink(t.FDLink(fd)); link != f.link {
			ft.unwatch(fd)
		}
	}
}

func (ft *fdTable) closeAll() {
	for fd := range ft.watched {
		ft.unwatch(fd)
	}
}

func (ft *fdTable) close(a args) exitHandler {
	ft.unwatch(cInt(a[0]))
	return nil
}

func (ft *fdTable) closeRange(a args) exitHandler {
	if len(ft.watched) == 0 || a[2]&unix.CLOSE_RANGE_CLOEXEC != 0 {
		return nil
	}
	return func(result int64) {
		for fd := range ft.watched {
			if result == 0 && uint32(a[0]) <= uint32(fd) && uint32(fd) <= uint32(a[1]) {
				ft.unwatch(fd)
			}
		}
	}
}

// dup handles every call that returns a copy of its first argument.
func (ft *fdTable) dup(a args) exitHandler {
	if len(ft.watched) == 0 {
		return nil
	}
	return func(result int64) {
		switch f := ft.watched[cInt(a[0])]; {
		case result < 0:
		case f != nil:
			ft.watch(int(result), f)
		default:
			ft.unwatch(int(result))
		}
	}
}
