//go:build linux

// Package ptrace is the backend that needs no privilege: the ptrace sensor, with the
// launcher's proxy as its tap.
package ptrace

import (
	"errors"
	"slices"

	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/run/backend"
	"tattle/internal/run/protocol"
)

// Backend implements backend.Backend.
type Backend struct{}

// Name returns "ptrace".
func (Backend) Name() string { return protocol.Ptrace }

// Supports refuses to attach, and to use the uprobe tap.
func (Backend) Supports(o backend.Options) error {
	switch {
	case o.Attach:
		return errors.New("only the eBPF sensor can attach to what is already running")
	case o.Tap == protocol.Uprobe:
		return errors.New("the uprobe tap needs the eBPF sensor: use --tap proxy")
	}
	return nil
}

// Probe returns an error if this process cannot trace another.
func (Backend) Probe() error { return ptrace.Probe() }

// Start starts the proxy, unless the tap is off, and then the sensor.
func (b Backend) Start(o backend.Options, s *backend.Session) error {
	if err := b.Probe(); err != nil {
		return &backend.UnavailableError{Err: err}
	}
	options := ptrace.Options{PID: o.PID, NoTap: o.Tap == protocol.Off, DenyCommands: o.DeniedCommands}
	s.Tap = protocol.Off
	if o.Tap != protocol.Off {
		proxy, addr, err := o.StartProxy()
		if err != nil {
			return err
		}
		s.Tap, s.Sources, options.Proxy = protocol.Proxy, append(s.Sources, proxy), addr
	}
	sensor, err := ptrace.New(options)
	if err != nil {
		return err
	}
	s.Steps = append(s.Steps, protocol.Step(sensor.Step()))
	s.Sources = slices.Insert(s.Sources, 0, pipeline.Source{Name: "sensor", Source: sensor})
	return nil
}
