//go:build kernel

package record

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
	"tattle/test/harness"
)

func TestExitStatus(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.Must(os.WriteFile(m.Dir+"/bare", []byte("exit 9\n"), 0o755))
		m.Must(os.WriteFile(m.Dir+"/foreign", []byte("\x7fELF\x00\x00"), 0o755))
		m.Write(m.Dir+"/crlf", "#!/bin/sh\r\n")
		m.Write(m.Dir+"/plain", "text")
		for _, c := range []struct {
			args       string
			status     int
			wantStderr string
		}{
			{"-- false", 1, "exit 1"},
			{"sh -c kill\t-9\t$$", 137, ""},
			{"-- bare", 9, ""},
			{"-- no-such-agent", 127, "no-such-agent: command not found"},
			{"-- crlf", 127, "interpreter"},
			{"-- plain", 126, "not executable"},
			{"-- foreign", 126, "exec format"},
			{"-- /etc", 126, "directory"},
			{"--store /dev/null/x -- true", 125, "/dev/null/x"},
			{"--tap loud -- true", 2, "use one of"},
			{"--label x -- true", 2, "KEY=VALUE"},
			{"--config missing.yaml -- true", 2, "missing.yaml"},
			{"--", 2, "name a command"},
		} {
			t.Run(c.args, func(t *testing.T) {
				if out := m.RunAs(a, strings.Split("tattle run "+c.args, " ")...); out.Exit != c.status || !strings.Contains(out.Stderr, c.wantStderr) {
					t.Errorf("got %+v, want status %d and %q", out, c.status, c.wantStderr)
				}
			})
		}
		if left := m.Processes(); len(left) > 0 {
			t.Errorf("got processes %v, want none left", left)
		}
	})
}

func TestTheCommandStartsAsItWouldAlone(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.Write(m.Dir+"/look", `#!/bin/sh
cat; cat <&7; echo "$@"; id; pwd; umask; ulimit -n; env | sort; ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status
echo complaint >&2`)
		outer := `ulimit -Sn 777; umask 027; echo seven >f; echo piped | nohup %s look '' "$(printf '\377')" 7<f`
		alone := m.OK(a, "sh", "-c", fmt.Sprintf(outer, ""))
		if got := m.OK(a, "sh", "-c", fmt.Sprintf(outer, "tattle run -q -- tattle run -q --")); got != alone {
			t.Errorf("joining a run: got %+v, want %+v", got, alone)
		}
		if got := m.OK(a, "sh", "-c", fmt.Sprintf(outer, "tattle run -q --")); got != alone {
			t.Errorf("got, when recorded:\n%+v\nwant, as alone:\n%+v", got, alone)
		}
		if argv := m.LastOf(a).Start.Argv; len(argv) != 3 || event.Unescape(argv[2]) != "\xff" {
			t.Errorf("got argv %q, want three arguments, the last an escaped 0xff", argv)
		}
	})
}

func TestSignalsToTattleReachTheCommand(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		k := m.StartAs(a, "tattle", "run", "--", "sh", "-c", `trap 'echo got-int' INT; trap 'exit 42' TERM; `+hold)
		m.UntilHeld(k)
		m.Must(k.Process.Signal(unix.SIGINT))
		m.Until("SIGINT", func() bool { return strings.Contains(k.Out.String(), "got-int") })
		m.Must(k.Process.Signal(unix.SIGTERM))
		m.Expect(k.Result(), 42, "")
	})
}

