package keep

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// want ends the run, and compares its events, which it sorts by path.
func (x *fixture) want(lines ...string) {
	x.t.Helper()
	events := x.finish()
	slices.SortStableFunc(events, func(a, b *event.Raw) int { return strings.Compare(a.Target, b.Target) })
	if diff := cmp.Diff(lines, x.describe(events)); diff != "" {
		x.t.Errorf("events mismatch (-want +got):\n%s", diff)
	}
}

func (x *fixture) stat(name string) (st unix.Stat_t) {
	x.t.Helper()
	x.check(unix.Lstat(x.path(name), &st))
	return st
}

func TestEvents(t *testing.T) {
	for name, c := range map[string]struct {
		run  func(th *thread) error
		want []string
	}{
		"overwrite": {
			func(th *thread) error { return th.write("a", "new") },
			[]string{`before a file "old"`, `after a file "new"`},
		},
		"delete": {
			func(th *thread) error { return th.remove("a") },
			[]string{`before a file "old"`, "after a"},
		},
		"a change of mode reads nothing": {
			func(th *thread) error { return th.chmod("a", 0o600) },
			[]string{"before a file", "after a file"},
		},
		"replace": {
			func(th *thread) error { return th.rename("a", "d/b", 0) },
			[]string{`before a file "old"`, "after a", `before d/b file "below"`, `after d/b file "old" from a`},
		},
		"a moved directory reads nothing": {
			func(th *thread) error { return th.rename("d", "e", 0) },
			[]string{"before d directory", "after d", "before d/b file", "after d/b", "before e", "after e directory from d", "before e/b", "after e/b file from d/b"},
		},
		"a move into a temporary directory is a deletion": {
			func(th *thread) error { return errors.Join(th.rename("d", th.tmp+"/x", 0), th.remove(th.tmp+"/x/b")) },
			[]string{"before d directory", "after d", `before d/b file "below"`, "after d/b"},
		},
		"a move out of one is a creation": {
			func(th *thread) error {
				return errors.Join(th.write(th.tmp+"/x", "new"), th.rename(th.tmp+"/x", "n", 0))
			},
			[]string{"before n", `after n file "new"`},
		},
		"a write through a temporary hard link": {
			func(th *thread) error { return errors.Join(th.link("a", th.tmp+"/x"), th.write(th.tmp+"/x", "new")) },
			[]string{"before a file", "after a file", `before a file "old"`, `after a file "new"`},
		},
		"a write through a hard link in a cache": {
			func(th *thread) error {
				cache := th.home + "/.npm"
				return errors.Join(th.mkdir(cache), th.link("a", cache+"/x"), th.write(cache+"/x", "new"))
			},
			[]string{"before a file", "after a file", `before a file "old"`, `after a file "new"`},
		},
		"an installed package is only hashed": {
			func(th *thread) error {
				return errors.Join(th.mkdir("node_modules"), th.write("node_modules/x", "new"))
			},
			[]string{"before node_modules", "after node_modules directory", "before node_modules/x", "after node_modules/x file hashed"},
		},
		"calls that plainly do nothing": {
			func(th *thread) error {
				_, _, _, _ = th.remove("none"), th.mkdir("d"), th.rename("a", "d/b", unix.RENAME_NOREPLACE), th.put("a", "", os.O_EXCL)
				return nil
			},
			nil,
		},
		"a rename that succeeds and changes nothing": {
			func(th *thread) error { return th.rename("a", "a", 0) },
			[]string{"before a file", "after a file"},
		},
		"an open of a FIFO": {
			func(th *thread) error {
				err := th.mkfifo("p")
				f, openErr := th.open("p", os.O_RDWR)
				return errors.Join(err, openErr, f.Close())
			},
			[]string{"before p", "after p special", "before p special", "after p special"},
		},
		"a FIFO is never opened": {
			func(th *thread) error { return errors.Join(th.mkfifo("p"), th.remove("p")) },
			[]string{"before p", "after p special", "before p special", "after p"},
		},
		"two writers overlap": {
			func(th *thread) error {
				f, err := th.open("a", os.O_WRONLY|os.O_APPEND)
				return errors.Join(err, th.thread(2).write("a", "new"), f.Close())
			},
			[]string{`before a file "old"`, "before a overlap", `after a file "new"`},
		},
		"a write goes on under the file's new name": {
			func(th *thread) error {
				f, err := th.open("a", os.O_WRONLY|os.O_APPEND)
				err = errors.Join(err, th.thread(2).rename("a", "b", 0))
				_, _ = f.WriteString("er")
				return errors.Join(err, f.Close())
			},
			[]string{
				`before a file "old"`, `after a file "old"`, `before a file "old"`, "after a",
				"before b", `after b file "old" from a`, `before b file "old"`, `after b file "older"`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t).given("a", "old", "d/b", "below")
			x.check(c.run(x.start()))
			x.want(c.want...)
		})
	}
}

