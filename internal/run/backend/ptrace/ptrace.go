//go:build linux

// Package ptrace is the backend that needs no privilege: the ptrace sensor, which
// runs the key tap itself.
package ptrace

import (
	"errors"

	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/run/backend"
	"tattle/internal/run/join"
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

// Start starts the sensor.
func (b Backend) Start(o backend.Options, s *backend.Session) error {
	if err := b.Probe(); err != nil {
		return &backend.UnavailableError{Err: err}
	}
	if s.Tap = protocol.Keys; o.Tap == protocol.Off {
		s.Tap = protocol.Off
	}
	o.Description.Sensor, o.Description.Tap = b.Name(), s.Tap
	sensor, err := ptrace.New(ptrace.Options{
		PID: o.PID, TapHosts: o.TapHosts, NoTap: o.Tap == protocol.Off, DenyCommands: o.DeniedCommands, Keep: o.Keep, Check: o.Check,
		Description: join.Encode(o.Description),
	}.WithBroker(o.Broker))
	if err != nil {
		return err
	}
	if err := sensor.KeepError(); err != nil {
		s.CannotKeep = &backend.Limitation{Reason: err.Error(), Remedy: "check that tattle can write to " + o.Keep.Dir}
	}
	s.Steps = append(s.Steps, protocol.Step(sensor.Step()))
	s.Sources = append(s.Sources, pipeline.Source{Name: "sensor", Source: sensor})
	return nil
}
