//go:build kernel

package record

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/seccomp"
)

// changeFiles is a piece of shell that makes each kind of held call, and then says "changed".
const changeFiles = `mkdir d && echo text >d/a && chmod 600 d/a && mv d/a d/b && rm -r d && echo changed; `

// wantGap returns a run's first gap whose reason has a text.
func (m *machine) wantGap(run *journal.Run, reason string) *event.Event {
	m.T.Helper()
	for _, e := range m.Find(run, "", "") {
		if e.Kind == event.Gap && strings.Contains(e.Reason, reason) {
			return e
		}
	}
	m.T.Fatalf("run %s: got no gap with the reason %q, want one", run.ID, reason)
	return nil
}

func TestHeldCallsGoOnWithoutTheRecorder(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	k := m.StartAs(alice, "tattle", "run", "--", "sh", "-c", hold+changeFiles+"until [ -e again ]; do sleep 0.05; done; "+changeFiles)
	m.UntilHeld(k)
	resume := m.StopRecorder()
	m.Release(alice)
	m.Until("the calls to go on", func() bool { return strings.Contains(k.Out.String(), "changed") })
	resume()
	run := m.UntilRecorded(alice, event.Lost, "the contents of files")
	m.wantGap(run, "the recorder was stopped")

	m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
	m.Write(m.HomeOf(alice)+"/again", "")
	if out := m.Expect(k.Result(), 125, "the recorder stopped"); strings.Count(out.Stdout, "changed") != 2 {
		t.Errorf("got the output %q, want the files changed twice", out.Stdout)
	}
}

func TestARecorderKilledInAHoldFailsNoCall(t *testing.T) {
	m := newMachine(t)
	// With this many writers, the recorder nearly always has a call that it has not answered.
	k := m.StartAs(root, "tattle", "run", "--", "sh", "-c",
		`for p in a b c d; do (until [ -e go ]; do echo $p >$p || echo failed; done) & done; echo held; wait`)
	m.UntilHeld(k)
	m.UntilRecorded(root, event.Before, "/d")
	m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
	m.Release(root)
	if out := m.Expect(k.Result(), 125, "the recorder stopped"); out.Stdout != "held\n" {
		t.Errorf("got the output %q, want no failure", out.Stdout)
	}
	m.UntilNoProcesses()
}

func TestAProcessLeftRunningCanStillChangeFiles(t *testing.T) {
	m := newMachine(t)
	// OK returns only once nothing has the output pipes open.
	m.OK(root, "tattle", "run", "--leftovers", "leave", "--", "sh", "-c", "("+hold+changeFiles+") >log 2>&1 &")
	m.Until("only the watchdog to be left", func() bool { return len(m.Processes()) == 1 })
	m.HelperPID("watchdog")
	m.Release(root)
	m.UntilNoProcesses()
	if log, _ := os.ReadFile(m.HomeOf(root) + "/log"); string(log) != "held\nchanged\n" {
		t.Errorf("got the output %q, want the files changed", log)
	}
}

func TestASecondRunInsideARunMissesNothing(t *testing.T) {
	for sensor, undo := range map[string]string{"ebpf": event.UndoUnavailable, "ptrace": event.UndoOn} {
		t.Run(sensor, func(t *testing.T) {
			m := newMachine(t)
			m.Write(m.HomeOf(root)+"/notes", "text")
			m.OK(root, "tattle", "run", "--", "tattle", "run", "--name", "inner", "--sensor", sensor, "--", "sh", "-c", changeFiles+"rm notes")
			runs := m.Runs(root)
			if len(runs) != 2 {
				t.Fatalf("got %d runs, want 2", len(runs))
			}
			for _, run := range runs {
				for op, path := range map[event.Op]string{event.Mkdir: "/d", event.Write: "/d/a", event.Chmod: "/d/a", event.Rename: "/d/a", event.Delete: "/notes"} {
					m.WantEvent(run, op, m.HomeOf(root)+path)
				}
				start := m.WantEvent(run, event.Start, "")
				want := event.UndoOn
				if start.Argv[0] == "sh" {
					want = undo
				}
				kept := slices.ContainsFunc(m.Find(run, event.Before, "/notes"), func(e *event.Event) bool { return e.Kept })
				if start.Undo != want || kept != (want == event.UndoOn) || want != event.UndoOn && start.Reason == "" {
					t.Errorf("run of %s: got undo %q with the reason %q, want %q with kept contents or a reason", start.Argv[0], start.Undo, start.Reason, want)
				}
				m.WantNoEvent(run, event.Cut, "seccomp")
			}
		})
	}
}

var listen = reexec.Register("listen", func([]string) error {
	runtime.LockOSThread()
	_, err := seccomp.Install(seccomp.Allow, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	fmt.Println(err)
	return nil
})

func TestAProgramThatWantsAListenerIsToldTheWayOut(t *testing.T) {
	m := newMachine(t)
	out := m.Expect(m.RunAs(root, "tattle", "run", "--", "sh", "-c", m.HelperCommand(listen)), 0, "--undo=false")
	if !strings.Contains(out.Stdout, unix.EBUSY.Error()) {
		t.Errorf("got %q, want EBUSY", out.Stdout)
	}
	m.wantGap(m.LastOf(root), event.SecondListener)
	if out := m.OK(root, "tattle", "run", "--undo=false", "--", "sh", "-c", m.HelperCommand(listen)); out.Stdout != "<nil>\n" {
		t.Errorf("with --undo=false: got %q, want no error", out.Stdout)
	}
}
