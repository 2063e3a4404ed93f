//go:build kernel

package record

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
	"tattle/test/harness"
)

func TestTheCommandHasOnlyTheUsersPrivileges(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		look := []string{"sh", "-c", `id; pwd; echo $HOME $PATH $OWN $SUDO_UID; grep -E '^(Cap[PE]|[UG]id|NoNew)' /proc/self/status`}
		alone := m.OK(alice, append([]string{"env", "OWN=1"}, look...)...)
		if got := m.OK(alice, append(append([]string{"env", "OWN=1"}, run...), look...)...); got.Stdout != alone.Stdout {
			t.Errorf("got, when recorded:\n%s\nwant, as alone:\n%s", got.Stdout, alone.Stdout)
		}
		if v := m.view(alice); !v.Protected || !v.Complete || v.Sensor != "ebpf" {
			t.Errorf("got %+v, want a protected, complete eBPF run", v)
		}
		m.OK(alice, "tattle", "verify")
	})
}

func TestEnforcementHoldsUnderARootRecorder(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		m.OK(alice, "sh", "-c", `echo canary >key; echo 'policy: {files: {deny: [~/key], write: [.]}, commands: {deny: [mkfifo]}}' >policy.yaml`)
		out := m.OK(alice, append(run, "--enforce", "--config", "policy.yaml", "sh", "-c", "cat key; mkfifo pipe; touch made; ls")...)
		if out.Stdout != "key\nmade\npolicy.yaml\n" {
			t.Errorf("got %+v, want neither the key's content nor a pipe", out)
		}
		last := m.LastOf(alice)
		if !m.WantEvent(last, event.Read, "/key").Blocked || !m.WantEvent(last, event.Exec, "/mkfifo").Blocked {
			t.Error("got a denied action without blocked, want both marked")
		}
		if v := m.view(alice); !v.Protected || !v.Complete || v.Sensor != "ebpf" {
			t.Errorf("got %+v, want a protected, complete eBPF run", v)
		}
	})
}

func TestTheRecorderIsOutOfTheUsersReach(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		// The user has a cgroup of their own, as under systemd.
		k := m.StartAs(alice, append([]string{"sh", "-c", `echo waiting; until [ -e moved ]; do sleep 0.02; done; exec "$@"`, "sh"},
			append(run, "sh", "-c", hold+`echo $$ >"$(cat moved)/cgroup.procs" && cat ~/outside; exit 7`)...)...)
		own, err := cgroup.Create("test-"+filepath.Base(m.Dir), k.Process.Pid)
		m.Must(err)
		t.Cleanup(func() { _ = cgroup.Teardown(own.Path) })
		m.Must(own.Add(k.Process.Pid))
		m.Must(os.Chown(own.Path+"/cgroup.procs", int(alice.UID), -1))
		m.Write(m.HomeOf(alice)+"/moved", own.Path)
		m.UntilHeld(k)

		record := filepath.Join(journal.SystemDir, strconv.Itoa(int(alice.UID)))
		dir := filepath.Join(record, "runs", m.LastOf(alice).ID)
		m.OK(alice, "sh", "-c", "cat "+dir+"/*.jsonl")
		for _, attempt := range []string{
			fmt.Sprint("kill -0 ", m.HelperPID("recorder")), fmt.Sprint("kill -0 ", m.HelperPID("watchdog")),
			"for f in " + dir + "/*; do true >>$f && exit 0; done; exit 1", "rm -r " + dir, "touch " + dir + "/x",
			"mv " + record + " " + record + "x", "chmod 777 " + record, "cat " + record + "/key.pem",
		} {
			if m.RunAs(alice, "sh", "-c", attempt).Exit == 0 {
				t.Errorf("as the user, %s: got success, want a failure", attempt)
			}
		}
		for _, name := range []string{"recorder", "watchdog"} {
			if g, err := cgroup.Of(m.HelperPID(name)); err != nil || strings.HasPrefix(g.Path, own.Path) {
				t.Errorf("the %s's cgroup: got %+v, %v, want one that the user cannot freeze", name, g, err)
			}
		}
		m.Release(alice)
		m.Expect(k.Result(), 7, "")
		m.WantEvent(m.LastOf(alice), event.Read, "/outside")
	})
}

