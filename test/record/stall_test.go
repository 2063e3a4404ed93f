//go:build kernel

package record

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

func TestAStoppedRecorderDoesNotHoldConnections(t *testing.T) {
	m := newMachine(t)
	m.Resolve("127.0.0.1", "first.example.test", "later.example.test", "resumed.example.test")
	m.ServeTLS("127.0.0.1:8443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.Host) }))
	// If each were held, the later connections would take longer than the test waits.
	k := m.StartAs(root, "tattle", "run", "--", "sh", "-c", hold+`curl -sS https://first.example.test:8443/ 'https://later.example.test:8443/[1-40]' -H 'Connection: close'
		echo fetched; until [ -e ~/again ]; do sleep 0.05; done; curl -sS https://resumed.example.test:8443/`)
	m.UntilHeld(k)
	resume := m.StopRecorder()
	m.Release(root)
	m.Until("the connections", func() bool { return strings.Contains(k.Out.String(), "fetched") })
	resume()
	m.UntilRecorded(root, event.Unread, "later.example.test")
	m.Write(m.HomeOf(root)+"/again", "")
	if out := m.Expect(k.Result(), 0, ""); strings.Count(out.Stdout, "example.test") != 42 {
		t.Errorf("got output %q, want 42 responses", out.Stdout)
	}
	run := m.LastOf(root)
	if gap := m.WantEvent(run, event.Unread, "first.example.test"); !strings.Contains(gap.Reason, "the recorder was stopped") {
		t.Errorf("got the reason %q, want one that names the stopped recorder", gap.Reason)
	}
	m.WantEvent(run, "GET", "resumed.example.test")
}

func TestAStoppedRecorderDoesNotLeaveTheRunFrozen(t *testing.T) {
	m := newMachine(t)
	k := m.StartAs(root, "tattle", "run", "--", "sh", "-c", ": >before; "+hold+"echo thawed")
	m.UntilHeld(k)
	group, err := cgroup.Of(m.WantEvent(m.UntilRecorded(root, event.Write, "/before"), event.Write, "/before").PID)
	m.Must(err)
	if !strings.HasSuffix(group.Path, "tattle-"+m.LastOf(root).ID) {
		t.Fatalf("got cgroup %s, want the run's", group.Path)
	}
	resume := m.StopRecorder()
	m.Must(os.WriteFile(group.Path+"/cgroup.freeze", []byte("1"), 0))
	m.Release(root)
	m.Until("the command to go on", func() bool { return strings.Contains(k.Out.String(), "thawed") })
	resume()
	m.Expect(k.Result(), 0, "")
}

func TestAStoppedRecorderDoesNotPauseATracedRun(t *testing.T) {
	m := newMachine(t)
	k := m.StartAs(alice, "tattle", "run", "--", "sh", "-c", hold+`for i in $(seq 10000); do : >f$i; done; echo wrote`)
	m.UntilHeld(k)
	resume := m.StopRecorder()
	m.Release(alice)
	m.Until("the command to go on", func() bool { return strings.Contains(k.Out.String(), "wrote") })
	resume()
	m.Expect(k.Result(), 0, "")
	run := m.LastOf(alice)
	gap, written := m.WantEvent(run, event.Lost, "events"), len(m.Find(run, event.Write, m.HomeOf(alice)+"/f"))
	if !strings.Contains(gap.Reason, "the recorder was stopped") || written+int(gap.Count) < 10000 {
		t.Errorf("got %d writes and the gap %+v, want a gap that names the stop and counts the rest of 10000", written, gap)
	}
}
