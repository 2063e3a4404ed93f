package install

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

const (
	machine            = elf.EM_AARCH64
	illegalInstruction = "\x00\x00\x00\x00" // udf #0
	syscallInstruction = "\x01\x00\x00\xd4" // svc #0
)

func setSyscall(r *unix.PtraceRegs, number uint64, args [5]uint64) {
	r.Regs[8] = number
	copy(r.Regs[:], args[:])
}

func syscallResult(r *unix.PtraceRegs) int { return int(r.Regs[0]) }

func stackPointer(r *unix.PtraceRegs) uint64 { return r.Sp }
