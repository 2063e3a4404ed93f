//go:build linux

package undo

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/event"
)

// childVariable makes the test binary apply a request, and die at its KillAt.
const childVariable = "UNDO_TEST_REQUEST"

func TestMain(m *testing.M) {
	// Root is denied nothing, so it would test none of the modes. It starts again without that right.
	if may, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_DAC_OVERRIDE, 0, 0, 0); may == 1 && os.Geteuid() == 0 {
		runtime.LockOSThread()
		if unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_DAC_OVERRIDE, 0, 0, 0) == nil && unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_DAC_READ_SEARCH, 0, 0, 0) == nil {
			panic(syscall.Exec("/proc/self/exe", os.Args, os.Environ()))
		}
	}
	if file := os.Getenv(childVariable); file != "" {
		var r request
		text, _ := os.ReadFile(file)
		if err := json.Unmarshal(text, &r); err != nil {
			panic(err)
		}
		if _, err := r.apply(); err != nil {
			panic(err)
		}
		return
	}
	m.Run()
}

// A request is one use of undo or redo.
type request struct {
	netchange.Selection
	Redo, Force, DryRun bool
	KillAt              int64 // the number of the change before which the process kills itself
	Store, Run          string
	Events              []recorded
	meanwhile           func() // called between planning and applying
	midway              func() // called before each change
	limits              config.Undo
}

type recorded struct {
	Event event.Event
	Call  int
}

