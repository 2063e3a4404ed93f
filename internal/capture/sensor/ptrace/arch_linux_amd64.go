package ptrace

import "golang.org/x/sys/unix"

var architectures = []architecture{{unix.AUDIT_ARCH_X86_64, amd64}, {unix.AUDIT_ARCH_I386, i386}}

// repeatAs makes a thread that is leaving a call go back and make another.
func repeatAs(r *unix.PtraceRegs, number uint64, a [3]uint64) {
	r.Rip -= 2
	r.Rax, r.Rdi, r.Rsi, r.Rdx = number, a[0], a[1], a[2]
}

func setResult(r *unix.PtraceRegs, result uint64) { r.Rax = result }

// skip makes a thread that is entering a call return result in its place.
func (t *thread) skip(r *unix.PtraceRegs, result uint64) error {
	r.Orig_rax, r.Rax = ^uint64(0), result
	return t.registers(unix.PTRACE_SETREGSET, r)
}
