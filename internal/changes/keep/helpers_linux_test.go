package keep

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/realpath"
)

func init() { runtime.LockOSThread() } // as asuser.Switch asks

// A fixture is a home directory with a workspace, a temporary directory and a Keeper. Its
// methods make real system calls, and hold each as a transport would. When the tests run as
// root, all of it belongs to another user, so that modes matter.
type fixture struct {
	t                     testing.TB
	user                  *User
	root, home, work, tmp string
	options               Options
	store                 *contents.Store
	k                     *Keeper

	transport sync.Mutex // held calls reach the Keeper one at a time
	mu        sync.Mutex
	events    []*event.Raw
	upTo      event.MonoTime
}

func newFixture(t testing.TB) *fixture {
	root, err := os.MkdirTemp("/tmp", "keep")
	if err != nil {
		t.Fatal(err)
	}
	x := &fixture{t: t, root: root, home: root + "/home", work: root + "/home/work", tmp: root + "/tmp"}
	t.Cleanup(func() {
		if x.k != nil {
			x.k.Finish()
		}
		_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, _ error) error {
			if e.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		x.check(os.RemoveAll(root))
	})
	if os.Geteuid() == 0 {
		x.user = &User{UID: 61001, GID: 61001}
		x.check(os.Chown(root, x.user.UID, x.user.GID))
	}
	dir := x.home + "/.local/state/tattle/undo"
	x.options = Options{RunID: "run", Dir: dir, Limits: contents.LimitsOf(config.Undo{}), Home: x.home, Workspace: x.work, Guarded: []string{dir}, User: x.user}
	x.options.Limits.MinFree = 1
	x.outside(func() (err error) {
		if err = os.MkdirAll(x.work, 0o755); err == nil {
			err = os.Mkdir(x.tmp, 0o755)
		}
		if err == nil {
			x.store, err = contents.Create(dir)
		}
		return err
	})
	return x
}

func (x *fixture) check(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x *fixture) asUser(f func() error) error {
	defer mustSwitch(x.user)()
	return f()
}

// outside does something that is not part of the run.
func (x *fixture) outside(f func() error) {
	x.t.Helper()
	x.check(x.asUser(f))
}

// given creates files in the workspace, from pairs of a name and a content.
func (x *fixture) given(pairs ...string) *fixture {
	x.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		x.outside(func() error { return os.MkdirAll(filepath.Dir(x.path(pair[0])), 0o755) })
		x.outside(func() error { return os.WriteFile(x.path(pair[0]), []byte(pair[1]), 0o644) })
	}
	return x
}

func (x *fixture) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(x.work, name)
}

// start starts the run, and returns one of its threads.
func (x *fixture) start() *thread {
	x.t.Helper()
	var err error
	x.k, err = New(x.options)
	x.check(err)
	return x.thread(1)
}

// take collects the Keeper's events, and checks its promise about their times.
func (x *fixture) take(next func() event.Batch) []*event.Raw {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := next()
	for _, e := range b.Events {
		if e.Time < x.upTo {
			x.t.Errorf("%s %s is older than an earlier batch's UpTo", e.Op, e.Target)
		}
	}
	x.events, x.upTo = append(x.events, b.Events...), b.UpTo
	return x.events
}

func (x *fixture) finish() []*event.Raw { return x.take(x.k.Finish) }

// settle waits until every step has ended by itself.
func (x *fixture) settle() {
	x.t.Helper()
	x.waitFor(func() bool { return len(x.k.steps) == 0 })
}

// waitFor waits for a condition on the Keeper's state.
func (x *fixture) waitFor(holds func() bool) {
	x.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		x.k.mu.Lock()
		ok := holds()
		x.k.mu.Unlock()
		if ok {
			return
		} else if time.Now().After(deadline) {
			x.t.Fatal("the Keeper did not get there")
		}
	}
}

