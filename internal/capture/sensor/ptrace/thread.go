//go:build linux

package ptrace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// A thread is one tracee. Its methods are called while it is stopped.
type thread struct {
	tracer  *tracer
	process *process
	tid     int
	dir     string // "/proc/TID/"

	narrow   bool   // its current call is a 32-bit one
	inCall   bool   // it has been seen going into a call, and is to stop on the way out
	finish   finish // what to do then
	injected finish // for the call that it has been set up to make next
	dead     bool

	program string // what its exec under way names
}

func (t *thread) emit(e *event.Raw) {
	if t.tracer.started && !t.tracer.RefuseOnly || e.Blocked {
		e.PID = t.process.pid
		t.tracer.out.addEvent(e)
	}
}

// onResult returns a finish that emits e with the call's error. A call that is
// about to be restarted will be seen again.
func (t *thread) onResult(e *event.Raw) finish {
	return func(result int64) {
		if !sensor.Interrupted(result) {
			e.Error = sensor.Errno(result)
			t.emit(e)
		}
	}
}

// request makes a ptrace call. None blocks, so Go's scheduler need not hear of it.
//
//go:uintptrescapes
func request(what, tid int, addr, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), addr, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// syscallInfo is a struct ptrace_syscall_info.
type syscallInfo struct {
	op    uint8
	_     [3]byte
	arch  uint32
	_     [2]uint64 // the instruction and stack pointers
	value uint64    // the call's number going in, and its result coming out
	args  args
}

func (t *thread) syscallInfo() (info syscallInfo, err error) {
	err = request(unix.PTRACE_GET_SYSCALL_INFO, t.tid, unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)))
	return info, err
}

// eventMessage returns the thread that a clone made, or the number that a thread had before its exec.
func (t *thread) eventMessage() (int, error) {
	var message uint64
	err := request(unix.PTRACE_GETEVENTMSG, t.tid, 0, uintptr(unsafe.Pointer(&message)))
	return int(message), err
}

// gather fills buf from the thread's memory, and returns the part that could be read.
func (t *thread) gather(buf []byte, from ...unix.RemoteIovec) []byte {
	if len(buf) == 0 || len(from) == 0 {
		return nil
	}
	n, err := unix.ProcessVMReadv(t.tid, []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}, from, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		t.unreadable()
	}
	return buf[:max(n, 0)]
}

func (t *thread) unreadable() {
	if !t.process.opaque {
		t.process.opaque = true
		t.emit(&event.Raw{
			Kind: event.Gap, Op: event.Lost, Target: "paths and addresses",
			Reason: "the kernel does not let the tracer read this process, as happens when its user may run a program but not read it",
			Remedy: "record with --sudo or through the daemon",
		})
	}
}

func (t *thread) read(addr uint64, size int) []byte {
	return t.gather(make([]byte, size), unix.RemoteIovec{Base: uintptr(addr), Len: size})
}

// wordSize is the size of a pointer in the current call.
func (t *thread) wordSize() int {
	if t.narrow {
		return 4
	}
	return 8
}

// words reads n pointers or longs. Those that cannot be read are 0.
func (t *thread) words(addr uint64, n int) []uint64 {
	words, size := make([]uint64, n), t.wordSize()
	raw := t.read(addr, n*size)
	for i := range len(raw) / size {
		var word [8]byte
		copy(word[:size], raw[i*size:])
		words[i] = binary.LittleEndian.Uint64(word[:])
	}
	return words
}

// number reads a 32-bit integer, or gives 0.
func (t *thread) number(addr uint64) uint32 {
	var word [4]byte
	t.gather(word[:], unix.RemoteIovec{Base: uintptr(addr), Len: len(word)})
	return binary.LittleEndian.Uint32(word[:])
}

// text reads a C string, or its first limit bytes. Most are short, so it starts small.
func (t *thread) text(addr uint64, limit int) string {
	var text []byte
	for size := 256; addr != 0 && len(text) < limit; size *= 4 {
		piece := t.read(addr+uint64(len(text)), min(size, limit-len(text)))
		before, _, ended := bytes.Cut(piece, []byte{0})
		if ended && text == nil {
			return string(before)
		}
		if text = append(text, before...); ended || len(piece) == 0 {
			break
		}
	}
	return string(text)
}

// readLink reads a symbolic link. It fails for a path in /proc that is longer than PATH_MAX.
func readLink(path string) (string, error) {
	var buf [sensor.MaxPath]byte
	n, err := unix.Readlink(path, buf[:])
	return string(buf[:max(n, 0)]), err
}

// descriptor is the link in /proc to one of the thread's files, or to its folder.
func (t *thread) descriptor(fd int) string {
	if fd == unix.AT_FDCWD {
		return t.dir + "cwd"
	}
	return t.dir + "fd/" + strconv.Itoa(fd)
}

// procField returns the value of a "Name: value" line in a thread's file in /proc, or "".
func procField(tid int, file, name string) string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(tid) + "/" + file) // it may have gone
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
