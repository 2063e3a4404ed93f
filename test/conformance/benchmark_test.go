//go:build linux

package conformance

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/sample"
)

// BenchmarkCompare times the whole command on 1,000 indexed runs of 25 made-up
// tasks. Each run has 20 calls, and about 150 edges.
func BenchmarkCompare(b *testing.B) {
	store, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
	for i := range 1000 {
		r := sample.Begin(b, store, fmt.Sprint("run-", i), sample.Start.Add(time.Duration(i)*time.Minute))
		for call := range 20 {
			r.Shell("", fmt.Sprintf("tool%c go", 'a'+call), func(proc int) string {
				for range 4 {
					r.File(proc, event.Read, fmt.Sprintf("shared/%d.c", random.IntN(60)))
					r.File(proc, event.Read, fmt.Sprintf("task%d/%d.c", i%25, random.IntN(100)))
				}
				r.File(proc, event.Write, fmt.Sprintf("task%d/%d.o", i%25, call))
				return "done"
			})
		}
		r.End("Done.")
	}
	compare := func() (cpu time.Duration) {
		cmd := exec.Command(harness.Tattle(b), "compare", "--label", "sample", "--json", "--store", store)
		cmd.Stderr = b.Output()
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	compare() // the first call builds the indexes
	var cpu time.Duration
	for b.Loop() {
		cpu += compare()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
