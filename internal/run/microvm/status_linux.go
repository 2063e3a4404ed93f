package microvm

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"tattle/internal/config"
	"tattle/internal/run/launcher"
)

// Checks returns the `tattle status` checks for `run --vm`: whether QEMU, a kernel and KVM are
// available, and how to get each one that is not.
func Checks(v config.VM) []launcher.Check {
	check := func(name, detail string, err error) launcher.Check {
		if err != nil {
			detail = strings.ReplaceAll(err.Error(), "\n", "; ")
		}
		return launcher.Check{Name: name, OK: err == nil, Detail: detail}
	}
	var paths layout
	paths.User.Home, _ = os.UserHomeDir() // without a home, a path with ~ is reported as missing
	paths.Dir, _ = os.Getwd()
	qemu, qemuErr := findQEMU()
	k, kernelErr := findKernel(v, paths.expand)
	_, kvmErr := probeKVM()
	if kvmErr != nil {
		kvmErr = fmt.Errorf("run --vm would emulate the processor, which is slow, as %w", kvmErr)
	}
	return []launcher.Check{
		check("vm", "run --vm boots "+k.Image+" in "+qemu, errors.Join(qemuErr, kernelErr)),
		check(kvm, "run --vm can use "+kvmDevice, kvmErr),
	}
}
