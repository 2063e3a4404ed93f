package hold

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// rewind moves a stopped thread back to its system call instruction, if it is still about to see
// the call's EINTR.
func rewind(tid int, r bpfRestart) bool {
	var regs unix.PtraceRegs
	// Unlike package unix's functions, these requests use one layout for 32-bit programs too.
	err := ptrace(unix.PTRACE_GETREGS, tid, uintptr(unsafe.Pointer(&regs)))
	if err != nil || regs.Rip != r.Ip || regs.Rsp != r.Sp || int32(regs.Rax) != -int32(unix.EINTR) {
		return false
	}
	regs.Rip, regs.Rax = r.Ip-2, r.Input
	return ptrace(unix.PTRACE_SETREGS, tid, uintptr(unsafe.Pointer(&regs))) == nil
}