// describe gives each event as a line, with the kept content in quotes.
func (x *fixture) describe(events []*event.Raw) (lines []string) {
	short := strings.NewReplacer(x.work+"/", "", x.home, "~", x.tmp, "$TMP").Replace
	for _, e := range events {
		words := []string{string(e.Op), short(e.Target), e.Detail, string(e.FileType), e.PointsTo, e.Error}
		if e.Kept {
			data, err := x.store.Run("run").Read(e.Hash, e.Size)
			x.check(err)
			words = append(words, fmt.Sprintf("%q", data))
		} else if e.Hash != "" {
			words = append(words, "hashed")
		}
		if e.MovedFrom != "" {
			words = append(words, "from", short(e.MovedFrom))
		}
		if e.InGit {
			words = append(words, "in git")
		}
		if e.Reason != "" && e.Kind != event.File {
			words = append(words, "("+e.Reason+")")
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " "))
	}
	return lines
}

// A thread makes held calls. Like seccomp's notification, it never says that one has returned
// unless it is asked.
type thread struct {
	*fixture
	pid, tid int
}

// thread returns a thread of a process that is not tattle, which the guard would exempt.
func (x *fixture) thread(tid int) *thread { return &thread{x, 1<<23 + tid, tid} }

// hold passes c to the Keeper, and then makes the call.
func (th *thread) hold(c Call, call func() error) error {
	var returned atomic.Bool
	defer returned.Store(true)
	th.transport.Lock()
	th.k.Prepare(th.tid)
	c.PID, c.TID, c.Returned = th.pid, th.tid, returned.Load
	c.Path = resolve(c.Path, c.Op == event.Chmod || c.Op == event.Write && c.Flags&unix.O_EXCL == 0)
	c.Dest = resolve(c.Dest, false)
	allow := th.k.Before(c)
	th.transport.Unlock()
	if !allow {
		return unix.EPERM
	}
	return th.asUser(call)
}

func resolve(path string, followLast bool) string {
	for range 40 {
		if path == "" || len(path) >= unix.PathMax {
			break
		}
		path = filepath.Join(realpath.Resolve(filepath.Dir(path)), filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil || !followLast {
			break
		}
		path = target // the tests' links are absolute
	}
	return path
}

func (th *thread) open(name string, flags int) (f *os.File, err error) {
	flags |= unix.O_NONBLOCK // it fails if the Keeper has a lease, and does not wait on a FIFO
	err = th.hold(Call{Op: event.Write, Path: th.path(name), Flags: flags}, func() error {
		f, err = os.OpenFile(th.path(name), flags, 0o644)
		return err
	})
	return f, err
}

func (th *thread) put(name, content string, flag int) error {
	f, err := th.open(name, os.O_WRONLY|os.O_CREATE|flag)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(content)
	return err
}

func (th *thread) write(name, content string) error { return th.put(name, content, os.O_TRUNC) }

func (th *thread) one(op event.Op, name string, call func(path string) error) error {
	return th.hold(Call{Op: op, Path: th.path(name)}, func() error { return call(th.path(name)) })
}

func (th *thread) remove(name string) error { return th.one(event.Delete, name, os.Remove) }

func (th *thread) mkdir(name string) error {
	return th.one(event.Mkdir, name, func(path string) error { return unix.Mkdir(path, 0o755) })
}

func (th *thread) chmod(name string, mode uint32) error {
	return th.one(event.Chmod, name, func(path string) error { return unix.Chmod(path, mode) })
}

func (th *thread) symlink(target, name string) error {
	return th.one(event.Symlink, name, func(path string) error { return unix.Symlink(target, path) })
}

func (th *thread) mkfifo(name string) error {
	c := Call{Op: event.Write, Path: th.path(name), Flags: unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL}
	return th.hold(c, func() error { return unix.Mkfifo(c.Path, 0o644) })
}

func (th *thread) rename(from, to string, flags int) error {
	c := Call{Op: event.Rename, Path: th.path(from), Dest: th.path(to), Flags: flags}
	return th.hold(c, func() error { return unix.Renameat2(unix.AT_FDCWD, c.Path, unix.AT_FDCWD, c.Dest, uint(flags)) })
}

func (th *thread) link(from, to string) error {
	c := Call{Op: event.Link, Path: th.path(from), Dest: th.path(to)}
	return th.hold(c, func() error { return unix.Link(c.Path, c.Dest) })
}

// linkNameless gives a name to a file that was opened with O_TMPFILE, and returns it open.
func (th *thread) linkNameless(name string) (f *os.File, err error) {
	if err := th.asUser(func() error { f, err = os.OpenFile(th.work, os.O_RDWR|unix.O_TMPFILE, 0o644); return err }); err != nil {
		return nil, err
	}
	err = th.hold(Call{Op: event.Link, Path: th.work + "/#1", Dest: th.path(name)}, func() error {
		return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.Fd()), unix.AT_FDCWD, th.path(name), unix.AT_SYMLINK_FOLLOW)
	})
	if err != nil {
		f.Close()
	}
	return f, err
}