func TestTheUsersConfigCannotExpireProtectedRuns(t *testing.T) {
	m := newMachine(t)
	limit := m.Write(m.Dir+"/limit.yaml", "store: {max_size: 1}\n")
	for range 2 {
		m.OK(alice, "tattle", "run", "--sudo", "--config", limit, "true")
	}
	if n := len(m.Runs(alice)); n != 2 {
		t.Fatalf("with the user's limit: got %d runs, want 2", n)
	}
	m.OK(root, "install", "-D", limit, "/etc/tattle/store.yaml")
	m.OK(alice, "tattle", "run", "--sudo", "true")
	if n := len(m.Runs(alice)); n != 1 {
		t.Errorf("with root's limit: got %d runs, want 1", n)
	}
}

func TestAStoreIsWrittenWithTheCallersPrivileges(t *testing.T) {
	eachPrivilege(t, func(t *testing.T, m *machine, run []string) {
		closed := m.Mkdir(m.Dir+"/closed", root)
		m.Must(os.Chmod(closed, 0o775)) // root's group must be left behind too
		m.Must(os.Symlink(closed, m.HomeOf(alice)+"/link"))
		for _, store := range []string{closed, "link"} {
			m.Expect(m.RunAs(alice, append(run, "--store", store, "true")...), 125, "permission denied")
		}
		if entries, _ := os.ReadDir(closed); len(entries) > 0 {
			t.Errorf("got %s in a directory that the user cannot write, want nothing", entries[0].Name())
		}

		shared := m.Mkdir(m.Dir+"/shared", root)
		m.Must(os.Chown(shared, 0, int(alice.Groups[1])))
		m.Must(os.Chmod(shared, 0o770))
		k := m.StartAs(alice, append(run, "--store", shared+"/s", "sh", "-c", "curl -s http://"+harness.PlainModel+"/mark; "+hold)...)
		m.UntilHeld(k)
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", m.HelperPID("recorder")))
		for _, thread := range threads {
			if m.RunAs(alice, "sh", "-c", "kill -0 "+thread.Name()).Exit == 0 {
				t.Error("as the user, kill -0 of a recorder's thread: got success, want a failure")
			}
		}
		m.Release(alice)
		m.Expect(k.Result(), 0, "")
		m.Must(filepath.Walk(shared+"/s", func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Sys().(*syscall.Stat_t).Uid != alice.UID {
				t.Errorf("the owner of %s: got %d, want %d", path, info.Sys().(*syscall.Stat_t).Uid, alice.UID)
			}
			return err
		}))
		stored, err := journal.Stores(shared + "/s").Find("last")
		m.Must(err)
		if m.WantEvent(stored, "GET", "/mark"); stored.Protected {
			t.Error("got a protected run, want one in --store to be unprotected")
		}
	})
}

func TestSudoLeavesNoPasswordForTheAgent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, defaults, line string
		daemon               bool
	}{
		{name: "--sudo", defaults: "use_pty", line: "tattle run --sudo"},
		{name: "--sudo after sudo", defaults: "use_pty", line: "sudo true; tattle run --sudo"},
		{name: "sudo on the same terminal", defaults: "!use_pty", line: "sudo ~/../tattle run"},
		{name: "sudo with one cache for all terminals", defaults: "use_pty,timestamp_type=global", line: "sudo ~/../tattle run"},
		{name: "the daemon after sudo", defaults: "use_pty", line: "sudo true; tattle run", daemon: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t)
			m.OK(root, "sed", "-i", "s/NOPASSWD://; s/use_pty/"+c.defaults+"/", "/etc/sudoers")
			m.OK(root, "sh", "-c", "echo alice:made-up | /usr/sbin/chpasswd")
			if c.daemon {
				m.StartDaemon()
			}
			term := m.terminal(alice)
			term.press(c.line + " -- sudo -n true\n")
			term.see("password for alice")
			term.press("made-up\n")
			term.see("a password is required")
			term.prompt(1)
			if v := m.view(alice); !v.Protected {
				t.Errorf("got %+v, want a protected run", v)
			}
		})
	}
}

