//go:build kernel

package record

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tattle/test/harness"
)

// debugSecret is in every part of a run that the debug log must leave out.
const debugSecret = "made-up-value-0123456789"

// runWithSecrets runs a command that has debugSecret in its environment, arguments,
// label, paths and requests. It checks that the command does not inherit TATTLE_DEBUG.
func (m *machine) runWithSecrets(debug string, run ...string) harness.Output {
	m.T.Helper()
	out := m.OK(alice, slices.Concat([]string{"env", "TATTLE_DEBUG=" + debug, "PLAIN=" + debugSecret}, run, []string{
		"-q", "--label", "note=" + debugSecret, "--", "sh", "-c",
		`touch "$0"; curl -so /dev/null -H "Authorization: Bearer $0" -d "$0" "https://api.anthropic.com/$0?key=$0"; echo "[$TATTLE_DEBUG]"`, debugSecret,
	})...)
	if out.Stdout != "[]\n" {
		m.T.Errorf("the command's TATTLE_DEBUG: got %q, want it unset", out.Stdout)
	}
	return out
}

func checkDebugLog(t *testing.T, log string, wantRoles ...string) {
	t.Helper()
	for _, role := range wantRoles {
		if !strings.Contains(log, " role="+role+" ") {
			t.Errorf("got no line of role %s, want one in:\n%s", role, log)
		}
	}
	for _, secret := range []string{debugSecret, fleetPassword} {
		if strings.Contains(log, secret) {
			t.Errorf("got the secret %s, want none in:\n%s", secret, log)
		}
	}
}

func TestTheDebugLogShowsEachProcessWithoutSecrets(t *testing.T) {
	// readLog returns alice's log, which must be her own file.
	readLog := func(m *machine) string {
		info, err := os.Stat(m.HomeOf(alice) + "/debug.log")
		m.Must(err)
		if got := info.Sys().(*syscall.Stat_t).Uid; got != alice.UID {
			m.T.Errorf("the log's owner: got %d, want %d", got, alice.UID)
		}
		return m.OK(alice, "cat", "debug.log").Stdout
	}
	t.Run("own recorder", func(t *testing.T) {
		m := newMachine(t)
		m.runWithSecrets("debug.log", "tattle", "run")
		checkDebugLog(t, readLog(m), "main", "gate", "recorder", "tracer")
	})
	t.Run("--sudo", func(t *testing.T) {
		m := newMachine(t)
		m.runWithSecrets("debug.log", "tattle", "run", "--sudo")
		checkDebugLog(t, readLog(m), "main", "gate", "recorder", "watchdog")
	})
	t.Run("sudo", func(t *testing.T) {
		m := newMachine(t)
		checkDebugLog(t, m.runWithSecrets("debug.log", "sudo", m.Bin, "run").Stderr, "main", "gate", "recorder", "watchdog")
		if _, err := os.Stat(m.HomeOf(alice) + "/debug.log"); err == nil {
			t.Error("the caller's file exists, want root never to open it")
		}
	})
	t.Run("daemon", func(t *testing.T) {
		m := newMachine(t)
		m.joinFleet()
		d := m.StartAs(root, "env", "TATTLE_DEBUG=1", "tattle", "daemon")
		m.Until("the daemon", func() bool { return strings.Contains(d.Err.String(), "listening") })
		m.runWithSecrets("debug.log", "tattle", "run")
		m.shipRun(bob)
		checkDebugLog(t, d.Err.String(), "main", "recorder", "watchdog", "shipper")
		log := readLog(m)
		if checkDebugLog(t, log, "main", "gate"); strings.Contains(log, "role=recorder") {
			t.Errorf("got a line of root's recorder in the caller's file, want none:\n%s", log)
		}
	})
}
