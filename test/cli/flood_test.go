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

// An agent chooses how many paths it touches, and each must cost next to nothing to
// whoever reads its run. The launcher reads as view --follow does.
func TestReadingAFloodTakesLittleMemory(t *testing.T) {
	const paths = 2_000_000
	// The limits are in MB. Of each file that a run creates, the judge keeps a hash.
	const indexing = 100
	for op, judging := range map[event.Op]int64{event.Read: 120, event.Write: 350} {
		t.Run(string(op), func(t *testing.T) {
			store := t.TempDir()
			sample.Flood(t, store, op, paths)
			for follow, limit := range map[string]int64{"--follow=true": judging, "--follow=false": judging + indexing} {
				view := exec.Command(harness.Tattle(t), "view", "--store", store, "--json", follow)
				out, err := view.Output()
				if err != nil {
					t.Fatal(err)
				}
				lines := bytes.Split(bytes.TrimSpace(out), []byte("\n")) // findings may come first
				var d summary.Digest
				if err := json.Unmarshal(lines[len(lines)-1], &d); err != nil {
					t.Fatal(err)
				}
				peak := view.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6
				t.Logf("view %s: a peak of %d MB", follow, peak)
				if counted := max(d.Total.Reads, int64(d.Total.Changed.Total)); peak >= limit || counted < paths || len(d.Findings) == 0 {
					t.Errorf("the limit is %d MB; it found %d paths and %d findings", limit, counted, len(d.Findings))
				}
			}
		})
	}
}
