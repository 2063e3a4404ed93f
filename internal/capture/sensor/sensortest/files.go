//go:build linux

package sensortest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

var fileCases = map[string]testCase{
	"open":           {main: register("open", openModes)},
	"open-spellings": {main: register("open-spellings", openSpellings)},
	"open-failing":   {main: register("open-failing", openFailing)},
	"open-by-handle": {main: register("open-by-handle", openByHandle)},
	"long-paths":     {main: register("long-paths", longPaths)},
	"odd-names":      {main: register("odd-names", oddNames)},
	"names":          {main: register("names", changeNames)},
	"attributes":     {main: register("attributes", changeAttributes)},
	"legacy-calls":   {main: register("legacy-calls", legacyCalls)},
	"locks":          {main: register("locks", takeLocks)},
}

func typed(e event.Raw, spelling string) event.Raw {
	e.Typed = spelling
	return e
}

func mode(e event.Raw, mode string) event.Raw {
	e.Mode = mode
	return e
}

func openModes(a *actor) {
	a.open("a", unix.O_RDONLY, a.file(event.Read, "a"))
	a.open("a", unix.O_RDONLY, a.file(event.Read, "a")) // a sensor does not deduplicate
	a.open("a", unix.O_WRONLY|unix.O_APPEND, a.file(event.Write, "a"))
	a.open("b", unix.O_RDWR, a.file(event.Read, "b"), a.file(event.Write, "b"))
	a.open("b", unix.O_WRONLY|unix.O_CREAT, a.file(event.Write, "b"))
	a.open("c", unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, a.truncated("c"))
	a.open("c", unix.O_RDONLY|unix.O_TRUNC, a.file(event.Read, "c"), a.truncated("c"))
	a.open("new", unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, a.created("new"))
	a.open("only", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, a.created("only"))
	a.open("dir", unix.O_RDONLY|unix.O_DIRECTORY, a.file(event.List, "dir"))
	a.open("dir/sub", unix.O_RDONLY, a.file(event.List, "dir/sub"))
	a.open("dir/d", unix.O_PATH)
	a.succeeded(errorOf(unix.Openat2(unix.AT_FDCWD, "dir/e", &unix.OpenHow{Flags: unix.O_WRONLY})), a.file(event.Write, "dir/e"))
	a.succeeded(errorOf(unix.Openat2(unix.AT_FDCWD, "dir/e", &unix.OpenHow{Flags: unix.O_PATH})))
	done := make(chan error)
	go func() { done <- errorOf(unix.Open("dir/e", unix.O_RDONLY, 0)) }() // on another thread
	a.succeeded(<-done, a.file(event.Read, "dir/e"))
}

func openSpellings(a *actor) {
	dir, d := a.open("dir", unix.O_PATH), a.open("dir/d", unix.O_PATH)
	for spelling, name := range map[string]string{
		"./dir//d":                              "dir/d",
		"dir/sub/../../b":                       "b",
		"to-a":                                  "a",
		"to-d":                                  "dir/d",
		"to-sub/../e":                           "dir/e",
		"/proc/self/cwd/c":                      "c",
		"/proc/self/root" + a.path("c"):         "c",
		"/proc/self/fd/" + strconv.Itoa(d):      "dir/d",
		fmt.Sprintf("/proc/self/fd/%d/e", dir):  "dir/e",
		"../../../../../../../.." + a.path("b"): "b",
	} {
		a.open(spelling, unix.O_RDONLY, typed(a.file(event.Read, name), spelling))
	}
	a.open(a.path("a"), unix.O_RDONLY, a.file(event.Read, "a"))
	a.succeeded(errorOf(unix.Openat(dir, "e", unix.O_RDONLY, 0)), typed(a.file(event.Read, "dir/e"), "e"))
	a.succeeded(errorOf(unix.Openat2(dir, "/d", &unix.OpenHow{Resolve: unix.RESOLVE_IN_ROOT})), a.file(event.Read, "dir/d"))
	a.must(unix.Chdir("to-sub"))
	a.open("../d", unix.O_RDONLY, a.file(event.Read, "dir/d"))
}

