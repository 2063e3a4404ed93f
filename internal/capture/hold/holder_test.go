//go:build linux && kernel

package hold

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/reexec"
)

func withHolds(t *testing.T, pid int) (event.Source, []execgate.Step) {
	return (&fixture{keeper: new(callLog)}).start(t, pid)
}

func TestSensorSuite(t *testing.T) { sensortest.Run(t, withHolds) }

func TestSensorInBubblewrap(t *testing.T) { sensortest.RunBubblewrap(t, withHolds) }

func describe(dir string, calls []keep.Call) (lines []string) {
	for _, c := range calls {
		lines = append(lines, strings.TrimSpace(strings.ReplaceAll(fmt.Sprint(c.Op, " ", c.Path, " ", c.Dest), dir+"/", "")))
	}
	return lines
}

func TestTheKeeperSeesEachFileBeforeItChanges(t *testing.T) {
	dir := scratch(t)
	must(t, os.WriteFile(dir+"/a", []byte("old"), 0o644))
	var first []byte
	read := sync.OnceFunc(func() { first, _ = os.ReadFile(dir + "/a") })
	k := &callLog{before: func(c keep.Call) bool {
		if read(); c.Returned() {
			t.Errorf("got a %s that has returned while it is held", c.Op)
		}
		return true
	}}
	f := fixture{keeper: k}
	f.run(t, dir, "/bin/sh", "-ec", "echo new >a; cat a; mkdir d; ln -s d s; chmod 600 a; ln a s/b; mv a d/c; rm s/b")
	want := []string{"write a", "mkdir d", "symlink s", "chmod a", "link a d/b", "rename a d/c", "delete d/b"}
	if diff := cmp.Diff(want, describe(dir, k.under(dir))); diff != "" || string(first) != "old" {
		t.Errorf("got the content %q, want \"old\"; calls mismatch (-want +got):\n%s", first, diff)
	}
	if i := slices.IndexFunc(k.under(dir), func(c keep.Call) bool { return !c.Returned() }); i >= 0 {
		t.Errorf("got a %s that has not returned after the command's exit", k.under(dir)[i].Op)
	}
	if f.holder.InUse() {
		t.Error("got a filter in use after the command's exit")
	}
}

func TestACallThatWaitsHasNotReturned(t *testing.T) {
	dir, k := scratch(t), new(callLog)
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	r := sensortest.Start(t, (&fixture{keeper: k}).start, dir, "/bin/sh", "-c", ": >fifo & read _; : >other; wait")
	until(t, "the FIFO's open", func() bool { return len(k.under(dir)) == 1 })
	r.Stdin.Close()
	until(t, "the other open", func() bool { return len(k.under(dir)) == 2 && k.under(dir)[1].Returned() })
	if k.under(dir)[0].Returned() {
		t.Error("got an open of a FIFO that has returned without a reader")
	}
	_, err := os.ReadFile(dir + "/fifo")
	must(t, err)
	until(t, "the FIFO's open to return", k.under(dir)[0].Returned)
}

var onThread = reexec.Register("test-on-thread", func([]string) error {
	runtime.LockOSThread()
	done := make(chan error)
	for range 2 { // at most one of them gets the first thread
		go func() {
			runtime.LockOSThread()
			done <- os.WriteFile("file", nil, 0o600)
			select {}
		}()
		if err := <-done; err != nil {
			return err
		}
	}
	return nil
})

func self(t *testing.T, h reexec.Helper, args ...string) []string {
	program, err := os.Executable()
	must(t, err)
	return append([]string{program}, h.Args(args...)...)
}

func TestAThreadsCallNamesItsProcess(t *testing.T) {
	dir, k := scratch(t), new(callLog)
	r := sensortest.Start(t, (&fixture{keeper: k}).start, dir, self(t, onThread)...)
	finish(t, r)
	calls := k.under(dir)
	if len(calls) != 2 || calls[0].PID != r.PID || calls[1].PID != r.PID || calls[0].TID == calls[1].TID {
		t.Errorf("got %+v, want calls by two threads of process %d", calls, r.PID)
	}
}

