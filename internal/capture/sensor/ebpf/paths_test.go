//go:build linux && kernel

package ebpf

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// rebinder mounts home/.ssh under another name, in a root of its own, and exits
// before the sensor could read its mounts.
var rebinder = registerHelper("rebind", func([]string) {
	runtime.LockOSThread()
	check(unix.Unshare(unix.CLONE_NEWNS))
	check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))

	detached := must(unix.OpenTree(unix.AT_FDCWD, "home/.ssh", unix.OPEN_TREE_CLONE))
	must(unix.Openat(detached, "id", unix.O_RDONLY, 0))

	check(unix.Mount("tmpfs", "root", "tmpfs", 0, ""))
	check(unix.Mkdir("root/x", 0o755))
	check(unix.Mount("home/.ssh", "root/x", "", unix.MS_BIND, ""))
	check(unix.Chdir("root"))
	check(unix.PivotRoot(".", "."))
	check(unix.Unmount(".", unix.MNT_DETACH))

	touch("/x/id")
	touch("/x/missing")
	check(unix.Rename("/x/id", "x/taken"))
	check(unix.Unlink("/x/taken"))
})

func TestPathsAreThoseOfTheRunsMountNamespace(t *testing.T) {
	dir := scratch(t, "home/.ssh/id", "root/keep")
	expect(t, summarize(dir+"/home", recordHelper(t, dir, rebinder)),
		"read .ssh/id", "read .ssh/id", "read .ssh/missing ENOENT", "rename .ssh/id .ssh/taken", "delete .ssh/taken")
}

var throughLinks = registerHelper("through-links", func([]string) {
	check(unix.Unlink("near/a"))
	check(unix.Rename("far/b", "near/../c"))
	check(unix.Chmod("to-key", 0o600))
	check(unix.Lchown("owned", -1, -1))
	touch("far/missing")
	touch("loop/missing")
	_ = unix.Unlink("") // an empty name must not be recorded as the working directory
})

func TestInferredPathsGoThroughLinks(t *testing.T) {
	dir := scratch(t, "home/.ssh/a", "home/.ssh/b", "home/.ssh/key",
		"near -> home/.ssh", "far -> $DIR/near", "to-key -> far/key", "owned -> far/key", "loop -> loop")
	events := recordHelper(t, dir, throughLinks)
	expect(t, summarize(dir, events),
		"delete home/.ssh/a", "rename home/.ssh/b home/c", "chmod home/.ssh/key", "chown owned",
		"read home/.ssh/missing ENOENT", "read loop/missing ELOOP")
	for _, e := range events {
		if e.Target == dir {
			t.Errorf("got %+v, want no event on the working directory", e)
		}
	}
}

var asNobody = registerHelper("as-nobody", func([]string) {
	check(syscall.Setuid(65534))
	touch("private/link")
})

func TestLinksInClosedDirectoriesAreNotRead(t *testing.T) {
	dir := scratch(t, "private/link -> ../secret-name")
	for above := dir; strings.Count(above, "/") > strings.Count(os.TempDir(), "/"); above = above[:strings.LastIndexByte(above, '/')] {
		check(os.Chmod(above, 0o755))
	}
	check(os.Chmod(dir+"/private", 0o700))
	expect(t, summarize(dir, recordHelper(t, dir, asNobody)), "read private/link EACCES")
}

var writeDeepPath = registerHelper("deep-path", func([]string) {
	for range 30 {
		name := strings.Repeat("d", 200)
		check(unix.Mkdir(name, 0o755))
		check(unix.Chdir(name))
	}
	check(os.WriteFile("leaf", nil, 0o644))
})

func TestPathPastTheLimitKeepsItsEnd(t *testing.T) {
	for _, e := range recordHelper(t, scratch(t), writeDeepPath) {
		if e.Op == event.Write && (!e.Cut || !strings.HasPrefix(e.Target, "…/d") || !strings.HasSuffix(e.Target, "d/leaf")) {
			t.Errorf("got %+v, want a cut path from …/d to d/leaf", e)
		} else if e.Op == event.Write {
			return
		}
	}
	t.Error("got no write event, want one")
}

func TestFailedOpenKeepsItsWholeName(t *testing.T) {
	name := "/dev/null/" + strings.Repeat("x//../", 660)
	if !slices.ContainsFunc(recordHelper(t, "/", toucher, name), func(e *event.Raw) bool {
		return e.Error == "ENOTDIR" && e.Typed == name && !e.Cut
	}) {
		t.Error("got no ENOTDIR event with the whole name as Typed, want one")
	}
}
