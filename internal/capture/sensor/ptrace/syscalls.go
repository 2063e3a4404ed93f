//go:build linux

package ptrace

import (
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// args are a system call's arguments.
type args [6]uint64

// integer reads an argument that is an int in C.
func integer(arg uint64) int { return int(int32(arg)) }

// A handler is run as a thread goes into a call. If it returns a finish, the
// thread stops again on the way out. A stepped thread comes to the handler
// whatever the filter says.
type handler func(t *thread, a args) finish

// A finish is given the call's result.
type finish func(result int64)

// A call is a system call of interest.
type call struct {
	name   string
	filter code // the call passes if this does not return
	enter  handler
}

// calls has the frequent ones first, since the filter tries them in order.
var calls = slices.Concat(transferCalls, descriptorCalls, fileCalls, socketCalls, processCalls, refusedCalls)

// minServerRead is the smallest read of standard input that stops. MCP servers
// ask for a buffer at a time, and a shell's read for single bytes.
const minServerRead = 256

var (
	ifWatched        = ifInWindow(0)
	ifWatchedOrInput = first(ifWatched, ifEqual(0, 0, stop))
)

var transferCalls = []call{
	{"read", first(ifWatched, ifEqual(0, 0, ifAtLeast(2, minServerRead, stop))), receives(flat, noFlags)},
	{"write", ifWatched, writes(flat)},
	{"readv", ifWatchedOrInput, receives(scattered, noFlags)},
	{"writev", ifWatched, writes(scattered)},
	{"preadv2", ifWatchedOrInput, receives(scattered, noFlags)},
	{"pwritev2", ifWatched, writes(scattered)},
	{"recv", ifWatchedOrInput, receives(flat, 3)},
	{"send", ifWatched, writes(flat)},
	{"recvfrom", ifWatchedOrInput, receives(receivedFrom, 3)},
	{"sendto", first(ifWatched, ifAtLeast(5, 1, stop)), sends(sentTo)},
	{"recvmsg", ifWatchedOrInput, receives(oneHeader, 2)},
	{"sendmsg", stop, sends(oneHeader)}, // its address is in memory, out of the filter's sight
	{"recvmmsg", ifWatched, receives(manyHeaders, 3)},
	{"recvmmsg_time64", ifWatched, receives(manyHeaders, 3)},
	{"sendmmsg", stop, sends(manyHeaders)},
	{"sendfile", ifWatched, writes(spliced)},
	{"sendfile64", ifWatched, writes(spliced)},
	{"splice", first(ifWatched, ifInWindow(2)), splice},
}

var ifLockOrCopy = first(
	ifBetween(1, unix.F_SETLK, unix.F_SETLKW, stop),
	ifBetween(1, setLock64, setLockWait64, stop),
	ifBetween(1, unix.F_OFD_SETLK, unix.F_OFD_SETLKW, stop),
	ifEqual(1, unix.F_DUPFD, ifWatched),
	ifEqual(1, unix.F_DUPFD_CLOEXEC, ifWatched),
)

var descriptorCalls = []call{
	{"close", ifWatched, closeOne},
	{"close_range", ifAtLeast(1, windowFirst, stop), closeRange},
	{"fcntl", ifLockOrCopy, fcntl},
	{"fcntl64", ifLockOrCopy, fcntl},
	{"dup", ifWatched, dup},
	{"dup2", first(ifWatched, ifInWindow(1)), dup},
	{"dup3", first(ifWatched, ifInWindow(1)), dup},
}

func unlessPathOnly(flagsAt uint32) code { return first(ifAnyBit(flagsAt, unix.O_PATH, pass), stop) }

func follows(flags uint64) bool { return flags&unix.AT_SYMLINK_NOFOLLOW == 0 }

func truncate(t *thread, a args) finish  { return t.write(t.named(a[0], true), false) }
func ftruncate(t *thread, a args) finish { return t.write(held(a[0]), false) }
func remove(t *thread, a args) finish    { return t.change(event.Delete, t.named(a[0], false), "") }
func chown(t *thread, a args) finish     { return t.chown(t.named(a[0], true), a[1], a[2]) }
func lchown(t *thread, a args) finish    { return t.chown(t.named(a[0], false), a[1], a[2]) }
func fchown(t *thread, a args) finish    { return t.chown(held(a[0]), a[1], a[2]) }

// shortIDs serves a call whose 32-bit form has 16-bit ids, from one argument on.
func shortIDs(from int, enter handler) handler {
	return func(t *thread, a args) finish {
		for i := from; t.narrow && i < len(a); i++ {
			if a[i] &= 0xffff; a[i] == 0xffff {
				a[i] = ^uint64(0)
			}
		}
		return enter(t, a)
	}
}

var fileCalls = []call{
	{"openat", unlessPathOnly(2), func(t *thread, a args) finish { return t.open(t.at(a[0], a[1], true), a[2]) }},
	{"open", unlessPathOnly(1), func(t *thread, a args) finish { return t.open(t.named(a[0], true), a[1]) }},
	{"openat2", stop, openat2},
	{"open_by_handle_at", unlessPathOnly(2), func(t *thread, a args) finish { return t.open(name{}, a[2]) }},
	{"creat", stop, func(t *thread, a args) finish {
		return t.open(t.named(a[0], true), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC)
	}},
	{"mknod", stop, func(t *thread, a args) finish { return t.write(t.named(a[0], false), true) }},
	{"mknodat", stop, func(t *thread, a args) finish { return t.write(t.at(a[0], a[1], false), true) }},
	{"truncate", stop, truncate},
	{"truncate64", stop, truncate},
	{"ftruncate", stop, ftruncate},
	{"ftruncate64", stop, ftruncate},
	{"unlink", stop, remove},
	{"rmdir", stop, remove},
	{"unlinkat", stop, func(t *thread, a args) finish { return t.change(event.Delete, t.at(a[0], a[1], false), "") }},
	{"mkdir", stop, func(t *thread, a args) finish { return t.change(event.Mkdir, t.named(a[0], false), "") }},
	{"mkdirat", stop, func(t *thread, a args) finish { return t.change(event.Mkdir, t.at(a[0], a[1], false), "") }},
	{"rename", stop, func(t *thread, a args) finish {
		return t.move(event.Rename, t.named(a[0], false), t.named(a[1], false))
	}},
	{"renameat", stop, func(t *thread, a args) finish { return renameat2(t, args{a[0], a[1], a[2], a[3]}) }},
	{"renameat2", stop, renameat2},
	{"link", stop, func(t *thread, a args) finish { return t.move(event.Link, t.named(a[0], false), t.named(a[1], false)) }},
	{"linkat", stop, func(t *thread, a args) finish {
		return t.move(event.Link, t.at(a[0], a[1], a[4]&unix.AT_SYMLINK_FOLLOW != 0), t.at(a[2], a[3], false))
	}},
	{"symlink", stop, func(t *thread, a args) finish { return t.symlink(a[0], t.named(a[1], false)) }},
	{"symlinkat", stop, func(t *thread, a args) finish { return t.symlink(a[0], t.at(a[1], a[2], false)) }},
	{"chmod", stop, func(t *thread, a args) finish { return t.chmod(t.named(a[0], true), a[1]) }},
	{"fchmod", stop, func(t *thread, a args) finish { return t.chmod(held(a[0]), a[1]) }},
	{"fchmodat", stop, func(t *thread, a args) finish { return t.chmod(t.at(a[0], a[1], true), a[2]) }},
	{"fchmodat2", stop, func(t *thread, a args) finish { return t.chmod(t.at(a[0], a[1], follows(a[3])), a[2]) }},
	{"chown", stop, shortIDs(1, chown)},
	{"lchown", stop, shortIDs(1, lchown)},
	{"fchown", stop, shortIDs(1, fchown)},
	{"chown32", stop, chown},
	{"lchown32", stop, lchown},
	{"fchown32", stop, fchown},
	{"fchownat", stop, func(t *thread, a args) finish { return t.chown(t.at(a[0], a[1], follows(a[4])), a[2], a[3]) }},
	{"flock", stop, flock},
}

var socketCalls = []call{
	{"socket", first(ifEqual(0, unix.AF_UNIX, stop), ifEqual(0, unix.AF_INET, stop), ifEqual(0, unix.AF_INET6, stop)), socket},
	{"connect", stop, connect},
	{"listen", stop, listen},
	{"accept", stop, func(t *thread, _ args) finish { return t.accept(0) }},
	{"accept4", stop, func(t *thread, a args) finish { return t.accept(a[3]) }},
	{"getsockopt", ifEqual(2, unix.SO_ERROR, ifWatched), getsockopt},
	{"socketcall", stop, socketcall},
}

// socketcall is i386's one door to the socket calls, whose arguments are in memory.
func socketcall(t *thread, a args) finish {
	names := [...]string{
		1: "socket", 3: "connect", 4: "listen", 5: "accept", 9: "send", 10: "recv", 11: "sendto", 12: "recvfrom",
		15: "getsockopt", 16: "sendmsg", 17: "recvmsg", 18: "accept4", 19: "recvmmsg", 20: "sendmmsg",
	}
	if a[0] >= uint64(len(names)) || names[a[0]] == "" {
		return nil
	}
	return handlers[names[a[0]]](t, args(t.words(a[1], len(a))))
}

func kill(t *thread, a args) finish      { return t.signal(t.victim(integer(a[0])), a[1]) }
func tgkill(t *thread, a args) finish    { return t.signal(t.victim(integer(a[0])), a[2]) }
func setuid(t *thread, a args) finish    { return t.setuid("setuid", a[0]) }
func setreuid(t *thread, a args) finish  { return t.setuid("setreuid", a[1], a[0]) }
func setresuid(t *thread, a args) finish { return t.setuid("setresuid", a[1], a[0], a[2]) }
func umount(t *thread, a args) finish    { return t.mount(t.named(a[0], true), "umount") }

func readsMemory(call string) handler {
	return func(t *thread, a args) finish { return t.reach(event.Ptrace, t.victim(integer(a[0])), call) }
}

const newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

var processCalls = []call{
	{"execve", stop, func(t *thread, a args) finish { return t.exec(t.named(a[0], true), a[1]) }},
	{"execveat", stop, func(t *thread, a args) finish { return t.exec(t.at(a[0], a[1], follows(a[4])), a[2]) }},
	// A child made with CLONE_UNTRACED would be out of sight.
	{"clone", first(ifAnyBit(0, unix.CLONE_UNTRACED, answer(unix.EPERM)), ifAnyBit(0, newNamespaces, stop)),
		func(t *thread, a args) finish { return t.namespace("clone", sensor.Namespaces(a[0]&newNamespaces)) }},
	{"unshare", stop, func(t *thread, a args) finish { return t.namespace("unshare", sensor.Namespaces(a[0])) }},
	{"setns", stop, setns},

	{"kill", ifAtLeast(1, 1, stop), kill},
	{"tkill", stop, kill},
	{"rt_sigqueueinfo", stop, kill},
	// Go's runtime preempts its own threads with SIGURG, which others ignore.
	{"tgkill", first(ifEqual(2, uint32(unix.SIGURG), pass), stop), tgkill},
	{"rt_tgsigqueueinfo", stop, tgkill},
	{"pidfd_send_signal", stop, func(t *thread, a args) finish { return t.signal(t.pidBehind(a[0]), a[1]) }},

	{"ptrace", stop, ptrace},
	{"process_vm_readv", stop, readsMemory("process_vm_readv")},
	{"process_vm_writev", stop, readsMemory("process_vm_writev")},
	{"pidfd_getfd", stop, func(t *thread, a args) finish { return t.reach(event.Ptrace, t.pidBehind(a[0]), "pidfd_getfd") }},

	{"setuid", stop, shortIDs(0, setuid)},
	{"setreuid", stop, shortIDs(0, setreuid)},
	{"setresuid", stop, shortIDs(0, setresuid)},
	{"setuid32", stop, setuid},
	{"setreuid32", stop, setreuid},
	{"setresuid32", stop, setresuid},

	{"mount", stop, mount},
	{"umount", stop, umount},
	{"umount2", stop, umount},
	{"move_mount", stop, func(t *thread, a args) finish { return t.mount(t.at(a[2], a[3], true), "move_mount") }},
	{"pivot_root", stop, func(t *thread, a args) finish { return t.mount(t.named(a[0], true), "pivot_root") }},
	{"chroot", stop, func(t *thread, a args) finish { return t.mount(t.named(a[0], true), "chroot") }},

	{"init_module", stop, func(t *thread, _ args) finish { return t.system(event.Module, "", "init_module") }},
	{"finit_module", stop, func(t *thread, a args) finish {
		return t.system(event.Module, t.fileOf(integer(a[0])), "finit_module")
	}},
	{"delete_module", stop, func(t *thread, a args) finish {
		return t.system(event.Module, t.text(a[0], sensor.MaxPath), "delete_module")
	}},
	{"bpf", stop, bpf},
}

// refusedCalls would take actions out of the tracer's sight. Each is answered as
// an older kernel would, so that programs fall back to what can be seen.
var refusedCalls = []call{
	{name: "io_uring_setup", filter: answer(unix.ENOSYS)},
	{name: "io_uring_enter", filter: answer(unix.ENOSYS)},
	// Its flags are in memory, where the filter cannot look for CLONE_UNTRACED.
	{name: "clone3", filter: answer(unix.ENOSYS)},
	// A listener's verdict outranks the tracer's, and can let a call through unseen.
	{name: "seccomp", filter: ifAnyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, answer(unix.EINVAL))},
	// An undumpable process cannot be read. Codex and ssh-agent exit if this fails, so it seems to succeed.
	{name: "prctl", filter: ifEqual(0, unix.PR_SET_DUMPABLE, ifEqual(1, 0, answer(0)))},
}
