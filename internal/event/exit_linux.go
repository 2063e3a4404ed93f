package event

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"
)

// ExitOf returns the Exit and the Signal of a process that ended with status.
func ExitOf(status unix.WaitStatus) (exit *int, signal string) {
	if status.Signaled() {
		return new(128 + int(status.Signal())), SignalName(int(status.Signal()))
	}
	return new(status.ExitStatus()), ""
}

// SignalName returns a name such as "SIGTERM", or "SIG40" for a signal that has none.
func SignalName(number int) string {
	return cmp.Or(unix.SignalName(unix.Signal(number)), "SIG"+strconv.Itoa(number))
}
