//go:build linux && full

package microvm

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/proc"
	"tattle/test/guest"
)

func TestTerminalAndSignals(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	outer, inner, err := pty.Open()
	r.must(err)
	r.must(pty.Setsize(outer, &pty.Winsize{Rows: 24, Cols: 200}))
	shell := r.Command("bash", "--norc", "--noediting", "-i")
	shell.Env = append(shell.Env, "PS1=[$?]$ ")
	shell.Stdin, shell.Stdout, shell.Stderr, shell.SysProcAttr.Setctty = inner, inner, inner, true
	r.Start(shell)
	inner.Close()
	defer func() {
		_, _ = shell.Cancel(), shell.Wait() // they report the kill
		outer.Close()
	}()
	s := r.screen()
	go func() { _, _ = io.Copy(s, outer) }() // until it is closed
	press := func(keys string) {
		_, err := outer.WriteString(keys)
		r.must(err)
	}

	press(strings.Join(r.command(`
trap 'echo interrupted' INT; trap 'stty size' WINCH; trap 'echo continued' CONT; trap 'exit 9' TERM
stty size
while :; do read line && echo "got $line"; done`), " ") + "\n")
	s.see("24 200\r\n")
	press("one\r")
	s.see("got one\r\n")
	r.must(pty.Setsize(outer, &pty.Winsize{Rows: 30, Cols: 100}))
	s.see("30 100\r\n")
	press("\x03")
	s.see("interrupted")
	press("\x1a")
	s.see("[148]$ ")
	press("fg\n")
	s.see("continued")
	press("two\r")
	s.see("got two\r\n")
	tattle := proc.Family(shell.Process.Pid)[1]
	qemu := r.qemuOf(tattle)
	r.must(unix.Kill(tattle, unix.SIGINT))
	s.see("interrupted")
	r.must(unix.Kill(tattle, unix.SIGTERM))
	s.see("[9]$ ")
	if n := strings.Count(s.String(), "interrupted\r\n"); n != 2 {
		t.Errorf("%d interrupts came of one key and one kill:\n%s", n, s.String())
	}
	press("stty -a\n")
	s.see(" icanon")
	if proc.Alive(qemu) {
		t.Error("QEMU is still running")
	}
}

func TestPanic(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	r.configure(`vm: {setup: [{root: true, run: "mkfifo -m 666 /tmp/now; (cat /tmp/now; echo c > /proc/sysrq-trigger) &"}]}`)
	cmd := r.Command(r.command("echo > before; echo ready; read line; echo > /tmp/now; sleep 1000")...)
	s := r.screen()
	input, err := cmd.StdinPipe()
	r.must(err)
	cmd.Stdout, cmd.Stderr = s, s
	r.Start(cmd)
	s.see("ready")
	r.await("the write", func() bool { return r.Tattle("query", "--json", "--target", r.Path("before")).Stdout != "" })
	input.Close()
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 125 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	r.mentions(s.String(), "the guest stopped before its command had ended", "Kernel panic")
	r.has(r.Last(), "the gap", func(e *event.Attributed) bool { return e.Op == event.Lost && e.Target == "the rest of the run" })
	r.ended(r.Tattle("verify"), 0)
	r.mentions(r.Tattle("view", "--json").Stdout, `"complete":false`)
}

func TestHang(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	cmd := r.Command(r.command("echo ready; sleep 1000")...)
	s := r.screen()
	cmd.Stdout, cmd.Stderr = s, s
	r.Start(cmd)
	s.see("ready")
	r.await("the exec", func() bool { return r.Tattle("query", "--json", "--target", "/usr/bin/sleep").Stdout != "" })
	qemu := r.qemuOf(cmd.Process.Pid)
	r.must(unix.Kill(qemu, unix.SIGSTOP))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 125 || proc.Alive(qemu) {
		t.Errorf("it ended with %v; QEMU alive: %v", cmd.ProcessState, proc.Alive(qemu))
	}
	r.mentions(s.String(), "the guest hangs")
	r.ended(r.Tattle("verify"), 0)
}

func TestQEMUEndsWithTattle(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	for _, sig := range []unix.Signal{unix.SIGKILL, unix.SIGTERM} {
		cmd := r.Command(r.command("sleep 1000")...)
		r.Start(cmd)
		r.await("QEMU", func() bool {
			family := proc.Family(cmd.Process.Pid)
			return strings.Contains(proc.Link(family[len(family)-1], "exe"), "qemu-system")
		})
		qemu := r.qemuOf(cmd.Process.Pid)
		r.must(cmd.Process.Signal(sig))
		_ = cmd.Wait() // it reports the signal
		r.await("QEMU's end", func() bool { return !proc.Alive(qemu) })
	}
}

func TestClosedOutputAndCoveredStore(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	r.Store = r.Path("store")
	r.configure("vm: {cpus: 2}")
	run := strings.Join(r.command("ls store || echo covered; exec yes"), " ")
	out := r.Run("bash", "-o", "pipefail", "-c", run+" | head -n 2")
	r.ended(out, 128+int(unix.SIGPIPE))
	r.mentions(out.Stdout, "covered\ny\n")
}

func TestTimeLimitBeforeTheCommand(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	r.configure("vm: {timeout: 100ms}")
	out := r.Run(r.command("sleep 1000")...)
	r.ended(out, 125)
	r.mentions(out.Stderr, "vm.timeout is 100ms")
}
