//go:build linux

package ptrace

import (
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/seccomp"
)

// args are a system call's arguments.
type args = seccomp.Args

// cInt converts an argument whose C type is int.
func cInt(arg uint64) int { return int(int32(arg)) }

// An exitHandler receives the result of a system call.
type exitHandler func(result int64)

// A syscallSpec says when a system call stops, and how a decoder of type D handles it.
type syscallSpec[D any] struct {
	name   string
	filter seccomp.Code // if this returns no verdict, the call is allowed
	// enter runs at the call's entry. If it returns an exitHandler, the thread stops
	// again at the exit. A process that stops at every call (see fdTable) reaches
	// enter whatever the filter says, so enter must not rely on the filter.
	enter func(d *D, a args) exitHandler
}

// syscallTable lists every call of interest. The filter tests them in order, so
// the frequent ones come first.
func syscallTable() []syscallSpec[thread] {
	table := slices.Concat(
		bind(transferSyscalls(), func(t *thread) *transferDecoder { return &t.transfers }),
		bind(descriptorSyscalls(), func(t *thread) *fdTable { return &t.process.fds }),
		fcntlSyscalls(),
		pathSyscalls(),
		bind(fileSyscalls(), func(t *thread) *fileDecoder { return &t.files }),
		bind(socketSyscalls(), func(t *thread) *socketDecoder { return &t.sockets }),
		bind(execSyscalls(), func(t *thread) *execDecoder { return &t.exec }),
		bind(systemSyscalls(), func(t *thread) *systemDecoder { return &t.system }),
	)
	return slices.Concat(table, []syscallSpec[thread]{socketcall(table), describeSyscall()}, disabledSyscalls())
}

// bind turns one decoder's calls into entries of the table.
func bind[D any](specs []syscallSpec[D], decoderOf func(*thread) *D) []syscallSpec[thread] {
	bound := make([]syscallSpec[thread], len(specs))
	for i, spec := range specs {
		bound[i] = syscallSpec[thread]{spec.name, spec.filter, func(t *thread, a args) exitHandler { return spec.enter(decoderOf(t), a) }}
	}
	return bound
}

// fcntlSyscalls lists fcntl, whose commands belong to two decoders.
func fcntlSyscalls() []syscallSpec[thread] {
	const setLock64, setLockWait64 = 13, 14 // F_SETLK64 and F_SETLKW64, for 32-bit programs
	filter := seccomp.Sequence(
		seccomp.IfBetween(1, unix.F_SETLK, unix.F_SETLKW, trace),
		seccomp.IfBetween(1, setLock64, setLockWait64, trace),
		seccomp.IfBetween(1, unix.F_OFD_SETLK, unix.F_OFD_SETLKW, trace),
		seccomp.IfEqual(1, unix.F_DUPFD, traceIfSocket(0)),
		seccomp.IfEqual(1, unix.F_DUPFD_CLOEXEC, traceIfSocket(0)),
	)
	fcntl := func(t *thread, a args) exitHandler {
		switch uint32(a[1]) {
		case unix.F_DUPFD, unix.F_DUPFD_CLOEXEC:
			return t.process.fds.dup(a)
		case unix.F_SETLK, setLock64, unix.F_OFD_SETLK:
			return t.files.fcntlLock(a, false)
		case unix.F_SETLKW, setLockWait64, unix.F_OFD_SETLKW:
			return t.files.fcntlLock(a, true)
		}
		return nil
	}
	return []syscallSpec[thread]{{"fcntl", filter, fcntl}, {"fcntl64", filter, fcntl}}
}

// socketcall returns the entry for i386's multiplexer of the socket calls in table.
// Its first argument selects the call, and its second points to that call's arguments.
func socketcall(table []syscallSpec[thread]) syscallSpec[thread] {
	names := [...]string{
		1: "socket", 3: "connect", 4: "listen", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom",
		15: "getsockopt", 16: "sendmsg", 17: "recvmsg", 18: "accept4", 19: "recvmmsg", 20: "sendmmsg",
	}
	var handlers [len(names)]func(*thread, args) exitHandler
	for _, spec := range table {
		if i := slices.Index(names[:], spec.name); i >= 0 {
			handlers[i] = spec.enter
		}
	}
	return syscallSpec[thread]{"socketcall", trace, func(t *thread, a args) exitHandler {
		if a[0] >= uint64(len(handlers)) || handlers[a[0]] == nil {
			return nil
		}
		return handlers[a[0]](t, args(t.mem.words(a[1], len(a))))
	}}
}

// disabledSyscalls lists the calls that would hide actions from the tracer. The
// filter answers each as an older kernel would, so that programs fall back to
// calls that can be traced.
func disabledSyscalls() []syscallSpec[thread] {
	return []syscallSpec[thread]{
		{name: "io_uring_setup", filter: seccomp.Errno(unix.ENOSYS)},
		{name: "io_uring_enter", filter: seccomp.Errno(unix.ENOSYS)},
		// Its flags are in memory, where the filter cannot check for CLONE_UNTRACED.
		{name: "clone3", filter: seccomp.Errno(unix.ENOSYS)},
		// A seccomp listener takes precedence over the tracer, and could allow a call untraced.
		{name: "seccomp", filter: seccomp.IfAnyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, seccomp.Errno(unix.EINVAL))},
		// The tracer cannot read an undumpable process. Codex and ssh-agent exit if this
		// call fails, so it reports success and does nothing.
		{name: "prctl", filter: seccomp.IfEqual(0, unix.PR_SET_DUMPABLE, seccomp.IfEqual(1, 0, seccomp.Errno(0)))},
	}
}

// entryHandlers is the table of calls, indexed for the tracer.
type entryHandlers map[seccomp.ID]func(*thread, args) exitHandler

func newEntryHandlers() entryHandlers {
	handlers := entryHandlers{}
	for _, spec := range syscallTable() {
		for _, id := range seccomp.IDs(spec.name) {
			handlers[id] = spec.enter
		}
	}
	return handlers
}

// widenIDs converts the arguments of a call whose 32-bit form takes 16-bit user and
// group ids, from argument first on. It keeps -1, which means "unchanged".
func (t *tracee) widenIDs(a args, first int) args {
	for i := first; t.compat && i < len(a); i++ {
		if a[i] &= 0xffff; a[i] == 0xffff {
			a[i] = ^uint64(0)
		}
	}
	return a
}
