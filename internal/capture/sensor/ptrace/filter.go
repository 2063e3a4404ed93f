//go:build linux

package ptrace

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/execgate"
)

var filterStep = execgate.RegisterStep("seccomp filter", func(enforceOnly string) error {
	var only []string
	if enforceOnly == "true" {
		only = enforcementSyscalls
	}
	program := compileFilter(only...)
	// Set no_new_privs only if the kernel demands it, which it does of an
	// unprivileged process.
	err := install(program)
	if errors.Is(err, unix.EACCES) {
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			err = install(program)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: use --sudo", err)
	}
	return nil
})

func install(c bpfCode) error {
	program := unix.SockFprog{Len: uint16(len(c)), Filter: &c[0]}
	// The filter is not a security boundary, so SPEC_ALLOW declines the slow
	// speculation mitigations that seccomp would turn on.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// bpfCode is a fragment of a classic BPF program. It either returns a verdict, or
// falls through to what follows it.
type bpfCode []unix.SockFilter

// Offsets in a struct seccomp_data. The filter tests only the low 32 bits of an
// argument.
const numberAt, archAt, argsAt = 0, 4, 16

// The verdicts that stop a call for the tracer, and that let it run.
var (
	trace = bpfCode{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_TRACE}}
	allow = bpfCode{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
)

// returnErrno makes a call return errno without running.
func returnErrno(errno unix.Errno) bpfCode {
	return bpfCode{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func load(offset uint32) bpfCode {
	return bpfCode{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func jump(test uint16, k uint32, ifTrue, ifFalse int) bpfCode {
	return bpfCode{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}}
}

// sequence runs fragments in order until one returns a verdict.
func sequence(pieces ...bpfCode) bpfCode { return slices.Concat(pieces...) }

func ifBetween(arg, low, high uint32, then bpfCode) bpfCode {
	return sequence(load(argsAt+8*arg), jump(unix.BPF_JGE, low, 0, 1+len(then)), jump(unix.BPF_JGT, high, len(then), 0), then)
}

func ifEqual(arg, value uint32, then bpfCode) bpfCode {
	return sequence(load(argsAt+8*arg), jump(unix.BPF_JEQ, value, 0, len(then)), then)
}

func ifAtLeast(arg, low uint32, then bpfCode) bpfCode {
	return ifBetween(arg, low, math.MaxUint32, then)
}

func ifAnyBit(arg, bits uint32, then bpfCode) bpfCode {
	return sequence(load(argsAt+8*arg), jump(unix.BPF_JSET, bits, 0, len(then)), then)
}

// compileFilter compiles the table of calls, or only the named ones. The kernel
// caches which calls are always allowed, and runs the program only for the rest.
func compileFilter(only ...string) bpfCode {
	// The x32 calls are amd64's with this bit set. The filter disables them, as
	// distributions' kernels do.
	const x32 = 0x40000000
	table, numbers := syscallTable(), syscallNumbers()
	program := load(archAt)
	for _, arch := range architectures {
		section := load(numberAt)
		for _, c := range table {
			if number := numbers[c.name][arch.column]; number != none && (only == nil || slices.Contains(only, c.name)) {
				body := sequence(c.filter, allow)
				section = sequence(section, jump(unix.BPF_JEQ, uint32(number), 0, len(body)), body)
			}
		}
		section = sequence(section, jump(unix.BPF_JSET, x32, 0, 1), returnErrno(unix.ENOSYS), allow)
		program = sequence(program, jump(unix.BPF_JEQ, arch.audit, 1, 0), jump(unix.BPF_JA, uint32(len(section)), 0, 0), section)
	}
	return sequence(program, returnErrno(unix.ENOSYS))
}