func TestARefusedCallFailsAndIsRecorded(t *testing.T) {
	dir := scratch(t)
	must(t, os.WriteFile(dir+"/guarded", nil, 0o644))
	f := fixture{keeper: &callLog{before: func(c keep.Call) bool { return c.Op != event.Delete }}}
	_, events := f.run(t, dir, "/bin/sh", "-c", "! rm guarded 2>/dev/null && test -e guarded")
	if !slices.ContainsFunc(events, func(e *event.Raw) bool { return e.Op == event.Delete && e.Error == "EPERM" }) {
		t.Error("got no deletion that failed with EPERM, want one")
	}
}

func TestAStuckKeeperDoesNotStopTheRun(t *testing.T) {
	dir, stuck, letGo := scratch(t), make(chan struct{}), make(chan bool, 1)
	k := &callLog{before: func(c keep.Call) bool {
		if c.Path == dir+"/hung" {
			<-stuck
			letGo <- c.Returned()
		}
		return true
	}}
	f := fixture{keeper: k, maxStall: 100 * time.Millisecond}
	r := sensortest.Start(t, f.start, dir, "/bin/sh", "-ec", ": >hung; mkdir a; rmdir a; echo; while ! test -e done; do : >again; sleep 0.01; done")
	_, err := io.ReadFull(r.Stdout, make([]byte, 1))
	must(t, err)
	close(stuck)
	if len(k.under(dir)) > 0 && k.under(dir)[0].Path == dir+"/hung" && !<-letGo { // under load, the standby may have been first
		t.Error("got a call that the standby let go, and that has not returned")
	}
	until(t, "the recorder to hold calls again", func() bool { return slices.Contains(describe(dir, k.under(dir)), "write again") })
	must(t, os.WriteFile(dir+"/done", nil, 0o644))
	finish(t, r)
	if got := f.counted("stopped or stalled"); got < 3 {
		t.Errorf("got gaps for %d calls, want at least 3", got)
	}
}

// A stuckKeeper never finishes.
type stuckKeeper struct{ callLog }

func (*stuckKeeper) Finish() event.Batch { select {} }

func TestAStuckKeeperDoesNotKeepTheRecorderFromEnding(t *testing.T) {
	f := fixture{keeper: new(stuckKeeper), maxStall: 20 * time.Millisecond}
	f.run(t, "/", "/bin/sh", "-c", ":")
	if got := f.counted("stalled while it read"); got != 1 {
		t.Errorf("got %d gaps for the keeper, want 1", got)
	}
}

func TestFreezingARunDoesNotDisturbItsHolds(t *testing.T) {
	dir := scratch(t)
	f := new(fixture)
	// The run is frozen while one call is received and others wait to be.
	f.keeper = &callLog{before: func(keep.Call) bool {
		if err := f.group.Freeze(true); err != nil {
			t.Error(err)
		}
		time.AfterFunc(200*time.Microsecond, func() { _ = f.group.Freeze(false) }) // the test would hang
		return true
	}}
	_, events := f.run(t, dir, "/bin/sh", "-c", "for p in a b c; do (for i in $(seq 50); do : >$p$i; done) & done; wait")
	writes := slices.DeleteFunc(events, func(e *event.Raw) bool { return e.Op != event.Write || !strings.HasPrefix(e.Target, dir) })
	if files, _ := os.ReadDir(dir); len(files) != 150 || len(writes) != 150 || f.counted("") != 0 {
		t.Errorf("got %d files, %d writes and the gaps %v, want 150 of each and no gap", len(files), len(writes), f.gaps)
	}
}

func TestPathsAreLookedUpWithTheUsersRights(t *testing.T) {
	dir, k := scratch(t), new(callLog)
	must(t, os.Mkdir(dir+"/private", 0o700))
	must(t, os.Symlink(dir+"/secret", dir+"/private/link"))
	must(t, os.MkdirAll(dir+"/notes/sub", 0o755))
	// The command is root's, like one under sudo, so the user cannot read its memory or descriptors.
	f := fixture{keeper: k, user: &keep.User{UID: 61001, GID: 61001}}
	f.run(t, dir, "/bin/sh", "-ec", ": >private/link; : >/proc/$$/cwd/through-proc; rm -r notes")
	want := []string{"write private/link", "delete notes/sub", "delete notes"}
	if diff := cmp.Diff(want, describe(dir, k.under(dir))); diff != "" || f.counted("") != 0 {
		t.Errorf("got the gaps %v, want none; calls mismatch (-want +got):\n%s", f.gaps, diff)
	}
}