func openFailing(a *actor) {
	fail := func(dir int, spelling string, flags int, errno unix.Errno, e event.Raw) {
		e.Inferred = true
		a.failedWith(errorOf(unix.Openat(dir, spelling, flags, 0o644)), errno, e)
	}
	fail(unix.AT_FDCWD, "missing", unix.O_RDONLY, unix.ENOENT, typed(a.file(event.Read, "missing"), "missing"))
	fail(unix.AT_FDCWD, a.path("no/such"), unix.O_WRONLY|unix.O_CREAT, unix.ENOENT, a.file(event.Write, "no/such"))
	fail(a.open("dir", unix.O_PATH), "../gone", unix.O_RDONLY, unix.ENOENT, a.file(event.Read, "gone"))
	fail(unix.AT_FDCWD, "a", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, unix.EEXIST, a.file(event.Write, "a"))
	fail(unix.AT_FDCWD, "dir", unix.O_WRONLY, unix.EISDIR, a.file(event.Write, "dir"))
	fail(unix.AT_FDCWD, "to-a", unix.O_RDONLY|unix.O_NOFOLLOW, unix.ELOOP, a.file(event.Read, "to-a"))
}

func openByHandle(a *actor) {
	mount := a.open("b", unix.O_RDONLY, a.file(event.Read, "b"))
	// A file system without handles rejects the empty one, and an unprivileged
	// user may open none. The attempt is still an event.
	handle, _, err := unix.NameToHandleAt(unix.AT_FDCWD, "a", 0)
	if err != nil {
		handle = unix.NewFileHandle(0, nil)
	}
	e := a.file(event.Read, "a")
	if _, err = unix.OpenByHandleAt(mount, handle, unix.O_RDONLY); err != nil {
		e.Target = ""
	}
	a.attempted(err, e)
}

func longPaths(a *actor) {
	deep, step := a.dir, strings.Repeat("d", 200)
	for len(deep)+len(step)+3 < sensor.MaxPath {
		deep += "/" + step
		a.succeeded(unix.Mkdir(deep, 0o755), a.file(event.Mkdir, deep))
	}
	longest := deep + "/" + strings.Repeat("f", sensor.MaxPath-2-len(deep))
	a.open(longest, unix.O_WRONLY|unix.O_CREAT, a.created(longest))
	a.succeeded(unix.Unlink(longest), a.file(event.Delete, longest))

	// With a relative name, a path can be longer than PATH_MAX.
	a.must(unix.Chdir(deep))
	name := strings.Repeat("g", 255)
	a.open(name, unix.O_WRONLY|unix.O_CREAT)
	a.sendExpectation(expectation{
		Event: a.created(deep + "/" + name),
		Or:    []event.Raw{{Kind: event.File, Op: event.Write, Created: true, Cut: true}},
	})
}

func oddNames(a *actor) {
	for _, name := range []string{"\xff\xfe", "caf\xe9\n\x1b[2J", "\uFFFDff", "x (deleted)", " "} {
		a.open(name, unix.O_WRONLY|unix.O_CREAT, a.created(name))
		a.succeeded(unix.Rename(name, name+"\x80"), a.moved(event.Rename, name, name+"\x80"))
	}
}

