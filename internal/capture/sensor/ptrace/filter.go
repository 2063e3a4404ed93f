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

var filterStep = execgate.Define("seccomp filter", func(refuseOnly string) error {
	program := filter()
	if refuseOnly == "true" {
		program = filter(launchCalls...)
	}
	// Only without privilege must the run give up gaining any.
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

func install(c code) error {
	program := unix.SockFprog{Len: uint16(len(c)), Filter: &c[0]}
	// This filter is no sandbox, so it does not ask for a sandbox's slow mitigations.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// code is a piece of a classic BPF program. It either returns, or falls through its end.
type code []unix.SockFilter

// Offsets in a struct seccomp_data. Only the low half of an argument is looked at.
const numberAt, archAt, argsAt = 0, 4, 16

var (
	stop = verdict(unix.SECCOMP_RET_TRACE)
	pass = verdict(unix.SECCOMP_RET_ALLOW)
)

func verdict(v uint32) code { return code{{Code: unix.BPF_RET | unix.BPF_K, K: v}} }

// answer returns from a call without making it.
func answer(errno unix.Errno) code { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func jump(test uint16, k uint32, ifTrue, ifFalse int) code {
	return code{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}}
}

// first runs pieces until one returns.
func first(pieces ...code) code { return slices.Concat(pieces...) }

func ifBetween(arg, low, high uint32, then code) code {
	return first(load(argsAt+8*arg), jump(unix.BPF_JGE, low, 0, 1+len(then)), jump(unix.BPF_JGT, high, len(then), 0), then)
}

func ifEqual(arg, value uint32, then code) code {
	return first(load(argsAt+8*arg), jump(unix.BPF_JEQ, value, 0, len(then)), then)
}

func ifAtLeast(arg, low uint32, then code) code { return ifBetween(arg, low, math.MaxUint32, then) }

func ifAnyBit(arg, bits uint32, then code) code {
	return first(load(argsAt+8*arg), jump(unix.BPF_JSET, bits, 0, len(then)), then)
}

func ifInWindow(arg uint32) code { return ifBetween(arg, windowFirst, windowLast, stop) }

// filter compiles the table of calls, or only those that are named. The kernel
// remembers which calls always pass, and runs the program only for the rest.
func filter(only ...string) code {
	// The x32 calls are amd64's with this bit set. Distributions turn them off too.
	const x32 = 0x40000000
	program := load(archAt)
	for _, arch := range architectures {
		section := load(numberAt)
		for _, c := range calls {
			if number, ok := arch.number(c.name); ok && (only == nil || slices.Contains(only, c.name)) {
				body := first(c.filter, pass)
				section = first(section, jump(unix.BPF_JEQ, number, 0, len(body)), body)
			}
		}
		section = first(section, jump(unix.BPF_JSET, x32, 0, 1), answer(unix.ENOSYS), pass)
		program = first(program, jump(unix.BPF_JEQ, arch.audit, 1, 0), jump(unix.BPF_JA, uint32(len(section)), 0, 0), section)
	}
	return first(program, answer(unix.ENOSYS))
}
