//go:build linux

package ptrace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/changes/contents"
	"tattle/internal/changes/keep"
	"tattle/internal/config"
	"tattle/internal/event"
)

// startKeeping runs a script in a new workspace, which has the files "notes" and "guarded/file".
func startKeeping(t *testing.T, script string) (r *sensortest.Recording, workspace string, kept *contents.Run) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	workspace = dir + "/workspace"
	must(t, os.MkdirAll(workspace+"/guarded", 0o755))
	must(t, os.WriteFile(workspace+"/notes", []byte("first\n"), 0o644))
	must(t, os.WriteFile(workspace+"/guarded/file", nil, 0o644))
	store, err := contents.Create(dir + "/undo")
	must(t, err)
	o := &keep.Options{
		RunID: "run", Dir: dir + "/undo", Limits: contents.LimitsOf(config.Undo{}),
		Home: dir + "/home", Workspace: workspace, Guarded: []string{workspace + "/guarded"},
	}
	o.Limits.MinFree = 1
	return sensortest.Start(t, sensorWith(Options{Keep: o}), workspace, "/bin/sh", "-ec", script), workspace, store.Run(o.RunID)
}

func TestContentIsKeptBeforeTheCallRuns(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a truncating open":       `echo second >notes`,
		"a deletion":              `rm notes`,
		"a rename onto it":        `echo second >new; mv new notes`,
		"through /dev/stdout":     `exec 1<notes; : >/dev/stdout`,
		"through /proc/self":      `exec 5<notes; : >/proc/self/fd/5`,
		"through a bind mount":    `mkdir inner; bwrap --dev-bind / / --bind . "$PWD/inner" sh -c ': >inner/notes'`,
		"in a sandbox's new root": `bwrap --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 --ro-bind /bin /bin --bind . /w /bin/rm /w/notes`,
		// A process with a socket outside the socket range stops twice at each entry.
		"in a process that stops at every call": `bash -c 'exec 5<>/dev/udp/127.0.0.1/9; : >notes'`,
		"while another open blocks":             `mkfifo pipe; echo done >pipe & until grep -qs '^State:.S' /proc/$!/status; do :; done; : >notes; cat pipe; wait`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, workspace, kept := startKeeping(t, script)
			events, _ := waitAndTake(t, r)
			i := slices.IndexFunc(events, func(e *event.Raw) bool { return e.Op == event.Before && e.Target == workspace+"/notes" })
			if i < 0 {
				t.Fatal("got no before event of notes, want one")
			}
			if got, err := kept.Read(events[i].Hash, events[i].Size); string(got) != "first\n" {
				t.Errorf("kept content: got %q, %v, want %q", got, err, "first\n")
			}
		})
	}
}

func TestARefusedCallFailsAndIsReportedOnce(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"at the filter's stop":                  `: >guarded/file`,
		"in a process that stops at every call": `exec 5<>/dev/udp/127.0.0.1/9; : >guarded/file`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, workspace, _ := startKeeping(t, `LC_ALL=C bash -c '`+script+`' 2>&1 | grep 'Operation not permitted'`)
			events, _ := waitAndTake(t, r)
			events = slices.DeleteFunc(events, func(e *event.Raw) bool { return e.Target != workspace+"/guarded/file" })
			if len(events) != 1 || events[0].Error != "EPERM" {
				t.Errorf("got %+v, want one event with the error EPERM", events)
			}
		})
	}
}