func TestSomeoneElsesChangeIsLeftOut(t *testing.T) {
	theirs := func(x *fixture, name string) { x.given(name, "their text") }
	t.Run("after a write", func(t *testing.T) {
		x := newFixture(t).given("a", "old")
		x.check(x.start().write("a", "new"))
		x.settle()
		theirs(x, "a")
		x.want(`before a file "old"`, `after a file "new"`)
	})
	// These come before the Keeper knows that the call has returned.
	for name, c := range map[string]struct {
		call Call
		make func(path, dest string) error
		want []string
	}{
		"during a deletion": {
			Call{Op: event.Delete}, func(path, _ string) error { return os.Remove(path) },
			[]string{`before a file "old"`, "after a"},
		},
		"during a rename": {
			Call{Op: event.Rename}, os.Rename,
			[]string{`before a file "old"`, "after a", "before b", `after b file "old" from a`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t).given("a", "old")
			c.call.Path, c.call.Dest = x.path("a"), x.path("b")
			x.check(x.start().hold(c.call, func() error {
				err := c.make(c.call.Path, c.call.Dest)
				theirs(x, "a")
				theirs(x, "b")
				return err
			}))
			x.want(c.want...)
		})
	}
}

// A lease cannot show when the run has closed a file that someone else has open too.
func TestAnotherWriterDoesNotProlongAWrite(t *testing.T) {
	x := newFixture(t).given("log", "old")
	theirs, err := os.OpenFile(x.path("log"), os.O_WRONLY|os.O_APPEND, 0)
	x.check(err)
	defer theirs.Close()
	x.check(x.start().put("log", " ours", os.O_APPEND))
	x.settle()
	_, err = theirs.WriteString(" theirs")
	x.check(err)
	x.want(`before log file "old"`, `after log file "old ours"`)
}

// Each case has a first call that is allowed, and is slow to run. It would change a path
// unrecorded if the second call did not wait for it.
func TestCallsWaitForEachOther(t *testing.T) {
	for name, c := range map[string]struct {
		first  Call
		make   func(path string) error
		second func(th *thread) error
	}{
		"a deletion that looked sure to fail": {
			Call{Op: event.Delete, Path: "none"}, func(path string) error { _ = os.Remove(path); return nil },
			func(th *thread) error { return th.rename("a", "none", 0) },
		},
		"an open through a link that is then deleted": {
			Call{Op: event.Write, Path: "link", Flags: unix.O_WRONLY | unix.O_CREAT}, func(path string) error { return writeFile(path, "new") },
			func(th *thread) error { return th.remove("link") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t).given("a", "old")
			x.outside(func() error { return os.Symlink(x.path("a"), x.path("link")) })
			first, second := x.readTree(), make(chan error)
			c.first.Path = x.path(c.first.Path)
			x.check(x.start().hold(c.first, func() error {
				go func() { second <- c.second(x.thread(2)) }()
				time.Sleep(20 * time.Millisecond)
				return c.make(c.first.Path)
			}))
			x.check(<-second)
			events := x.finish()
			if faults := x.checkExact(first, x.readTree(), events); faults != nil {
				t.Error(faults)
			}
		})
	}
}

func TestOtherNamesAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		run  func(th *thread) error
		want []string
	}{
		"write": {
			func(th *thread) error { return th.write("a", "new") },
			[]string{`before a file "old"`, `after a file "new"`, `before d/b file "old"`, `after d/b file "new"`},
		},
		"delete": {
			func(th *thread) error { return th.remove("a") },
			[]string{`before a file "old"`, "after a", "before d/b file", "after d/b file"},
		},
		"move into a temporary directory": {
			func(th *thread) error { return th.rename("d", th.tmp+"/x", 0) },
			[]string{"before a file", "after a file", "before d directory", "after d", `before d/b file "old"`, "after d/b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t).given("d/b", "old")
			x.outside(func() error { return os.Link(x.path("d/b"), x.path("a")) })
			x.check(c.run(x.start()))
			x.want(c.want...)
		})
	}
}

func TestDeletionIsKeptByAHardLink(t *testing.T) {
	x := newFixture(t).given("a", "old")
	inode := x.stat("a").Ino
	x.check(x.start().remove("a"))
	if kept := x.stat(x.store.Run("run").Dir() + "/" + x.finish()[0].Hash); kept.Ino != inode {
		t.Errorf("the content is in inode %d, want the deleted file's, %d", kept.Ino, inode)
	}
}

func TestReplacedFilesAndLockFilesLoseTheirLastLink(t *testing.T) {
	x := newFixture(t).given("config", "old", "config.new", "new", "lock", "")
	th := x.start()
	for name, remove := range map[string]func() error{
		"config": func() error { return th.rename("config.new", "config", 0) },
		"lock":   func() error { return th.remove("lock") },
	} {
		f, err := os.Open(x.path(name))
		x.check(err)
		var st unix.Stat_t
		if x.check(errors.Join(remove(), unix.Fstat(int(f.Fd()), &st), f.Close())); st.Nlink != 0 {
			t.Errorf("%s has %d links left, want none", name, st.Nlink)
		}
	}
}

func TestKernelFilesAreNeverRead(t *testing.T) {
	x := newFixture(t)
	x.options.Workspace = "/proc"
	x.start().k.Before(Call{Op: event.Write, Path: fmt.Sprintf("/proc/%d/maps", os.Getpid()), Flags: os.O_WRONLY})
	x.want()
}

func TestFailedCallsLeaveNoTrace(t *testing.T) {
	x := newFixture(t).given("d/a", "old", "d/hidden", "secret")
	long := time.Now().Add(-72 * time.Hour)
	x.check(errors.Join(os.Chtimes(x.path("d/a"), long, long), os.Chmod(x.path("d/hidden"), 0), os.Chmod(x.path("d"), 0o500)))
	was := x.stat("d/a")
	th := x.start()
	for _, name := range []string{"d/a", "d/hidden"} {
		if err := th.remove(name); !errors.Is(err, unix.EACCES) {
			t.Fatalf("remove(%s) = %v, want EACCES", name, err)
		}
	}
	x.settle()
	if is := x.stat("d/a"); is.Nlink != 1 || is.Atim != was.Atim || is.Mtim != was.Mtim || x.stat("d/hidden").Mode&0o7777 != 0 {
		t.Errorf("the file was %+v, and is %+v; the other has mode %o", was, is, x.stat("d/hidden").Mode)
	}
	x.given("d/a", "changed in place")
	x.want(`before d/a file "old"`, `after d/a file "old"`, `before d/hidden file "secret"`, `after d/hidden file "secret"`)
}

