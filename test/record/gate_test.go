//go:build kernel

package record

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// wantGate checks the status and message of a gated command, and that check gives the same
// for the stored run.
func (m *machine) wantGate(a account, status int, message string, argv ...string) {
	m.T.Helper()
	m.Expect(m.RunAs(a, argv...), status, message)
	m.Expect(m.RunAs(a, "tattle", "check", "--fail-on", "critical"), status, message)
}

func gated(argv ...string) []string {
	return append([]string{"tattle", "run", "-q", "--fail-on", "critical"}, argv...)
}

func TestAGateFailsIfAProcessThatChangedUserWentUnseen(t *testing.T) {
	m := newMachine(t)
	run := gated("--sensor", "ptrace", "--", "setpriv", "--reuid", "61002", "cat", "/etc/passwd")
	m.wantGate(root, 0, "", run...)
	m.wantGate(root, 4, "changed its user or group, and tattle lacks CAP_SYS_PTRACE", append([]string{"setpriv", "--bounding-set", "-sys_ptrace"}, run...)...)
	m.OK(root, "tattle", "check")
}

func TestAGateFailsOnlyOnAnIncompleteRecord(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.Serve("127.0.0.1:8080", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n", r.Header.Get("Event"), `{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`)
		}))
		ask := func(first string) []string {
			return gated("--", "curl", "-sS", "-H", "Event: "+first, "--json", `{"model":"m","messages":[{"role":"user","content":"hi"}]}`, "http://127.0.0.1:8080/v1/chat/completions")
		}
		m.wantGate(a, 0, "", ask("ping")...)
		m.wantGate(a, 4, "is not valid JSON", ask(`{"choices":[`)...)
		if out := m.OK(a, "tattle", "check"); m.view(a).Complete || !strings.Contains(out.Stdout, "incomplete") {
			t.Errorf("got a complete run, or %q from check, want both to say incomplete", out.Stdout)
		}

		// A gap about the content of a recorded action is routine.
		m.wantGate(a, 0, "", gated("--", "sh", "-c", "head -c 5000000 /dev/zero | curl -sS --data-binary @- http://127.0.0.1:8080/upload")...)
		m.WantEvent(m.LastOf(a), event.Cut, "/upload")

		m.wantGate(a, 4, "--leftovers end", gated("--", "sh", "-c", "("+hold+") >/dev/null 2>&1 &")...)
		m.Release(a)

		m.wantGate(a, 0, "", gated("--", "true")...)
		journals, _ := filepath.Glob(m.LastOf(a).Dir + "/*.jsonl*")
		if len(journals) != 1 {
			t.Fatalf("got the journals %q, want one", journals)
		}
		path := journals[0]
		info, err := os.Stat(path)
		m.Must(err)
		m.Must(os.Truncate(path, info.Size()-20))
		m.Expect(m.RunAs(a, "tattle", "check", "--fail-on", "critical"), 4, "the journal is damaged")
	})
}

func TestAGateFailsIfTheRecorderDies(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		k := m.StartAs(a, gated("--", "sh", "-c", hold)...)
		m.UntilHeld(k)
		m.Expect(m.RunAs(a, "tattle", "check", "--fail-on", "critical"), 4, "still being recorded")
		m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
		m.Release(a)
		m.Expect(k.Result(), 4, "too incomplete to pass --fail-on")
	})
}

func TestAttachHasTheSameGate(t *testing.T) {
	m := newMachine(t)
	target := m.StartAs(root, "sh", "-c", hold)
	m.UntilHeld(target)
	k := m.StartAs(root, "tattle", "attach", "--fail-on", "critical", "--pid", fmt.Sprint(target.Process.Pid))
	m.Until("the recording", func() bool { return strings.Contains(k.Err.String(), "recording run") })
	m.Must(unix.Kill(m.HelperPID("recorder"), unix.SIGKILL))
	m.Release(root)
	target.Result()
	m.Expect(k.Result(), 4, "too incomplete to pass --fail-on")
}

func TestACostlyRuleNeverHangsARunOrPassesAGate(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) {
		config := func(when string) string {
			return m.Write(m.Dir+"/rules.yaml", fmt.Sprintf("rules:\n- id: costly\n  when: %q\n", when))
		}
		nine := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 9) + "pid >= 0" + strings.Repeat(")", 9)
		m.Expect(m.RunAs(a, "tattle", "run", "--config", config(nine), "--", "true"), 2, "rules.yaml:3: rule costly: it may cost")
		m.wantGate(a, 4, "rule costly was not judged in full",
			gated("--config", config(`argv.exists(a, command.contains(a + "!"))`), "--", "sh", "-c", "/bin/true $(seq 15000)")...)
	})
}
