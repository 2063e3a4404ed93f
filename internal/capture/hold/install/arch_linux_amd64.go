package install

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

const (
	machine            = elf.EM_X86_64
	illegalInstruction = "\x0f\x0b" // ud2
	syscallInstruction = "\x0f\x05" // syscall
)

func setSyscall(r *unix.PtraceRegs, number uint64, args [5]uint64) {
	r.Rax, r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8 = number, args[0], args[1], args[2], args[3], args[4]
}

func syscallResult(r *unix.PtraceRegs) int { return int(r.Rax) }

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Rsp }
