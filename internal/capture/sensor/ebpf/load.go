//go:build linux

package ebpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
)

const (
	kernelBTF = "/sys/kernel/btf/vmlinux"
	// initialPIDNamespace is the kernel's PROC_PID_INIT_INO.
	initialPIDNamespace = 0xEFFFFFFC
	fallback            = "--sensor ptrace records without it"
)

// Probe says why the sensor cannot work here, and what to do; or returns nil.
func Probe() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	if unix.Capget(&header, &caps[0]) != nil || caps[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		if os.Geteuid() == 0 {
			return fmt.Errorf("eBPF needs CAP_SYS_ADMIN, which root lacks here: start the container with --privileged; %s (%w)", fallback, os.ErrPermission)
		}
		return fmt.Errorf("eBPF needs root: use --sudo, or run `sudo tattle setup` once (%w)", os.ErrPermission)
	}
	if _, err := os.Stat(kernelBTF); err != nil {
		return errors.New("this kernel does not describe its types (" + kernelBTF + " is missing): use one built with CONFIG_DEBUG_INFO_BTF; " + fallback)
	}
	if err := features.HaveProgramHelper(ebpf.RawTracepoint, asm.FnLoop); err != nil {
		return explain(err)
	}
	return nil
}

// A refusal is the kernel's answer in a user's words. The original, which can be
// pages of the verifier's log, stays behind Unwrap.
type refusal struct {
	text  string
	cause error
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.cause }

func explain(err error) error {
	_, verifier := errors.AsType[*ebpf.VerifierError](err)
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case errno == unix.EPERM, errno == unix.ENOSYS:
		return &refusal{"the kernel does not allow eBPF here, as in a container or under lockdown: run on the host, or in a privileged container; " + fallback, err}
	case errno == unix.ENOMEM, errno == unix.EMFILE, errno == unix.ENFILE, errno == unix.E2BIG && !verifier:
		return &refusal{"the kernel has no room for another eBPF sensor (" + errno.Error() + "): end some runs; " + fallback, err}
	case errors.Is(err, ebpf.ErrNotSupported):
		return &refusal{"this kernel lacks a feature that the eBPF sensor needs: use Linux 6.1 or later, with tracing built in; " + fallback, err}
	}
	return &refusal{"this kernel refused the eBPF sensor's programs: if it is Linux 6.1 or later, please report its version; " + fallback, err}
}

// tracepoints lists the names that kernels have for those that may be missing.
// A kernel without one has not the feature either.
var tracepoints = map[string][]string{
	"on_submit":     {"io_uring_submit_req", "io_uring_submit_sqe"},
	"on_complete":   {"io_uring_complete"},
	"on_flock":      {"flock_lock_inode"},
	"on_posix_lock": {"posix_lock_inode"},
}

// configure fits the sensor's object to this run and this kernel.
func configure(spec *ebpf.CollectionSpec, cache *btf.Cache, ringSize, mntNS uint32) error {
	spec.Maps["ring"].MaxEntries = ringSize
	for name, value := range map[string]any{
		"home_mnt_ns": mntNS,
		"high_water":  uint64(ringSize / highWaterDivisor),
		"max_argv":    uint32(sensor.MaxArgv),
		"recipes":     recipes(),
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return err
		}
	}

	types, err := cache.Kernel()
	if err != nil {
		return err
	}
	for name, candidates := range tracepoints {
		program := spec.Programs[name]
		delete(spec.Programs, name)
		for _, tracepoint := range candidates {
			if _, err := types.AnyTypeByName("btf_trace_" + tracepoint); err == nil {
				program.AttachTo, spec.Programs[name] = tracepoint, program
			}
		}
	}
	return nil
}

// attach starts the programs. It returns the links made, even with an error.
func attach(objects *ebpf.Collection) (links []link.Link, err error) {
	for _, program := range objects.Programs {
		if program.Type() != ebpf.Tracing {
			continue
		}
		l, err := link.AttachTracing(link.TracingOptions{Program: program, AttachType: ebpf.AttachTraceRawTp})
		if err != nil {
			return links, err
		}
		links = append(links, l)
	}
	return links, nil
}

// CloseAll closes links and the like all at once: each may wait for every
// processor, and they can share the wait.
func CloseAll[T io.Closer](parts []T) error {
	errs := make([]error, len(parts))
	var wg sync.WaitGroup
	for i, part := range parts {
		wg.Go(func() { errs[i] = part.Close() })
	}
	wg.Wait()
	return errors.Join(errs...)
}