func TestSudoThatRefusesIsAnError(t *testing.T) {
	m := newMachine(t)
	m.Expect(m.RunAs(bob, "tattle", "run", "--sudo", "true"), 125, "without --sudo")
}

func TestARunWithPasswordlessSudoIsNotProtected(t *testing.T) {
	m := newMachine(t)
	m.OK(root, "sh", "-c", "echo 'alice ALL=(ALL) NOPASSWD: ALL' >>/etc/sudoers")
	if out := m.OK(alice, "sudo", m.Bin, "status"); !strings.Contains(out.Stdout, "which the agent could alter") {
		t.Errorf("got status:\n%s\nwant a store that the agent could alter", out.Stdout)
	}
	for _, c := range []struct {
		run       string
		protected bool
	}{
		{"tattle run --sudo", false},
		{"sudo " + m.Bin + " run", false},
		{"tattle run --sudo --enforce", true}, // in which sudo does not work
	} {
		out := m.RunAs(alice, strings.Fields(c.run+" sudo -n true")...)
		becameRoot, warned := out.Exit == 0, strings.Contains(out.Stderr, "not protected")
		if v := m.view(alice); v.Protected != c.protected || becameRoot == c.protected || warned == c.protected {
			t.Errorf("%s: got %+v and %+v, want protected = %v", c.run, out, v, c.protected)
		}
	}
}

func TestTheDaemonKeepsUsersApart(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	m.OK(alice, "tattle", "run", "--name", "hers", "true")
	if out := m.RunAs(bob, "tattle", "runs", "--json"); strings.Contains(out.Stdout, "hers") {
		t.Errorf("bob's runs: got %s, want none of alice's", out.Stdout)
	}
	m.Expect(m.RunAs(bob, "ls", filepath.Join(journal.SystemDir, strconv.Itoa(int(alice.UID)))), 2, "Permission denied")

	hers := m.StartAs(alice, "sh", "-c", hold+": >attached")
	m.UntilHeld(hers)
	pid := hers.Process.Pid
	before, err := cgroup.Of(pid)
	m.Must(err)
	group, err := cgroup.Create("test-"+filepath.Base(m.Dir), pid)
	m.Must(err)
	t.Cleanup(func() { _ = cgroup.Teardown(group.Path) })
	m.Must(group.Add(pid))
	m.Expect(m.RunAs(bob, "tattle", "attach", "--pid", strconv.Itoa(pid)), 1, "not yours")
	m.Expect(m.RunAs(bob, "tattle", "attach", "--cgroup", group.Path), 1, "only root")
	m.Must(cgroup.Teardown(group.Path))

	// Requests that no launcher would make.
	request := func(r protocol.Request) string {
		line, _ := json.Marshal(r)
		return string(line)
	}
	release := strings.Fields(m.OK(bob, "tattle", "--version").Stdout)[1]
	for _, c := range []struct{ name, line, want string }{
		{"another user's process", request(protocol.Request{Version: protocol.Version, Release: release, PID: pid, Protect: true}), "not your child"},
		{"another protocol", request(protocol.Request{Version: protocol.Version + 1, Release: release}), "sudo tattle setup"},
		{"another release", request(protocol.Request{Version: protocol.Version, Release: release + "x"}), `"WrongVersion":true`},
		{"malformed", `{"Version": "nonsense"`, "decode message"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := m.OK(bob, append(strings.Fields(m.HelperCommand(caller)), c.line)...).Stdout; !strings.Contains(got, c.want) {
				t.Errorf("got answer %s, want %q", got, c.want)
			}
		})
	}
	if after, _ := cgroup.Of(pid); after.Path != before.Path || len(m.Runs(bob)) > 0 {
		t.Errorf("got %d runs of bob and alice's process in %s, want none and %s", len(m.Runs(bob)), after.Path, before.Path)
	}

	own := m.StartAs(alice, "tattle", "attach", "--pid", strconv.Itoa(pid))
	m.Until("the attachment", func() bool { return strings.Contains(own.Err.String(), "recording run") })
	m.Release(alice)
	m.Expect(own.Result(), 0, "")
	m.WantEvent(m.LastOf(alice), event.Write, "/attached")
}

