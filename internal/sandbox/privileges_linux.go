package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/execgate"
)

// setupCapabilities are what the held process needs, inside its user namespace, to set up
// the mounts and the network.
var setupCapabilities = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SYS_RESOURCE, unix.CAP_SETPCAP}

// rootCapabilities are what a command that runs as root keeps: enough to manage files,
// and none that changes a mount or reaches a process outside.
var rootCapabilities = []uintptr{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL,
	unix.CAP_SETGID, unix.CAP_SETUID, unix.CAP_SETFCAP, unix.CAP_NET_BIND_SERVICE,
}

var dropPrivilegesStep = execgate.RegisterStep("cannot enforce the policy", func(string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid new privileges: %w", err)
	}
	return errors.Join(dropCapabilities(), forbidTerminalInjection(), scopeSignals())
})

func dropCapabilities() error {
	var kept [2]unix.CapUserData
	for capability := range uintptr(64) {
		if os.Getuid() == 0 && slices.Contains(rootCapabilities, capability) {
			kept[0].Permitted |= 1 << capability
		} else if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	kept[0].Effective = kept[0].Permitted
	// An empty inheritable set also clears the ambient set.
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]))
}

// forbidTerminalInjection installs a seccomp filter against TIOCSTI and TIOCLINUX. They put text
// into a terminal's input, which the user's shell would run once the command has ended.
func forbidTerminalInjection() error {
	const numberAt, archAt, requestAt = 0, 4, 24 // in a struct seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	equal := func(k uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: k, Jt: ifTrue, Jf: ifFalse}
	}
	var code []unix.SockFilter
	// The number of the ioctl system call, for each ABI. The second is x32.
	for _, ioctl := range [][2]uint32{
		{unix.AUDIT_ARCH_X86_64, 16}, {unix.AUDIT_ARCH_X86_64, 1<<30 | 514}, {unix.AUDIT_ARCH_I386, 54},
		{unix.AUDIT_ARCH_AARCH64, 29}, {unix.AUDIT_ARCH_ARM, 54},
	} {
		code = append(code,
			load(archAt), equal(ioctl[0], 0, 6), load(numberAt), equal(ioctl[1], 0, 4),
			load(requestAt), equal(unix.TIOCSTI, 1, 0), equal(unix.TIOCLINUX, 0, 1),
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	code = append(code, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return nil
}

// scopeSignals keeps the run from signalling any process outside it, such as tattle's. It
// does nothing without Landlock's signal scope (Linux 6.12). The ruleset has no rule on
// files, because one would forbid the mounts that a nested sandbox makes.
func scopeSignals() error {
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil
	}
	defer unix.Close(int(fd))
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return fmt.Errorf("restrict signals: %w", errno)
	}
	return nil
}
