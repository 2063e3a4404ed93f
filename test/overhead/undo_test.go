//go:build full

package overhead

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
	"tattle/test/harness"
)

var scale = flag.Float64("scale", 1, "multiply the files and calls in the benchmarks of undo by this")

func scaled(n int) int { return max(int(float64(n)**scale), 1) }

// The sizes at which the targets are set.
const agentCalls, npmFiles, removedFiles = 30, 20_000, 100_000

// A mode is the privilege of a benchmark's commands, which decides the sensor.
type mode struct{ name, sensor string }

func eachMode(b *testing.B, measure func(*testing.B, mode)) {
	for _, m := range []mode{{"with-root", protocol.EBPF}, {"rootless", protocol.Ptrace}} {
		b.Run(m.name, func(b *testing.B) { measure(b, m) })
	}
}

// prepare removes what earlier runs stored, and resets the workload. It returns the command
// prefix that gives the mode's privilege.
func (m mode) prepare(b *testing.B, box *harness.Box, w workload) (prefix []string) {
	must(b, errors.Join(os.RemoveAll(filepath.Join(box.Store, "runs")), os.RemoveAll(box.Path("~/.local/state/tattle"))))
	if w.reset != nil {
		w.reset()
	}
	if m.sensor == protocol.Ptrace {
		prefix = box.WithoutRoot()
	}
	// Otherwise the kernel would write these files back during the measurement.
	dir, err := os.Open(box.Dir)
	must(b, err)
	must(b, errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close()))
	return prefix
}

// check fails unless the newest run holds all of a workload, and was made as intended.
func (m mode) check(b *testing.B, box *harness.Box, w workload, wantUndo string) {
	checkRecord(b, box, w)
	run, err := journal.Stores(box.Store).Find("last")
	must(b, err)
	if start := run.Start; start.Sensor != m.sensor || start.Undo != wantUndo {
		b.Fatalf("got sensor %s with undo %s (%s), want %s with undo %s", start.Sensor, start.Undo, start.Reason, m.sensor, wantUndo)
	}
}

// A way is how a workload runs: bare, or recorded with a value of the start event's Undo.
type way struct{ name, undo string }

var (
	unrecorded = way{"bare", ""}
	undoOff    = way{"`--undo=false`", event.UndoOff}
	undoOn     = way{"`tattle`", event.UndoOn}
)

func (m mode) measure(b *testing.B, box *harness.Box, w workload, how way) (t measurement, prefix []string) {
	prefix = m.prepare(b, box, w)
	if how == unrecorded {
		return timed(b, box, w, prefix), prefix
	}
	t = timed(b, box, w, slices.Concat(prefix, tattleRun(b, box, fmt.Sprint("--undo=", how == undoOn))))
	m.check(b, box, w, how.undo)
	return t, prefix
}

// compare runs a workload each way, and prints the ratio of each way to those before it.
// afterKeeping, if set, is called after each run that kept contents.
func (m mode) compare(b *testing.B, title string, box *harness.Box, w workload, usualRounds int, ways []way, afterKeeping func(prefix []string)) {
	m.measure(b, box, w, undoOff) // fills the page cache, and the tap's
	samples := make([]struct{ work, total, cpu, share sample }, len(ways))
	interleave(usualRounds, len(ways), func(i int) {
		t, prefix := m.measure(b, box, w, ways[i])
		s := &samples[i]
		s.work, s.total, s.cpu = append(s.work, t.work), append(s.total, t.total), append(s.cpu, t.cpu)
		// Both times come from one run, so this share does not drift with the machine's speed.
		s.share = append(s.share, 100*t.watcherCPU/(t.cpu-t.watcherCPU))
		if afterKeeping != nil && ways[i] == undoOn {
			afterKeeping(prefix)
		}
	})
	first := samples[0]
	heading(fmt.Sprintf("%s, %s: %s s and %s s of CPU time %s, in %d rounds", title, m.name, first.work.mean("%.3f"), first.cpu.mean("%.3f"), ways[0].name, len(first.work)),
		"Ratio", "The work", "Start to exit", "CPU time", "tattle's CPU time, as % of the work's")
	for i, s := range samples {
		for j, base := range samples[:i] {
			shares := s.share.mean("%.1f")
			if ways[j] != unrecorded {
				shares += ", against " + base.share.mean("%.1f")
			}
			row(ways[i].name+" over "+ways[j].name, s.work.ratioTo(base.work), s.total.ratioTo(base.total), s.cpu.ratioTo(base.cpu), shares)
		}
	}
}

