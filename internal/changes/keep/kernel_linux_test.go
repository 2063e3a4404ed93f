//go:build kernel

package keep

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/contents"
	"tattle/internal/event"
)

func TestUserGetsNothingOfRoots(t *testing.T) {
	x := newFixture(t)
	x.check(errors.Join(
		os.WriteFile(x.path("secret"), []byte("root's"), 0o640),
		os.Mkdir(x.path("private"), 0o750),
		os.WriteFile(x.path("private/a"), []byte("root's"), 0o644),
	))
	private, err := os.Open(x.path("private"))
	x.check(err)
	defer private.Close()
	x.outside(func() error { return os.Symlink(fmt.Sprint("/proc/self/fd/", private.Fd()), x.path("magic")) })
	x.start()
	for _, name := range []string{"secret", "private/a", "magic/a"} {
		x.k.Before(Call{Op: event.Delete, Path: x.path(name)})
	}
	const refused = " secret file (it could not be read: permission denied)"
	x.want("before"+refused, "after"+refused)
	if owner := x.stat(x.store.Run("run").Dir() + "/usage.json").Uid; int(owner) != x.user.UID {
		t.Errorf("the store's files belong to %d, want %d", owner, x.user.UID)
	}
}

func TestRootRemovesNothingThroughAUsersStore(t *testing.T) {
	x := newFixture(t).given("precious/a", "")
	runs := x.options.Dir + "/runs"
	x.outside(func() error { return errors.Join(os.Remove(runs), os.Symlink(x.work, runs)) })
	x.check(x.store.Expire(x.options.Limits, time.Now().AddDate(1, 0, 0)))
	if err := x.store.Run("precious").Remove(); err == nil {
		t.Error("Remove() succeeded, want it refused")
	}
	x.stat("precious/a")
}

// inMountNamespace runs the test again in a process with its own mounts, and reports whether
// this is that process.
func inMountNamespace(t *testing.T) bool {
	const marker = "KEEP_TEST_UNSHARED"
	if os.Getenv(marker) != "" {
		return true
	}
	again := exec.Command("/proc/self/exe", "-test.run", "^"+t.Name()+"$")
	again.Env, again.SysProcAttr = append(os.Environ(), marker+"=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func (x *fixture) mount(kind, name, options string) {
	x.outside(func() error { return os.MkdirAll(x.path(name), 0o755) })
	x.check(unix.Mount(kind, x.path(name), kind, 0, options))
	x.t.Cleanup(func() { x.check(unix.Unmount(x.path(name), unix.MNT_DETACH)) })
}

func TestHungFileSystem(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	x := newFixture(t).given("a", "old")
	th := x.start()
	x.check(th.write("a", "new")) // so that the mounts have been read
	// Nothing reads this device, so every request waits until it is closed.
	device, err := unix.Open("/dev/fuse", unix.O_RDWR, 0)
	x.check(err)
	defer unix.Close(device)
	x.mount("fuse", "hung", fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,allow_other", device, x.user.UID, x.user.GID))
	for range 20 {
		x.k.Before(Call{Op: event.Delete, Path: x.path("hung/a")})
	}
	x.check(th.remove("a"))
	x.want(`before a file "old"`, `after a file "new"`, `before a file "new"`, "after a",
		"lost changes to files, which cannot be undone (a file system did not answer)")
}

func TestAnotherFileSystem(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	x := newFixture(t)
	x.mount("tmpfs", "m", "")
	th := x.given("m/a", "old").start()
	if err := th.rename("m/a", x.tmp+"/a", 0); !errors.Is(err, unix.EXDEV) {
		t.Fatalf("rename() = %v, want EXDEV", err)
	}
	x.check(th.remove("m/a"))
	x.want(`before m/a file "old"`, "after m/a")
}

func TestTheRunIsLeftSomeInodes(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	x := newFixture(t)
	x.mount("tmpfs", "m", "nr_inodes=200")
	x.options.Dir = x.path("m/undo")
	x.outside(func() (err error) { x.store, err = contents.Create(x.options.Dir); return err })
	var st unix.Statfs_t
	for i := 0; unix.Statfs(x.path("m"), &st) == nil && st.Ffree > 8; i++ {
		x.given(fmt.Sprint("m/", i), "")
	}
	x.check(x.given("a", "old").start().remove("a"))
	x.want("before a file hashed (the disk has less free space than undo.min_free)", "after a")
}

func TestOverlay(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	x := newFixture(t).given("lower/mode", "a", "lower/mapped", "b", "lower/moved", "c", "upper/.x", "", "work/.x", "")
	x.mount("overlay", "m", strings.ReplaceAll("lowerdir=@/lower,upperdir=@/upper,workdir=@/work", "@", x.work))
	th := x.start()
	x.check(errors.Join(th.chmod("m/mode", 0o600), th.rename("m/moved", "m/to", 0)))

	th.pid = os.Getpid()
	f, err := th.open("m/mapped", os.O_RDWR)
	x.check(err)
	data, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	x.check(errors.Join(err, f.Close(), th.chmod("m/mapped", 0o600)))
	data[0] = 'B'
	x.check(unix.Munmap(data))
	x.settle()
	x.want(`before m/mapped file "b"`, "before m/mapped overlap", `after m/mapped file "B"`, `before m/mode file "a"`, `after m/mode file "a"`,
		`before m/moved file "c"`, "after m/moved", "before m/to", `after m/to file "c" from m/moved`)
}
