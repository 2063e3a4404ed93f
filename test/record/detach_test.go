//go:build kernel

package record

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/test/harness"
)

func TestAnAttachmentThatEndsBeforeItsTargetIsAGap(t *testing.T) {
	m := newMachine(t)
	target := m.StartAs(root, "sh", "-c", hold)
	m.UntilHeld(target)
	attach := func() *harness.Task {
		k := m.StartAs(root, "tattle", "attach", "--pid", strconv.Itoa(target.Process.Pid))
		m.Until("the attachment", func() bool { return strings.Contains(k.Err.String(), "recording run") })
		return k
	}
	k := attach()
	m.Must(k.Process.Signal(unix.SIGTERM))
	m.Expect(k.Result(), 0, "")
	if out := m.OK(root, "tattle", "view").Stdout; !strings.Contains(out, "the rest of ") {
		t.Errorf("got the view:\n%s\nwant it to name the gap", out)
	}
	if gap := m.WantEvent(m.LastOf(root), event.Cut, ""); gap.PID != target.Process.Pid {
		t.Errorf("got the gap %+v, want one for process %d", gap, target.Process.Pid)
	}

	k = attach()
	m.Release(root)
	target.Result()
	m.Expect(k.Result(), 0, "")
	m.WantNoEvent(m.LastOf(root), event.Cut, "")
}
