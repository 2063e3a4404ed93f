//go:build linux && kernel

package ebpf

import (
	"errors"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// Constants of io_uring's ABI.
const (
	opNop, opSendmsg, opAccept, opConnect, opOpenat              = 0, 9, 13, 16, 18
	opRead, opSend, opOpenat2, opUnlinkat, opSymlinkat, opLinkat = 22, 26, 28, 36, 38, 39
	opSetxattr                                                   = 42

	setupSQPoll, setupSQE128          = 1 << 1, 1 << 10
	sqeLink, sqeAsync, sqeSkipSuccess = 1 << 2, 1 << 4, 1 << 6
	enterGetEvents, enterWakePoller   = 1, 2
	registerFiles, acceptMultishot    = 2, 1
)

// A ring is an io_uring that runs one batch at a time.
type ring struct {
	fd, entrySize   int
	params          [30]uint32
	queues, entries []byte
}

func newRing(flags uint32) *ring {
	const size, sqArray = 4, 16
	r := &ring{entrySize: 64}
	if r.params[2] = flags; flags&setupSQE128 != 0 {
		r.entrySize = 128
	}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, size, uintptr(unsafe.Pointer(&r.params)), 0)
	if errno != 0 {
		panic(errno)
	}
	r.fd = int(fd)
	r.queues = must(unix.Mmap(r.fd, 0, int(r.params[sqArray])+4*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	r.entries = must(unix.Mmap(r.fd, 0x10000000, size*r.entrySize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	// Map the queue's slots to the entries in reverse, so that the sensor must
	// follow the indirection.
	for i := range uint32(size) {
		r.word(r.params[sqArray] + 4*i).Store(size - 1 - i)
	}
	return r
}

func (r *ring) word(offset uint32) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&r.queues[offset]))
}

// do submits requests, and returns the result of the next completion.
func (r *ring) do(requests ...bpfSubmission) int32 {
	const sqTail, cqHead, cqTail, cqEntries = 11, 20, 21, 25
	for _, request := range requests {
		tail := r.word(r.params[sqTail])
		*(*bpfSubmission)(unsafe.Pointer(&r.entries[int(3-tail.Load()%4)*r.entrySize])) = request
		tail.Add(1)
	}
	head := r.word(r.params[cqHead])
	for head.Load() == r.word(r.params[cqTail]).Load() {
		_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(len(requests)), 1, enterGetEvents|enterWakePoller, 0, 0)
		if errno != 0 && !errors.Is(errno, unix.EINTR) {
			panic(errno)
		}
	}
	defer head.Add(1)
	return int32(r.word(r.params[cqEntries] + 16*(head.Load()%8) + 8).Load())
}

// keepAlive holds the objects whose addresses the kernel has been given.
var keepAlive []any

func addressOf[T any](p *T) uint64 {
	keepAlive = append(keepAlive, p)
	return uint64(uintptr(unsafe.Pointer(p)))
}

func cString(s string) uint64 { return addressOf(must(unix.BytePtrFromString(s))) }

var ringFiles = registerHelper("ring-files", func([]string) {
	const cwd = unix.AT_FDCWD
	for _, flags := range []uint32{setupSQPoll, setupSQE128} {
		newRing(flags).do(bpfSubmission{Opcode: opOpenat, Fd: cwd, Addr: cString("link")})
	}
	r := newRing(0)
	r.do(bpfSubmission{Opcode: opOpenat2, Flags: sqeAsync, Fd: cwd, Addr: cString("link"),
		Addr2: addressOf(&unix.OpenHow{Flags: unix.O_WRONLY}), Len: unix.SizeofOpenHow})
	r.do(bpfSubmission{Opcode: opLinkat, Fd: cwd, Addr: cString("a"), Len: cwd & 0xffffffff, Addr2: cString("hard")})
	r.do(bpfSubmission{Opcode: opSymlinkat, Fd: cwd, Addr: cString("a"), Addr2: cString("soft")})
	r.do(bpfSubmission{Opcode: opSetxattr, Addr: cString("user.note"), Addr3: cString("missing")})

	// Open into the ring's registered files, where the result 0 is not a
	// descriptor.
	_, _, _ = unix.Syscall6(unix.SYS_IO_URING_REGISTER, uintptr(r.fd), registerFiles, uintptr(addressOf(&[]int32{-1}[0])), 1, 0, 0)
	r.do(bpfSubmission{Opcode: opOpenat, Fd: cwd, Addr: cString("link"), FileIndex: 1})

	r.do(bpfSubmission{Opcode: opUnlinkat, Flags: sqeSkipSuccess | sqeLink, Fd: cwd, Addr: cString("hard")}, bpfSubmission{Opcode: opNop})
})

func TestRingFiles(t *testing.T) {
	dir := scratch(t, "a", "link -> a")
	expect(t, summarize(dir, recordHelper(t, dir, ringFiles)),
		"read a", "read a", "write a", "link a hard", "symlink a soft", "xattr missing ENOENT user.note", "read a", "delete hard outcome unknown")
}

var ringSockets = registerHelper("ring-sockets", func([]string) {
	unshareNetwork()
	r, server := newRing(0), listening(8000)
	to := addressOf(&unix.RawSockaddrInet4{Family: unix.AF_INET, Port: 8000>>8 | 8000&0xff<<8, Addr: loopback})

	client := int32(must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)))
	check(unix.Bind(int(client), port(9000)))
	r.do(bpfSubmission{Opcode: opConnect, Fd: client, Addr: to, Addr2: unix.SizeofSockaddrInet4})
	accepted := r.do(bpfSubmission{Opcode: opAccept, Fd: int32(server)})
	r.do(bpfSubmission{Opcode: opSend, Fd: client, Addr: cString("hello"), Len: 5})
	r.do(bpfSubmission{Opcode: opRead, Fd: accepted, Addr: addressOf(new([8]byte)), Len: 8})

	datagrams := int32(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)))
	r.do(bpfSubmission{Opcode: opSend, Fd: datagrams, Addr: cString("one"), Len: 3, Addr2: to, FileIndex: unix.SizeofSockaddrInet4})
	r.do(bpfSubmission{Opcode: opSendmsg, Fd: datagrams, Addr: addressOf(&[7]uint64{
		to, unix.SizeofSockaddrInet4, addressOf(&[2]uint64{cString("four"), 4}), 1,
	})})

	r.do(bpfSubmission{Opcode: opAccept, Fd: int32(server), Ioprio: acceptMultishot}, bpfSubmission{Opcode: opNop})
})

func TestRingSockets(t *testing.T) {
	got := summarize("", recordHelper(t, "/", ringSockets))
	expect(t, sorted(withOp(got, event.Close)), "close 127.0.0.1:8000 5/0", "close 127.0.0.1:9000 0/5")
	expect(t, withOp(got, event.Connect), "connect 127.0.0.1:8000")
	expect(t, withOp(got, event.Accept), "accept 127.0.0.1:9000")
	expect(t, withOp(got, event.Send), "send 127.0.0.1:8000 3/0", "send 127.0.0.1:8000 4/0")
	expect(t, withOp(got, event.Lost), "lost events")
}
