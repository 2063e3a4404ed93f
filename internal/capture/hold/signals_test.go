//go:build linux && kernel

package hold

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"tattle/internal/changes/keep"
	"tattle/internal/event"
)

// runUnderSignals runs testdata/signals.c, and returns how many of its calls failed with EINTR.
// Each process's hold lasts for several of the timer's intervals, so the other's is interrupted
// while it waits to be received.
func runUnderSignals(t *testing.T, f *fixture, flags ...string) (interrupted int) {
	const rounds = 20
	dir := scratch(t)
	if out, err := exec.Command("gcc", append(flags, "-o", dir+"/signals", "testdata/signals.c")...).CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	f.keeper = &callLog{before: func(keep.Call) bool { time.Sleep(time.Millisecond); return true }}
	out, events := f.run(t, dir, dir+"/signals", fmt.Sprint(rounds), "300")
	var child, parent int
	_, err := fmt.Sscan(out, &child, &parent)
	must(t, err)

	renames := 0
	for _, e := range events {
		if e.Kind == event.File && strings.HasPrefix(e.Target, dir) && e.Error != "" {
			t.Errorf("got a %s of %s with %s, want no event for an interrupted hold", e.Op, e.Target, e.Error)
		} else if e.Op == event.Rename {
			renames++
		}
	}
	if renames != 2*rounds {
		t.Errorf("got %d renames, want %d", renames, 2*rounds)
	}
	return child + parent
}

func TestASignalDoesNotFailAHeldCall(t *testing.T) {
	builds := map[string][]string{"native": nil}
	if runtime.GOARCH == "amd64" {
		builds["32-bit"] = []string{"-m32"}
	}
	for name, flags := range builds {
		t.Run(name, func(t *testing.T) {
			var f fixture
			if failed, gaps := runUnderSignals(t, &f, flags...), f.counted(""); failed != 0 || gaps != 0 {
				t.Errorf("got %d calls that failed with EINTR and %d gaps, want none", failed, gaps)
			}
		})
	}
}
