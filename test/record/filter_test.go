//go:build kernel

package record

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/proc"
	"tattle/internal/sys/reexec"
	"tattle/test/harness"
)

// wantKept fails the test unless a's last run kept the earlier content of the file with this name.
func wantKept(m *machine, a account, name string) {
	m.T.Helper()
	last := m.LastOf(a)
	if start := last.Start; start.Undo != event.UndoOn || start.Sensor != protocol.EBPF {
		m.T.Fatalf("got sensor %s with undo %s (%s), want eBPF with undo on", start.Sensor, start.Undo, start.Reason)
	}
	if before := m.WantEvent(last, event.Before, "/"+name); !before.Kept {
		m.T.Errorf("got %+v, want the content of %s kept", before, name)
	}
}

func TestSudoWorksInARunWhoseCallsAreHeld(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		m.OK(root, "sh", "-c", "echo 'alice ALL=(ALL) NOPASSWD: /usr/bin/id, /usr/bin/rm' >>/etc/sudoers")
		m.OK(alice, "sh", "-c", "echo one >by-alice; echo two >by-root")
		k := m.StartAs(alice, append(run, "sh", "-c", "rm by-alice; sudo -n rm by-root; sudo -n id -u; "+harness.Hold)...)
		m.UntilHeld(k)
		for _, pid := range slices.Concat(m.Processes(), proc.Tree(k.Process.Pid)) {
			status, _ := proc.StatusOf(pid) // it may have exited
			fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
			for _, fd := range fds {
				if target, _ := os.Readlink(fd); strings.Contains(target, "seccomp") && status.UIDs[0] != 0 {
					t.Errorf("got the listener in %s of user %d, want it only in root's processes", status.Name, status.UIDs[0])
				}
			}
		}
		m.Release(alice)
		if out := m.Expect(k.Result(), 0, ""); !strings.HasPrefix(out.Stdout, "0\n") {
			t.Errorf("got %+v, want sudo to run id as root", out)
		}
		wantKept(m, alice, "by-alice")
		wantKept(m, alice, "by-root")
		if first := m.WantEvent(m.LastOf(alice), event.Exec, ""); first.Argv[0] != "sh" {
			t.Errorf("got %s %q as the first exec, want the command's", first.Target, first.Argv)
		}
		if left, _ := filepath.Glob(m.Dir + "/var/cache/.tattle-*"); len(left) > 0 {
			t.Errorf("got %v afterwards, want the trampoline removed", left)
		}
	})
}

func TestCallsAreHeldAsRootAndInASandbox(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	for _, c := range []struct {
		account
		flags string
	}{{root, ""}, {root, "--enforce"}, {alice, "--enforce"}} {
		m.OK(c.account, "sh", "-c", "mkdir -p work; cd work; echo draft >notes; tattle run "+c.flags+" rm notes")
		wantKept(m, c.account, "notes")
	}
}

func TestARunGoesOnWhereItsCallsCannotBeHeld(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	try := func(prefix ...string) *event.Event {
		m.OK(alice, "sh", "-c", "echo draft >notes")
		m.OK(root, slices.Concat([]string{"setpriv", "--reuid=alice", "--regid=alice", "--init-groups"}, prefix,
			[]string{"env", "-C", m.HomeOf(alice), "HOME=" + m.HomeOf(alice), m.Bin, "run", "rm", "notes"})...)
		m.WantEvent(m.LastOf(alice), event.Delete, "/notes")
		return m.LastOf(alice).Start
	}
	wantUnavailable := func(start *event.Event, reason string) {
		t.Helper()
		if start.Undo != event.UndoUnavailable || !strings.Contains(start.Reason, reason) || !strings.Contains(start.Remedy, "--sensor ptrace") {
			t.Errorf("got undo %s (%s; %s), want it unavailable because of %q, with a remedy", start.Undo, start.Reason, start.Remedy, reason)
		}
	}
	wantStatus := func(want string) {
		t.Helper()
		for _, prefix := range [][]string{nil, {"sudo"}} {
			if got := m.OK(alice, append(prefix, m.Bin, "status")...).Stdout; !strings.Contains(got, want) {
				t.Errorf("got %v status:\n%s\nwant %q", prefix, got, want)
			}
		}
	}
	wantUnavailable(try("--bounding-set=-sys_admin"), "may not execute a program with CAP_SYS_ADMIN")

	// The trampoline goes into the first of these directories that is not nosuid.
	nosuid := func(dir string) {
		m.Inside(func() error { return unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_NOSUID, "") })
	}
	m.Bind(m.Mkdir(m.Dir+"/local-lib", root), "/usr/local/lib")
	nosuid("/var/cache")
	try()
	wantKept(m, alice, "notes")
	wantStatus("undo    yes")
	nosuid("/usr/local/lib")
	nosuid("/etc")
	wantUnavailable(try(), "mounted nosuid")
	wantStatus("undo    no: no directory can hold")
}

// The deserter helper has the daemon start a run, finishes that run at once, and only then lets its
// process execute a script. Its arguments are the daemon's release and the script.
var deserter = reexec.Register("deserter", func(args []string) error {
	held, err := execgate.Start(func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr })
	if err != nil {
		return err
	}
	defer held.Abort()
	socket, err := net.Dial("unix", launcher.Socket())
	if err != nil {
		return err
	}
	conn, home := protocol.NewConn(socket), os.Getenv("HOME")
	var message any = protocol.Request{
		Version: protocol.Version, Release: args[0], PID: held.PID(), Protect: true, Argv: []string{"sh"},
		Home: home, Workspace: home, Undo: protocol.Undo{Dir: home + "/.local/state/tattle/undo"},
	}
	for conn.Send(message) == nil {
		var started protocol.Started
		if conn.Receive(&started) != nil {
			break // the recorder has exited
		}
		if message = (protocol.Command{Finish: &protocol.Finish{}}); started.Call != nil {
			value, err := held.Call(execgate.Call(*started.Call))
			errno, _ := errors.AsType[unix.Errno](err)
			message = protocol.CallResult{Value: value, Errno: int(errno)}
		}
	}
	return held.Release(execgate.ExecSpec{Path: "/bin/sh", Argv: []string{"sh", "-c", args[1]}, Env: os.Environ()})
})

// If the listener were closed, every write of a setuid program would fail.
func TestAUserCannotGetTheFilterWithoutAListener(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	m.OK(alice, "tattle", "run", "true") // creates the store of kept contents
	release := strings.Fields(m.OK(alice, "tattle", "--version").Stdout)[1]
	out := m.OK(alice, append(strings.Fields(m.HelperCommand(deserter)), release, `grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status >status && cat status`)...)
	if want := "NoNewPrivs:\t0\nSeccomp:\t2\n"; out.Stdout != want {
		t.Errorf("got %+v, want a file written under the filter, with %q", out, want)
	}
}