func (r request) apply() (*Report, error) {
	tracker := netchange.New()
	for _, e := range r.Events {
		tracker.Add(&event.Attributed{Event: &e.Event, Attribution: event.Attribution{Cause: event.ByCall, Call: fmt.Sprint(e.Call), Turn: e.Call}})
	}
	store, err := contents.Open(r.Store)
	if err != nil {
		return nil, err
	}
	log, err := Open(store.Run(r.Run), contents.LimitsOf(r.limits), r.DryRun)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var changes atomic.Int64
	log.tree.beforeChange = func() {
		if r.midway != nil {
			r.midway()
		}
		if changes.Add(1) == r.KillAt {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
	plan, err := log.Unfinished()
	if plan != nil {
		if err = plan.Apply(); plan.IsRedo() && r.Redo {
			return plan.Report(), err
		}
	}
	if err != nil {
		return nil, err
	}
	if r.Redo {
		plan, err = log.Redo(&r.Events[0].Event)
	} else {
		plan, err = log.Undo(&r.Events[0].Event, tracker, r.Selection, r.Force)
	}
	if err != nil {
		return nil, err
	}
	if r.meanwhile != nil {
		r.meanwhile()
	}
	if !r.DryRun {
		err = plan.Apply()
	}
	return plan.Report(), err
}

// A world is a workspace, and a run whose calls are shell scripts. It records a call by
// comparing the workspace before and after. Like the keeper, it reads no file that keeps its
// content, and knows nothing of a name that contains "unseen".
type world struct {
	t      testing.TB
	dir    string
	kept   *contents.Run
	events []recorded
	calls  int
}

func newWorld(t testing.TB, setup string) *world {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", root).Run() })
	w := &world{t: t, dir: filepath.Join(root, "home", "work")}
	must(t, os.MkdirAll(w.dir, 0o755))
	store, err := contents.Create(filepath.Join(root, "store"))
	must(t, err)
	w.kept = store.Run("run")
	w.events = []recorded{{Event: event.Event{Kind: event.Run, Op: event.Start, Home: filepath.Dir(w.dir), Workspace: w.dir, Undo: event.UndoOn}}}
	w.sh(setup)
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sh runs a script in the workspace, as the user, and returns its output.
func (w *world) sh(script string) string {
	w.t.Helper()
	if script == "" {
		return ""
	}
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = w.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(w.dir), "GIT_CONFIG_NOSYSTEM=1", "GIT_TEMPLATE_DIR=", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false", "GIT_CONFIG_KEY_1=core.fsync", "GIT_CONFIG_VALUE_1=none"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

type snapshotFile struct {
	state
	data []byte
}

// snapshot reads every path below the workspace, whatever its mode.
func (w *world) snapshot() map[string]snapshotFile {
	w.t.Helper()
	files, t := map[string]snapshotFile{}, &tree{uid: os.Geteuid(), gid: os.Getegid()}
	var walk func(name string)
	walk = func(name string) {
		s, err := t.stateAt(unix.AT_FDCWD, name)
		must(w.t, err)
		f := snapshotFile{state: s}
		if need := ownerAccess(&s) & 0o500; (isDir(&s) || isFile(&s)) && permOf(&s)&need != need {
			must(w.t, syscall.Chmod(name, permOf(&s)|need))
			defer func() { must(w.t, syscall.Chmod(name, permOf(&s))) }()
		}
		if isFile(&s) {
			f.data, err = os.ReadFile(name)
		} else if isDir(&s) {
			var entries []fs.DirEntry
			entries, err = os.ReadDir(name)
			for _, entry := range entries {
				walk(filepath.Join(name, entry.Name()))
			}
		}
		must(w.t, err)
		files[event.Escape(name)] = f
	}
	walk(w.dir)
	return files
}

// call runs a script as the run's next tool call, whose id and turn are its number.
func (w *world) call(script string) {
	w.t.Helper()
	w.calls++
	before, began := w.snapshot(), w.now()
	w.sh(script)
	after := w.snapshot()
	writer, err := w.kept.NewWriter(contents.LimitsOf(config.Undo{MinFree: 1}))
	must(w.t, err)
	defer writer.Close()
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(name string) bool {
		a, b := before[name], after[name]
		if strings.Contains(name, "/objects/") {
			a.MTime = b.MTime // git touches them, which is not a held call
		}
		return strings.Contains(name[len(w.dir):], "unseen") || a.state == b.state && string(a.data) == string(b.data)
	})
	for i, side := range []map[string]snapshotFile{before, after} {
		other := map[string]snapshotFile{}
		for _, name := range paths {
			f := []map[string]snapshotFile{after, before}[i][name]
			other[f.Inode] = f
		}
		for _, name := range paths {
			f := side[name]
			if isFile(&f.state) && (other[f.Inode].MTime != f.MTime || f.Links > 1) {
				f.Hash, err = writer.Put(f.data, name)
				f.Kept = true
				must(w.t, err)
			}
			e := event.Event{Seq: int64(len(w.events) + 1), Time: began, Kind: event.Change, Op: []event.Op{event.Before, event.After}[i], Target: name, FileState: f.state}
			w.events = append(w.events, recorded{e, w.calls})
		}
	}
}

// now returns a time that is later than that of every file so far, and earlier than that of
// every later one.
func (w *world) now() event.Time {
	clock := filepath.Join(w.kept.Store().Dir(), "clock")
	var times []int64
	for len(times) < 3 {
		must(w.t, os.WriteFile(clock, []byte("."), 0o600))
		info, err := os.Stat(clock)
		must(w.t, err)
		times = slices.Compact(append(times, info.ModTime().UnixNano()))
	}
	return event.Time(times[1])
}

func (w *world) complete(r request) request {
	r.Store, r.Run, r.Events, r.Paths = w.kept.Store().Dir(), w.kept.ID, w.events, slices.Clone(r.Paths)
	r.limits.MinFree = 1 << 60 // an undo works below the floor of free disk
	for i, name := range r.Paths {
		r.Paths[i] = filepath.Join(w.dir, name)
	}
	return r
}

// do applies a request, and returns the paths that it leaves with their reasons.
func (w *world) do(r request) (left []string) {
	w.t.Helper()
	report, err := w.complete(r).apply()
	must(w.t, err)
	for _, l := range report.Left {
		left = append(left, strings.ReplaceAll(l.Path+": "+l.Reason, w.dir+"/", ""))
	}
	return left
}

// doAll applies a request that must leave nothing.
func (w *world) doAll(r request) {
	w.t.Helper()
	if left := w.do(r); left != nil {
		w.t.Errorf("got these paths left: %q, want none", left)
	}
}

// kill applies a request in a process that dies before its nth change, if it has that many.
func (w *world) kill(r request, n int64) (died bool) {
	w.t.Helper()
	r.KillAt = n
	text, err := json.Marshal(w.complete(r))
	must(w.t, err)
	file := filepath.Join(w.kept.Store().Dir(), "request")
	must(w.t, os.WriteFile(file, text, 0o600))
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = []string{childVariable + "=" + file}
	out, err := cmd.CombinedOutput()
	if died = err != nil && err.Error() == "signal: killed"; !died && err != nil {
		w.t.Fatalf("%v\n%s", err, out)
	}
	return died
}

// killOnceLogged applies a request in a process that dies as soon as its plan is logged.
func (w *world) killOnceLogged(r request) {
	w.t.Helper()
	for n := int64(1); !w.isLogged(); n++ {
		if !w.kill(r, n) {
			w.t.Fatal("it ended without a log")
		}
	}
}

func (w *world) isLogged() bool {
	_, err := os.Stat(filepath.Join(w.kept.Dir(), pendingFile))
	return err == nil
}

// tree describes every byte, mode and link in the workspace.
func (w *world) tree() []string {
	w.t.Helper()
	files, firstName := w.snapshot(), map[string]string{}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, rel := files[name], strings.TrimPrefix(name, w.dir)
		if firstName[f.Inode] == "" {
			firstName[f.Inode] = rel
		}
		lines = append(lines, fmt.Sprintf("%s %s %s %q %s, first named %s", rel, f.FileType, f.Perm, f.data, f.PointsTo, firstName[f.Inode]))
	}
	return lines
}

func (w *world) wantTree(when string, want []string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.tree()); diff != "" {
		w.t.Fatalf("the tree %s mismatch (-want +got):\n%s", when, diff)
	}
}
