//go:build full && linux

package cli

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"syscall"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/test/harness"
	"tattle/test/sample"
)

// An agent chooses how many paths it touches, so each must cost almost no memory in
// whatever reads its run. `view --follow` reads a run in the same way as the launcher.
func TestReadingAFloodTakesLittleMemory(t *testing.T) {
	const paths = 2_000_000
	// The limits are in MB. That for writes is higher, as the analysis keeps a hash of
	// each file that a run creates.
	const indexing = 100
	for op, analysis := range map[event.Op]int64{event.Read: 120, event.Write: 350} {
		t.Run(string(op), func(t *testing.T) {
			store := t.TempDir()
			sample.Flood(t, store, op, paths)
			for follow, limit := range map[string]int64{"--follow=true": analysis, "--follow=false": analysis + indexing} {
				view := exec.Command(harness.Tattle(t), "view", "--store", store, "--json", follow)
				out, err := view.Output()
				if err != nil {
					t.Fatal(err)
				}
				lines := bytes.Split(bytes.TrimSpace(out), []byte("\n")) // findings may come first
				var sum summary.Run
				if err := json.Unmarshal(lines[len(lines)-1], &sum); err != nil {
					t.Fatal(err)
				}
				peak := view.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6
				t.Logf("view %s: a peak of %d MB", follow, peak)
				if counted := max(sum.Total.Reads, int64(sum.Total.Changed.Total)); peak >= limit || counted < paths || len(sum.Findings) == 0 {
					t.Errorf("view %s: got a peak of %d MB, %d paths and %d findings; want under %d MB, %d paths and a finding",
						follow, peak, counted, len(sum.Findings), limit, paths)
				}
			}
		})
	}
}
