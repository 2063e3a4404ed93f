//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"log/slog"
	"syscall"

	"tattle/internal/capture/hold/install"
	"tattle/internal/run/backend"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/proc"
)

// installFilter gives the session the seccomp listener that it waits for, if it waits for one.
// Where there can be none, the run goes on without, and the session says why.
func installFilter(c caller, pid int, authorize func() error, s *backend.Session) error {
	if s.Listen == nil {
		return nil
	}
	err := s.Unobserved(func() error {
		return install.Filter(install.Options{PID: pid, Call: c.callHeld, Authorize: authorize, Listen: s.Listen})
	})
	if unavailable, ok := errors.AsType[*install.UnavailableError](err); ok {
		slog.Debug("calls cannot be held", "reason", unavailable.Reason)
		s.CannotHold = &backend.Limitation{Reason: unavailable.Reason, Remedy: unavailable.Remedy}
		return nil
	}
	return err
}

// probeFilter returns an error if installFilter would not work on the caller's child.
func probeFilter(c caller, pid int) error {
	p, err := proc.Open(pid)
	if err != nil {
		return err
	}
	defer p.Close()
	return install.Probe(install.Options{PID: pid, Call: c.callHeld, Authorize: func() error { return c.checkChild(p) }})
}

// callHeld is execgate.Held.Call, through the launcher.
func (c caller) callHeld(call execgate.Call) (int, error) {
	var result protocol.CallResult
	err := c.conn.Send(protocol.Started{Version: protocol.Version, Call: new(protocol.Step(call))})
	if err == nil {
		err = c.conn.Receive(&result)
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("the launcher did not answer: %s", err.Error()) // its errno is not the call's
	case result.Exited:
		return 0, execgate.ErrExited
	case result.Errno != 0:
		return 0, syscall.Errno(result.Errno)
	}
	return result.Value, nil
}
