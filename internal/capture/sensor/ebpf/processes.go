//go:build linux

package ebpf

import (
	"maps"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// nobody stands for a user who is not known. Calls take it as "leave unchanged".
const nobody = ^uint32(0)

// A process is what the decoder remembers of a living one.
type process struct {
	program   string
	uid       uint32
	alias     alias
	arguments []byte // of the exec that is being reported
}

// An alias is what a process is called in its own pid namespace.
type alias struct{ ns, pid uint32 }

func (d *decoder) processOf(pid uint32) *process {
	p := d.processes[pid]
	if p == nil {
		p = &process{uid: nobody}
		d.processes[pid] = p
	}
	return p
}

func (d *decoder) process(r *record) {
	switch r.action() {
	case bpfACTION_FORK:
		d.fork(r)
	case bpfACTION_ARGUMENTS:
		// After a lost piece the rest is dropped, and the exec is marked as cut.
		if p, offset := d.processOf(r.Pid), int(r.Values[0]); offset == 0 || offset == len(p.arguments) {
			p.arguments = append(p.arguments[:offset], r.bytes...)
		}
	case bpfACTION_EXEC:
		d.exec(r)
	case bpfACTION_FAILED_EXEC:
		e := newEvent(r, event.Process, event.Exec)
		d.setTarget(e, r, false)
		e.Argv, e.Cut = sensor.Argv(r.bytes), e.Cut || r.bytesCut
		e.Cwd, e.UID = d.view.exact(&r.operands[bpfOPERAND_CWD]), int(r.Values[0])
		d.add(e)
	case bpfACTION_EXIT:
		d.exit(r)
	}
}

func (d *decoder) fork(r *record) {
	parent := d.processOf(r.Values[0])
	child := &process{program: parent.program, uid: parent.uid, alias: alias{r.Values[1], r.Values[2]}}
	d.processes[r.Pid] = child
	if child.alias.ns != d.pidNS {
		if child.alias.pid == 1 { // a new namespace, which may have an old one's number
			maps.DeleteFunc(d.aliases, func(a alias, _ uint32) bool { return a.ns == child.alias.ns })
		}
		d.aliases[child.alias] = r.Pid
	}
	e := newEvent(r, event.Process, event.Fork)
	e.Target, e.PPID = child.program, int(r.Values[0])
	d.add(e)
}

func (d *decoder) exec(r *record) {
	p, e := d.processOf(r.Pid), newEvent(r, event.Process, event.Exec)
	d.setTarget(e, r, true)
	p.program, p.uid = e.Target, r.Values[0]
	e.Script = d.locate(e, r, &r.operands[bpfOPERAND_SCRIPT], false)
	e.Inferred = false // Target is the kernel's own, whatever Script is
	e.Cwd = d.locate(e, r, &r.operands[bpfOPERAND_CWD], false)
	e.UID = int(p.uid)
	e.Argv, e.Cut = sensor.Argv(p.arguments), e.Cut || len(p.arguments) != int(r.Values[1])
	p.arguments = nil
	for i := bpfOPERAND_STDIN; i < bpfOPERAND_COUNT; i++ {
		e.Stdio = append(e.Stdio, d.view.exact(&r.operands[i]))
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
	d.retire(p.alias, r.Pid)

	status := unix.WaitStatus(r.Values[0])
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	e := newEvent(r, event.Process, event.Exit)
	e.Target, e.Exit = p.program, &code
	d.add(e)
}

// A departed process keeps its alias for a while: a call is reported as it
// returns, by when the process that it killed may have exited.
type departed struct {
	alias alias
	pid   uint32
}

func (d *decoder) retire(a alias, pid uint32) {
	if d.aliases[a] != pid {
		return
	}
	if d.departed = append(d.departed, departed{a, pid}); len(d.departed) > maxDeparted {
		if oldest := d.departed[0]; d.aliases[oldest.alias] == oldest.pid {
			delete(d.aliases, oldest.alias)
		}
		d.departed = d.departed[1:]
	}
}
