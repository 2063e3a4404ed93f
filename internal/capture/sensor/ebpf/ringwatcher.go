//go:build linux

package ebpf

import (
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// watcherNice is the nice value of a ringWatcher's thread, which competes for the
// CPU with the flood that it has to stop.
const watcherNice = -20

// A ringWatcher applies backpressure as soon as the BPF programs signal that the
// ring buffer is above its high-water mark. It waits on a thread of its own,
// because the ring's reader can be blocked for a long time.
type ringWatcher struct {
	filling chan struct{} // tells the reader that the ring is filling up
	stop    func()        // ends the thread and thaws the run; may be called again
}

func watchRing(ringFD int, backpressure *Backpressure) (*ringWatcher, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	quit, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(epoll)
		return nil, err
	}
	w := &ringWatcher{filling: make(chan struct{}, 1)}
	var thread sync.WaitGroup
	w.stop = sync.OnceFunc(func() {
		_, _ = unix.Write(quit, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // the first write to an eventfd cannot fail
		thread.Wait()
		unix.Close(quit)
		unix.Close(epoll)
		backpressure.Stop()
	})
	for _, fd := range []int{ringFD, quit} {
		// Edge-triggered, because the programs signal the ring only above the mark.
		if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)}); err != nil {
			w.stop()
			return nil, err
		}
	}
	thread.Go(func() { w.run(epoll, quit, backpressure) })
	return w, nil
}

func (w *ringWatcher) run(epoll, quit int, backpressure *Backpressure) {
	// The thread is never unlocked, so it ends with the goroutine and no other
	// goroutine inherits its priority. It also works at normal priority.
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), watcherNice)
	for {
		var ready [1]unix.EpollEvent
		if _, err := unix.EpollWait(epoll, ready[:], -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || int(ready[0].Fd) == quit {
			return
		}
		backpressure.Check()
		select {
		case w.filling <- struct{}{}:
		default:
		}
	}
}
