package microvm

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"tattle/internal/config"
	"tattle/internal/run/launcher"
)

// Survey says whether `run --vm` has what it needs, and where to get what it lacks.
func Survey(v config.VM) []launcher.Check {
	check := func(name, fine string, err error) launcher.Check {
		if err != nil {
			fine = strings.ReplaceAll(err.Error(), "\n", "; ")
		}
		return launcher.Check{Name: name, OK: err == nil, Detail: fine}
	}
	var here layout
	here.User.Home, _ = os.UserHomeDir() // a path that needs one is then not found
	here.Dir, _ = os.Getwd()
	qemu, qemuErr := findQEMU()
	k, kernelErr := findKernel(v, here.expand)
	_, kvmErr := probeKVM()
	if kvmErr != nil {
		kvmErr = fmt.Errorf("run --vm would emulate the processor, which is slow, as %w", kvmErr)
	}
	return []launcher.Check{
		check("vm", "run --vm boots "+k.Image+" in "+qemu, errors.Join(qemuErr, kernelErr)),
		check(kvm, "run --vm can use "+kvmDevice, kvmErr),
	}
}
