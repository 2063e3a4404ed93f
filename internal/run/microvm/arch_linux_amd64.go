package microvm

import (
	"fmt"
	"time"
)

// QEMU's program, its Debian package, and its machine type for this architecture.
const (
	qemuProgram = "qemu-system-x86_64"
	qemuPackage = "qemu-system-x86"
	machineType = "microvm,acpi=on,rtc=on"
)

func archKernelArgs() string {
	return fmt.Sprintf("console=ttyS0 reboot=t no_timer_check tsc=reliable tsc_early_khz=%d", tscKHz())
}

func readTSC() uint64

// tscKHz measures the frequency of the host's time-stamp counter, which an emulated processor
// passes through. A guest that calibrates the counter itself can hang, and one that is given
// a wrong frequency has a wrong clock.
func tscKHz() int64 {
	sample := func() (count uint64, at time.Time) {
		// Keep the fastest of several readings, which is the least likely to have been interrupted.
		for best, try := time.Hour, 0; try < 16; try++ {
			before, n := time.Now(), readTSC()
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
