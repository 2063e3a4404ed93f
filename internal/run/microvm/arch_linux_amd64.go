package microvm

import (
	"fmt"
	"time"
)

// The machine, as QEMU and Debian name its parts.
const (
	qemuProgram = "qemu-system-x86_64"
	qemuPackage = "qemu-system-x86"
	board       = "microvm,acpi=on,rtc=on"
)

func boardArguments() string {
	return fmt.Sprintf("console=ttyS0 reboot=t no_timer_check tsc=reliable tsc_early_khz=%d", counterKHz())
}

func timeStampCounter() uint64

// counterKHz measures the counter that an emulated processor passes through. A
// guest left to measure it can hang, and one told a wrong rate has a wrong clock.
func counterKHz() int64 {
	sample := func() (count uint64, at time.Time) {
		// The narrowest of several readings is one that nothing interrupted.
		for best, try := time.Hour, 0; try < 16; try++ {
			before, n := time.Now(), timeStampCounter()
			if took := time.Since(before); took < best {
				best, count, at = took, n, before
			}
		}
		return count, at
	}
	first, began := sample()
	time.Sleep(20 * time.Millisecond)
	last, ended := sample()
	return int64(float64(last-first) / ended.Sub(began).Seconds() / 1000)
}
