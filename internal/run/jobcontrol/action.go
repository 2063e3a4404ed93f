//go:build linux

package jobcontrol

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// An action is the kernel's struct sigaction, whose first word is the handler.
type action [4]uint64

var standard, ignore = action{0}, action{1}

func swap(sig unix.Signal, next action) (was action) { return sigaction(sig, &next) }

// sigaction only reads the action if next is nil.
func sigaction(sig unix.Signal, next *action) (was action) {
	const maskSize = 8
	// It fails only for SIGSTOP, whose action is what we want anyway.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&was)), maskSize, 0, 0)
	return was
}

// The addresses of two signal handlers. The filter, in assembly, returns at once
// if the kernel is the sender, and otherwise jumps to the runtime's.
var filterHandler, runtimeHandler uintptr //nolint:unused // the assembly reads the second

// dropTerminals hides sig from package signal whenever the terminal sends it, as
// the command then has it already. Only a handler is told the sender: Go does not
// pass it on, and the terminal's mode may have changed by the time Go could look.
func dropTerminals(sig unix.Signal) {
	filtered := sigaction(sig, nil)
	runtimeHandler, filtered[0] = uintptr(filtered[0]), uint64(filterHandler)
	swap(sig, filtered)
}
