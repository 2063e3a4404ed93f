//go:build linux

package ebpf

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"golang.org/x/sys/unix"
)

const (
	kernelBTF  = "/sys/kernel/btf/vmlinux"
	ptraceHint = "--sensor ptrace records without it"
)

// Probe returns nil if the sensor can work here. Otherwise its error says why not,
// and what the user can do.
func Probe() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	if unix.Capget(&header, &caps[0]) != nil || caps[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		if os.Geteuid() == 0 {
			return fmt.Errorf("eBPF needs CAP_SYS_ADMIN, which root lacks here: start the container with --privileged; %s (%w)", ptraceHint, os.ErrPermission)
		}
		return fmt.Errorf("eBPF needs root: use --sudo, or run `sudo tattle setup` once (%w)", os.ErrPermission)
	}
	if _, err := os.Stat(kernelBTF); err != nil {
		return errors.New("this kernel does not describe its types (" + kernelBTF + " is missing): use one built with CONFIG_DEBUG_INFO_BTF; " + ptraceHint)
	}
	if err := features.HaveProgramHelper(ebpf.RawTracepoint, asm.FnLoop); err != nil {
		return explain(err)
	}
	return nil
}

// A loadError explains to a user why the kernel rejected the sensor. The original
// error, which can hold pages of the verifier's log, is available through Unwrap.
type loadError struct {
	text  string
	cause error
}

func (r *loadError) Error() string { return r.text }
func (r *loadError) Unwrap() error { return r.cause }

// explain wraps an error from the kernel in a loadError.
func explain(err error) error {
	slog.Debug("the kernel rejected an eBPF operation", "err", err)
	_, verifier := errors.AsType[*ebpf.VerifierError](err)
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case errno == unix.EPERM, errno == unix.ENOSYS:
		return &loadError{"the kernel does not allow eBPF here, as in a container or under lockdown: run on the host, or in a privileged container; " + ptraceHint, err}
	case errno == unix.ENOMEM, errno == unix.EMFILE, errno == unix.ENFILE, errno == unix.E2BIG && !verifier:
		return &loadError{"the kernel has no room for another eBPF sensor (" + errno.Error() + "): end some runs; " + ptraceHint, err}
	case errors.Is(err, ebpf.ErrNotSupported):
		return &loadError{"this kernel lacks a feature that the eBPF sensor needs: use Linux 6.1 or later, with tracing built in; " + ptraceHint, err}
	}
	return &loadError{"this kernel refused the eBPF sensor's programs: if it is Linux 6.1 or later, please report its version; " + ptraceHint, err}
}
