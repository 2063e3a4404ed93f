//go:build kernel

package record

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"tattle/test/harness"
)

// A terminal has an interactive bash on it.
type terminal struct {
	t      *testing.T
	pty    *os.File
	screen harness.Buffer
	seen   int
}

func (m *machine) terminal(a account) *terminal {
	m.T.Helper()
	outer, inner, err := pty.Open()
	m.Must(err)
	defer inner.Close()
	m.Must(inner.Chown(int(a.UID), -1))
	m.Must(pty.Setsize(outer, &pty.Winsize{Rows: 24, Cols: 200}))
	cmd := m.CommandAs(a, "bash", "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "PS1=[$?]$ ")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = inner, inner, inner, true
	m.Start(cmd)
	m.T.Cleanup(func() {
		outer.Close()
		_ = cmd.Wait() // ended by the test's context
	})
	term := &terminal{t: m.T, pty: outer}
	go func() { _, _ = io.Copy(&term.screen, outer) }()
	term.prompt(0)
	return term
}

func (term *terminal) press(keys string) { _, _ = term.pty.WriteString(keys) }

// see waits for new output that matches, and returns the match and its groups.
func (term *terminal) see(pattern string) []string {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(harness.WaitTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		text := term.screen.String()[term.seen:]
		if at := re.FindStringIndex(text); at != nil {
			term.seen += at[1]
			return re.FindStringSubmatch(text)
		}
	}
	term.t.Fatalf("got screen:\n%s\nwant %q", term.screen.String(), pattern)
	return nil
}

func (term *terminal) prompt(status int) {
	term.t.Helper()
	if got := term.see(`\[(\d+)\]\$ `)[1]; got != strconv.Itoa(status) {
		term.t.Fatalf("got status %s, want %d:\n%s", got, status, term.screen.String())
	}
}

// exerciseTerminal interrupts, resizes, suspends and resumes a program on a terminal.
func exerciseTerminal(m *machine, a account, wrapper string) {
	line := wrapper + " " + m.HelperCommand(agent) + "\n"
	term := m.terminal(a)
	term.press(line)
	term.see(`ready \d+`)

	term.press("\x03")
	term.see("interrupt 1")
	m.Must(pty.Setsize(term.pty, &pty.Winsize{Rows: 31, Cols: 177}))
	term.see("size 31 177")

	term.press("raw\n")
	term.see("now raw")
	term.press("\x03\x1a.")
	term.see("03 1a")
	term.see("did raw")

	for _, c := range []struct {
		keys   string
		signal unix.Signal
	}{{"\x1a", unix.SIGTSTP}, {"stop\n", unix.SIGSTOP}, {"suspend\n", unix.SIGTSTP}, {"\x1a", unix.SIGTSTP}} {
		term.press(c.keys)
		term.see("Stopped")
		term.prompt(128 + int(c.signal))
		term.press("fg\nagain\n")
		term.see("did again")
	}

	term.press("quit\n")
	term.prompt(1) // the one interrupt came once

	// Another process kills the command while it is stopped.
	term.press(line)
	pid, _ := strconv.Atoi(term.see(`ready (\d+)\r`)[1])
	term.press("stop\n")
	term.prompt(128 + int(unix.SIGSTOP))
	m.Must(unix.Kill(pid, unix.SIGKILL))
	m.UntilNoProcesses()
}

func TestTheTerminalIsTransparent(t *testing.T) {
	// Without tattle, to show that the test expects only what the bare command does.
	t.Run("alone", func(t *testing.T) { exerciseTerminal(newMachine(t), alice, "") })
	t.Run("sudo", func(t *testing.T) { exerciseTerminal(newMachine(t), alice, "tattle run --sudo --") })
	eachSensor(t, func(_ *testing.T, m *machine, a account) { exerciseTerminal(m, a, "tattle run --") })
}

func TestCtrlCEndsAPlainCommand(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		term := m.terminal(a)
		term.press(`tattle run -- sh -c 'echo "ready $$"; exec sleep 600'` + "\n")
		term.see(`ready \d+`)
		term.press("\x03")
		term.prompt(130)
		if v := m.view(a); !v.Complete || *v.Exit != 130 {
			t.Errorf("got %+v, want complete with exit 130", v)
		}
	})
}

func TestTheUserIsAskedAboutLeftovers(t *testing.T) {
	m := newMachine(t)
	term := m.terminal(root)
	term.press("tattle run -- setsid -f sleep 600\n")
	term.see(`left sleep \(pid \d+\) running`)
	term.see(`\[e\]nd`)
	term.press("e")
	term.see("ending")
	term.prompt(0)
}
