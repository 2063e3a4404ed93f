//go:build full

package record

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

func TestARunInsideAProtectedRunJoinsIt(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) { checkJoin(t, m, alice, run...) })
}

func TestAProtectedRunGetsASecondRun(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) { checkSecondRun(t, m, alice, run...) })
}

func TestARunWithNoFilterIsJoined(t *testing.T) {
	checkJoin(t, newMachine(t), root, "tattle", "run", "--undo=false")
}

// checkEnforceJoins checks that a run which enforces a policy satisfies the same flags inside it.
func checkEnforceJoins(t *testing.T, m *machine, a account, policy string, outer ...string) {
	t.Helper()
	flags := []string{"-q", "--enforce", "--config", m.Write(m.Dir+"/policy.yaml", "policy: "+policy)}
	m.OK(a, slices.Concat(outer, flags, []string{"tattle", "run"}, flags, []string{"true"})...)
	if runs := m.Runs(a); len(runs) != 1 {
		t.Errorf("got %d runs, want 1", len(runs))
	}
}

func TestEnforceInsideAProtectedEnforcedRun(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		checkEnforceJoins(t, m, alice, "{commands: {deny: curl}}", run...)
	})
}

func TestARunWithItsOwnNetworkIsJoined(t *testing.T) {
	checkEnforceJoins(t, newMachine(t), root, "{hosts: {allow: []}}", "tattle", "run")
}

func TestSudoTattleRunInsideARunKeepsTheUser(t *testing.T) {
	m := newMachine(t)
	if out := m.OK(alice, "tattle", "run", "-q", "--sudo", "sudo", m.Bin, "run", "-q", "id", "-un"); out.Stdout != "alice\n" || len(m.Runs(alice)) != 1 {
		t.Errorf("got %q and %d runs, want alice and 1", out.Stdout, len(m.Runs(alice)))
	}
}

func TestTheInnermostRunIsJoined(t *testing.T) {
	m := newMachine(t)
	m.OK(root, "tattle", "run", "-q", "tattle", "run", "-q", "--name", "inner", "tattle", "run", "--name", "inner", "touch", "both")
	runs := m.Runs(root)
	if len(runs) != 2 {
		t.Fatalf("got %d runs, want 2", len(runs))
	}
	for _, run := range runs {
		m.WantEvent(run, event.Write, "/both")
	}
}

// With the watchdog dead too, nothing removes the run's cgroup.
func TestARunWhoseRecorderHasDiedIsNotJoined(t *testing.T) {
	m := newMachine(t)
	k := m.StartAs(root, "tattle", "run", "-q", "--undo=false", "sh", "-c", hold+"tattle run -q touch late")
	m.UntilHeld(k)
	recorder := m.HelperPID("recorder")
	group, err := cgroup.Of(m.WantEvent(m.UntilRecorded(root, event.Exec, "sh"), event.Exec, "sh").PID)
	m.Must(err)
	m.Must(unix.Kill(m.HelperPID("watchdog"), unix.SIGKILL))
	m.Must(unix.Kill(recorder, unix.SIGKILL))
	m.Until("the recorder to die", func() bool { return !proc.Alive(recorder) })
	if len(group.Processes()) == 0 {
		t.Fatalf("got no process in %s, want the command", group.Path)
	}
	m.Release(root)
	k.Result()
	m.WantEvent(m.LastOf(root), event.Write, "/late")
}
