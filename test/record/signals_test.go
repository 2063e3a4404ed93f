//go:build kernel

package record

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/reexec"
	"tattle/test/harness"
)

func TestTattleDiesAsTheCommandDid(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, c := range []struct {
			name, script string
			want         syscall.WaitStatus
			exit         int
			signal       string
		}{
			{"exit 130", "exit 130", 130 << 8, 130, ""},
			{"SIGINT", "kill -INT $$", 2, 130, "SIGINT"},
			{"SIGKILL", "kill -KILL $$", 9, 137, "SIGKILL"},
			{"SIGSEGV, with no core of tattle's", "ulimit -c 0; kill -SEGV $$", 11, 139, "SIGSEGV"},
			{"SIGTERM to the group", "kill -TERM 0", 15, 143, "SIGTERM"},
			{"a real-time signal", "kill -40 $$", 40, 168, "SIG40"},
		} {
			t.Run(c.name, func(t *testing.T) {
				m := m.in(t)
				k := m.StartAs(a, "sh", "-c", `ulimit -c "$(ulimit -Hc)"; exec env --default-signal tattle run sh -c "$0"`, c.script)
				out := k.Result()
				if got := k.ProcessState.Sys().(syscall.WaitStatus); got != c.want {
					t.Errorf("got wait status %#x, want %#x\n%s", got, c.want, out.Stderr)
				}
				for _, op := range []event.Op{event.Exit, event.End} {
					if e := m.WantEvent(m.LastOf(a), op, ""); *e.Exit != c.exit || e.Signal != c.signal {
						t.Errorf("%s: got exit %d and signal %q, want %d and %q", op, *e.Exit, e.Signal, c.exit, c.signal)
					}
				}
				if v := m.view(a); !v.Complete {
					t.Errorf("got %+v, want a complete run", v)
				}
			})
		}
	})
}

func TestASignalToTheGroupArrivesOnce(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		k := m.StartAs(a, "tattle", "run", "sh", "-c", `trap 'echo term' TERM; trap 'exit 42' USR1; echo held; while :; do sleep 0.05; done`)
		m.UntilHeld(k)
		m.Must(unix.Kill(-k.Process.Pid, unix.SIGTERM))
		m.Until("SIGTERM", func() bool { return strings.Contains(k.Out.String(), "term") })
		m.Must(k.Process.Signal(unix.SIGUSR1)) // which is forwarded after any repeat
		if out := m.Expect(k.Result(), 42, ""); out.Stdout != "held\nterm\n" {
			t.Errorf("got output %q, want one SIGTERM", out.Stdout)
		}
	})
}

func TestCtrlCEndsAShellsLoop(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		// timeout moves to a process group of its own, unless it leads one already.
		for _, command := range []string{"", "timeout 600"} {
			term := m.terminal(a)
			term.press(`for i in 1 2 3; do tattle run -- ` + command + ` sh -c 'echo "ready $$"; exec sleep 600'; done` + "\n")
			term.see(`ready \d+`)
			term.press("\x03")
			if term.prompt(130); command == "" && len(m.Runs(a)) != 1 {
				t.Errorf("got %d runs, want 1", len(m.Runs(a)))
			}
		}
	})
}

func TestACommandInAGroupOfItsOwnCanUseTheTerminal(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		term := m.terminal(a)
		term.press("tattle run -- timeout 600 " + m.HelperCommand(agent) + "\n")
		term.see(`ready \d+`)
		term.press("first\n")
		term.see("did first")
		term.press("\x1a")
		term.prompt(128 + int(unix.SIGTSTP))
		term.press("fg\nagain\n")
		term.see("did again")
		term.press("quit\n")
		term.prompt(0)
	})
}

// The withState helper executes its arguments with state that no shell can set up.
var withState = reexec.Register("with-state", func(args []string) error {
	if err := unix.SetNonblock(unix.Stdin, true); err != nil {
		return err
	}
	return unix.Exec(args[0], args, append(os.Environ(), "Z=first", "A=between", "Z=last", "no name"))
})

func TestTheCommandInheritsWhatItWouldAlone(t *testing.T) {
	const signalState = "grep ^Sig[BI] /proc/self/status"
	const descriptors = `sh -c 'for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] && open="$open $fd"; done; echo $open >&3' 3>&1`
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, c := range []struct{ name, script string }{
			{"ignored signals", "env --ignore-signal %s " + signalState},
			{"blocked signals", "env --block-signal %s " + signalState},
			{"closed descriptors", "%s " + descriptors + " <&- >&- 2>&-"},
			{"descriptors on /dev/null", "%s " + descriptors + " 0<>/dev/null 1<>/dev/null"},
			{"the name of the program", "%s printenv _"},
			{"priority", "nice -n 3 %s nice"},
			{"a repeated variable", m.HelperCommand(withState) + " /usr/bin/env %s grep -zE '^([ZA]=|no name)' /proc/self/environ"},
			{"a non-blocking pipe", "echo | " + m.HelperCommand(withState) + " /usr/bin/env %s grep flags /proc/self/fdinfo/0 /proc/self/fdinfo/1"},
		} {
			t.Run(c.name, func(t *testing.T) {
				m := m.in(t)
				alone := m.OK(a, "bash", "-c", fmt.Sprintf(c.script, ""))
				if got := m.OK(a, "bash", "-c", fmt.Sprintf(c.script, "tattle run -q --")); got != alone {
					t.Errorf("got, when recorded:\n%+v\nwant, as alone:\n%+v", got, alone)
				}
			})
		}
	})
}

func TestTheOtherEndOfAPipeSeesTheCommandCloseIt(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, c := range []struct {
			name, flags, redirection string
			fd                       int
		}{
			{"input", "", "<&-", 0},
			{"output", "", ">&-", 1},
			{"error, with no summary to print", "--quiet", "2>&-", 2},
		} {
			t.Run(c.name, func(t *testing.T) {
				m := m.in(t)
				os.Remove(filepath.Join(m.HomeOf(a), "go"))
				r, w, err := os.Pipe()
				m.Must(err)
				ours, theirs := r, w
				k := &harness.Task{Cmd: m.CommandAs(a, append(strings.Fields("tattle run "+c.flags), "sh", "-c", "exec "+c.redirection+"; "+hold)...)}
				switch c.fd {
				case 0:
					ours, theirs, k.Stdin = w, r, r
				case 1:
					k.Stdout = w
				case 2:
					k.Stderr = w
				}
				defer ours.Close()
				m.Start(k.Cmd)
				theirs.Close()
				m.Must(ours.SetDeadline(time.Now().Add(harness.WaitTimeout)))
				if c.fd > 0 {
					_, err = io.ReadAll(ours)
					m.Must(err)
				} else if _, err = ours.Write(make([]byte, 2<<20)); !errors.Is(err, unix.EPIPE) {
					t.Errorf("write: got error %v, want EPIPE", err)
				}
				m.Release(a)
				m.Expect(k.Result(), 0, "")
			})
		}
	})
}
