package uprobe

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A ringPoller waits for records in a BPF ring buffer, using the Go runtime's network
// poller. ringbuf.Reader would block in a system call, and the runtime's monitor thread
// wakes about fifty times during each such call.
type ringPoller struct {
	file        *os.File
	conn        syscall.RawConn
	interrupted atomic.Bool
}

func newRingPoller(ringFD int) (*ringPoller, error) {
	fd, err := unix.FcntlInt(uintptr(ringFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, err
	}
	p := &ringPoller{file: os.NewFile(uintptr(fd), "ring")}
	if err = p.file.SetReadDeadline(time.Time{}); err == nil { // fails if the runtime cannot poll the file
		p.conn, err = p.file.SyscallConn()
	}
	if err != nil {
		p.file.Close()
		return nil, err
	}
	return p, nil
}

// poll calls drain at once and then whenever records arrive, until drain returns false,
// limit has passed, or interrupt is called.
func (p *ringPoller) poll(limit time.Duration, drain func() bool) {
	// These calls fail only at the deadline, or after Close.
	_ = p.file.SetReadDeadline(time.Now().Add(limit))
	_ = p.conn.Read(func(uintptr) bool { return p.interrupted.Load() || !drain() })
	p.interrupted.Store(false)
}

// interrupt ends the current call of poll, or else the next. It may be called from any
// goroutine.
func (p *ringPoller) interrupt() {
	p.interrupted.Store(true)
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // fails only after Close
}

func (p *ringPoller) Close() error { return p.file.Close() }