func TestPathLongerThanPathMax(t *testing.T) {
	x := newFixture(t)
	root, err := os.OpenRoot(x.work)
	x.check(err)
	defer root.Close()
	dir := strings.Repeat(strings.Repeat("n", 250)+"/", 20)
	x.outside(func() error {
		return errors.Join(root.MkdirAll(dir, 0o755), root.WriteFile(dir+"a", []byte("old"), 0o644))
	})
	x.check(x.start().hold(Call{Op: event.Delete, Path: x.path(dir + "a")}, func() error { return root.Remove(dir + "a") }))
	x.want("before "+dir+`a file "old"`, "after "+dir+"a")
}

func TestSwappedInLinkIsNotFollowed(t *testing.T) {
	x := newFixture(t).given("elsewhere/a", "secret")
	x.outside(func() error { return os.Symlink("elsewhere", x.path("d")) })
	x.start().k.Before(Call{Op: event.Delete, Path: x.path("d/a")})
	x.want()
}

func TestLimitGivesAReason(t *testing.T) {
	x := newFixture(t).given("a", "longer than the limit")
	x.options.Limits.MaxFileSize = 10
	x.check(x.start().remove("a"))
	x.want("before a file (it is larger than undo.max_file_size)", "after a")
}

func TestAppendsAreNotQuadratic(t *testing.T) {
	x := newFixture(t).given("log", "")
	first, th, line := x.readTree(), x.start(), strings.Repeat("x", 4<<10)
	for range 1000 {
		x.check(th.put("log", line, os.O_APPEND))
	}
	events := x.finish()
	if faults := x.checkExact(first, x.readTree(), events); faults != nil {
		t.Error(faults)
	}
	if kept, all := x.store.Run("run").Usage().Bytes, int64(1000*1000/2*len(line)); kept > all/10 {
		t.Errorf("kept %d bytes, of the %d that all versions have", kept, all)
	}
}

func TestDelayedWriteLeavesOutSomeoneElses(t *testing.T) {
	x := newFixture(t).given("log", "old")
	th := x.start()
	for range 2 * burstVersions {
		x.k.pace.charge(x.path("log"), 1<<30, time.Now())
	}
	x.check(th.write("log", "ours"))
	x.waitFor(func() bool { return x.k.steps[x.path("log")].closedAs != nil })
	x.given("log", "their text")
	x.check(th.write("log", "ours again"))
	x.want(`before log file "old"`, "after log file ("+reasonChangedAgain+")", `before log file "their text"`, `after log file "ours again"`)
}

func TestGuard(t *testing.T) {
	x := newFixture(t).given("a", "old")
	th, key := x.start(), x.options.Dir+"/key"
	for name, err := range map[string]error{
		"delete":           th.remove(key),
		"overwrite":        th.write(key, ""),
		"change the mode":  th.chmod(key, 0),
		"replace":          th.rename("a", key, 0),
		"move":             th.rename(x.options.Dir, "x", 0),
		"move an ancestor": th.rename(x.home+"/.local", "x", 0),
		"swap an ancestor": th.rename("a", x.home+"/.local", unix.RENAME_EXCHANGE),
	} {
		if !errors.Is(err, unix.EPERM) {
			t.Errorf("%s: %v, want EPERM", name, err)
		}
	}
	x.check(th.write(x.options.Dir+"/new", "harmless"))
	th.pid = os.Getpid()
	x.check(th.remove(x.options.Dir + "/new"))
	events := x.finish()
	if len(events) != 7 || slices.ContainsFunc(events, func(e *event.Raw) bool { return e.Detail != event.DetailGuarded }) {
		t.Errorf("want the 7 refusals, got %q", x.describe(events))
	}
}

