//go:build kernel

package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

func TestADiskThatStaysFullIsSealedFromTheReserve(t *testing.T) {
	for _, c := range []struct {
		name, command string
		events        int
		noFallocate   bool
		wantLoss      bool
	}{
		{name: "backlog that fits the reserve", events: 100},
		{name: "backlog", events: 5000, wantLoss: true},
		{name: "past the backlog", events: 100_000, wantLoss: true},
		{name: "long command", command: strings.Repeat("x", 100<<10), events: 5000, wantLoss: true},
		{name: "no fallocate", events: 5000, noFallocate: true, wantLoss: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk := t.TempDir()
			runtime.LockOSThread() // the thread ends with the test, and its mount namespace with it
			check(t, unix.Unshare(unix.CLONE_NEWNS))
			check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
			check(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=512k"))
			defer func() { check(t, unix.Unmount(disk, unix.MNT_DETACH)) }()

			w := begin(t, OpenStore(disk), event.Event{Target: c.command})
			if w.file.noFallocate = c.noFallocate; c.noFallocate {
				w.file.trim()
				check(t, os.WriteFile(filepath.Join(w.run.Dir, reserveFile), make([]byte, w.file.reserve), 0o600))
			}
			for i := range c.events {
				if i%1000 == 10 {
					_ = w.Flush()                                                                  // fails from the second time on
					_ = os.WriteFile(fmt.Sprint(disk, "/filler", i), make([]byte, 512<<10), 0o600) // takes all that is free
				}
				_ = w.Append(event.AssertRedacted(read(i)))
			}
			check(t, w.Append(event.AssertRedacted(&event.Event{Kind: event.Run, Op: event.End, Target: c.command, Exit: new(7)})))
			check(t, w.Seal())

			count := map[event.Kind]int{}
			for _, e := range collect(t, w.run) {
				count[e.Kind] += int(e.Weight())
			}
			if v := w.run.Verify(""); !v.OK || *w.run.End().Exit != 7 || count[event.File]+count[event.Gap] != c.events || count[event.Gap] > 0 != c.wantLoss {
				t.Errorf("got %+v and counts %v, want OK, exit 7, a loss = %v, and %d events in all", v, count, c.wantLoss, c.events)
			}
		})
	}
}
