//go:build linux

package jobcontrol

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// An action is the kernel's struct sigaction, whose first word is the handler.
type action [4]uint64

var defaultAction, ignoreAction = action{0}, action{1}

func swapAction(sig unix.Signal, next action) (previous action) { return sigaction(sig, &next) }

// sigaction sets the action of sig and returns the previous one. If next is nil it
// changes nothing.
func sigaction(sig unix.Signal, next *action) (previous action) {
	const maskSize = 8
	// It fails only for SIGSTOP, which always has its default action.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}

// The addresses of two signal handlers. The filter, in assembly, returns at once
// if the kernel is the sender, and otherwise jumps to the runtime's.
var filterHandler, runtimeHandler uintptr //nolint:unused // the assembly reads the second

// dropTerminalSignal hides sig from package signal whenever the terminal sends it,
// because the terminal has then sent it to the command too. It takes a signal handler to
// know the sender: Go does not report it, and the terminal's mode may have changed by
// the time a goroutine could check that instead.
func dropTerminalSignal(sig unix.Signal) {
	filtered := sigaction(sig, nil)
	runtimeHandler, filtered[0] = uintptr(filtered[0]), uint64(filterHandler)
	swapAction(sig, filtered)
}