func TestAgentsOwnStateIsSkipped(t *testing.T) {
	x := newFixture(t)
	x.given(x.home+"/.claude/history.jsonl", "old", x.home+"/.claude/settings.json", "{}")
	program, err := os.ReadFile("/bin/sh")
	x.check(errors.Join(err, os.WriteFile(x.tmp+"/claude", program, 0o755)))
	process := exec.Command(x.tmp+"/claude", "-c", "read line")
	input, err := process.StdinPipe()
	x.check(errors.Join(err, process.Start()))
	defer func() { input.Close(); _ = process.Wait() }()
	tool, agent := x.start(), &thread{x, process.Process.Pid, 2}
	x.check(agent.write(x.home+"/.claude/history.jsonl", "longer"))
	x.check(agent.write(x.home+"/.claude/settings.json", "{1}"))
	x.check(tool.remove(x.home + "/.claude/history.jsonl"))
	x.want(`before ~/.claude/history.jsonl file "longer"`, "after ~/.claude/history.jsonl",
		`before ~/.claude/settings.json file "{}"`, `after ~/.claude/settings.json file "{1}"`)
}

func TestInGit(t *testing.T) {
	x := newFixture(t).given("a", "committed", "untracked", "notes")
	for _, args := range []string{"init -q", "add a", "commit -qm first"} {
		git := exec.Command("git", append([]string{"-c", "safe.directory=*", "-c", "user.name=t", "-c", "user.email=t@t"}, strings.Fields(args)...)...)
		git.Dir, git.Env = x.work, []string{"HOME=" + x.home}
		x.check(git.Run())
	}
	time.Sleep(20 * time.Millisecond) // for the clock of file times to advance
	th := x.start()
	x.check(errors.Join(th.write("a", "edited"), th.write("a", "committed"), th.remove("untracked")))
	x.want(`before a file "committed" in git`, `after a file "edited"`, `before a file "edited"`, `after a file "committed" in git`,
		`before untracked file "notes"`, "after untracked")
}

func TestCallThatWasLetGoHasNoBefore(t *testing.T) {
	x := newFixture(t).given("a", "old")
	x.start().k.Before(Call{Op: event.Delete, Path: x.path("a"), Returned: func() bool { return true }})
	x.want("lost changes to files, which cannot be undone (" + gapReleased + ")")
	if links := x.stat("a").Nlink; links != 1 {
		t.Errorf("the file has %d links, want 1", links)
	}
}

func TestPanicIsAGap(t *testing.T) {
	x := newFixture(t).given("a", "old")
	th := x.start()
	if !x.k.Before(Call{Op: event.Write, Path: x.path("a"), Returned: func() bool { panic("oops") }}) {
		t.Error("the call was refused")
	}
	x.check(th.remove("a"))
	if err := th.remove(x.options.Dir + "/key"); !errors.Is(err, unix.EPERM) {
		t.Errorf("the guard gave %v, want EPERM", err)
	}
	if events := x.finish(); len(events) != 2 || events[1].Count != 2 || !strings.HasSuffix(events[1].Reason, "oops") {
		t.Errorf("want a refusal and a gap of 2, got %q", x.describe(events))
	}
}

func TestOutboxIsBounded(t *testing.T) {
	var o outbox
	for range maxQueued {
		o.add(new(event.Raw))
	}
	o.stalled = true // as after maxStall
	o.add(new(event.Raw))
	events := o.take().Events
	if gap := events[len(events)-1]; len(events) != maxQueued+1 || gap.Reason != gapStalled || gap.Count != 1 {
		t.Errorf("got %d events, of which the last is %+v", len(events), gap)
	}
}

func TestMoveOfMoreFilesThanTheOutboxHolds(t *testing.T) {
	x := newFixture(t).given("d/0", "")
	const files = maxQueued/2 + 100
	for i := range files - 1 {
		x.check(unix.Link(x.path("d/0"), x.path(fmt.Sprint("d/x", i))))
	}
	done := make(chan error)
	th := x.start()
	go func() { done <- th.rename("d", "e", 0) }()
	for moved := false; !moved; x.take(x.k.Take) {
		select {
		case err := <-done:
			x.check(err)
			moved = true
		case <-time.After(10 * time.Millisecond):
		}
	}
	if got, want := len(x.finish()), 4*(files+1); got != want {
		t.Errorf("got %d events, want %d", got, want)
	}
}