func BenchmarkUndoAgent(b *testing.B) {
	eachMode(b, func(b *testing.B, m mode) {
		box, w := agentWorkload(b, scaled(agentCalls), time.Second)
		m.compare(b, fmt.Sprintf("Claude Code's %d calls", scaled(agentCalls)), box, w, 4, []way{unrecorded, undoOn}, nil)
	})
}

func BenchmarkUndoBuild(b *testing.B) {
	eachMode(b, func(b *testing.B, m mode) {
		box, w := buildWorkload(b, 1)
		m.compare(b, "A parallel build", box, w, 5, []way{undoOff, undoOn}, nil)
	})
}

func BenchmarkUndoNpm(b *testing.B) {
	eachMode(b, func(b *testing.B, m mode) {
		box, w := npmWorkload(b, scaled(npmFiles))
		m.compare(b, fmt.Sprintf("npm ci of %d files", scaled(npmFiles)), box, w, 5, []way{unrecorded, undoOff, undoOn}, nil)
	})
}

func undoCommand(b *testing.B, box *harness.Box, prefix []string) []string {
	return slices.Concat(prefix, []string{harness.Tattle(b), "undo", "--store", box.Store, "--yes"})
}

func BenchmarkUndoRemove(b *testing.B) {
	eachMode(b, func(b *testing.B, m mode) {
		box, w, checkRestored := removeWorkload(b, scaled(removedFiles))
		var took, cpu sample
		m.compare(b, fmt.Sprintf("rm -rf of %d files", scaled(removedFiles)), box, w, 4, []way{unrecorded, undoOff, undoOn}, func(prefix []string) {
			t := timed(b, box, workload{argv: undoCommand(b, box, nil)}, prefix)
			took, cpu = append(took, t.work), append(cpu, t.cpu)
			checkRestored()
		})
		fmt.Printf("\nUndoing it takes %s s, and %s s of CPU time.\n", took.mean("%.2f"), cpu.mean("%.2f"))
	})
}

// BenchmarkUndoMemory has a part for each mode and workload, such as UndoMemory/rootless/remove.
func BenchmarkUndoMemory(b *testing.B) {
	type sized func(b *testing.B, times int) (box *harness.Box, w workload, checkRestored func())
	workloads := []struct {
		name string
		make sized
	}{
		{"agent", func(b *testing.B, times int) (*harness.Box, workload, func()) {
			box, w := agentWorkload(b, times*scaled(agentCalls), 0)
			return box, w, nil
		}},
		{"build", func(b *testing.B, times int) (*harness.Box, workload, func()) {
			box, w := buildWorkload(b, scaled(times))
			return box, w, nil
		}},
		{"npm", func(b *testing.B, times int) (*harness.Box, workload, func()) {
			box, w := npmWorkload(b, times*scaled(npmFiles))
			return box, w, nil
		}},
		{"remove", func(b *testing.B, times int) (*harness.Box, workload, func()) {
			return removeWorkload(b, times*scaled(removedFiles))
		}},
	}
	eachMode(b, func(b *testing.B, m mode) {
		for _, c := range workloads {
			b.Run(c.name, func(b *testing.B) {
				var peaks [2]map[string]float64
				for i, times := range []int{1, 10} {
					box, w, checkRestored := c.make(b, times)
					prefix := m.prepare(b, box, w)
					peaks[i] = peakMemory(b, box, slices.Concat(prefix, tattleRun(b, box), w.argv))
					m.check(b, box, w, event.UndoOn)
					if checkRestored != nil {
						peaks[i]["undo"] = peakMemory(b, box, undoCommand(b, box, prefix))["undo"]
						checkRestored()
					}
				}
				printPeaks(c.name+", "+m.name, peaks)
			})
		}
	})
}

func printPeaks(title string, peaks [2]map[string]float64) {
	heading("Peak resident memory, in MB: "+title, "Process", "Once", "Ten times the size", "Ratio")
	for _, p := range peaks {
		p["__recorder"] -= p[mirrored]
		delete(p, mirrored)
		delete(p, "__gate") // it becomes the command
	}
	for _, name := range slices.Sorted(maps.Keys(peaks[0])) {
		if small, large := peaks[0][name], peaks[1][name]; large > 0 {
			row(strings.TrimPrefix(name, "__"), fmt.Sprintf("%.0f", small), fmt.Sprintf("%.0f", large), fmt.Sprintf("%.2f", large/small))
		}
	}
}