func TestOnlyTheRunIsRecorded(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		busy := `until [ -e ~/go ]; do cat ~/%s-mark 2>/dev/null; echo held; sleep 0.02; done`
		tasks := []*harness.Task{m.StartAs(a, "sh", "-c", fmt.Sprintf(busy, "outsider"))}
		for _, name := range []string{"one", "two"} {
			tasks = append(tasks, m.StartAs(a, "tattle", "run", "--name", name, "--", "sh", "-c", fmt.Sprintf(busy, name)))
		}
		for _, k := range tasks {
			m.UntilHeld(k)
		}
		m.Release(a)
		for _, k := range tasks {
			m.Expect(k.Result(), 0, "")
		}
		runs := m.Runs(a)
		for i := range 2 {
			m.WantEvent(runs[i], event.Read, runs[i].Start.Name+"-mark")
			m.WantNoEvent(runs[i], "", runs[1-i].Start.Name+"-mark")
			m.WantNoEvent(runs[i], "", "outsider-mark")
			m.WantNoEvent(runs[i], "", ".local/share/tattle")
		}
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	m := newMachine(t)
	k := m.StartAs(root, "tattle", "run", "--", "sh", "-c", hold)
	m.UntilHeld(k)
	group, err := cgroup.Of(m.WantEvent(m.UntilRecorded(root, event.Exec, "sh"), event.Exec, "sh").PID)
	m.Must(err)
	m.Must(os.Mkdir(group.Path+"/made-by-the-agent", 0o755))
	var links []link.ID
	infos, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", m.HelperPID("recorder")))
	for _, info := range infos {
		text, _ := os.ReadFile(info)
		if match := regexp.MustCompile(`link_id:\s+(\d+)`).FindSubmatch(text); match != nil {
			id, _ := strconv.Atoi(string(match[1]))
			links = append(links, link.ID(id))
		}
	}
	if len(links) == 0 || !strings.Contains(group.Path, "tattle-") {
		t.Fatalf("got %d BPF links and cgroup %s, want some links and a cgroup of tattle's", len(links), group.Path)
	}

	m.Release(root)
	m.Expect(k.Result(), 0, "")
	if _, err := os.Stat(group.Path); err == nil {
		t.Errorf("cgroup %s still exists, want it removed", group.Path)
	}
	if left := m.Processes(); len(left) > 0 {
		t.Errorf("got processes %v, want none left", left)
	}
	for _, id := range links {
		if l, err := link.NewFromID(id); err == nil {
			l.Close()
			t.Errorf("BPF link %d still exists, want it closed", id)
		}
	}
}

func TestLeftovers(t *testing.T) {
	const daemonise = `(setsid sh -c 'trap "" TERM; echo $$ >~/pid; ` + hold + `touch ~/late' >/dev/null 2>&1 &); until [ -s ~/pid ]; do sleep 0.02; done`
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		start := func(flags string) *harness.Task {
			for _, name := range []string{"pid", "go", "late"} {
				os.Remove(filepath.Join(m.HomeOf(a), name))
			}
			return m.StartAs(a, append(strings.Fields("tattle run "+flags), "--", "sh", "-c", daemonise)...)
		}
		alive := func() bool {
			text, err := os.ReadFile(m.HomeOf(a) + "/pid")
			m.Must(err)
			pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
			return proc.Alive(pid)
		}

		k := start("--leftovers wait")
		m.Until("the notice", func() bool { return strings.Contains(k.Err.String(), "waiting") })
		m.Release(a)
		m.Expect(k.Result(), 0, "the command left")
		m.WantEvent(m.LastOf(a), event.Write, "/late")
		m.WantNoEvent(m.LastOf(a), event.Cut, "")

		m.Expect(start("--leftovers end").Result(), 0, "ending")
		if alive() {
			t.Error("after --leftovers end the background process is alive, want it ended")
		}

		m.Expect(start("").Result(), 0, "the recording ends here")
		m.WantEvent(m.LastOf(a), event.Cut, "sh")
		m.Release(a)
		m.Until("the daemon to finish its work", func() bool { return !alive() })
		_, err := os.Stat(m.HomeOf(a) + "/late")
		m.Must(err)
		m.UntilNoProcesses()
	})
}

func TestAHookAddsARedactedNote(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		const secret = "made-up-value-0123456789"
		long := strings.Repeat("word ", 5000)
		m.Write(m.Dir+"/payload", `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"echo `+secret+` `+long+`"}}`)
		m.OK(a, "env", "MY_API_KEY="+secret, "tattle", "run", "--", "sh", "-c", "env -i unshare -Unpf "+m.Bin+" hook <"+m.Dir+"/payload")
		note := m.WantEvent(m.LastOf(a), event.Hook, "")
		if text := string(note.Arguments); note.Name != "Bash" || !strings.Contains(text, long) || strings.Contains(text, secret) || note.Proc == 0 {
			t.Errorf("got note %s from process %d with %.200s, want Bash from a process, whole and redacted", note.Name, note.Proc, text)
		}
		m.WantNoEvent(m.LastOf(a), "", "tattle-note")
	})
}

