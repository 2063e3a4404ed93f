//go:build linux

package sensortest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// These cases bypass the usual system calls.
var bypassCases = map[string]testCase{
	"io-uring": {main: register("io-uring", useIOUring)},
	"32-bit":   {main: register("32-bit", in32Bits)},
}

// A submission is a struct io_uring_sqe.
type submission struct {
	opcode  uint8
	_       [3]byte
	fd      int32
	addr2   unsafe.Pointer
	addr    unsafe.Pointer
	len     int32
	opFlags uint32
	_       [32]byte
}

func useIOUring(a *actor) {
	const (
		opOpenat, opRenameat, opUnlinkat, opMkdirat = 18, 35, 36, 37
		// Words of struct io_uring_params: the offsets of the rings' fields.
		sqTail, sqArray, cqHead, cqEntries = 11, 16, 20, 25
		offsetOfSQEs, enterGetEvents       = 0x10000000, 1
	)
	var params [30]uint32
	ring, err := call(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)))
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		// A sensor that cannot see io_uring may disable it. Programs then fall
		// back to this.
		a.open("a", unix.O_RDONLY, a.file(event.Read, "a"))
		return
	}
	a.must(err)
	rings, err := unix.Mmap(ring, 0, int(params[sqArray])+4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	a.must(err)
	entries, err := unix.Mmap(ring, offsetOfSQEs, int(unsafe.Sizeof(submission{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	a.must(err)
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&rings[offset])) }
	submit := func(s submission) error {
		copy(entries, unsafe.Slice((*byte)(unsafe.Pointer(&s)), len(entries)))
		word(params[sqTail]).Add(1)
		_, err := call(unix.SYS_IO_URING_ENTER, uintptr(ring), 1, 1, enterGetEvents)
		a.must(err)
		runtime.KeepAlive(s)
		// There are two completions of 16 bytes, each with its result at 8.
		slot := (word(params[cqHead]).Add(1) - 1) % 2
		if result := int32(word(params[cqEntries] + 16*slot + 8).Load()); result < 0 {
			return unix.Errno(-result)
		}
		return nil
	}
	const cwd = unix.AT_FDCWD
	a.succeeded(submit(submission{opcode: opOpenat, fd: cwd, addr: cString("to-a")}), a.file(event.Read, "a"))
	a.succeeded(submit(submission{opcode: opOpenat, fd: cwd, addr: cString("new"), opFlags: unix.O_WRONLY | unix.O_CREAT}), a.created("new"))
	a.failedWith(submit(submission{opcode: opOpenat, fd: cwd, addr: cString("missing")}), unix.ENOENT, a.file(event.Read, "missing"))
	a.succeeded(submit(submission{opcode: opRenameat, fd: cwd, addr: cString("b"), len: cwd, addr2: cString("moved")}), a.moved(event.Rename, "b", "moved"))
	deleted := a.file(event.Delete, "c")
	deleted.IOUring = true
	a.succeeded(submit(submission{opcode: opUnlinkat, fd: cwd, addr: cString("c")}), deleted)
	a.succeeded(submit(submission{opcode: opMkdirat, fd: cwd, addr: cString("made"), len: 0o755}), a.file(event.Mkdir, "made"))
}

// program32 builds a static 32-bit executable that makes system calls. A call is
// its number and then its arguments: integers, or strings to point at.
func program32(calls ...[]any) []byte {
	const base, dataAt, codeAt = 0x10000, 0x100, 0x400
	var data, code []byte
	for _, c := range calls {
		var words []uint32
		for _, arg := range c {
			if s, ok := arg.(string); ok {
				words = append(words, uint32(base+dataAt+len(data)))
				data = append(append(data, s...), 0)
			} else {
				words = append(words, uint32(arg.(int)))
			}
		}
		code = appendCall32(code, words[0], words[1:])
	}
	size := uint32(codeAt + len(code))
	var headers bytes.Buffer
	_ = binary.Write(&headers, binary.LittleEndian, struct { // a Buffer takes anything
		elf.Header32
		elf.Prog32
	}{
		elf.Header32{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS32), byte(elf.ELFDATA2LSB), 1},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine32), Version: 1, Flags: flags32,
			Entry: base + codeAt, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: 1,
		},
		elf.Prog32{Type: uint32(elf.PT_LOAD), Vaddr: base, Filesz: size, Memsz: size, Flags: uint32(elf.PF_R | elf.PF_X), Align: 0x10000},
	})
	image := make([]byte, size)
	copy(image, headers.Bytes())
	copy(image[dataAt:], data)
	copy(image[codeAt:], code)
	return image
}

func in32Bits(a *actor) {
	// i386 and ARM share these numbers.
	const exit, open, unlink, chmod, rename, mkdir = 1, 5, 10, 15, 38, 39
	a.write("program", program32(
		[]any{open, "to-a", unix.O_RDONLY},
		[]any{openat32, unix.AT_FDCWD, "new", unix.O_WRONLY | unix.O_CREAT, 0o644},
		[]any{open, "missing", unix.O_RDONLY},
		[]any{rename, "b", "moved"},
		[]any{unlink, "c"},
		[]any{mkdir, "made", 0o755},
		[]any{chmod, "a", 0o600},
		[]any{socket32, unix.AF_UNIX, unix.SOCK_STREAM, 0}, // descriptor 5
		[]any{connect32, 5, "\x01\x00nobody", 9},
		[]any{exit, 3},
	))
	pid, err := syscall.ForkExec("./program", []string{"program"}, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
	if errors.Is(err, unix.ENOEXEC) {
		return // this kernel or processor has no 32-bit calls to miss
	}
	a.must(err)
	a.must(errorOf(unix.Wait4(pid, nil, 0, nil)))
	missing := a.file(event.Read, "missing")
	missing.Error = "ENOENT"
	for _, e := range []event.Raw{
		process(event.Exec, pid, a.path("program")), a.file(event.Read, "a"), a.created("new"), missing,
		a.moved(event.Rename, "b", "moved"), a.file(event.Delete, "c"), a.file(event.Mkdir, "made"),
		mode(a.file(event.Chmod, "a"), "0600"),
		{Kind: event.Net, Op: event.Connect, Proto: "unix", Target: a.path("nobody"), Error: "ENOENT"},
		exited(pid, 3),
	} {
		e.PID = pid
		a.expect(e)
	}
}