// A tree is the true state of each path below a directory. Every regular file has a hash.
type tree map[string]event.FileState

// readTree reads the workspace. It opens up modes as it goes, and then puts them back.
func (x *fixture) readTree() tree {
	states := tree{}
	var walk func(path string)
	walk = func(path string) {
		var st unix.Statx_t
		x.check(unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, StatxMask, &st))
		s := StateOf(&st)
		if s.FileType == event.RegularFile || s.FileType == event.Directory {
			x.check(unix.Chmod(path, 0o700))
			defer func() { x.check(unix.Chmod(path, uint32(st.Mode&0o7777))) }()
		}
		switch s.FileType {
		case event.SymbolicLink:
			s.PointsTo, _ = os.Readlink(path)
		case event.RegularFile:
			data, err := os.ReadFile(path)
			x.check(err)
			s.Hash, _, _ = x.store.Hash(strings.NewReader(string(data)))
		case event.Directory:
			entries, err := os.ReadDir(path)
			x.check(err)
			for _, e := range entries {
				walk(path + "/" + e.Name())
			}
		}
		states[path] = s
	}
	walk(x.work)
	return states
}

// checkExact replays events from the first tree. Each must follow from the one before, they
// must lead to the last tree, and every content that is gone must have been kept.
func (x *fixture) checkExact(first, last tree, events []*event.Raw) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	differ := func(a, b event.FileState) bool { return !a.Same(&b) || a.Inode != b.Inode }
	model, open, available := maps.Clone(first), map[string]bool{}, map[string]bool{}
	for i, e := range events {
		if e.Kept {
			_, err := x.store.Run("run").Read(e.Hash, e.Size)
			if available[e.Hash] = err == nil; err != nil {
				fault("event %d: %v", i, err)
			}
		}
		switch {
		case e.Kind != event.Change:
			fault("event %d: %s", i, e.Reason)
		case open[e.Target] != (e.Op == event.After || e.Detail == event.DetailOverlap):
			fault("event %d: %s %q is out of order", i, e.Op, e.Target)
		case e.Op == event.After:
			model[e.Target] = e.FileState
		case e.Detail == "" && differ(model[e.Target], e.FileState):
			fault("event %d: %q was %+v, and is now %+v", i, e.Target, model[e.Target], e.FileState)
		}
		open[e.Target] = e.Op == event.Before
	}
	for path, s := range last {
		available[s.Hash] = true
		if _, ok := model[path]; !ok {
			fault("%q is not in the record", path)
		}
	}
	for path, s := range model {
		if open[path] || differ(s, last[path]) {
			fault("%q ends as %+v, but the record has %+v (open: %t)", path, last[path], s, open[path])
		}
	}
	for path, s := range first {
		if !available[s.Hash] {
			fault("the content of %q is lost", path)
		}
	}
	names := map[string]int{}
	for _, s := range last {
		names[s.Inode]++
	}
	_ = filepath.WalkDir(x.tmp, func(path string, _ fs.DirEntry, _ error) error {
		var st unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, StatxMask, &st) == nil {
			names[inodeOf(&st)]++
		}
		return nil
	})
	for path, s := range last {
		if s.Links > names[s.Inode] && os.Geteuid() == 0 { // only root is sure to see every name
			fault("%q has %d links, and %d names", path, s.Links, names[s.Inode])
		}
	}
	return faults
}
