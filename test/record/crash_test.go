//go:build kernel

package record

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/cgroup"
)

// untilRecorded waits for an event to reach the journal of a's live run.
func (m *machine) untilRecorded(a account, op event.Op, part string) *journal.Run {
	m.t.Helper()
	m.until(part+" to be recorded", func() bool { return len(m.find(m.last(a), op, part)) > 0 })
	return m.last(a)
}

func TestARecorderKilledAtAnyMomentLeavesARunThatOpens(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		random := rand.New(rand.NewPCG(1, uint64(a.uid)))
		for round := range 6 {
			os.Remove(m.home(a) + "/go")
			k := m.start(a, "tattle", "run", "--", "sh", "-c",
				`echo held; i=0; until [ -e go ]; do i=$((i+1)); true 2>/dev/null <n$i; done; cat /etc/passwd; exit 7`)
			// Half of the kills fall in the start-up, and half in a flood.
			if round%2 == 0 {
				m.until("the recorder", func() bool { return len(m.processes()) >= 3 })
			} else {
				m.untilHeld(k)
			}
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			m.must(unix.Kill(m.helperPID("recorder"), unix.SIGKILL))
			m.release(a)
			out := k.wait()
			if started := strings.Contains(out.Stdout, "held"); started && (out.Exit != 7 || !strings.Contains(out.Stdout, "alice")) || !started && out.Exit != 125 {
				t.Fatalf("round %d: got %+v, want the command's output and status 7, or status 125 if it never started", round, out)
			}
			m.untilNoProcesses()
		}
		runs := m.runs(a)
		if len(runs) < 3 {
			t.Fatalf("got %d runs, want at least 3", len(runs))
		}
		for _, run := range runs {
			if v := m.view(a, run.ID); v.Complete || run.State() != journal.Abandoned {
				t.Errorf("run %s: got state %s and %+v, want abandoned and incomplete", run.ID, run.State(), v)
			}
		}
	})
}

func TestTheWatchdogThawsAndCleansUp(t *testing.T) {
	m := newMachine(t)
	m.startDaemon() // so that the launcher has no privilege to clean up
	k := m.start(alice, "tattle", "run", "--", "sh", "-c", ": >before; "+hold+"exit 7")
	m.untilHeld(k)
	run := m.untilRecorded(alice, event.Write, "/before")
	group, err := cgroup.Of(m.wantEvent(run, event.Write, "/before").PID)
	m.must(err)
	if !strings.HasSuffix(group.Path, "tattle-"+run.ID) {
		t.Fatalf("got cgroup %s, want tattle-%s", group.Path, run.ID)
	}
	m.must(os.WriteFile(group.Path+"/cgroup.freeze", []byte("1"), 0))
	m.must(unix.Kill(m.helperPID("recorder"), unix.SIGKILL))
	m.release(alice)
	m.expect(k.wait(), 7, "the recorder stopped")
	m.until("the cgroup to go", func() bool {
		_, err := os.Stat(group.Path)
		return err != nil
	})
	m.wantEvent(run, event.Write, "/before")
}

func TestKillingTheLauncherEndsNoRecording(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.run(a, "tattle", "run", "--", "sh", "-c", "kill -9 $PPID; sleep 0.2; cat ~/afterwards; exit 7")
		m.untilNoProcesses()
		m.wantEvent(m.last(a), event.Read, "/afterwards")
		m.wantEvent(m.last(a), event.Lost, "launcher")
		m.ok(a, "tattle", "verify")
		if v := m.view(a); v.Complete || v.Exit == nil || *v.Exit != 7 {
			t.Errorf("got %+v, want incomplete with exit 7", v)
		}
	})
}

func TestAFullDiskNeverHarmsTheCommand(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		disk := m.mkdir(m.Dir+"/disk", a)
		m.Inside(func() error { return unix.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprintf("size=128k,uid=%d", a.uid)) })
		out := m.run(a, "tattle", "run", "--store", disk, "--", "sh", "-c",
			`i=0; while [ $i -lt 3000 ]; do i=$((i+1)); true 2>/dev/null <n$i; done; echo done; exit 7`)
		if m.expect(out, 7, "no space left"); out.Stdout != "done\n" {
			t.Errorf("got output %q, want done", out.Stdout)
		}
		if v := m.view(a, "--store", disk); v.Complete {
			t.Errorf("got %+v, want incomplete", v)
		}
		// With no room for even a start, the command does not run unrecorded.
		m.run(a, "sh", "-c", "cat /dev/zero >"+disk+"/filler")
		if out := m.expect(m.run(a, "tattle", "run", "--store", disk, "--", "echo", "ran"), 125, "no space left"); out.Stdout != "" {
			t.Errorf("got output %q, want none", out.Stdout)
		}
		m.ok(a, "tattle", "runs", "--store", disk)
		m.untilNoProcesses()
	})
}
