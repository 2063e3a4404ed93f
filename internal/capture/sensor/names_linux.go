package sensor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// Errno returns the name of the error in a system call's result, or "" for
// success.
func Errno(result int64) string {
	switch {
	case result >= 0:
		return ""
	case Interrupted(result):
		return "EINTR"
	}
	return cmp.Or(unix.ErrnoName(unix.Errno(-result)), "E"+strconv.FormatInt(-result, 10))
}

// Interrupted reports whether a result is one of the kernel's own ERESTART
// codes: a signal arrived, and the call may be made again.
func Interrupted(result int64) bool { return -516 <= result && result <= -512 }

var namespaces = []struct {
	flag uint64
	name string
}{
	{unix.CLONE_NEWUSER, "user"}, {unix.CLONE_NEWNS, "mnt"}, {unix.CLONE_NEWPID, "pid"},
	{unix.CLONE_NEWNET, "net"}, {unix.CLONE_NEWIPC, "ipc"}, {unix.CLONE_NEWUTS, "uts"},
	{unix.CLONE_NEWCGROUP, "cgroup"}, {unix.CLONE_NEWTIME, "time"},
}

// Namespaces lists the namespaces among unshare's flags, as the Target of a
// namespace event: "user,mnt". For clone, clear the flags' low byte first.
func Namespaces(flags uint64) string {
	var names []string
	for _, ns := range namespaces {
		if flags&ns.flag != 0 {
			names = append(names, ns.name)
		}
	}
	return strings.Join(names, ",")
}

// PtraceRequest returns the name of a request that starts tracing, and "" for any
// other.
func PtraceRequest(request uint64) string {
	switch request {
	case unix.PTRACE_TRACEME:
		return "PTRACE_TRACEME"
	case unix.PTRACE_ATTACH:
		return "PTRACE_ATTACH"
	case unix.PTRACE_SEIZE:
		return "PTRACE_SEIZE"
	}
	return ""
}

// BPFCommand returns the name of a command that creates, loads, attaches or
// detaches something, for the Target of a bpf event. It returns "" for any other.
func BPFCommand(command uint32) string {
	switch command {
	case unix.BPF_MAP_CREATE:
		return "BPF_MAP_CREATE"
	case unix.BPF_PROG_LOAD:
		return "BPF_PROG_LOAD"
	case unix.BPF_PROG_ATTACH:
		return "BPF_PROG_ATTACH"
	case unix.BPF_PROG_DETACH:
		return "BPF_PROG_DETACH"
	case unix.BPF_RAW_TRACEPOINT_OPEN:
		return "BPF_RAW_TRACEPOINT_OPEN"
	case unix.BPF_LINK_CREATE:
		return "BPF_LINK_CREATE"
	case unix.BPF_LINK_DETACH:
		return "BPF_LINK_DETACH"
	}
	return ""
}

// Owner is the Mode of a chown: "uid:gid", with -1 for one that stays as it is.
func Owner(uid, gid uint32) string { return fmt.Sprintf("%d:%d", int32(uid), int32(gid)) }

// FlockMode is the Mode of a lock taken with flock.
func FlockMode(operation uint32) string {
	switch operation &^ unix.LOCK_NB {
	case unix.LOCK_SH:
		return event.LockShared
	case unix.LOCK_UN:
		return event.LockRelease
	}
	return event.LockExclusive
}

// FcntlMode is the Mode of a lock taken with fcntl, from its l_type.
func FcntlMode(lockType uint16) string {
	switch lockType {
	case unix.F_RDLCK:
		return event.LockShared
	case unix.F_UNLCK:
		return event.LockRelease
	}
	return event.LockExclusive
}
