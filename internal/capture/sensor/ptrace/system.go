//go:build linux

package ptrace

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

func (t *thread) system(op event.Op, target, detail string) finish {
	return t.onResult(&event.Raw{Kind: event.System, Op: op, Target: target, Detail: detail})
}

// victim turns a pid or a thread's number, as t gave it, into the recorder's
// number for that process. One that is not the run's stays as it was given.
func (t *thread) victim(id int) int {
	if t.process.confined && id > 0 && strings.Contains(procField(t.tid, "status", "NSpid"), "\t") {
		ours, _ := readLink(t.dir + "ns/pid")
		isIt := func(other *thread) bool {
			theirs, _ := readLink(other.dir + "ns/pid")
			return theirs == ours && strings.HasSuffix(procField(other.tid, "status", "NSpid"), "\t"+strconv.Itoa(id))
		}
		// Most signals stay within a process.
		if first := t.tracer.threads[t.process.pid]; first != nil && isIt(first) {
			return t.process.pid
		}
		for _, other := range t.tracer.threads {
			if isIt(other) {
				return other.process.pid
			}
		}
	} else if other := t.tracer.threads[id]; other != nil {
		return other.process.pid
	}
	return id
}

// reach reports what is done to another process.
func (t *thread) reach(op event.Op, pid int, detail string) finish {
	if pid == t.process.pid {
		return nil
	}
	return t.system(op, strconv.Itoa(pid), detail)
}

func (t *thread) signal(pid int, signal uint64) finish {
	if integer(signal) == 0 {
		return nil
	}
	return t.reach(event.Signal, pid, sensor.Signal(integer(signal)))
}

// pidBehind returns the process that a pidfd stands for.
func (t *thread) pidBehind(fd uint64) int {
	pid, _ := strconv.Atoi(procField(t.tid, "fdinfo/"+strconv.Itoa(integer(fd)), "Pid"))
	return pid
}

func ptrace(t *thread, a args) finish {
	switch request := sensor.PtraceRequest(a[0]); {
	case request == "":
		return nil
	case a[0] == unix.PTRACE_TRACEME:
		return t.system(event.Ptrace, strconv.Itoa(t.process.pid), request)
	default:
		return t.reach(event.Ptrace, t.victim(integer(a[1])), request)
	}
}

// setuid reports the first of a call's user ids that is not -1.
func (t *thread) setuid(call string, ids ...uint64) finish {
	for _, id := range ids {
		if integer(id) != -1 {
			return t.system(event.Setuid, strconv.FormatUint(uint64(uint32(id)), 10), call)
		}
	}
	return nil
}

func (t *thread) mount(point name, detail string) finish {
	e := t.inferred(event.Mount, point)
	e.Kind, e.Detail = event.System, detail
	return t.confine(t.onResult(e))
}

// confine notes that a call may change how the process sees files or pids. That
// holds from its start, since a child can be heard from before it returns.
func (t *thread) confine(then finish) finish {
	t.process.confined = true
	return func(result int64) {
		t.tracer.mountChanges++
		then(result)
	}
}

func mount(t *thread, a args) finish {
	detail := cmp.Or(t.text(a[2], sensor.MaxPath), "mount")
	switch {
	case a[3]&unix.MS_REMOUNT != 0:
		detail = "remount"
	case a[3]&unix.MS_BIND != 0:
		source, _ := t.resolve(t.named(a[0], true))
		detail = "bind " + source
	}
	return t.mount(t.named(a[1], true), detail)
}

func (t *thread) namespace(call, kinds string) finish {
	if kinds == "" {
		return nil
	}
	return t.confine(t.system(event.Namespace, kinds, call))
}

func setns(t *thread, a args) finish {
	// Without flags the descriptor says which kind: "net:[4026531840]".
	link, _ := t.pathOf(integer(a[0]))
	kind, _, _ := strings.Cut(link, ":")
	return t.namespace("setns", cmp.Or(sensor.Namespaces(a[1]), kind))
}

func bpf(t *thread, a args) finish {
	if command := sensor.BPFCommand(uint32(a[0])); command != "" {
		return t.system(event.BPF, command, "")
	}
	return nil
}
