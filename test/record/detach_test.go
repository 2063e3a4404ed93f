//go:build kernel

package record

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

func TestAnAttachmentThatEndsBeforeItsTargetIsAGap(t *testing.T) {
	m := newMachine(t)
	target := m.start(root, "sh", "-c", hold)
	m.untilHeld(target)
	attach := func() *task {
		k := m.start(root, "tattle", "attach", "--pid", strconv.Itoa(target.Process.Pid))
		m.until("the attachment", func() bool { return strings.Contains(k.stderr.String(), "recording run") })
		return k
	}
	k := attach()
	m.must(k.Process.Signal(unix.SIGTERM))
	m.expect(k.wait(), 0, "")
	if out := m.ok(root, "tattle", "view").Stdout; !strings.Contains(out, "the rest of ") {
		t.Errorf("got the view:\n%s\nwant it to name the gap", out)
	}
	if gap := m.wantEvent(m.last(root), event.Cut, ""); gap.PID != target.Process.Pid {
		t.Errorf("got the gap %+v, want one for process %d", gap, target.Process.Pid)
	}

	k = attach()
	m.release(root)
	target.wait()
	m.expect(k.wait(), 0, "")
	m.wantNoEvent(m.last(root), event.Cut, "")
}
