package event

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestMonotonicIsTheKernelsClock(t *testing.T) {
	kernel := func() MonoTime {
		var ts unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
			t.Fatal(err)
		}
		return MonoTime(ts.Nano())
	}
	if before, got, after := kernel(), Monotonic(), kernel(); got < before || got > after {
		t.Errorf("got %d, want between %d and %d", got, before, after)
	}
}
