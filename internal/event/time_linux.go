package event

import _ "unsafe" // for go:linkname

// Monotonic reads the clock that every Source stamps with, which is also
// bpf_ktime_get_ns.
func Monotonic() MonoTime { return MonoTime(nanotime()) }

// nanotime reads CLOCK_MONOTONIC without a system call. Package time gives only differences
// of its readings.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64
