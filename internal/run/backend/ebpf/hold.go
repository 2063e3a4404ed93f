//go:build linux

package ebpf

import (
	"tattle/internal/capture/hold"
	"tattle/internal/capture/sensor/ebpf"
	"tattle/internal/changes/keep"
	"tattle/internal/run/backend"
)

// newHolder prepares to hold the run's calls for a Keeper, or says why it cannot. The run is
// recorded either way.
func newHolder(o backend.Options, scope ebpf.Scope, standby *hold.Standby) (*hold.Holder, *backend.Limitation) {
	programs, err := hold.LoadPrograms(scope)
	if err != nil {
		return nil, &backend.Limitation{Reason: err.Error(), Remedy: "use --sensor ptrace"}
	}
	keeper, err := keep.New(*o.Keep)
	if err != nil {
		programs.Close()
		return nil, &backend.Limitation{Reason: err.Error(), Remedy: "set XDG_STATE_HOME to a directory that you can write"}
	}
	return hold.New(hold.Options{Keeper: keeper, Programs: programs, Standby: standby, MaxStall: maxStall(o), User: o.Keep.User}), nil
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