func TestEachRequestIsReadOnceWhateverTheTap(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	for _, c := range []struct{ flags, sensor, tap string }{
		{"", "ebpf", "uprobe"},
		{"--tap proxy", "ebpf", "proxy"},
		{"--sensor ptrace", "ptrace", "proxy"},
		{"--tap off", "ebpf", "off"},
		{"--sensor ptrace --tap off", "ptrace", "off"},
	} {
		t.Run(cmp.Or(c.flags, "default"), func(t *testing.T) {
			m := m.in(t)
			m.OK(alice, strings.Fields("tattle run "+c.flags+" curl -sS --fail-early https://api.anthropic.com/secret http://"+harness.PlainModel+"/plain")...)
			run, want := m.LastOf(alice), 1
			if c.tap == "off" {
				want = 0
			}
			secret, plain := m.Find(run, "GET", "/secret"), m.Find(run, "GET", "/plain")
			if run.Start.Sensor != c.sensor || run.Start.Tap != c.tap || len(secret) != want || len(plain) != want {
				t.Fatalf("got %s and %s with %d TLS and %d plain requests, want %s and %s with %d of each", run.Start.Sensor, run.Start.Tap, len(secret), len(plain), c.sensor, c.tap, want)
			}
			if n := len(m.Find(run, event.Connect, "127.0.0.1:")); n != 2 {
				t.Errorf("got %d connects, want 2", n)
			}
			if c.tap != "off" {
				m.WantNoEvent(run, event.Unread, "")
				if end := m.WantEvent(run, event.Close, ":443"); end.Host != "api.anthropic.com" || end.Conn != secret[0].Conn || secret[0].Proc != 1 {
					t.Errorf("got request %+v and close %+v, want one connection of process 1 to api.anthropic.com", secret[0], end)
				}
			}
		})
	}
}

func TestFailOn(t *testing.T) {
	m := newMachine(t)
	rules := m.Write(m.Dir+"/rules.yaml", "rules:\n  - {id: mark, title: Touched the mark, severity: high, when: 'target.endsWith(\"/mark\")'}\n")
	try := func(severity, script string, status int) {
		m.Expect(m.RunAs(root, "tattle", "run", "--rules", rules, "--fail-on", severity, "--", "sh", "-c", script), status, "Touched the mark")
	}
	try("HIGH", "touch mark", 3)
	try("critical", "touch mark", 0)
	try("high", "touch mark; exit 5", 5)
}

func TestRetentionAndTheSizeCap(t *testing.T) {
	m := newMachine(t)
	m.OK(root, "tattle", "run", "--", "true")
	m.Write("~/.config/tattle/store.yaml", "store: {max_size: 1, max_run_size: 1}\n")
	m.OK(root, "tattle", "run", "--", "cat", m.Write("~/notes", "private"))
	runs := m.Runs(root)
	if len(runs) != 1 {
		t.Fatalf("got %d runs, want 1", len(runs))
	}
	m.WantEvent(runs[0], event.Read, "/notes")
	m.WantNoEvent(runs[0], event.Read, "libc.so")
	if v := m.view(root); v.Complete || v.Lost == 0 {
		t.Errorf("got %+v, want incomplete, with the dropped reads counted as lost", v)
	}
}

