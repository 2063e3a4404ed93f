//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"tattle/internal/run/backend"
	"tattle/internal/run/backend/ebpf"
	"tattle/internal/run/backend/ptrace"
	"tattle/internal/run/protocol"
)

// A candidate is a backend that the recorder can choose.
type candidate struct {
	backend.Backend
	drawback string // for the notice when --sensor auto falls back to this backend
}

// backends lists every backend, in the order in which --sensor auto tries them.
var backends = []candidate{
	{Backend: ebpf.Backend{}},
	{Backend: ptrace.Backend{}, drawback: "slows file-heavy work and breaks sudo and debuggers"},
}

// startBackend starts the candidate named sensor or, for protocol.Auto, the first one
// that is available, and returns its name.
func startBackend(candidates []candidate, sensor string, o backend.Options) (string, *backend.Session, error) {
	var failure error // of the last candidate that was tried
	for _, c := range candidates {
		if sensor != protocol.Auto && sensor != c.Name() {
			continue
		}
		if err := c.Supports(o); err != nil {
			if failure == nil {
				failure = err
			}
			continue
		}
		session := new(backend.Session)
		if failure != nil {
			session.Fallback = fallbackNotice(c, failure)
		}
		if failure = c.Start(o, session); failure == nil {
			return c.Name(), session, nil
		}
		_, unavailable := errors.AsType[*backend.UnavailableError](failure)
		if err := session.Close(); err != nil || !unavailable {
			return "", nil, errors.Join(failure, err)
		}
		slog.Debug("backend is unavailable", "backend", c.Name(), "error", failure)
	}
	if failure == nil {
		failure = fmt.Errorf("there is no sensor %q", sensor)
	}
	return "", nil, failure
}

func fallbackNotice(c candidate, cause error) string {
	why := "`tattle status` says how to get eBPF"
	if os.Geteuid() == 0 {
		why = cause.Error() // root lacks no privilege, so the cause is worth reading
	}
	return fmt.Sprintf("recording with %s, which %s; %s", c.Name(), c.drawback, why)
}
