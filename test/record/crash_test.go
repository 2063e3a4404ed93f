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

func TestARecorderKilledAtAnyMomentLeavesARunThatOpens(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		random := rand.New(rand.NewPCG(1, uint64(a.UID)))
		for round := range 6 {
			os.Remove(m.HomeOf(a) + "/go")
			k := m.StartAs(a, "tattle", "run", "--", "sh", "-c",
				`echo held; i=0; until [ -e go ]; do i=$((i+1)); true 2>/dev/null <n$i; done; cat /etc/passwd; exit 7`)
			// Half of the kills fall in the start-up, and half in a flood.
			if round%2 == 0 {
				m.Until("the recorder", func() bool { return len(m.Processes()) >= 3 })
			} else {
				m.UntilHeld(k)
			}
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
			m.Release(a)
			out := k.Result()
			if started := strings.Contains(out.Stdout, "held"); started && (out.Exit != 7 || !strings.Contains(out.Stdout, "alice")) || !started && out.Exit != 125 {
				t.Fatalf("round %d: got %+v, want the command's output and status 7, or status 125 if it never started", round, out)
			}
			m.UntilNoProcesses()
		}
		runs := m.Runs(a)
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
	m.StartDaemon() // so that the launcher has no privilege to clean up
	k := m.StartAs(alice, "tattle", "run", "--", "sh", "-c", ": >before; "+hold+"exit 7")
	m.UntilHeld(k)
	run := m.UntilRecorded(alice, event.Write, "/before")
	group, err := cgroup.Of(m.WantEvent(run, event.Write, "/before").PID)
	m.Must(err)
	if !strings.HasSuffix(group.Path, "tattle-"+run.ID) {
		t.Fatalf("got cgroup %s, want tattle-%s", group.Path, run.ID)
	}
	m.Must(os.WriteFile(group.Path+"/cgroup.freeze", []byte("1"), 0))
	m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
	m.Release(alice)
	m.Expect(k.Result(), 7, "the recorder stopped")
	m.Until("the cgroup to go", func() bool {
		_, err := os.Stat(group.Path)
		return err != nil
	})
	m.WantEvent(run, event.Write, "/before")
}

func TestKillingTheLauncherEndsNoRecording(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.RunAs(a, "tattle", "run", "--", "sh", "-c", "kill -9 $PPID; sleep 0.2; cat ~/afterwards; exit 7")
		m.UntilNoProcesses()
		m.WantEvent(m.LastOf(a), event.Read, "/afterwards")
		m.WantEvent(m.LastOf(a), event.Lost, "launcher")
		m.OK(a, "tattle", "verify")
		if v := m.view(a); v.Complete || v.Exit == nil || *v.Exit != 7 {
			t.Errorf("got %+v, want incomplete with exit 7", v)
		}
	})
}

func TestAFullDiskNeverHarmsTheCommand(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		disk := m.Mkdir(m.Dir+"/disk", a)
		m.Inside(func() error { return unix.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprintf("size=128k,uid=%d", a.UID)) })
		// The process that is left running takes any space that is freed at the seal.
		out := m.RunAs(a, "tattle", "run", "--store", disk, "--leftovers", "leave", "--", "sh", "-c",
			`i=0; while [ $i -lt 3000 ]; do i=$((i+1)); true 2>/dev/null <n$i; done; echo done
			(until [ -e ~/go ]; do echo filler; done >`+disk+`/taken) >/dev/null 2>&1 & exit 7`)
		m.Release(a)
		if m.Expect(out, 7, "no space left"); out.Stdout != "done\n" {
			t.Errorf("got output %q, want done", out.Stdout)
		}
		if got := m.OK(a, "tattle", "verify", "--store", disk).Stdout; strings.Contains(got, "whole") || !strings.Contains(got, "incomplete: ") {
			t.Errorf("verify: got %q, want it to call the run incomplete, and not whole", got)
		}
		if v := m.view(a, "--store", disk); v.Complete || v.Lost < 2000 || v.Exit == nil || *v.Exit != 7 {
			t.Errorf("got %+v, want incomplete, with most of 3000 events lost and exit 7", v)
		}
		// With no room for even a start, the command does not run unrecorded.
		m.RunAs(a, "sh", "-c", "cat /dev/zero >"+disk+"/filler")
		if out := m.Expect(m.RunAs(a, "tattle", "run", "--store", disk, "--", "echo", "ran"), 125, "no space left"); out.Stdout != "" {
			t.Errorf("got output %q, want none", out.Stdout)
		}
		m.OK(a, "tattle", "runs", "--store", disk)
		m.UntilNoProcesses()
	})
}

func TestARunThatRemovesItsStoreKeepsItsRecord(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, c := range []struct{ name, script string }{
			{"store", "git init -q . && git clean -qfdx -e .local"}, // which has the kept contents, and is guarded
			{"journal", "cd .tattle/runs/* && rm journal.jsonl && echo forged >journal.jsonl"},
		} {
			t.Run(c.name, func(t *testing.T) {
				m := m.in(t)
				store := m.HomeOf(a) + "/.tattle"
				m.Must(os.RemoveAll(store))
				m.Expect(m.RunAs(a, "tattle", "run", "--store", ".tattle", "--", "sh", "-c", c.script), 0, "was saved again")
				m.OK(a, "tattle", "verify", "--store", store)
				if v := m.view(a, "--store", store); !v.Complete {
					t.Errorf("got %+v, want complete", v)
				}
			})
		}
		out := m.Expect(m.RunAs(a, "tattle", "run", "--store", "s", "--", "sh", "-c", "rm -r s; : >s"), 125, "cannot be saved again")
		if strings.Contains(out.Stderr, "/s/runs/") || strings.Contains(out.Stderr, "tattle view") {
			t.Errorf("got a summary that names a record, want none:\n%s", out.Stderr)
		}
	})
}

func TestARootRecorderRestoresAStoreWithTheCallersRights(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	m.Expect(m.RunAs(alice, "tattle", "run", "--store", "s", "--", "rm", "-r", "s"), 0, "was saved again")
	m.OK(alice, "tattle", "verify", "--store", "s")
	if out := m.OK(alice, "find", "s", "!", "-user", "alice"); out.Stdout != "" {
		t.Errorf("got files that are not the caller's, want none:\n%s", out.Stdout)
	}

	rootOnly := m.Mkdir(m.Dir+"/root-only", root)
	m.Expect(m.RunAs(alice, "tattle", "run", "--store", "s", "--", "sh", "-c", "rm -r s; ln -s "+rootOnly+" s"), 125, "permission denied")
	if entries, _ := os.ReadDir(rootOnly); len(entries) > 0 {
		t.Errorf("got %v in a directory that the caller cannot write, want nothing", entries)
	}

	k := m.StartAs(alice, "tattle", "run", "--", "sh", "-c", hold)
	m.UntilHeld(k)
	m.Must(os.RemoveAll(m.Dir + journal.SystemDir))
	m.Release(alice)
	m.Expect(k.Result(), 0, "was saved again")
	if v := m.view(alice); !v.Complete || !v.Protected {
		t.Errorf("after root removed the protected store: got %+v, want complete and protected", v)
	}
}

func TestARunPastItsFileSizeLimitIsSealed(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		m.Expect(m.RunAs(a, "prlimit", "--fsize=100000", "tattle", "run", "--", "sh", "-c",
			`i=0; while [ $i -lt 3000 ]; do i=$((i+1)); true 2>/dev/null <n$i; done; exit 0`), 0, "file too large")
		m.OK(a, "tattle", "verify")
	})
}
