//go:build linux && full

package microvm

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/proc"
	"tattle/test/guest"
)

func TestTerminalAndSignals(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	master, slave, err := pty.Open()
	f.must(err)
	f.must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 200}))
	shell := f.Command("bash", "--norc", "--noediting", "-i")
	shell.Env = append(shell.Env, "PS1=[$?]$ ")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr.Setctty = slave, slave, slave, true
	f.Start(shell)
	slave.Close()
	defer func() {
		_, _ = shell.Cancel(), shell.Wait() // they report the kill
		master.Close()
	}()
	s := f.screen()
	go func() { _, _ = io.Copy(s, master) }() // until it is closed
	press := func(keys string) {
		_, err := master.WriteString(keys)
		f.must(err)
	}

	press(strings.Join(f.command(`
trap 'echo interrupted' INT; trap 'stty size' WINCH; trap 'echo continued' CONT; trap 'exit 9' TERM
stty size
while :; do read line && echo "got $line"; done`), " ") + "\n")
	s.expect("24 200\r\n")
	press("one\r")
	s.expect("got one\r\n")
	f.must(pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100}))
	s.expect("30 100\r\n")
	press("\x03")
	s.expect("interrupted")
	press("\x1a")
	s.expect("[148]$ ")
	press("fg\n")
	s.expect("continued")
	press("two\r")
	s.expect("got two\r\n")
	tattle := proc.Tree(shell.Process.Pid)[1]
	qemu := f.qemuOf(tattle)
	f.must(unix.Kill(tattle, unix.SIGINT))
	s.expect("interrupted")
	f.must(unix.Kill(tattle, unix.SIGTERM))
	s.expect("[9]$ ")
	if n := strings.Count(s.String(), "interrupted\r\n"); n != 2 {
		t.Errorf("interrupts from one key and one kill: got %d, want 2:\n%s", n, s.String())
	}
	press("stty -a\n")
	s.expect(" icanon")
	if proc.Alive(qemu) {
		t.Error("after tattle exited: got QEMU still running, want it gone")
	}
}

func TestPanic(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	f.configure(`vm: {setup: [{root: true, run: "mkfifo -m 666 /tmp/now; (cat /tmp/now; echo c > /proc/sysrq-trigger) &"}]}`)
	cmd := f.Command(f.command("echo work > before; echo ready; read line; echo > /tmp/now; sleep 1000")...)
	s := f.screen()
	input, err := cmd.StdinPipe()
	f.must(err)
	cmd.Stdout, cmd.Stderr = s, s
	f.Start(cmd)
	s.expect("ready")
	f.await("the write", func() bool { return f.Tattle("query", "--json", "--target", f.Path("before")).Stdout != "" })
	f.await("a checkpoint with the write", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", cmd.Process.Pid)) // the pattern is valid
		return slices.ContainsFunc(descriptors, func(fd string) bool {
			if name, _ := os.Readlink(fd); !strings.Contains(name, ".checkpoint") {
				return false
			}
			stream, _ := os.ReadFile(fd)
			return strings.Contains(string(stream), "work\n")
		})
	})
	input.Close()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 125 {
		t.Errorf("tattle: got %v, want exit status 125", cmd.ProcessState)
	}
	f.wantContains(s.String(), "the guest stopped before its command had ended", "Kernel panic")
	f.wantEvent(f.Last(), "the gap", func(e *event.Attributed) bool { return e.Op == event.Lost && e.Target == "the rest of the run" })
	f.wantExit(f.Tattle("verify"), 0)
	f.wantContains(f.Tattle("view", "--json").Stdout, `"complete":false`)
	applied := f.Tattle("apply")
	f.wantContains(applied.Stderr, "later ones are missing")
	f.wantFile("before", "work\n")
}

func TestHang(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	cmd := f.Command(f.command("echo ready; sleep 1000")...)
	s := f.screen()
	cmd.Stdout, cmd.Stderr = s, s
	f.Start(cmd)
	s.expect("ready")
	f.await("the exec", func() bool { return f.Tattle("query", "--json", "--target", "/usr/bin/sleep").Stdout != "" })
	qemu := f.qemuOf(cmd.Process.Pid)
	f.must(unix.Kill(qemu, unix.SIGSTOP))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 125 || proc.Alive(qemu) {
		t.Errorf("tattle: got %v with QEMU alive: %v, want exit status 125 and QEMU gone", cmd.ProcessState, proc.Alive(qemu))
	}
	f.wantContains(s.String(), "the guest hangs")
	f.wantExit(f.Tattle("verify"), 0)
}

func TestQEMUEndsWithTattle(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	for _, sig := range []unix.Signal{unix.SIGKILL, unix.SIGTERM} {
		cmd := f.Command(f.command("sleep 1000")...)
		f.Start(cmd)
		f.await("QEMU", func() bool {
			family := proc.Tree(cmd.Process.Pid)
			return strings.Contains(proc.Link(family[len(family)-1], "exe"), "qemu-system")
		})
		qemu := f.qemuOf(cmd.Process.Pid)
		f.must(cmd.Process.Signal(sig))
		_ = cmd.Wait() // it reports the signal
		f.await("QEMU's end", func() bool { return !proc.Alive(qemu) })
	}
}

func TestClosedOutputAndHiddenStore(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	f.Store = f.Path("store")
	f.configure("vm: {cpus: 2}")
	run := strings.Join(f.command("ls store || echo covered; exec yes"), " ")
	out := f.Run("bash", "-o", "pipefail", "-c", run+" | head -n 2")
	f.wantExit(out, 128+int(unix.SIGPIPE))
	f.wantContains(out.Stdout, "covered\ny\n")
}

func TestTimeLimitBeforeTheCommand(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	f.configure("vm: {timeout: 100ms}")
	out := f.Run(f.command("sleep 1000")...)
	f.wantExit(out, 125)
	f.wantContains(out.Stderr, "vm.timeout is 100ms")
}

func TestDebugLog(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	name := filepath.Join(f.Dir, "debug.log")
	f.Env = append(f.Env, "TATTLE_DEBUG="+name)
	out := f.Run(f.command(`echo "${TATTLE_DEBUG:-unset}"; ls /proc/$$/fd/4 2>/dev/null || echo closed`)...)
	f.wantExit(out, 0)
	if want := "unset\nclosed\n"; out.Stdout != want || strings.Contains(out.Stderr, "level=DEBUG") {
		t.Errorf("got output %q and errors %q, want %q and no debug lines", out.Stdout, out.Stderr, want)
	}
	log, err := os.ReadFile(name)
	f.must(err)
	f.wantContains(string(log), "role=main", "role=vm-init", "role=vm-supervisor", "role=vm-launcher", "role=recorder")
}
