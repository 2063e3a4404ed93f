//go:build linux

package ptrace

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/capture/sensor/caller"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
)

// A systemDecoder turns into events the calls that act on other processes or on
// the system: signals, tracing, user ids, mounts, namespaces, modules and BPF.
type systemDecoder struct {
	tracee      *tracee
	mem         *memory
	events      *emitter
	findProcess func(callerTID, id int) (pid int) // processTable.findProcess
}

const newNamespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

func systemSyscalls() []syscallSpec[systemDecoder] {
	type decoder = systemDecoder
	kill := func(d *decoder, a args) exitHandler { return d.signal(d.pidArg(a[0]), a[1]) }
	tgkill := func(d *decoder, a args) exitHandler { return d.signal(d.pidArg(a[0]), a[2]) }
	setuid := func(d *decoder, a args) exitHandler { return d.setuid("setuid", a[0]) }
	setreuid := func(d *decoder, a args) exitHandler { return d.setuid("setreuid", a[1], a[0]) }
	setresuid := func(d *decoder, a args) exitHandler { return d.setuid("setresuid", a[1], a[0], a[2]) }
	return []syscallSpec[decoder]{
		// A child made with CLONE_UNTRACED would escape the tracer.
		{"clone", seccomp.Sequence(seccomp.IfAnyBit(0, unix.CLONE_UNTRACED, seccomp.Errno(unix.EPERM)), seccomp.IfAnyBit(0, newNamespaceFlags, trace)),
			func(d *decoder, a args) exitHandler {
				return d.namespace("clone", sensor.Namespaces(a[0]&newNamespaceFlags))
			}},
		{"unshare", trace, func(d *decoder, a args) exitHandler { return d.namespace("unshare", sensor.Namespaces(a[0])) }},
		{"setns", trace, (*decoder).setns},

		{"kill", seccomp.IfAtLeast(1, 1, trace), kill},
		{"tkill", trace, kill},
		{"rt_sigqueueinfo", trace, kill},
		// Go's runtime preempts its own threads with SIGURG, which other programs ignore.
		{"tgkill", seccomp.Sequence(seccomp.IfEqual(2, uint32(unix.SIGURG), seccomp.Allow), trace), tgkill},
		{"rt_tgsigqueueinfo", trace, tgkill},
		{"pidfd_send_signal", trace, func(d *decoder, a args) exitHandler { return d.signal(d.pidfdArg(a[0]), a[1]) }},

		{"ptrace", trace, (*decoder).ptrace},
		{"process_vm_readv", trace, func(d *decoder, a args) exitHandler {
			return d.onProcess(event.Ptrace, d.pidArg(a[0]), "process_vm_readv")
		}},
		{"process_vm_writev", trace, func(d *decoder, a args) exitHandler {
			return d.onProcess(event.Ptrace, d.pidArg(a[0]), "process_vm_writev")
		}},
		{"pidfd_getfd", trace, func(d *decoder, a args) exitHandler {
			return d.onProcess(event.Ptrace, d.pidfdArg(a[0]), "pidfd_getfd")
		}},

		{"setuid", trace, func(d *decoder, a args) exitHandler { return setuid(d, d.tracee.widenIDs(a, 0)) }},
		{"setreuid", trace, func(d *decoder, a args) exitHandler { return setreuid(d, d.tracee.widenIDs(a, 0)) }},
		{"setresuid", trace, func(d *decoder, a args) exitHandler { return setresuid(d, d.tracee.widenIDs(a, 0)) }},
		{"setuid32", trace, setuid},
		{"setreuid32", trace, setreuid},
		{"setresuid32", trace, setresuid},

		{"mount", trace, (*decoder).mount},
		{"move_mount", trace, func(d *decoder, a args) exitHandler {
			return d.changeMount(d.tracee.ArgAt(a[2], a[3], caller.Follow), "move_mount")
		}},
		{"pivot_root", trace, func(d *decoder, a args) exitHandler {
			return d.changeMount(d.tracee.Arg(a[0], caller.Follow), "pivot_root")
		}},
		{"chroot", trace, func(d *decoder, a args) exitHandler {
			return d.changeMount(d.tracee.Arg(a[0], caller.Follow), "chroot")
		}},

		{"init_module", trace, func(d *decoder, _ args) exitHandler { return d.report(event.Module, "", "init_module") }},
		{"finit_module", trace, func(d *decoder, a args) exitHandler {
			return d.report(event.Module, d.tracee.FDPath(cInt(a[0])), "finit_module")
		}},
		{"delete_module", trace, func(d *decoder, a args) exitHandler {
			return d.report(event.Module, d.mem.CString(a[0], sensor.MaxPath), "delete_module")
		}},
		{"bpf", trace, (*decoder).bpf},
	}
}

