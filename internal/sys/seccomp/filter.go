//go:build linux

package seccomp

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Code is a fragment of a filter. It either returns a verdict, or falls through to what
// follows it.
type Code []unix.SockFilter

// Offsets in a struct seccomp_data. A filter tests only the low 32 bits of an argument.
const numberAt, archAt, argsAt = 0, 4, 16

// The verdicts that let a call run, stop it for the tracer, and hold it for the listener.
var (
	Allow  = Code{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}}
	Trace  = Code{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_TRACE}}
	Notify = Code{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}}
)

// Errno is the verdict that makes a call return errno without running.
func Errno(errno unix.Errno) Code {
	return Code{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func load(offset uint32) Code {
	return Code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func jump(test uint16, k uint32, ifTrue, ifFalse int) Code {
	return Code{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}}
}

// Sequence runs fragments in order until one returns a verdict.
func Sequence(pieces ...Code) Code { return slices.Concat(pieces...) }

// IfBetween runs then if an argument, counted from 0, is at least low and at most high.
func IfBetween(arg, low, high uint32, then Code) Code {
	return Sequence(load(argsAt+8*arg), jump(unix.BPF_JGE, low, 0, 1+len(then)), jump(unix.BPF_JGT, high, len(then), 0), then)
}

// IfEqual runs then if an argument has a value.
func IfEqual(arg, value uint32, then Code) Code {
	return Sequence(load(argsAt+8*arg), jump(unix.BPF_JEQ, value, 0, len(then)), then)
}

// IfAtLeast runs then if an argument, taken as unsigned, is at least low.
func IfAtLeast(arg, low uint32, then Code) Code { return IfBetween(arg, low, math.MaxUint32, then) }

// IfAnyBit runs then if an argument has any of the bits.
func IfAnyBit(arg, bits uint32, then Code) Code {
	return Sequence(load(argsAt+8*arg), jump(unix.BPF_JSET, bits, 0, len(then)), then)
}

// A Rule is the code for one system call. If that returns no verdict, the call is allowed.
type Rule struct {
	Call string
	Code Code
}

// Compile returns a filter with at most one rule for each call. It tests them in order, so
// frequent calls should come first. Calls without a rule are allowed, and the kernel caches
// that, so they do not run the filter at all.
//
// Calls of the x32 ABI would bypass the rules. They fail with ENOSYS, as they do on
// distributions' kernels.
func Compile(rules []Rule) Code {
	const (
		x32     = 0x40000000     // the bit that marks an x32 call
		skipped = math.MaxUint32 // the number of a call whose result a tracer has set
	)
	program := load(archAt)
	for _, arch := range architectures {
		section := load(numberAt)
		for _, rule := range rules {
			for _, id := range IDs(rule.Call) {
				if id.Arch == arch.audit {
					section = append(section, Sequence(jump(unix.BPF_JEQ, id.Number, 0, len(rule.Code)+1), rule.Code, Allow)...)
				}
			}
		}
		section = Sequence(section, jump(unix.BPF_JEQ, skipped, 2, 0), jump(unix.BPF_JSET, x32, 0, 1), Errno(unix.ENOSYS), Allow)
		program = Sequence(program, jump(unix.BPF_JEQ, arch.audit, 1, 0), jump(unix.BPF_JA, uint32(len(section)), 0, 0), section)
	}
	return Sequence(program, Errno(unix.ENOSYS))
}

// Install applies a filter to the calling thread and its descendants, with the given
// SECCOMP_FILTER_FLAG_ flags. It returns the listener's descriptor if they ask for one. It fails
// with EACCES unless the thread has CAP_SYS_ADMIN or no_new_privs.
func Install(filter Code, flags uintptr) (listener int, err error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// SPEC_ALLOW declines the slow speculation mitigations that seccomp would turn on.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// HasListener reports whether this process has a filter with a listener. That filter's verdict
// Notify takes precedence over another's Trace.
func HasListener() bool {
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil || mode != unix.SECCOMP_MODE_FILTER {
		return false
	}
	// The only way to find out is to ask for a second listener, on a thread that then ends.
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // if this fails, so does Install
		listener, err := Install(Allow, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
		if err == nil {
			unix.Close(listener)
		}
		result <- err
	}()
	return errors.Is(<-result, unix.EBUSY)
}

// Available returns nil if the kernel supports a verdict, such as Notify.
func Available(verdict Code) error {
	action := verdict[0].K & unix.SECCOMP_RET_ACTION_FULL
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return errno
	}
	return nil
}
