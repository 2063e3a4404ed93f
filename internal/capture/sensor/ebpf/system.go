//go:build linux

package ebpf

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

func (d *decoder) system(r *record) {
	e, name := newEvent(r, event.System, ""), r.call().name
	switch r.action() {
	case bpfACTION_SIGNAL:
		e.Op, e.Target, e.Detail = event.Signal, d.targetPID(r), event.SignalName(int(r.Values[1]))
	case bpfACTION_PTRACE:
		e.Op, e.Target, e.Detail = event.Ptrace, d.targetPID(r), sensor.PtraceRequest(uint64(r.Values[1]))
		if r.Values[1] == unix.PTRACE_TRACEME {
			e.Target = strconv.Itoa(e.PID)
		}
	case bpfACTION_INSPECT:
		e.Op, e.Target, e.Detail = event.Ptrace, d.targetPID(r), name
	case bpfACTION_SETUID:
		for i := len(r.Values) - 1; i >= 0; i-- {
			if uid := r.id(i); uid != noUID {
				e.Op, e.Target = event.Setuid, strconv.FormatUint(uint64(uid), 10)
			}
		}
		// The id belongs to the caller's user namespace, which may not be the
		// recorder's, so after a change the user is unknown.
		if p := d.processOf(r.Pid); e.Op != "" && e.Error == "" && e.Target != strconv.FormatUint(uint64(p.uid), 10) {
			p.uid = noUID
		}
	case bpfACTION_MOUNT, bpfACTION_CHROOT:
		e.Op = event.Mount
		d.setTarget(e, r, true)
		if name != "mount" {
			e.Detail = name
		}
	case bpfACTION_CLONE, bpfACTION_UNSHARE:
		flags := uint64(r.Values[0])
		if name == "clone" {
			flags &^= unix.CSIGNAL
		}
		if e.Target = sensor.Namespaces(flags); e.Target != "" {
			e.Op, e.Detail = event.Namespace, "clone"
		}
		if r.action() == bpfACTION_UNSHARE {
			e.Detail = name
		}
	case bpfACTION_SETNS:
		e.Op, e.Detail = event.Namespace, name
		e.Target = cmp.Or(sensor.Namespaces(uint64(r.Values[0])), "any")
	case bpfACTION_MODULE:
		e.Op, e.Detail = event.Module, name
		e.Target = cmp.Or(d.paths.kernelPath(&r.operands[0]), string(r.operands[0].name))
	case bpfACTION_BPF:
		if e.Target = sensor.BPFCommand(r.Values[0]); e.Target != "" {
			e.Op = event.BPF
		}
	}
	if e.Op != "" {
		d.add(e)
	}
}

// targetPID returns the process that a call acts on, by its pid in the recorder's
// namespace. A negative number is a process group.
func (d *decoder) targetPID(r *record) string {
	pid, sign := int32(r.Values[0]), 1
	if pid < -1 {
		pid, sign = -pid, -1
	}
	if outer, ok := d.innerPIDs.toOuter(innerPID{r.Values[2], uint32(pid)}); ok {
		pid = int32(outer)
	}
	return strconv.Itoa(sign * int(pid))
}