func TestRunsOutliveTheDaemon(t *testing.T) {
	m := newMachine(t)
	d := m.StartDaemon("--max-runs", "1")
	m.Expect(m.RunAs(root, "tattle", "daemon"), 1, "another daemon")
	m.Expect(m.RunAs(bob, "tattle", "daemon"), 1, "needs root")
	k := m.StartAs(alice, "tattle", "run", "sh", "-c", hold+": >afterwards")
	m.UntilHeld(k)
	m.Expect(m.RunAs(alice, "tattle", "run", "true"), 125, "at most 1")
	m.OK(bob, "tattle", "run", "true")
	m.Expect(m.RunAs(root, "unshare", "--pid", "--fork", "--mount-proc", "--setuid", strconv.Itoa(int(bob.UID)),
		"env", "HOME="+m.HomeOf(bob), "tattle", "run", "true"), 0, "outside this pid namespace")

	m.Must(d.Process.Signal(unix.SIGKILL))
	m.Until("the daemon to end", func() bool { return !proc.Alive(d.Process.Pid) })
	if m.Expect(m.RunAs(bob, "tattle", "run", "true"), 0, "does not answer"); m.view(bob).Sensor != "ptrace" {
		t.Errorf("without the daemon: got sensor %s, want ptrace", m.view(bob).Sensor)
	}
	m.StartDaemon() // over the dead one's socket
	m.Release(alice)
	m.Expect(k.Result(), 0, "")
	m.WantEvent(m.LastOf(alice), event.Write, "/afterwards")
}

// systemctl is a fake that runs the unit's ExecStart, because systemd cannot be started
// inside a test.
const systemctl = `#!/bin/sh
echo "$@" >>/run/systemctl.log
case $1 in
restart) $(sed -n 's/^ExecStart=//p' /etc/systemd/system/tattle.service) >/dev/null 2>&1 & echo $! >/run/daemon.pid ;;
disable) kill $(cat /run/daemon.pid) ;;
esac
`

func TestSetupGivesEveryUserEBPF(t *testing.T) {
	m := newMachine(t)
	status := func() (s struct {
		Sensor, Advice string
		Protected      bool
	}) {
		m.Must(json.Unmarshal([]byte(m.OK(alice, "tattle", "status", "--json").Stdout), &s))
		return s
	}
	if s := status(); s.Sensor != "ptrace" || s.Protected || !strings.Contains(s.Advice, "tattle setup") {
		t.Errorf("status before setup: got %+v, want unprotected ptrace, and advice to run setup", s)
	}
	m.Bind(m.Mkdir(m.Dir+"/local-bin", root), "/usr/local/bin")
	m.Write(m.Dir+"/systemctl", systemctl)
	m.Expect(m.RunAs(alice, "tattle", "setup"), 1, "needs root")
	m.Expect(m.RunAs(root, "tattle", "setup"), 1, "systemd is not running")
	m.Mkdir(m.Dir+"/run/systemd/system", root)
	m.OK(root, "tattle", "setup")
	defer m.OK(root, "tattle", "setup", "--remove")
	if s := status(); s.Sensor != "ebpf" || !s.Protected {
		t.Errorf("status after setup: got %+v, want protected eBPF", s)
	}
	if log := m.OK(root, "cat", "/run/systemctl.log").Stdout; !strings.Contains(log, "enable tattle.service") {
		t.Errorf("got systemctl calls:\n%s\nwant one that enables the service", log)
	}
}
