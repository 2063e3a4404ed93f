//go:build full

package record

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/harness"
)

func TestAFloodLosesNothing(t *testing.T) {
	const each = 1_000_000
	m := newMachine(t)
	disk := m.Mkdir(m.Dir+"/disk", root)
	m.Inside(func() error {
		// Hard links are the cheapest distinct paths.
		err := errors.Join(unix.Mount("tmpfs", disk, "tmpfs", 0, "nr_inodes=0"), os.WriteFile(disk+"/file", nil, 0o644))
		for _, dir := range []string{disk + "/a/", disk + "/b/"} {
			err = errors.Join(err, os.Mkdir(dir, 0o755))
			for i := 0; i < each && err == nil; i++ {
				err = os.Link(disk+"/file", dir+strconv.Itoa(i))
			}
		}
		return err
	})
	key := m.Write("~/.ssh/id_ed25519", "made up")
	k := m.StartAs(root, "tattle", "run", "--", "sh", "-c",
		fmt.Sprintf("%s %s/a %d %s & %[1]s %[2]s/b %[3]d; wait", m.HelperCommand(opener), disk, each, key))
	m.Expect(k.Result(), 0, "")
	// This is the peak of the largest of tattle's processes, the launcher with its live analysis included.
	peak := k.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6

	run, paths := m.LastOf(root), map[string]bool{}
	var reads, gaps int64
	for e, err := range run.Events() {
		if m.Must(err); e.Kind == event.Gap {
			gaps++
		} else if e.Op == event.Read && (strings.HasPrefix(e.Target, disk+"/") || e.Target == key) {
			paths[e.Target], reads = true, reads+e.Weight()
		}
	}
	t.Logf("%d reads of %d paths, %d gaps, a peak of %d MB, %d bytes on disk", reads, len(paths), gaps, peak, run.Size())
	if len(paths) != 2*each+1 || reads != 2*each+1 || gaps > 0 || peak >= 150 || run.State() != journal.Sealed {
		t.Errorf("want %d reads of as many paths, no gap, a peak below 150 MB and a sealed run; got the figures above and state %s", 2*each+1, run.State())
	}
}

func TestAHundredRunsThroughOneDaemon(t *testing.T) {
	const runs, files = 100, 50
	m := newMachine(t)
	m.StartDaemon()
	users := []account{alice, bob}
	var tasks []*harness.Task
	var gates []io.Closer
	for i := range runs {
		// They wait on a pipe and not in a loop, so that all do their work at once.
		k := &harness.Task{Cmd: m.CommandAs(users[i%2], "tattle", "run", "-q", "--name", strconv.Itoa(i), "--", "sh", "-c",
			fmt.Sprintf("echo held; read _; for n in $(seq %d); do touch mark-%d-$n; done", files, i))}
		k.Stdout, k.Stderr = &k.Out, &k.Err
		gate, err := k.StdinPipe()
		m.Must(err)
		m.Start(k.Cmd)
		tasks, gates = append(tasks, k), append(gates, gate)
	}
	for _, k := range tasks {
		m.UntilHeld(k)
	}
	for _, gate := range gates {
		m.Must(gate.Close())
	}
	for _, k := range tasks {
		m.Expect(k.Result(), 0, "")
	}
	for _, a := range users {
		if n := len(m.Runs(a)); n != runs/2 {
			t.Fatalf("%s: got %d runs, want %d", a.Name, n, runs/2)
		}
		for _, run := range m.Runs(a) {
			all, own := m.Find(run, event.Write, "/mark-"), m.Find(run, event.Write, "/mark-"+run.Start.Name+"-")
			for _, gap := range m.Find(run, event.Lost, "") {
				t.Errorf("run %s: got the gap %q (%s), want none", run.Start.Name, gap.Target, gap.Reason)
			}
			execs := m.Find(run, event.Exec, "")
			if len(all) != files || len(own) != files || len(execs) != files+2 || run.Start.Sensor != "ebpf" || run.Start.Tap != "uprobe" {
				t.Errorf("run %s: got %s and %s, %d marks (%d its own) and %d execs; want ebpf and uprobe, %d marks (all its own) and %d execs",
					run.Start.Name, run.Start.Sensor, run.Start.Tap, len(all), len(own), len(execs), files, files+2)
			}
		}
	}
}
