//go:build linux

package ebpf

import (
	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// noUID is (uid_t)-1. It marks an unknown user, and system calls take it as "leave
// unchanged".
const noUID = ^uint32(0)

// A process is the decoder's state for a live process.
type process struct {
	program   string
	uid       uint32
	innerPID  innerPID
	arguments []byte // of the exec that is being reported
}

func (d *decoder) processOf(pid uint32) *process {
	p := d.processes[pid]
	if p == nil {
		p = &process{uid: noUID}
		d.processes[pid] = p
	}
	return p
}

func (d *decoder) process(r *record) {
	switch r.action() {
	case bpfACTION_FORK:
		d.fork(r)
	case bpfACTION_ARGUMENTS:
		// If a part was lost, the later ones are dropped and the exec is marked as
		// cut.
		if p, offset := d.processOf(r.Pid), int(r.Values[0]); offset == 0 || offset == len(p.arguments) {
			p.arguments = append(p.arguments[:offset], r.bytes...)
		}
	case bpfACTION_EXEC:
		d.exec(r)
	case bpfACTION_FAILED_EXEC:
		e := newEvent(r, event.Process, event.Exec)
		d.setTarget(e, r, false)
		e.Argv, e.Cut = sensor.Argv(r.bytes), e.Cut || r.bytesCut
		e.Cwd, e.UID = d.paths.kernelPath(&r.operands[bpfOPERAND_CWD]), int(r.Values[0])
		d.add(e)
	case bpfACTION_EXIT:
		d.exit(r)
	}
}

func (d *decoder) fork(r *record) {
	parent := d.processOf(r.Values[0])
	child := &process{program: parent.program, uid: parent.uid, innerPID: innerPID{r.Values[1], r.Values[2]}}
	d.processes[r.Pid] = child
	if child.innerPID.ns != d.pidNS {
		d.innerPIDs.add(child.innerPID, r.Pid)
	}
	e := newEvent(r, event.Process, event.Fork)
	e.Target, e.PPID = child.program, int(r.Values[0])
	d.add(e)
}

func (d *decoder) exec(r *record) {
	p, e := d.processOf(r.Pid), newEvent(r, event.Process, event.Exec)
	d.setTarget(e, r, true)
	p.program, p.uid = e.Target, r.Values[0]
	e.Script = d.operandPath(e, r, &r.operands[bpfOPERAND_SCRIPT], false)
	e.Inferred = false // Target comes from the kernel, even if Script is inferred
	e.Cwd = d.operandPath(e, r, &r.operands[bpfOPERAND_CWD], false)
	e.UID = int(p.uid)
	e.Argv, e.Cut = sensor.Argv(p.arguments), e.Cut || len(p.arguments) != int(r.Values[1])
	p.arguments = nil
	for i := bpfOPERAND_STDIN; i < bpfOPERAND_COUNT; i++ {
		e.Stdio = append(e.Stdio, d.paths.kernelPath(&r.operands[i]))
	}
	d.add(e)
}

func (d *decoder) exit(r *record) {
	for id, request := range d.requests {
		if request.Pid == r.Pid {
			d.abandon(id, r.Time)
		}
	}
	p := d.processOf(r.Pid)
	delete(d.processes, r.Pid)
	d.innerPIDs.markExited(p.innerPID, r.Pid)

	e := newEvent(r, event.Process, event.Exit)
	e.Target = p.program
	e.Exit, e.Signal = event.ExitOf(unix.WaitStatus(r.Values[0]))
	d.add(e)
}
