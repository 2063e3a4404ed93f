package uprobe

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// The Tap is its tracker's kernel. Errors from the maps are not reported: a missing
// entry means that more is copied than is needed, or that a hello waits its limit.

func (t *Tap) examine(pid int, socket uint64, done func(examination)) {
	_ = t.objects.Wants.Put(socket, streamsWantWANT_TIME)
	go func() {
		// Searching can take long, or for ever on a hostile file system, so Close
		// does not wait for it.
		libraries, err := t.hooker.search(pid)
		defer closeLibraries(libraries)

		t.closing.RLock()
		defer t.closing.RUnlock()
		if t.closed {
			return
		}
		e := t.hooker.hook(pid, libraries)
		if e.err == nil {
			e.err = err
		}
		e.ended = event.Monotonic()
		done(e)
		if e.ciphers {
			t.want(socket, streamsWantWANT_BOTH)
		} else {
			t.want(socket, streamsWantWANT_SENT)
		}
		push(pid, socket)
	}()
}

func (t *Tap) want(socket uint64, w streamsWant) {
	_ = t.objects.Wants.Update(socket, w, ebpf.UpdateExist)
}

func (t *Tap) forget(socket uint64) { _ = t.objects.Wants.Delete(socket) }

func (t *Tap) dropServer(pid int) { _ = t.objects.Servers.Delete(uint32(pid)) }

func (t *Tap) program(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

// push makes TCP send a socket's queue now. If it fails, TCP's own timer does the
// same some 200 ms later.
func push(pid int, socket uint64) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, descriptor(pid, socket), 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Ino != socket {
		return
	}
	// Uncorking pushes, and changes nothing on a socket that is not corked.
	if corked, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK); err == nil && corked == 0 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, 0)
	}
}

// descriptor returns a process's number for a socket, or -1.
func descriptor(pid int, socket uint64) int {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return -1
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // as many as there are before an error
	wanted := fmt.Sprintf("socket:[%d]", socket)
	for _, name := range slices.Backward(names) {
		if target, _ := os.Readlink(dir.Name() + "/" + name); target == wanted {
			fd, _ := strconv.Atoi(name)
			return fd
		}
	}
	return -1
}
