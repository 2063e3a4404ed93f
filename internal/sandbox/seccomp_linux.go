package sandbox

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/seccomp"
)

// terminalRules forbid TIOCSTI and TIOCLINUX. They put text into a terminal's input, which
// the user's shell would run once the command has ended.
func terminalRules() []seccomp.Rule {
	refuse := seccomp.Errno(unix.EPERM)
	return []seccomp.Rule{{Call: "ioctl", Code: seccomp.Sequence(seccomp.IfEqual(1, unix.TIOCSTI, refuse), seccomp.IfEqual(1, unix.TIOCLINUX, refuse))}}
}

// vsockRules forbid AF_VSOCK, which leads to a hypervisor or a guest from any network
// namespace. io_uring and i386's socketcall make sockets of a family that seccomp cannot
// see, so they are refused whole, but only if the kernel has vsock loaded.
func vsockRules(loaded bool) []seccomp.Rule {
	const socketcallSocket = 1
	rules := []seccomp.Rule{{Call: "socket", Code: seccomp.IfEqual(0, unix.AF_VSOCK, seccomp.Errno(unix.EPERM))}}
	if loaded {
		missing := seccomp.Errno(unix.ENOSYS)
		rules = append(rules, seccomp.Rule{Call: "socketcall", Code: seccomp.IfEqual(0, socketcallSocket, missing)}, seccomp.Rule{Call: "io_uring_setup", Code: missing})
	}
	return rules
}

// hasVsock reports whether the kernel has vsock loaded, or does not say.
func hasVsock() bool {
	devices, err := os.ReadFile("/proc/misc")
	return err != nil || bytes.Contains(devices, []byte(" vsock\n"))
}

// installFilter applies the rules to this thread and its descendants.
func installFilter(rules []seccomp.Rule) error {
	if _, err := seccomp.Install(seccomp.Compile(rules), 0); err != nil {
		return fmt.Errorf("install a seccomp filter: %w", err)
	}
	return nil
}
