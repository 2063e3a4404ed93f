//go:build linux

package ebpf

import (
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"tattle/internal/capture/sensor"
)

// optionalTracepoints lists the programs whose tracepoint may be missing, each
// with the names that kernels have for it. A kernel without the tracepoint also
// lacks the feature that it traces.
var optionalTracepoints = map[string][]string{
	"on_submit":     {"io_uring_submit_req", "io_uring_submit_sqe"},
	"on_complete":   {"io_uring_complete"},
	"on_flock":      {"flock_lock_inode"},
	"on_posix_lock": {"posix_lock_inode"},
}

// configure adapts the sensor's BPF object to this run and this kernel.
func configure(spec *ebpf.CollectionSpec, cache *btf.Cache, ringSize, mntNS uint32) error {
	spec.Maps["ring"].MaxEntries = ringSize
	for name, value := range map[string]any{
		"run_mnt_ns": mntNS,
		"high_water": uint64(ringSize / highWaterDivisor),
		"max_argv":   uint32(sensor.MaxArgv),
		"call_table": callSpecs(),
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return err
		}
	}

	types, err := cache.Kernel()
	if err != nil {
		return err
	}
	for name, candidates := range optionalTracepoints {
		program := spec.Programs[name]
		delete(spec.Programs, name)
		for _, tracepoint := range candidates {
			if _, err := types.AnyTypeByName("btf_trace_" + tracepoint); err == nil {
				program.AttachTo, spec.Programs[name] = tracepoint, program
			}
		}
		if spec.Programs[name] == nil {
			slog.Debug("the kernel has no tracepoint for an optional program", "program", name)
		}
	}
	return nil
}

// attach attaches the tracing programs. Even on error, it returns the links that
// it made.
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

// CloseAll closes links and similar objects concurrently. Each close may wait for
// an RCU grace period, and concurrent ones share that wait.
func CloseAll[T io.Closer](parts []T) error {
	errs := make([]error, len(parts))
	var wg sync.WaitGroup
	for i, part := range parts {
		wg.Go(func() { errs[i] = part.Close() })
	}
	wg.Wait()
	return errors.Join(errs...)
}
