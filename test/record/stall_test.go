//go:build kernel

package record

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

// stopRecorder stops the recorder, and returns a function that continues it.
func (m *machine) stopRecorder() (resume func()) {
	pid := m.helperPID("recorder")
	m.must(unix.Kill(pid, unix.SIGSTOP))
	resume = func() { _ = unix.Kill(pid, unix.SIGCONT) } // it may have exited
	m.t.Cleanup(resume)
	return resume
}

func TestAStoppedRecorderDoesNotHoldConnections(t *testing.T) {
	m := newMachine(t)
	m.Resolve("127.0.0.1", "first.example.test", "later.example.test", "resumed.example.test")
	m.ServeTLS("127.0.0.1:8443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.Host) }))
	// If each were held, the later connections would take longer than the test waits.
	k := m.start(root, "tattle", "run", "--", "sh", "-c", hold+`curl -sS https://first.example.test:8443/ 'https://later.example.test:8443/[1-40]' -H 'Connection: close'
		echo fetched; until [ -e ~/again ]; do sleep 0.05; done; curl -sS https://resumed.example.test:8443/`)
	m.untilHeld(k)
	resume := m.stopRecorder()
	m.release(root)
	m.until("the connections", func() bool { return strings.Contains(k.stdout.String(), "fetched") })
	resume()
	m.untilRecorded(root, event.Unread, "later.example.test")
	m.Write(m.home(root)+"/again", "")
	if out := m.expect(k.wait(), 0, ""); strings.Count(out.Stdout, "example.test") != 42 {
		t.Errorf("got output %q, want 42 responses", out.Stdout)
	}
	run := m.last(root)
	if gap := m.wantEvent(run, event.Unread, "first.example.test"); !strings.Contains(gap.Reason, "the recorder was stopped") {
		t.Errorf("got the reason %q, want one that names the stopped recorder", gap.Reason)
	}
	m.wantEvent(run, "GET", "resumed.example.test")
}

func TestAStoppedRecorderDoesNotLeaveTheRunFrozen(t *testing.T) {
	m := newMachine(t)
	k := m.start(root, "tattle", "run", "--", "sh", "-c", ": >before; "+hold+"echo thawed")
	m.untilHeld(k)
	group, err := cgroup.Of(m.wantEvent(m.untilRecorded(root, event.Write, "/before"), event.Write, "/before").PID)
	m.must(err)
	if !strings.HasSuffix(group.Path, "tattle-"+m.last(root).ID) {
		t.Fatalf("got cgroup %s, want the run's", group.Path)
	}
	resume := m.stopRecorder()
	m.must(os.WriteFile(group.Path+"/cgroup.freeze", []byte("1"), 0))
	m.release(root)
	m.until("the command to go on", func() bool { return strings.Contains(k.stdout.String(), "thawed") })
	resume()
	m.expect(k.wait(), 0, "")
}

func TestAStoppedRecorderDoesNotPauseATracedRun(t *testing.T) {
	m := newMachine(t)
	k := m.start(alice, "tattle", "run", "--", "sh", "-c", hold+`for i in $(seq 10000); do : >f$i; done; echo wrote`)
	m.untilHeld(k)
	resume := m.stopRecorder()
	m.release(alice)
	m.until("the command to go on", func() bool { return strings.Contains(k.stdout.String(), "wrote") })
	resume()
	m.expect(k.wait(), 0, "")
	run := m.last(alice)
	gap, written := m.wantEvent(run, event.Lost, "events"), len(m.find(run, event.Write, m.home(alice)+"/f"))
	if !strings.Contains(gap.Reason, "the recorder was stopped") || written+int(gap.Count) < 10000 {
		t.Errorf("got %d writes and the gap %+v, want a gap that names the stop and counts the rest of 10000", written, gap)
	}
}
