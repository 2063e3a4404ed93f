//go:build full

package fleet

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/output/fleet"
	"tattle/test/sample"
	"tattle/test/servers"
)

var total = flag.Int("events", 20_000_000, "how many events BenchmarkFleet ships")

const machines, agents = 10, 500

// BenchmarkFleet ships the journals of 500 agents, from 10 machines whose clocks are
// up to five hours off, to two shards. Shippers and servers share this machine.
func BenchmarkFleet(b *testing.B) {
	skew := func(machine int) time.Duration { return time.Duration(machine-machines/2) * 61 * time.Minute }
	begin, stores := time.Now().Add(-time.Hour), make([]string, machines)
	each := func(do func(machine int)) {
		var tasks sync.WaitGroup
		for machine := range machines {
			tasks.Go(func() { do(machine) })
		}
		tasks.Wait()
	}
	each(func(machine int) {
		stores[machine] = b.TempDir()
		for agent := machine; agent < agents; agent += machines {
			r := sample.BeginAs(b, stores[machine], event.Event{
				Time: event.At(begin.Add(time.Duration(agent)*time.Second + skew(machine))), Machine: fmt.Sprint("machine", machine),
				Labels: map[string]string{"team": fmt.Sprint(agent % 7)},
			})
			r.Build(*total / agents)
			r.Shell("", "touch done", func(proc int) string {
				r.File(proc, event.Write, fmt.Sprint("done", agent%50))
				return ""
			})
			r.End("done")
		}
	})
	nodes := servers.Old(b, nil, 2)
	dbs := []*fleet.DB{open(b, nodes[0].URL), open(b, nodes[1].URL)}
	_, err := fleet.Init(b.Context(), dbs, servers.Cluster, fleet.KeepRetention)
	must(b, err)
	number := func(db *fleet.DB, query string) (n float64) {
		must(b, db.Select(b.Context(), query, nil, &n))
		return n
	}

	load, _ := os.ReadFile("/proc/loadavg")
	cpu := cpuTime(b)
	for b.Loop() {
		each(func(machine int) {
			s := skewed(dbs[machine%2], stores[machine], skew(machine))
			s.Again = true
			if err := s.Once(b.Context()); err != nil {
				b.Error(err)
			}
		})
	}
	cpu = cpuTime(b) - cpu
	after, _ := os.ReadFile("/proc/loadavg")
	b.Logf("load before: %s, after: %s", strings.Fields(string(load))[0], strings.Fields(string(after))[0])
	events := number(dbs[0], "SELECT sum(events) FROM tattle.runs")
	shipped := events * float64(b.N)
	b.ReportMetric(events, "events")
	b.ReportMetric(shipped/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(cpu.Microseconds())/shipped, "shipper-µs/event")

	for name, c := range map[string]struct {
		path string
		runs int
	}{"rare": {sample.Workspace + "/done7", agents / 50}, "common": {"/usr/lib/libc.so.6", agents}} {
		var took []time.Duration
		for range 5 {
			start := time.Now()
			runs, err := dbs[0].Runs(b.Context(), fleet.Selection{Touched: c.path})
			if took = append(took, time.Since(start)); err != nil || len(runs) != c.runs {
				b.Fatalf("got %d runs that touched %s, want %d: %v", len(runs), c.path, c.runs, err)
			}
		}
		b.ReportMetric(slices.Max(took).Seconds()*1000, name+"-file-worst-ms")
	}
	runs, err := dbs[0].Runs(b.Context(), fleet.Selection{})
	must(b, err)
	var worst time.Duration
	for _, run := range runs {
		machine, _ := strconv.Atoi(strings.TrimPrefix(run.Machine, "machine"))
		worst = max(worst, (run.ClockOffset + skew(machine)).Abs())
	}
	b.ReportMetric(worst.Seconds()*1000, "clock-error-worst-ms")
	b.ReportMetric(number(dbs[0], "SELECT count() FROM tattle.touch_rows")/shipped, "touches/event")
	if rows := number(dbs[0], "SELECT count() FROM tattle.event_rows"); rows < events {
		b.Errorf("got %v rows, want at least %v", rows, events)
	}
	var disk float64
	var serverCPU time.Duration
	for i, node := range nodes {
		disk += number(dbs[i], "SELECT sum(bytes_on_disk) FROM system.parts WHERE active")
		node.Kill()
		serverCPU += node.ProcessState.UserTime() + node.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(serverCPU.Microseconds())/shipped, "server-µs/event")
	b.ReportMetric(disk/shipped, "disk-B/event")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
