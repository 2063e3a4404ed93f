//go:build linux

package ptrace

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/secretfile"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// A process is the state that the threads of one thread group share.
type process struct {
	identity
	tids   map[int]bool
	events emitter
	mounts caller.MountView
	fds    fdTable
}

// A processTable holds the run's threads, and follows their forks, execs and exits.
type processTable struct {
	threads map[int]*thread // by thread id
	// early holds the threads that stopped or exited before their creator reported them.
	early map[int]bool

	// All processes share these.
	out         *outbox
	mounts      caller.RunMounts
	streams     streamFactory
	policy      *policy.Policy // nil unless some commands are denied
	enforceOnly bool
	copier      secretfile.Copier
	holder      holder
}

func newProcessTable(o Options, out *outbox) *processTable {
	pt := &processTable{
		threads: map[int]*thread{}, early: map[int]bool{}, out: out, holder: holder{out: out},
		streams: streamFactory{hosts: o.TapHosts, noTap: o.NoTap, keys: &tlskeys.Searcher{ExtraBytes: 4 << 20}}, enforceOnly: o.EnforceOnly,
	}
	out.openConnections = pt.reportOpenConnections
	if len(o.DenyCommands) > 0 {
		pt.policy = policy.New(config.Policy{Commands: config.CommandPolicy{Deny: o.DenyCommands}}, policy.Roots{})
	}
	return pt
}

func (pt *processTable) newProcess(pid int, exe string) *process {
	p := &process{identity: identity{pid, exe}, tids: map[int]bool{}, mounts: caller.MountView{Run: &pt.mounts}}
	p.events = emitter{process: &p.identity, out: pt.out}
	p.fds.events = &p.events
	return p
}

func (pt *processTable) addThread(tid int, p *process) *thread {
	t := newThread(tid, p, pt)
	pt.threads[tid], p.tids[tid] = t, true
	return t
}

func (pt *processTable) remove(t *thread) {
	delete(pt.threads, t.tracee.TID)
	delete(t.process.tids, t.tracee.TID)
}

// addChild adds a new thread of parent, or a process that parent has forked.
func (pt *processTable) addChild(tid int, parent *process, isThread bool) *thread {
	if isThread {
		return pt.addThread(tid, parent)
	}
	p := pt.newProcess(tid, parent.exe)
	p.mounts.Isolated = parent.mounts.Isolated
	p.fds.inherit(&parent.fds)
	t := pt.addThread(tid, p)
	p.events.emit(&event.Raw{Kind: event.Process, Op: event.Fork, Target: parent.exe, PPID: parent.pid})
	return t
}

// onClone adds the thread or process that t has just created.
func (pt *processTable) onClone(t *thread) {
	switch tid, err := t.tracee.eventMessage(); {
	case err != nil: // t was killed; addEarly will add the child when that stops
	case pt.early[tid]:
		delete(pt.early, tid)
	default:
		pt.addChild(tid, t.process, unix.Tgkill(t.process.pid, tid, 0) != unix.ESRCH)
	}
}

// addEarly adds a thread that has stopped before its creator reported it. Waiting
// for that report would leave the thread stopped for ever if the creator were killed.
func (pt *processTable) addEarly(tid int) *thread {
	related := procField(tid, "status", "Tgid")
	isThread := related != strconv.Itoa(tid)
	if !isThread {
		related = procField(tid, "status", "PPid")
	}
	pid, _ := strconv.Atoi(related)
	if t := pt.threads[pid]; t != nil {
		return pt.addChild(tid, t.process, isThread)
	}
	// The parent is gone, so assume the worst about its namespaces.
	exe, _ := caller.ReadLink("/proc/" + strconv.Itoa(tid) + "/exe")
	parent := pt.newProcess(pid, exe)
	parent.mounts.Isolated = true
	return pt.addChild(tid, parent, false)
}

// onExit removes a thread that has exited. The kernel reports the thread group
// leader last, so its exit is the process's.
func (pt *processTable) onExit(t *thread, status unix.WaitStatus) {
	t.markDead()
	pt.remove(t)
	if p := t.process; t.tracee.TID == p.pid {
		p.fds.closeAll()
		exit := &event.Raw{Kind: event.Process, Op: event.Exit, Target: p.exe}
		exit.Exit, exit.Signal = event.ExitOf(status)
		p.events.emit(exit)
	}
}

// onExec handles a successful exec, and returns the process's one remaining thread.
// The kernel reports the stop under the leader's id, whichever thread made the call.
func (pt *processTable) onExec(leader *thread) *thread {
	p, calling := leader.process, leader
	if tid, err := leader.tracee.eventMessage(); err == nil && tid != leader.tracee.TID && pt.threads[tid] != nil {
		calling = pt.threads[tid]
		leader.markDead()
		pt.remove(leader)
	}
	pt.remove(calling)
	t := pt.addThread(p.pid, p)
	// Recording starts at the first exec, when the exec gate becomes the command.
	pt.out.recording = !pt.enforceOnly
	p.events.unreadable = false
	p.fds.afterExec(&t.tracee)
	if !pt.out.closed || pt.policy != nil {
		e := t.exec.describeProgram(calling.exec.requested)
		p.exe, e.Blocked = e.Target, t.exec.killIfDenied(e.Target, e.Script)
		p.events.emit(e)
	}
	return t
}

// findProcess converts a pid or thread id, as the thread callerTID gave it, to the
// pid of that process in the recorder's namespace. An id that does not belong to
// the run is returned unchanged.
func (pt *processTable) findProcess(callerTID, id int) int {
	calling := pt.threads[callerTID]
	if calling.process.mounts.Isolated && id > 0 && strings.Contains(procField(callerTID, "status", "NSpid"), "\t") {
		callerNS, _ := caller.ReadLink(calling.tracee.ProcDir + "ns/pid")
		hasID := func(t *thread) bool {
			ns, _ := caller.ReadLink(t.tracee.ProcDir + "ns/pid")
			return ns == callerNS && strings.HasSuffix(procField(t.tracee.TID, "status", "NSpid"), "\t"+strconv.Itoa(id))
		}
		// Most signals stay within a process.
		if leader := pt.threads[calling.process.pid]; leader != nil && hasID(leader) {
			return calling.process.pid
		}
		for _, t := range pt.threads {
			if hasID(t) {
				return t.process.pid
			}
		}
	} else if t := pt.threads[id]; t != nil {
		return t.process.pid
	}
	return id
}
