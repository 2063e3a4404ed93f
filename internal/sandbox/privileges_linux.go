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

// ownNetwork is the argument of dropPrivilegesStep for a run that may reach only some hosts.
const ownNetwork = "own network"

var dropPrivilegesStep = execgate.RegisterStep("cannot enforce the policy", func(network string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("forbid new privileges: %w", err)
	}
	rules := terminalRules()
	if network == ownNetwork {
		rules = append(rules, vsockRules(hasVsock())...)
	}
	return errors.Join(dropCapabilities(), installFilter(rules), scopeSignals())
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
