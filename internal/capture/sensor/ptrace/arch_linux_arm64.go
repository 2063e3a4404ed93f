package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

var architectures = []architecture{{unix.AUDIT_ARCH_AARCH64, arm64}, {unix.AUDIT_ARCH_ARM, arm}}

// repeatAs makes a thread that is leaving a call go back and make another.
func repeatAs(r *unix.PtraceRegs, number uint64, a [3]uint64) {
	r.Pc -= 4
	r.Regs[8] = number
	copy(r.Regs[:], a[:])
}

func setResult(r *unix.PtraceRegs, result uint64) { r.Regs[0] = result }

// skip makes a thread that is entering a call return result in its place.
func (t *thread) skip(r *unix.PtraceRegs, result uint64) error {
	setResult(r, result)
	if err := t.registers(unix.PTRACE_SETREGSET, r); err != nil {
		return err
	}
	const systemCall = 0x404 // NT_ARM_SYSTEM_CALL
	none := int32(-1)
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(&none)), Len: 4}
	return request(unix.PTRACE_SETREGSET, t.tid, systemCall, uintptr(unsafe.Pointer(&vector)))
}
