//go:build full

package overhead

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/cgroup"
	"tattle/test/harness"
)

// A workload is a command, and the events that a complete record of it must hold.
type workload struct {
	argv []string
	// wantEvents is the number of events for which matches must be true.
	wantEvents int64
	matches    func(*event.Event) bool
	// reset, if set, prepares the files before each run. Only the benchmarks of undo call it.
	reset func()
}

// A measurement is one run of a workload.
type measurement struct {
	work  float64 // seconds, as a shell around the command measures them
	total float64 // seconds from the watcher's start to its exit
	// cpu is the seconds that all processes ran for, and watcherCPU the watcher's part of that.
	cpu, watcherCPU float64

	// These are set if tattle watched.
	events, bytes int64
}

// A watcher runs a workload under one tracer, or under none. It fails the benchmark if
// the tracer lost events.
type watcher struct {
	name string
	run  func(*testing.B, *harness.Box, workload) measurement
}

var (
	bare = watcher{"bare", func(b *testing.B, box *harness.Box, w workload) measurement { return timed(b, box, w, nil) }}

	withUprobes = tattle("tattle")
	withoutTap  = tattle("tattle --tap off", "--tap", "off")
	withPtrace  = tattle("tattle --sensor ptrace", "--sensor", "ptrace")
	allWatchers = []watcher{bare, withUprobes, withoutTap, withPtrace, strace, bpftrace}
	stopwatch   = []string{"/bin/bash", "-c", `began=$EPOCHREALTIME; "${@:2}" && { echo $began $EPOCHREALTIME; times; } >"$1"`, "stopwatch"}
)

// timed runs a workload as an argument of the command prefix, and measures it.
func timed(b *testing.B, box *harness.Box, w workload, prefix []string, adjust ...func(*exec.Cmd)) measurement {
	reading := filepath.Join(box.Dir, "stopwatch")
	cmd := box.Command(slices.Concat(prefix, stopwatch, []string{reading}, w.argv)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	// A cgroup also counts the time of the helpers that nobody waits for.
	group, err := cgroup.Create(fmt.Sprint("tattle-timed-", os.Getpid()), os.Getpid())
	must(b, err)
	defer func() { must(b, cgroup.Teardown(group.Path)) }()
	dir, err := os.Open(group.Path)
	must(b, err)
	defer dir.Close()
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	for _, f := range adjust {
		f(cmd)
	}
	began := time.Now()
	box.Start(cmd)
	if err := cmd.Wait(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	total := time.Since(began)
	text, err := os.ReadFile(reading)
	must(b, err)
	var from, to float64
	var times [4]string // the shell's and its children's, in user and kernel mode
	_, err = fmt.Sscan(string(text), &from, &to, &times[0], &times[1], &times[2], &times[3])
	must(b, err)
	var microseconds int64
	_, err = fmt.Sscanf(string(readFile(b, group.Path+"/cpu.stat")), "usage_usec %d", &microseconds)
	must(b, err)
	cpu := time.Duration(microseconds) * time.Microsecond
	watcherCPU := cpu
	for _, text := range times {
		spent, err := time.ParseDuration(text)
		must(b, err)
		watcherCPU -= spent
	}
	return measurement{work: to - from, total: total.Seconds(), cpu: cpu.Seconds(), watcherCPU: watcherCPU.Seconds()}
}

func tattle(name string, flags ...string) watcher {
	return watcher{name, func(b *testing.B, box *harness.Box, w workload) measurement {
		must(b, os.RemoveAll(filepath.Join(box.Store, "runs")))
		t := timed(b, box, w, tattleRun(b, box, flags...))
		t.events, t.bytes = checkRecord(b, box, w)
		return t
	}}
}

func tattleRun(b *testing.B, box *harness.Box, flags ...string) []string {
	return runCommand(harness.Tattle(b), box, flags)
}

func runCommand(binary string, box *harness.Box, flags []string) []string {
	return slices.Concat([]string{binary, "run", "--store", box.Store}, flags, []string{"--"})
}

// checkRecord fails unless the newest run holds all of a workload, and returns its size.
func checkRecord(b *testing.B, box *harness.Box, w workload) (events, bytes int64) {
	run, err := journal.Stores(box.Store).Find("last")
	must(b, err)
	var matched int64
	for e, err := range run.Events() {
		must(b, err)
		if events++; e.Kind == event.Gap && e.Op == event.Lost {
			b.Fatalf("%s lost %d %s: %s", run.Start.Sensor, e.Weight(), e.Target, e.Reason)
		}
		if w.matches(e) {
			matched += e.Weight()
		}
	}
	if matched != w.wantEvents || run.State() != journal.Sealed {
		b.Fatalf("the %s run of %s is %s, with %d matching events; want it sealed, with %d", run.Start.Sensor, strings.Join(w.argv, " "), run.State(), matched, w.wantEvents)
	}
	return events, run.Size()
}
