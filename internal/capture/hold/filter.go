//go:build linux

package hold

import (
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/caller"
	"tattle/internal/sys/seccomp"
)

// restartBeforeReceive is SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV, which kernels after 7.3 have.
// With it, the kernel itself restarts an interrupted hold, and restart.go has nothing to do.
const restartBeforeReceive = 1 << 6

// rules returns the filter's rules. A request for another listener is held only so that its
// failure can be explained.
func rules() []seccomp.Rule {
	return append(caller.HoldRules(seccomp.Notify),
		seccomp.Rule{Call: "seccomp", Code: seccomp.IfAnyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, seccomp.Notify)})
}

// Filter returns the filter that holds calls. It is the same for every run.
func Filter() seccomp.Code { return seccomp.Compile(rules()) }

// FilterFlags returns the SECCOMP_FILTER_FLAG_ flags with which to install Filter on this kernel.
func FilterFlags() uintptr {
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	// The kernel checks the flags before it reads the missing program.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|restartBeforeReceive, 0); errno == unix.EFAULT {
		return flags | restartBeforeReceive
	}
	return flags
}

// InstallFilter applies Filter to the calling thread, and returns the listener's descriptor. The
// thread's held calls wait until that is given to Holder.Listen. The error is EACCES without
// CAP_SYS_ADMIN or no_new_privs, EBUSY below another listener, and EINVAL inside a run that the
// ptrace sensor records.
func InstallFilter() (listener int, err error) { return seccomp.Install(Filter(), FilterFlags()) }
