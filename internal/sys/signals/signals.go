//go:build linux

// Package signals sets signal actions and masks directly, for what package os/signal
// cannot do, such as restoring a default action.
package signals

import (
	"iter"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Max is the highest signal.
const Max = 64

// A Set is the kernel's sigset_t: bit N-1 stands for signal N.
type Set uint64

// SetSize is the size of a Set, which system calls ask for.
const SetSize = 8

// Of returns the set of the given signals.
func Of(list ...unix.Signal) (s Set) {
	for _, sig := range list {
		s |= 1 << (sig - 1)
	}
	return s
}

// Has reports whether sig is in s.
func (s Set) Has(sig unix.Signal) bool { return s&Of(sig) != 0 }

// All yields the signals in s, in ascending order.
func (s Set) All() iter.Seq[unix.Signal] {
	return func(yield func(unix.Signal) bool) {
		for sig := unix.Signal(1); sig <= Max; sig++ {
			if s.Has(sig) && !yield(sig) {
				return
			}
		}
	}
}

// SetMask makes the calling thread block exactly s, and returns its previous mask.
func SetMask(s Set) (previous Set) {
	// It fails only for a bad address.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&s)), uintptr(unsafe.Pointer(&previous)), SetSize, 0, 0)
	return previous
}

// An Action is the kernel's struct sigaction, whose first word is the handler.
type Action [4]uint64

// SIG_DFL and SIG_IGN.
var (
	Default = Action{0}
	Ignore  = Action{1}
)

// Swap sets the action of sig, and returns the previous one.
func Swap(sig unix.Signal, next Action) (previous Action) { return sigaction(sig, &next) }

// ActionOf returns the action of sig.
func ActionOf(sig unix.Signal) Action { return sigaction(sig, nil) }

func sigaction(sig unix.Signal, next *Action) (previous Action) {
	// It fails only for SIGKILL and SIGSTOP, which always have their default action.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), SetSize, 0, 0)
	return previous
}

// Raise makes this process take the default action of sig, whatever its handler and
// mask. After a stop signal, it returns when the process is continued.
func Raise(sig unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer Swap(sig, Swap(sig, Default))
	defer SetMask(SetMask(0))
	// A signal to our own thread takes effect before the call returns.
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
}

// Fatal reports whether sig is a signal whose default action ends a process.
func Fatal(sig unix.Signal) bool {
	return sig >= 1 && sig <= Max &&
		!Of(unix.SIGCHLD, unix.SIGCONT, unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGURG, unix.SIGWINCH).Has(sig)
}

// Die ends this process by a Fatal signal, without a core dump. It returns only in the
// first process of a pid namespace, which its own signals do not kill.
func Die(sig unix.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // fails only for another value
	Raise(sig)
}
