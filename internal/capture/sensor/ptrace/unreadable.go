//go:build linux

package ptrace

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// whyUnreadable explains why the kernel denies the tracer access to a process. Without
// CAP_SYS_PTRACE, a tracer can read only a process that has its own user and group, and
// that has neither changed them since its last exec nor executed an unreadable file.
func whyUnreadable(pid int) (reason, remedy string) {
	const (
		lacking = ", and tattle lacks CAP_SYS_PTRACE, which it needs to read such a process"
		addCap  = "give the container that capability (docker run --cap-add SYS_PTRACE)"
	)
	switch {
	case !haveProcessVMReadv():
		return "process_vm_readv is refused here, as by a container's seccomp profile", "allow that call (docker run --cap-add SYS_PTRACE does)"
	case hasCapability(unix.CAP_SYS_PTRACE):
		return "a security module does not let the tracer read this process", "allow that in the AppArmor or SELinux policy, or record with --sensor ebpf"
	case hasOtherIDs(pid):
		return "a process changed its user or group" + lacking, addCap + ", or start tattle as that user"
	case hasCapability(unix.CAP_SETUID):
		return "a process changed its user or group and back, or runs a program that it may not read" + lacking, addCap
	}
	return "the kernel does not let the tracer read this process, as happens when its user may run a program but not read it",
		"record with --sudo or through the daemon"
}

// hasOtherIDs reports whether any user or group id of a process is not the tracer's.
func hasOtherIDs(pid int) bool {
	for field, id := range map[string]int{"Uid": os.Getuid(), "Gid": os.Getgid()} {
		for other := range strings.FieldsSeq(procField(pid, "status", field)) {
			if other != strconv.Itoa(id) {
				return true
			}
		}
	}
	return false
}

// hasCapability reports whether the tracer has a capability in its effective set.
func hasCapability(capability int) bool {
	set, _ := strconv.ParseUint(procField(os.Getpid(), "status", "CapEff"), 16, 64)
	return set&(1<<capability) != 0
}

// haveProcessVMReadv reports whether process_vm_readv works at all. An empty read succeeds
// before the kernel checks any permission.
func haveProcessVMReadv() bool {
	_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	return err == nil
}
