package uprobe

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A bell waits for a ring's records in Go's own poller. The ring's reader would
// wait in a system call, and the runtime then wakes some fifty times to watch that.
type bell struct {
	file        *os.File
	conn        syscall.RawConn
	interrupted atomic.Bool
}

func newBell(ringFD int) (*bell, error) {
	fd, err := unix.FcntlInt(uintptr(ringFD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, err
	}
	b := &bell{file: os.NewFile(uintptr(fd), "ring")}
	if err = b.file.SetReadDeadline(time.Time{}); err == nil { // fails unless the poller took it
		b.conn, err = b.file.SyscallConn()
	}
	if err != nil {
		b.file.Close()
		return nil, err
	}
	return b, nil
}

// listen calls drain now and whenever records come, until it returns false, the
// time is up, or interrupt is called.
func (b *bell) listen(limit time.Duration, drain func() bool) {
	// Either fails only at the deadline, or once the bell is closed.
	_ = b.file.SetReadDeadline(time.Now().Add(limit))
	_ = b.conn.Read(func(uintptr) bool { return b.interrupted.Load() || !drain() })
	b.interrupted.Store(false)
}

// interrupt ends the present listen, or else the next.
func (b *bell) interrupt() {
	b.interrupted.Store(true)
	_ = b.file.SetReadDeadline(time.Unix(1, 0)) // it may be closed
}

func (b *bell) Close() error { return b.file.Close() }
