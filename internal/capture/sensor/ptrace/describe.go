//go:build linux

package ptrace

import (
	"bytes"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/seccomp"
)

// describeRequest is the ioctl by which a process asks its tracer for Options.Description. It is
// made on descriptor -1, so the kernel always fails it. Its further arguments are a buffer and
// the buffer's size.
const describeRequest = 0x7474_6c65

// Description returns the Options.Description of the sensor that is recording this process, or
// nil if none is. It must be text of less than maxSize bytes. It works in any namespace, and adds
// no event to the run.
func Description(maxSize int) []byte {
	buffer := make([]byte, maxSize)
	_, _, _ = unix.Syscall6(unix.SYS_IOCTL, ^uintptr(0), describeRequest, uintptr(unsafe.Pointer(&buffer[0])), uintptr(maxSize), 0, 0)
	if text, _, _ := bytes.Cut(buffer, []byte{0}); len(text) > 0 {
		return text
	}
	return nil
}

// describeSyscall returns the table's entry that answers Description. A process that has outlived
// its run still has the tracer, and gets no answer.
func describeSyscall() syscallSpec[thread] {
	return syscallSpec[thread]{"ioctl", seccomp.IfEqual(1, describeRequest, trace), func(t *thread, a args) exitHandler {
		out := t.process.events.out
		if text := out.description; cInt(a[0]) == -1 && uint32(a[1]) == describeRequest && !out.closed && len(text) > 0 && uint64(len(text)) < a[3] {
			local := unix.Iovec{Base: &text[0]}
			local.SetLen(len(text))
			// If the buffer cannot be written, the caller sees no answer.
			_, _ = unix.ProcessVMWritev(t.tracee.TID, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(a[2]), Len: len(text)}}, 0)
		}
		return nil
	}}
}
