package event

import "golang.org/x/sys/unix"

// Monotonic reads the clock that every Source stamps with, which is also
// bpf_ktime_get_ns.
func Monotonic() MonoTime {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // fails only for an unknown clock
	return MonoTime(ts.Nano())
}