func (d *systemDecoder) report(op event.Op, target, detail string) exitHandler {
	return d.events.emitOnExit(&event.Raw{Kind: event.System, Op: op, Target: target, Detail: detail})
}

// pidArg returns the process that a pid or thread id argument refers to.
func (d *systemDecoder) pidArg(id uint64) int { return d.findProcess(d.tracee.TID, cInt(id)) }

// pidfdArg returns the process that a pidfd argument refers to.
func (d *systemDecoder) pidfdArg(fd uint64) int {
	pid, _ := strconv.Atoi(procField(d.tracee.TID, "fdinfo/"+strconv.Itoa(cInt(fd)), "Pid"))
	return pid
}

// onProcess reports an action on a process, unless that is the caller's own.
func (d *systemDecoder) onProcess(op event.Op, pid int, detail string) exitHandler {
	if pid == d.events.process.pid {
		return nil
	}
	return d.report(op, strconv.Itoa(pid), detail)
}

func (d *systemDecoder) signal(pid int, signal uint64) exitHandler {
	if cInt(signal) == 0 { // this only tests whether the process exists
		return nil
	}
	return d.onProcess(event.Signal, pid, event.SignalName(cInt(signal)))
}

func (d *systemDecoder) ptrace(a args) exitHandler {
	switch request := sensor.PtraceRequest(a[0]); {
	case request == "":
		return nil
	case a[0] == unix.PTRACE_TRACEME:
		return d.report(event.Ptrace, strconv.Itoa(d.events.process.pid), request)
	default:
		return d.onProcess(event.Ptrace, d.pidArg(a[1]), request)
	}
}

// setuid reports the first of a call's user ids that is not -1.
func (d *systemDecoder) setuid(call string, ids ...uint64) exitHandler {
	for _, id := range ids {
		if cInt(id) != -1 {
			return d.report(event.Setuid, strconv.FormatUint(uint64(uint32(id)), 10), call)
		}
	}
	return nil
}

// isolate records that the process is entering a call that may change its root,
// mounts or namespaces, and wraps that call's exitHandler. The process counts as
// isolated at once, because its child can stop before the call returns.
func (d *systemDecoder) isolate(onExit exitHandler) exitHandler {
	d.tracee.Mounts.Isolated = true
	return func(result int64) {
		d.tracee.Mounts.Run.Invalidate()
		onExit(result)
	}
}

// changeMount reports a call that changes a mount point or the root directory.
func (d *systemDecoder) changeMount(point *caller.Path, detail string) exitHandler {
	e := d.tracee.fileEvent(event.Mount, point)
	e.Kind, e.Detail = event.System, detail
	return d.isolate(d.events.emitOnExit(e))
}

func (d *systemDecoder) mount(a args) exitHandler {
	detail := cmp.Or(d.mem.CString(a[2], sensor.MaxPath), "mount")
	switch {
	case a[3]&unix.MS_REMOUNT != 0:
		detail = "remount"
	case a[3]&unix.MS_BIND != 0:
		source, _ := d.tracee.Resolve(d.tracee.Arg(a[0], caller.Follow))
		detail = "bind " + source
	}
	return d.changeMount(d.tracee.Arg(a[1], caller.Follow), detail)
}

func (d *systemDecoder) namespace(call, kinds string) exitHandler {
	if kinds == "" {
		return nil
	}
	return d.isolate(d.report(event.Namespace, kinds, call))
}

func (d *systemDecoder) setns(a args) exitHandler {
	// If there are no flags, the descriptor's link gives the kind: "net:[4026531840]".
	link, _ := d.tracee.LocalFDPath(cInt(a[0]))
	kind, _, _ := strings.Cut(link, ":")
	return d.namespace("setns", cmp.Or(sensor.Namespaces(a[1]), kind))
}

func (d *systemDecoder) bpf(a args) exitHandler {
	if command := sensor.BPFCommand(uint32(a[0])); command != "" {
		return d.report(event.BPF, command, "")
	}
	return nil
}
