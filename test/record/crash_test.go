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
		// The process that is left running takes any space that is freed at the seal.
		out := m.run(a, "tattle", "run", "--store", disk, "--leftovers", "leave", "--", "sh", "-c",
			`i=0; while [ $i -lt 3000 ]; do i=$((i+1)); true 2>/dev/null <n$i; done; echo done
			(until [ -e ~/go ]; do echo filler; done >`+disk+`/taken) >/dev/null 2>&1 & exit 7`)
		m.release(a)
		if m.expect(out, 7, "no space left"); out.Stdout != "done\n" {
			t.Errorf("got output %q, want done", out.Stdout)
		}
		if got := m.ok(a, "tattle", "verify", "--store", disk).Stdout; strings.Contains(got, "whole") || !strings.Contains(got, "incomplete: ") {
			t.Errorf("verify: got %q, want it to call the run incomplete, and not whole", got)
		}
		if v := m.view(a, "--store", disk); v.Complete || v.Lost < 2000 || v.Exit == nil || *v.Exit != 7 {
			t.Errorf("got %+v, want incomplete, with most of 3000 events lost and exit 7", v)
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

func TestARunThatRemovesItsStoreKeepsItsRecord(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, c := range []struct{ name, script string }{
			{"store", "git init -q . && git clean -qfdx"},
			{"journal", "cd .tattle/runs/* && rm journal.jsonl && echo forged >journal.jsonl"},
		} {
			t.Run(c.name, func(t *testing.T) {
				m := m.in(t)
				store := m.home(a) + "/.tattle"
				m.must(os.RemoveAll(store))
				m.expect(m.run(a, "tattle", "run", "--store", ".tattle", "--", "sh", "-c", c.script), 0, "was saved again")
				m.ok(a, "tattle", "verify", "--store", store)
				if v := m.view(a, "--store", store); !v.Complete {
					t.Errorf("got %+v, want complete", v)
				}
			})
		}
		out := m.expect(m.run(a, "tattle", "run", "--store", "s", "--", "sh", "-c", "rm -r s; : >s"), 125, "cannot be saved again")
		if strings.Contains(out.Stderr, "/s/runs/") || strings.Contains(out.Stderr, "tattle view") {
			t.Errorf("got a summary that names a record, want none:\n%s", out.Stderr)
		}
	})
}

func TestARootRecorderRestoresAStoreWithTheCallersRights(t *testing.T) {
	m := newMachine(t)
	m.startDaemon()
	m.expect(m.run(alice, "tattle", "run", "--store", "s", "--", "rm", "-r", "s"), 0, "was saved again")
	m.ok(alice, "tattle", "verify", "--store", "s")
	if out := m.ok(alice, "find", "s", "!", "-user", "alice"); out.Stdout != "" {
		t.Errorf("got files that are not the caller's, want none:\n%s", out.Stdout)
	}

	rootOnly := m.mkdir(m.Dir+"/root-only", root)
	m.expect(m.run(alice, "tattle", "run", "--store", "s", "--", "sh", "-c", "rm -r s; ln -s "+rootOnly+" s"), 125, "permission denied")
	if entries, _ := os.ReadDir(rootOnly); len(entries) > 0 {
		t.Errorf("got %v in a directory that the caller cannot write, want nothing", entries)
	}

	k := m.start(alice, "tattle", "run", "--", "sh", "-c", hold)
	m.untilHeld(k)
	m.must(os.RemoveAll(m.Dir + journal.SystemDir))
	m.release(alice)
	m.expect(k.wait(), 0, "was saved again")
	if v := m.view(alice); !v.Complete || !v.Protected {
		t.Errorf("after root removed the protected store: got %+v, want complete and protected", v)
	}
}

func TestARunPastItsFileSizeLimitIsSealed(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		m.expect(m.run(a, "prlimit", "--fsize=100000", "tattle", "run", "--", "sh", "-c",
			`i=0; while [ $i -lt 3000 ]; do i=$((i+1)); true 2>/dev/null <n$i; done; exit 0`), 0, "file too large")
		m.ok(a, "tattle", "verify")
	})
}
