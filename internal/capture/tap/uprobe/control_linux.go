package uprobe

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
)

// This file implements kernelControl for Tap. Errors from the BPF maps are ignored: at
// worst, more ciphertext is copied than is needed, or a packet is held for the whole
// of Options.MaxHold.

func (t *Tap) attachProbes(pid int, socket uint64, done func(attachResult)) {
	_ = t.objects.CopyModes.Put(socket, streamsCopyModeCOPY_AND_HOLD)
	go func() {
		// A search can be slow, or never end on a hostile file system. So it runs outside
		// the lock, and Close does not wait for it.
		var libraries []library
		var err error
		if !t.keysOnly {
			libraries, err = t.attacher.search(pid)
		}
		defer closeLibraries(libraries)

		t.closing.RLock()
		defer t.closing.RUnlock()
		if t.closed {
			return
		}
		result := t.attacher.attach(pid, libraries)
		if result.err == nil {
			result.err = err
		}
		if !result.probed {
			result.memory = tlskeys.OpenMemory(pid)
			slog.Debug("no uprobes in a process that started a TLS handshake", "process", pid, "libraries", len(libraries), "failed", result.err != nil)
		}
		result.ended = event.Monotonic()
		done(result)
		switch {
		case !result.probed:
			t.Flush() // the tracker goes on from here
			return
		case result.probedCipher:
			t.setCopyMode(socket, streamsCopyModeCOPY_BOTH)
		default:
			t.setCopyMode(socket, streamsCopyModeCOPY_SENT)
		}
		flushSocket(pid, socket)
	}()
}

func (t *Tap) searchKeys(memory *tlskeys.Memory, sample *tlskeys.Sample, buffer uint64, done func(tlskeys.Keys)) {
	go func() {
		done(t.keys.Search(memory, sample, buffer))
		t.Flush()
	}()
}

func (t *Tap) setSendLimit(socket uint64, limit uint32) {
	if limit == noLimit {
		_ = t.objects.SendLimits.Delete(socket)
	} else {
		_ = t.objects.SendLimits.Put(socket, limit)
	}
}

func (t *Tap) flush(pid int, socket uint64) { go flushSocket(pid, socket) }

func (t *Tap) setCopyMode(socket uint64, mode streamsCopyMode) {
	_ = t.objects.CopyModes.Update(socket, mode, ebpf.UpdateExist)
}

func (t *Tap) stalledSince(since event.MonoTime) bool { return t.heartbeat.stalledSince(since) }

func (t *Tap) forget(socket uint64) {
	_ = t.objects.CopyModes.Delete(socket)
	_ = t.objects.SendLimits.Delete(socket)
}

func (t *Tap) dropServer(pid int) { _ = t.objects.StdioServers.Delete(uint32(pid)) }

func (t *Tap) program(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

// flushSocket makes TCP send a socket's queue now. If that fails, TCP's own timer sends it
// about 200 ms later.
func flushSocket(pid int, socket uint64) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(process)
	fd, err := unix.PidfdGetfd(process, socketFD(pid, socket), 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Ino != socket {
		return
	}
	// Clearing TCP_CORK flushes the queue, and changes nothing else if it was not set.
	if corked, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK); err == nil && corked == 0 {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, 0)
	}
}

// socketFD returns a process's descriptor for the socket with the given inode, or -1.
func socketFD(pid int, socket uint64) int {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return -1
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // on an error, use the names read so far
	wanted := fmt.Sprintf("socket:[%d]", socket)
	for _, name := range slices.Backward(names) {
		if target, _ := os.Readlink(dir.Name() + "/" + name); target == wanted {
			fd, _ := strconv.Atoi(name)
			return fd
		}
	}
	return -1
}
