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
	"tattle/test/harness"
)

// A job is a command, and what a whole record of it holds.
type job struct {
	argv []string
	// marks is the number of events that marked is true of.
	marks  int64
	marked func(*event.Event) bool
}

// A trial is one run of a job.
type trial struct {
	work  float64 // seconds, as a shell around the command measures them
	whole float64 // seconds from the watcher's start to its exit
	// watcherCPU is the seconds that the watcher's own processes ran for.
	watcherCPU float64

	// These are set if tattle watched.
	events, bytes int64
}

// A way is something to run a job under. It fails the benchmark if that lost anything.
type way struct {
	name string
	run  func(*testing.B, *harness.Box, job) trial
}

var (
	bare = way{"bare", func(b *testing.B, box *harness.Box, j job) trial { return timed(b, box, j, nil) }}

	passive   = tattle("tattle")
	untapped  = tattle("tattle --tap off", "--tap", "off")
	proxied   = tattle("tattle --tap proxy", "--tap", "proxy")
	rootless  = tattle("tattle --sensor ptrace", "--sensor", "ptrace")
	everyWay  = []way{bare, passive, untapped, rootless, strace, bpftrace}
	stopwatch = []string{"/bin/bash", "-c", `began=$EPOCHREALTIME; "${@:2}" && { echo $began $EPOCHREALTIME; times; } >"$1"`, "stopwatch"}
)

// timed runs a job behind a watcher's own arguments.
func timed(b *testing.B, box *harness.Box, j job, watcher []string, adjust ...func(*exec.Cmd)) trial {
	reading := filepath.Join(box.Dir, "stopwatch")
	cmd := box.Command(slices.Concat(watcher, stopwatch, []string{reading}, j.argv)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	for _, f := range adjust {
		f(cmd)
	}
	began := time.Now()
	box.Start(cmd)
	if err := cmd.Wait(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	whole := time.Since(began)
	text, err := os.ReadFile(reading)
	must(b, err)
	var from, to float64
	var times [4]string // the shell's and its children's, in user and kernel mode
	_, err = fmt.Sscan(string(text), &from, &to, &times[0], &times[1], &times[2], &times[3])
	must(b, err)
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	for _, text := range times {
		spent, err := time.ParseDuration(text)
		must(b, err)
		cpu -= spent
	}
	return trial{work: to - from, whole: whole.Seconds(), watcherCPU: cpu.Seconds()}
}

func tattle(name string, flags ...string) way {
	return way{name, func(b *testing.B, box *harness.Box, j job) trial {
		must(b, os.RemoveAll(filepath.Join(box.Store, "runs")))
		t := timed(b, box, j, tattleRun(b, box, flags...))
		t.events, t.bytes = checkRecord(b, box, j)
		return t
	}}
}

func tattleRun(b *testing.B, box *harness.Box, flags ...string) []string {
	return slices.Concat([]string{harness.Tattle(b), "run", "--store", box.Store}, flags, []string{"--"})
}

// checkRecord fails unless the newest run holds all of a job, and returns its size.
func checkRecord(b *testing.B, box *harness.Box, j job) (events, bytes int64) {
	run, err := journal.Stores(box.Store).Find("last")
	must(b, err)
	var marks int64
	for e, err := range run.Events() {
		must(b, err)
		if events++; e.Kind == event.Gap && e.Op == event.Lost {
			b.Fatalf("%s lost %d %s: %s", run.Start.Sensor, e.Weight(), e.Target, e.Reason)
		}
		if j.marked(e) {
			marks += e.Weight()
		}
	}
	if marks != j.marks || run.State() != journal.Sealed {
		b.Fatalf("the %s run of %s is %s, with %d of its %d marks", run.Start.Sensor, strings.Join(j.argv, " "), run.State(), marks, j.marks)
	}
	return events, run.Size()
}
