//go:build linux

package ebpf

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/hold"
	"tattle/internal/capture/sensor/ebpf"
	"tattle/internal/changes/keep"
	"tattle/internal/run/backend"
	"tattle/internal/sandbox/callcheck"
)

// newHolder prepares to hold the run's calls for a Checker, a Keeper or both. It notes in s what
// it cannot do, and returns nil if that leaves nothing. The run is recorded either way.
func newHolder(o backend.Options, s *backend.Session, scope ebpf.Scope, standby *hold.Standby) *hold.Holder {
	options := hold.Options{Standby: standby, MaxStall: maxStall(o)}
	var err error
	if o.Check != nil {
		options.User = o.Check.User
		options.Checker, err = newChecker(o)
	}
	if err == nil {
		options.Programs, err = hold.LoadPrograms(scope)
	}
	if err != nil {
		s.CannotHold = &backend.Limitation{Reason: err.Error(), Remedy: "use --sensor ptrace"}
		return nil
	}
	if o.Keep != nil {
		if keeper, err := keep.New(*o.Keep); err != nil {
			s.CannotKeep = &backend.Limitation{Reason: err.Error(), Remedy: "set XDG_STATE_HOME to a directory that you can write"}
		} else {
			options.Keeper, options.User = keeper, o.Keep.User
		}
	}
	if options.Keeper == nil && options.Checker == nil {
		options.Programs.Close()
		return nil
	}
	return hold.New(options)
}

// newChecker gives a Checker a copy of the broker's socket, which it then owns. If this backend
// fails to start, the next one needs the original.
func newChecker(o backend.Options) (*callcheck.Checker, error) {
	fd, err := unix.FcntlInt(o.Broker.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("copy the broker's socket: %w", err)
	}
	return callcheck.New(*o.Check, os.NewFile(uintptr(fd), "broker"))
}

// A holderSource is a Holder whose Close also ends the watchdog, if no process is left for that
// to answer. The watchdog keeps the Holder's programs attached, and if they outlast the sensor's,
// detaching the sensor waits for an RCU grace period of about 60 ms.
type holderSource struct {
	*hold.Holder
	watchdog *watchdog
}

func (h holderSource) Close() error {
	err := h.Holder.Close()
	if !h.InUse() {
		h.watchdog.stop()
	}
	return err
}
