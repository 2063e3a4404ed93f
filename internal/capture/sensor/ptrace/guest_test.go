//go:build linux && full

package ptrace

import (
	"strings"
	"testing"

	"tattle/test/guest"
)

// TestOnARM64 runs the suite and the filter's tests under emulation.
func TestOnARM64(t *testing.T) {
	var files guest.Initramfs
	must(t, files.AddGo("/bin/ptrace.test", guest.Linux61OnARM.Arch, "test", "-c", "tattle/internal/capture/sensor/ptrace"))
	console, err := guest.Run(t.Context(), guest.Linux61OnARM, &files, t.Output(),
		"/bin/ptrace.test", "-test.v", "-test.run=TestSuite|Escapes|OnlyCalls")
	must(t, err)
	if !strings.Contains(console, "--- PASS: TestSuite ") {
		t.Error("the guest's console does not show TestSuite passing")
	}
}
