//go:build kernel

package record

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheDaemonCountsWhatItRecordsAndLoses(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon("--metrics", "127.0.0.1:9464")
	// Killing the launcher is a loss that the recorder outlives.
	m.RunAs(alice, "tattle", "run", "--", "sh", "-c", "kill -9 $PPID")
	var metrics string
	m.Until("the run to end", func() bool {
		metrics = m.OK(alice, "curl", "-s", "127.0.0.1:9464/metrics").Stdout
		return strings.Contains(metrics, "\ntattle_runs_total 1\n") && strings.Contains(metrics, "\ntattle_runs_active 0\n")
	})
	// The start event is written before the counting begins.
	for _, want := range []string{fmt.Sprint("tattle_events_total ", m.LastOf(alice).End().Seq-1), "tattle_events_lost_total 1"} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("got metrics:\n%s\nwant %q", metrics, want)
		}
	}
}
