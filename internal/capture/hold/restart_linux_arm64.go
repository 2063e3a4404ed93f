package hold

import "golang.org/x/sys/unix"

// rewind moves a stopped thread back to its system call instruction, if it is still about to see
// the call's EINTR. It fails for a 32-bit program, whose registers have another layout.
func rewind(tid int, r bpfRestart) bool {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil || regs.Pc != r.Ip || regs.Sp != r.Sp || int32(regs.Regs[0]) != -int32(unix.EINTR) {
		return false
	}
	regs.Pc, regs.Regs[0] = r.Ip-4, r.Input
	return unix.PtraceSetRegs(tid, &regs) == nil
}
