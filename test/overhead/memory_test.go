//go:build full

package overhead

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"tattle/internal/sys/proc"
	"tattle/test/harness"
)

func BenchmarkMemory(b *testing.B) {
	heading("Peak resident memory, in MB", "Run", "Recorder", "The same, as `top` shows it", "Launcher, judging live")
	report := func(name string, box *harness.Box, w workload) {
		peaks := peakMemory(b, box, append(tattleRun(b, box), w.argv...))
		checkRecord(b, box, w)
		row(name, fmt.Sprintf("%.0f", peaks["__recorder"]-peaks[mirrored]), fmt.Sprintf("%.0f", peaks["__recorder"]), fmt.Sprintf("%.0f", peaks["run"]))
	}
	for _, calls := range []int{30, 300} {
		box, w := agentWorkload(b, calls, 0)
		report(fmt.Sprintf("Claude Code's %d calls", calls), box, w)
	}
	box, opens := flood(b)
	report("A flood of 100,000 opens", box, opens(floodFiles/10))
	report("A flood of 1,000,000 opens", box, opens(floodFiles))
}

// peakMemory runs a command, and returns the high-water mark of each of its processes that is
// tattle, by their first argument.
func peakMemory(b *testing.B, box *harness.Box, argv []string) map[string]float64 {
	peaks := map[string]float64{}
	cmd := box.Command(argv...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	box.Start(cmd)
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
			}
			return peaks
		case <-time.After(10 * time.Millisecond):
			updatePeaks(cmd, harness.Tattle(b), peaks)
		}
	}
}

func updatePeaks(launcher *exec.Cmd, binary string, peaks map[string]float64) {
	for _, pid := range proc.Tree(launcher.Process.Pid) {
		// It may have ended.
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kB float64
		if _, err := fmt.Sscan(peak, &kB); err == nil && proc.Link(pid, "exe") == binary {
			_, arguments, _ := strings.Cut(string(cmdline), "\x00")
			name, _, _ := strings.Cut(arguments, "\x00")
			name = cmp.Or(name, "signal-witness") // it erases its arguments
			peaks[name] = max(peaks[name], kB*1024/1e6)
			if name == "__recorder" {
				peaks[mirrored] = max(peaks[mirrored], mappedRings(pid)/2)
			}
		}
	}
}

// The kernel maps each ring buffer twice in a row, and counts both as resident.
const mirrored = "the rings' second mapping"

// mappedRings returns the megabytes of BPF maps in a process's address space.
func mappedRings(pid int) (size float64) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // it may have ended
	for line := range strings.Lines(string(maps)) {
		var from, to uint64
		if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil && strings.Contains(line, "bpf-map") {
			size += float64(to-from) / 1e6
		}
	}
	return size
}