func changeNames(a *actor) {
	dir := a.open("dir", unix.O_PATH)
	a.succeeded(unix.Mkdir("made/", 0o755), a.file(event.Mkdir, "made"))
	a.succeeded(unix.Mkdirat(dir, "made", 0o755), a.file(event.Mkdir, "dir/made"))
	a.failedWith(unix.Mkdir("dir", 0o755), unix.EEXIST, a.file(event.Mkdir, "dir"))
	a.succeeded(unix.Mknod("node", unix.S_IFREG|0o644, 0), a.created("node"))

	a.succeeded(unix.Link("a", "hard"), a.moved(event.Link, "a", "hard"))
	a.succeeded(unix.Linkat(dir, "d", unix.AT_FDCWD, "hard-d", 0), a.moved(event.Link, "dir/d", "hard-d"))
	a.succeeded(unix.Symlink("/no/such/key", "soft"), a.moved(event.Symlink, "/no/such/key", "soft"))
	a.succeeded(unix.Symlinkat("../b", dir, "soft"), a.moved(event.Symlink, "b", "dir/soft"))

	renamed := a.moved(event.Rename, "b", "dir/b")
	renamed.Inferred = true
	a.succeeded(unix.Rename("b", "dir/b"), renamed)
	a.succeeded(unix.Renameat2(dir, "b", dir, "sub/b", unix.RENAME_NOREPLACE), a.moved(event.Rename, "dir/b", "dir/sub/b"))
	a.failedWith(unix.Rename("missing", "c"), unix.ENOENT, a.moved(event.Rename, "missing", "c"))
	// An exchange replaces the content under both names.
	a.succeeded(unix.Renameat2(unix.AT_FDCWD, "c", dir, "d", unix.RENAME_EXCHANGE),
		a.moved(event.Rename, "c", "dir/d"), a.moved(event.Rename, "dir/d", "c"))
	// This is how Claude Code writes a file.
	through := fmt.Sprintf("/proc/self/fd/%d/", dir)
	a.open(through+"e.tmp", unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, a.created("dir/e.tmp"))
	a.succeeded(unix.Rename(through+"e.tmp", through+"e"), a.moved(event.Rename, "dir/e.tmp", "dir/e"))

	a.succeeded(unix.Unlink("to-a"), a.file(event.Delete, "to-a")) // the link, not what it points to
	a.succeeded(unix.Unlinkat(dir, "e", 0), a.file(event.Delete, "dir/e"))
	a.succeeded(unix.Rmdir("made"), a.file(event.Delete, "made"))
	a.failedWith(unix.Rmdir("dir"), unix.ENOTEMPTY, a.file(event.Delete, "dir"))
	a.failedWith(unix.Unlink("missing"), unix.ENOENT, a.file(event.Delete, "missing"))
}

func changeAttributes(a *actor) {
	dir, b := a.open("dir", unix.O_PATH), a.open("b", unix.O_WRONLY, a.file(event.Write, "b"))
	a.succeeded(unix.Chmod("a", 0o600), mode(a.file(event.Chmod, "a"), "0600"))
	a.succeeded(unix.Fchmod(b, 0o4755), mode(a.file(event.Chmod, "b"), "4755"))
	a.succeeded(unix.Fchmodat(dir, "d", 0o444, 0), mode(a.file(event.Chmod, "dir/d"), "0444"))
	a.failedWith(unix.Chmod("missing", 0o600), unix.ENOENT, a.file(event.Chmod, "missing"))

	uid, gid := os.Getuid(), os.Getgid()
	a.succeeded(unix.Chown("a", uid, gid), mode(a.file(event.Chown, "a"), fmt.Sprintf("%d:%d", uid, gid)))
	a.succeeded(unix.Fchown(b, -1, gid), mode(a.file(event.Chown, "b"), fmt.Sprintf("-1:%d", gid)))
	a.succeeded(unix.Lchown("to-a", uid, gid), a.file(event.Chown, "to-a"))
	a.succeeded(unix.Fchownat(dir, "", uid, gid, unix.AT_EMPTY_PATH), a.file(event.Chown, "dir"))

	// Not every file system takes these attributes, so each call may fail.
	xattr := func(err error, name, how string) {
		want := mode(a.file(event.Xattr, name), how)
		want.Detail = "user.note"
		if errno, failed := errors.AsType[unix.Errno](err); failed {
			a.failedWith(err, errno, want)
		} else {
			a.succeeded(err, want)
		}
	}
	xattr(unix.Setxattr("a", "user.note", []byte("x"), 0), "a", event.XattrSet)
	xattr(unix.Removexattr("a", "user.note"), "a", event.XattrRemove)
	xattr(unix.Fsetxattr(b, "user.note", []byte("x"), 0), "b", event.XattrSet)
	xattr(unix.Fremovexattr(b, "user.note"), "b", event.XattrRemove)
	xattr(unix.Lsetxattr("to-a", "user.note", []byte("x"), 0), "to-a", event.XattrSet)
	xattr(unix.Lremovexattr("to-a", "user.note"), "to-a", event.XattrRemove)
	file, name := uintptr(cString("d")), uintptr(cString("user.note"))
	xattr(errorOf(call(unix.SYS_SETXATTRAT, uintptr(dir), file, 0, name)), "dir/d", event.XattrSet)
	xattr(errorOf(call(unix.SYS_REMOVEXATTRAT, uintptr(dir), file, 0, name)), "dir/d", event.XattrRemove)

	a.succeeded(unix.Truncate("c", 0), a.truncated("c"))
	a.succeeded(unix.Ftruncate(b, 1), a.truncated("b"))
}