func TestAttach(t *testing.T) {
	m := newMachine(t)
	id := fmt.Sprintf("%064x", os.Getpid())
	for _, how := range []string{"--pid", "--cgroup", "--container"} {
		os.Remove(m.Home + "/go")
		target := m.StartAs(root, "sh", "-c", hold+"touch attached"+how)
		m.UntilHeld(target)
		group, err := cgroup.Create("test-"+id+".scope", target.Process.Pid)
		m.Must(err)
		t.Cleanup(func() { _ = cgroup.Teardown(group.Path) })
		m.Must(group.Add(target.Process.Pid))
		k := m.StartAs(root, "tattle", "attach", how, map[string]string{"--pid": strconv.Itoa(target.Process.Pid), "--cgroup": group.Path, "--container": id}[how])
		m.Until("the attachment", func() bool { return strings.Contains(k.Err.String(), "tattle:") })
		m.Release(root)
		target.Result()
		m.Expect(k.Result(), 0, "recording run")
		m.WantEvent(m.LastOf(root), event.Write, "attached"+how)
		if first := m.WantEvent(m.LastOf(root), event.Exec, ""); first.PID != target.Process.Pid || !first.Inferred {
			t.Errorf("%s: got first exec %+v, want an inferred one of pid %d", how, first, target.Process.Pid)
		}
		m.Must(os.Remove(group.Path)) // tattle must not have removed a cgroup that it did not create
	}
	m.Expect(m.RunAs(root, "tattle", "attach", "--container", "zz"), 1, "no running container")
	m.Expect(m.RunAs(root, "tattle", "attach", "--cgroup", "/etc"), 1, "not a cgroup")
	m.Expect(m.RunAs(root, "sh", "-c", "tattle attach --pid $$; exit $?"), 1, "its own work")
}

func TestTheStartEventHasTheCommandsDirectories(t *testing.T) {
	m := newMachine(t)
	m.StartDaemon()
	scratch := m.Mkdir(m.Dir+"/scratch", alice)
	m.OK(alice, "env", "TMPDIR="+scratch, "tattle", "run", "true")
	if got := m.LastOf(alice).Start.Dirs["TMPDIR"]; got != scratch {
		t.Errorf("run: got TMPDIR %q, want %q", got, scratch)
	}

	target := m.StartAs(bob, "env", "TMPDIR="+scratch, "sh", "-c", hold)
	m.UntilHeld(target)
	k := m.StartAs(bob, "tattle", "attach", "--pid", strconv.Itoa(target.Process.Pid))
	m.Until("the attachment", func() bool { return strings.Contains(k.Err.String(), "recording run") })
	m.Release(bob)
	m.Expect(k.Result(), 0, "")
	if got := m.LastOf(bob).Start.Dirs["TMPDIR"]; got != scratch {
		t.Errorf("attach: got TMPDIR %q, want the target's, %q", got, scratch)
	}
}

func TestInsideAPidNamespace(t *testing.T) {
	m := newMachine(t)
	for _, sensor := range []string{"ebpf", "ptrace"} {
		out := m.OK(root, "unshare", "--pid", "--fork", "--mount-proc", "tattle", "run", "--sensor", sensor, "--", "sh", "-c", "echo $$; : >mark")
		if pid := m.WantEvent(m.LastOf(root), event.Write, "/mark").PID; strconv.Itoa(pid)+"\n" != out.Stdout {
			t.Errorf("%s: got pid %d, want %s", sensor, pid, out.Stdout)
		}
	}
}

func TestWithoutEBPFRootGetsPtraceAndTheReason(t *testing.T) {
	m := newMachine(t)
	own, err := cgroup.Of(os.Getpid())
	m.Must(err)
	for name, prelude := range map[string]string{
		"no capabilities":    "exec setpriv --bounding-set=-all --inh-caps=-all",
		"a read-only cgroup": "mount -o remount,bind,ro " + own.Root().Path + " &&",
	} {
		t.Run(name, func(t *testing.T) {
			m := m.in(t)
			run := func(args string) harness.Output {
				return m.RunAs(root, "unshare", "--mount", "sh", "-c", prelude+" tattle "+args)
			}
			m.Expect(run("run touch mark"), 0, "recording with ptrace")
			m.WantEvent(m.LastOf(root), event.Write, "/mark")
			m.Expect(run("run --sensor ebpf true"), 125, "eBPF")
			if out := run("status"); !strings.Contains(out.Stdout, "with the ptrace sensor") {
				t.Errorf("got status:\n%s\nwant the ptrace sensor", out.Stdout)
			}
		})
	}
}

func TestAClosedStandardErrorChangesNoStatus(t *testing.T) {
	m := newMachine(t)
	k := &harness.Task{Cmd: m.CommandAs(root, "tattle", "run", "sh", "-c", "exit 7")}
	r, w, err := os.Pipe()
	m.Must(err)
	defer w.Close()
	r.Close()
	k.Stderr = w
	m.Start(k.Cmd)
	m.Expect(k.Result(), 7, "")
}
