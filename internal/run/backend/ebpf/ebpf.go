//go:build linux

// Package ebpf is the backend for a privileged recorder: the eBPF sensor, the passive
// uprobe tap, a seccomp listener that holds the calls that change files, and a cgroup by which
// the sensor freezes a run that outpaces the recorder.
package ebpf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/sensor/ebpf"
	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/capture/tap/uprobe"
	"tattle/internal/run/backend"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

// tapCacheDir holds the offsets that the tap has found in binaries. No user can write it.
const tapCacheDir = "/var/cache/tattle"

// Backend implements backend.Backend.
type Backend struct{}

// Name returns "ebpf".
func (Backend) Name() string { return protocol.EBPF }

// Supports accepts all options.
func (Backend) Supports(backend.Options) error { return nil }

// Probe returns an error if this process cannot load the sensor or create a cgroup.
func (Backend) Probe() error {
	if err := ebpf.Probe(); err != nil {
		return err
	}
	_, err := parentCgroup(os.Getpid())
	return err
}

// Start starts the sensor and the tap, and then the exec tracer if the run needs it.
func (Backend) Start(o backend.Options, s *backend.Session) error {
	tapErr, err := startPrograms(o, s)
	s.Tap = o.Tap
	switch {
	case err != nil:
		return &backend.UnavailableError{Err: err}
	case tapErr != nil && o.Attach && o.Tap == protocol.Auto: // no other sensor can attach
		s.Tap, s.Notices = protocol.Off, append(s.Notices, "traffic cannot be read: "+tapErr.Error())
	case tapErr != nil:
		return &backend.UnavailableError{Err: tapErr}
	case o.Tap == protocol.Auto:
		s.Tap = protocol.Uprobe
	}
	publish(o, s)
	return startExecTracer(o, s)
}

// startPrograms starts the sensor and the tap. If only the tap fails, it returns that
// error as tapErr.
func startPrograms(o backend.Options, s *backend.Session) (tapErr, err error) {
	if err := ebpf.Probe(); err != nil {
		return nil, err
	}
	group, watchdog, moved, err := setUpCgroup(o, s)
	if err != nil {
		return nil, err
	}
	options := ebpf.Options{PID: o.PID, Cgroup: group, Attach: o.Attach, MaxStall: maxStall(o)}
	var tap *uprobe.Tap
	options.LoadAlongside = func(scope ebpf.Scope) {
		var loaders sync.WaitGroup
		if o.Tap != protocol.Off {
			loaders.Go(func() { tap, tapErr = loadTap(o, group, scope) })
		}
		if (o.Keep != nil || o.Check != nil) && !o.Attach {
			watchdog.holder = newHolder(o, s, scope, watchdog.standby)
		}
		loaders.Wait()
	}
	sensor, err := ebpf.New(options)
	if err == nil {
		s.Sources = append(s.Sources, pipeline.Source{Name: "sensor", Source: sensor})
		s.Unobserved = func(f func() error) error { return sensor.Unobserved(options, f) }
	}
	if watchdog != nil && watchdog.holder != nil {
		s.Sources, s.Listen = append(s.Sources, pipeline.Source{Name: "keeper", Source: holderSource{watchdog.holder, watchdog}}), watchdog.holder.Listen
	}
	if err := cmp.Or(err, moved()); err != nil {
		if tap != nil {
			err = errors.Join(err, tap.Close())
		}
		return nil, err
	}
	if tap != nil {
		if tapErr = tap.Start(); tapErr == nil {
			s.Sources = append(s.Sources, pipeline.Source{Name: "tap", Source: tap})
		}
	}
	switch {
	case o.Cgroup != "":
		s.Existing = group.Processes()
	case o.Attach:
		s.Existing = proc.Tree(o.PID)
	}
	return tapErr, nil
}

func loadTap(o backend.Options, group *cgroup.Group, scope ebpf.Scope) (*uprobe.Tap, error) {
	if o.MemoryDenied != nil {
		return nil, o.MemoryDenied
	}
	options := uprobe.Options{Scope: scope, Cgroup: group, UID: o.UID, CacheDir: tapCacheDir, Hosts: o.TapHosts, KeysOnly: o.Tap == protocol.Keys, MaxStall: maxStall(o)}
	if o.Guest {
		options.MaxHold = 10 * time.Minute // a guest has no cache, and scans a large program slowly
	}
	return uprobe.Load(options)
}

// maxStall returns the longest that the run waits for a stopped recorder.
func maxStall(o backend.Options) time.Duration {
	if o.Guest {
		return time.Minute // an emulated guest can starve the recorder for many seconds
	}
	return ebpf.DefaultMaxStall
}

// startExecTracer adds a ptrace tracer that only refuses the denied commands, because a
// tracepoint can observe an exec but cannot stop it.
func startExecTracer(o backend.Options, s *backend.Session) error {
	if len(o.DeniedCommands) == 0 || o.Attach {
		return nil
	}
	err := ptrace.Probe()
	var tracer *ptrace.Sensor
	if err == nil {
		tracer, err = ptrace.New(ptrace.Options{PID: o.PID, NoTap: true, DenyCommands: o.DeniedCommands, EnforceOnly: true})
	}
	if err != nil {
		return fmt.Errorf("cannot enforce commands.deny: %w", err)
	}
	s.Steps = append(s.Steps, protocol.Step(tracer.Step()))
	s.Sources = append(s.Sources, pipeline.Source{Name: "tracer", Source: tracer})
	return nil
}
