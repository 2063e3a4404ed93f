//go:build linux

package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The window is a range of descriptors. A filter cannot tell a socket from a
// file, but it can compare numbers. So each new socket is moved here before
// the program learns its number, and only here do reads, writes and closes stop.
// It lies below 1024, which is both select's limit and the usual RLIMIT_NOFILE.
//
// A watched descriptor elsewhere is a stray: a copy made by dup, a socket for
// which the window had no room, or an MCP server's standard stream. A process
// that holds one is stepped: it stops at every call.
const windowFirst, windowLast = 768, 1023

func inWindow(fd int) bool { return windowFirst <= fd && fd <= windowLast }

func (p *process) stepped() bool { return p.strays > 0 }

// watch notes that fd leads to c.
func (t *thread) watch(fd int, c *channel) {
	p := t.process
	c.holders++
	t.unwatch(fd)
	if p.watched == nil {
		p.watched = map[int]*channel{}
	}
	p.watched[fd] = c
	if inWindow(fd) {
		return
	}
	if p.strays++; p.strays == 1 {
		// Each stops before it can make another call, and is resumed as stepped.
		for other := range p.threads {
			if other != t {
				_ = request(unix.PTRACE_INTERRUPT, other.tid, 0, 0) // it may be exiting
			}
		}
	}
}

// unwatch notes that fd is closed.
func (t *thread) unwatch(fd int) {
	p := t.process
	c := p.watched[fd]
	if c == nil {
		return
	}
	delete(p.watched, fd)
	if !inWindow(fd) {
		p.strays--
	}
	if c.holders--; c.holders == 0 {
		t.hangUp(c, "")
	}
}

func closeOne(t *thread, a args) finish {
	t.unwatch(integer(a[0]))
	return nil
}

func closeRange(t *thread, a args) finish {
	if len(t.process.watched) == 0 || a[2]&unix.CLOSE_RANGE_CLOEXEC != 0 {
		return nil
	}
	return func(result int64) {
		for fd := range t.process.watched {
			if result == 0 && uint32(a[0]) <= uint32(fd) && uint32(fd) <= uint32(a[1]) {
				t.unwatch(fd)
			}
		}
	}
}

// dup serves every call whose result is a copy of its first argument.
func dup(t *thread, a args) finish {
	if len(t.process.watched) == 0 {
		return nil
	}
	return func(result int64) {
		switch c := t.process.watched[integer(a[0])]; {
		case result < 0:
		case c != nil:
			t.watch(int(result), c)
		default:
			t.unwatch(int(result))
		}
	}
}

// settle moves the socket that t's call is about to return into the window, and
// watches it. The thread does the moving itself, by two calls put in its way.
func (t *thread) settle(fd int, c *channel, closeOnExec bool) {
	var saved unix.PtraceRegs
	var mask uint64
	// Whoever gets 0, 1 or 2 has closed it in order to.
	if fd <= 2 || inWindow(fd) || t.narrow || t.registers(unix.PTRACE_GETREGSET, &saved) != nil {
		t.watch(fd, c)
		return
	}
	// A signal handler must not run in between.
	t.signalMask(unix.PTRACE_GETSIGMASK, &mask)
	t.signalMask(unix.PTRACE_SETSIGMASK, new(^uint64(0)))
	inject := func(then finish, number uint64, arguments [3]uint64) {
		regs := saved
		repeatAs(&regs, number, arguments)
		_ = t.registers(unix.PTRACE_SETREGSET, &regs) // fails only once it has been killed
		t.injected = then
	}
	resume := func(result int) {
		setResult(&saved, uint64(result))
		_ = t.registers(unix.PTRACE_SETREGSET, &saved)
		t.signalMask(unix.PTRACE_SETSIGMASK, &mask)
		t.watch(result, c)
	}
	command := uint64(unix.F_DUPFD)
	if closeOnExec {
		command = unix.F_DUPFD_CLOEXEC
	}
	inject(func(moved int64) {
		if moved < windowFirst {
			resume(fd) // the limit on descriptors is lower
			return
		}
		keep, drop := int(moved), fd
		if !inWindow(keep) {
			keep, drop = drop, keep
		}
		inject(func(int64) { resume(keep) }, unix.SYS_CLOSE, [3]uint64{uint64(drop)})
	}, unix.SYS_FCNTL, [3]uint64{uint64(fd), command, windowFirst})
}

func (t *thread) registers(getOrSet int, regs *unix.PtraceRegs) error {
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(regs)), Len: uint64(unsafe.Sizeof(*regs))}
	return request(getOrSet, t.tid, unix.NT_PRSTATUS, uintptr(unsafe.Pointer(&vector)))
}

func (t *thread) signalMask(getOrSet int, mask *uint64) {
	_ = request(getOrSet, t.tid, unsafe.Sizeof(*mask), uintptr(unsafe.Pointer(mask))) // as for registers
}
