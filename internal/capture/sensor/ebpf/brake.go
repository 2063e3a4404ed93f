//go:build linux

package ebpf

import (
	"errors"
	"runtime"
	"sync"

	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"tattle/internal/sys/cgroup"
)

// urgent is the nice value of the thread that freezes the run, which competes
// with the very flood that it is to stop.
const urgent = -20

// A brake freezes the run while its ring is above the high-water mark. It waits
// on a thread of its own, as the reader may be held up for long.
type brake struct {
	alarm chan struct{} // tells the reader that the ring is filling up
	stop  func()        // ends the watch and thaws; may be called again

	ring  *ringbuf.Reader
	group *cgroup.Group

	mu     sync.Mutex
	frozen bool
}

func newBrake(ringFD int, ring *ringbuf.Reader, group *cgroup.Group) (*brake, error) {
	poller, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	quit, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(poller)
		return nil, err
	}
	b := &brake{alarm: make(chan struct{}, 1), ring: ring, group: group}
	var watcher sync.WaitGroup
	b.stop = sync.OnceFunc(func() {
		_, _ = unix.Write(quit, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // a fresh eventfd takes it
		watcher.Wait()
		unix.Close(quit)
		unix.Close(poller)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.set(false)
		b.group = nil
	})
	for _, fd := range []int{ringFD, quit} {
		// Edge-triggered: the programs wake the ring only above the mark.
		if err := unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)}); err != nil {
			b.stop()
			return nil, err
		}
	}
	watcher.Go(func() { b.watch(poller, quit) })
	return b, nil
}

func (b *brake) watch(poller, quit int) {
	runtime.LockOSThread()                                         // never unlocked, so the thread and its priority end together
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), urgent) // only an advantage
	for {
		var ready [1]unix.EpollEvent
		if _, err := unix.EpollWait(poller, ready[:], -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || int(ready[0].Fd) == quit {
			return
		}
		b.check()
		select {
		case b.alarm <- struct{}{}:
		default:
		}
	}
}

// check freezes above the mark, and thaws at half of it.
func (b *brake) check() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch level, mark := b.ring.AvailableBytes(), b.ring.BufferSize()/highWaterShare; {
	case level > mark:
		b.set(true)
	case level < mark/2:
		b.set(false)
	}
}

// set tries again at the next check if it fails. What overflows meanwhile is counted.
func (b *brake) set(frozen bool) {
	if frozen != b.frozen && b.group != nil && b.group.Ours && b.group.Freeze(frozen) == nil {
		b.frozen = frozen
	}
}
