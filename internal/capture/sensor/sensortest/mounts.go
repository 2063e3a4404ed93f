//go:build linux

package sensortest

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// These cases change what "/" means. A file is recorded under its path in the
// run's mount namespace. One that is not visible there is recorded under its path
// from the root of the process's own namespace.
var mountCases = map[string]testCase{
	"mounts":     {main: register("mounts", acrossMounts), ownNamespaces: true},
	"chroot":     {main: register("chroot", inChroot), ownNamespaces: true},
	"pivot-root": {main: register("pivot-root", inPivotedRoot), ownNamespaces: true},
}

func system(op event.Op, target, detail string) event.Raw {
	return event.Raw{Kind: event.System, Op: op, Target: target, Detail: detail}
}

// mount mounts a file system, after making sure that the mount cannot propagate to
// another namespace.
func (a *actor) mount(source, point, fs string, flags uintptr) {
	a.must(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	a.succeeded(unix.Mount(source, point, fs, flags, ""), system(event.Mount, a.path(point), ""))
}

func acrossMounts(a *actor) {
	a.mount("tmpfs", "dir/sub", "tmpfs", 0)
	a.open("to-sub/new", unix.O_WRONLY|unix.O_CREAT, a.created("dir/sub/new"))
	a.succeeded(unix.Mkdir("dir/sub/bound", 0o755), a.file(event.Mkdir, "dir/sub/bound"))
	a.mount("dir", "dir/sub/bound", "", unix.MS_BIND)
	a.open("dir/sub/bound/d", unix.O_RDONLY, typed(a.file(event.Read, "dir/d"), "dir/sub/bound/d"))
	a.failedWith(unix.Rename("a", "dir/sub/a"), unix.EXDEV, a.moved(event.Rename, "a", "dir/sub/a"))
	a.must(unix.Chdir("dir/sub/bound"))
	a.open("../../../b", unix.O_RDONLY, a.file(event.Read, "b"))
	a.succeeded(unix.Unlink("e"), a.file(event.Delete, "dir/e"))
	a.succeeded(unix.Unmount(a.path("dir/sub"), unix.MNT_DETACH), system(event.Mount, a.path("dir/sub"), "umount"))
}

func inChroot(a *actor) {
	a.succeeded(unix.Chroot("dir"), system(event.Mount, a.path("dir"), "chroot"))
	a.must(unix.Chdir("/sub"))
	a.open("/d", unix.O_RDONLY, typed(a.file(event.Read, "dir/d"), "/d"))
	a.open("../../../e", unix.O_RDONLY, a.file(event.Read, "dir/e"))
	a.failedWith(errorOf(unix.Open("/missing", unix.O_RDONLY, 0)), unix.ENOENT, a.file(event.Read, "dir/missing"))
	a.succeeded(unix.Rename("/d", "d"), a.moved(event.Rename, "dir/d", "dir/sub/d"))
}

func inPivotedRoot(a *actor) {
	// An initramfs cannot be pivoted away from, so another root goes on top first.
	a.mount("tmpfs", "dir", "tmpfs", 0)
	a.must(unix.Chdir("dir"))
	a.must(unix.Mount(".", "/", "", unix.MS_MOVE, ""))
	a.must(unix.Chroot("."))
	a.must(unix.Mkdir("/new", 0o755))
	a.must(unix.Mount("tmpfs", "/new", "tmpfs", 0, ""))
	a.must(unix.Mkdir("/new/old", 0o755))
	a.succeeded(unix.PivotRoot("/new", "/new/old"), system(event.Mount, "", "pivot_root"))
	a.must(unix.Chdir("/"))
	a.open("inner", unix.O_WRONLY|unix.O_CREAT, a.created("/inner"))
	a.succeeded(unix.Rename("/inner", "moved"), a.moved(event.Rename, "/inner", "/moved"))
	a.failedWith(errorOf(unix.Open("/missing", unix.O_RDONLY, 0)), unix.ENOENT, a.file(event.Read, "/missing"))
}

var inBubblewrap = register("bubblewrap", func(a *actor) {
	// The outer /proc stays mounted, so that the actor can find its outer pid.
	cmd := exec.Command("bwrap", append([]string{
		"--unshare-all", "--ro-bind", "/", "/", "--bind", a.dir, a.dir, "--bind", a.path("dir"), "/mnt", "--chdir", a.dir,
	}, insideBubblewrap.argv()...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	a.must(cmd.Run())
})

var insideBubblewrap = register("inside-bubblewrap", func(a *actor) {
	a.open("/mnt/d", unix.O_RDONLY, typed(a.file(event.Read, "dir/d"), "/mnt/d"))
	openSpellings(a)
	a.must(unix.Chdir(a.dir))
	openFailing(a)
	changeNames(a)
})