func takeLocks(a *actor) {
	lock := func(name, how string) event.Raw { return mode(a.file(event.Lock, name), how) }
	open := func(name string) int {
		return a.open(name, unix.O_RDWR, a.file(event.Read, name), a.file(event.Write, name))
	}
	fa, fb, fc := open("a"), uintptr(open("b")), uintptr(open("c"))
	a.succeeded(unix.Flock(fa, unix.LOCK_SH), lock("a", event.LockShared))
	a.succeeded(unix.Flock(fa, unix.LOCK_EX), lock("a", event.LockExclusive))
	a.failedWith(unix.Flock(open("a"), unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN, lock("a", event.LockExclusive))
	a.succeeded(unix.FcntlFlock(fb, unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}), lock("b", event.LockExclusive))
	a.succeeded(unix.FcntlFlock(fc, unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}), lock("c", event.LockShared))
	a.succeeded(unix.FcntlFlock(fc, unix.F_GETLK, &unix.Flock_t{Type: unix.F_RDLCK}))

	cmd := waitForLocks.command()
	cmd.Stdout = nil
	reports, err := cmd.StdoutPipe()
	a.must(err)
	a.must(cmd.Start())
	a.waitUntilBlocked(cmd.Process.Pid, "FLOCK")
	a.succeeded(unix.Flock(fa, unix.LOCK_UN), lock("a", event.LockRelease))
	a.waitUntilBlocked(cmd.Process.Pid, "POSIX")
	a.succeeded(unix.FcntlFlock(fb, unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}), lock("b", event.LockRelease))
	a.must(errorOf(io.Copy(os.Stdout, reports)))
	a.must(cmd.Wait())
}

// lockHeld is the least time for which waitForLocks is kept waiting.
const lockHeld = 50 * time.Millisecond

// waitUntilBlocked returns lockHeld after /proc/locks shows that pid is blocked.
func (a *actor) waitUntilBlocked(pid int, class string) {
	for blocked := false; !blocked; time.Sleep(lockHeld) {
		locks, err := os.ReadFile("/proc/locks")
		a.must(err)
		for line := range strings.Lines(string(locks)) {
			f := strings.Fields(line)
			blocked = blocked || len(f) > 5 && f[1] == "->" && f[2] == class && f[5] == strconv.Itoa(pid)
		}
	}
}

var waitForLocks = register("wait-for-locks", func(a *actor) {
	waited := func(name string) event.Raw {
		e := mode(a.file(event.Lock, name), event.LockShared)
		e.Waited = int64(lockHeld)
		return e
	}
	fa, fb := a.open("a", unix.O_RDONLY, a.file(event.Read, "a")), a.open("b", unix.O_RDONLY, a.file(event.Read, "b"))
	a.succeeded(unix.Flock(fa, unix.LOCK_SH), waited("a"))
	a.succeeded(unix.FcntlFlock(uintptr(fb), unix.F_SETLKW, &unix.Flock_t{Type: unix.F_RDLCK}), waited("b"))
})
