//go:build linux

package recorder

import (
	"slices"
	"strconv"

	"tattle/internal/event"
	"tattle/internal/sys/proc"
)

// running describes processes that started before the recording did, as the
// forks and execs that it missed. Parents come before their children.
func running(pids []int) []*event.Raw {
	var events []*event.Raw
	told := map[int]bool{}
	var tell func(pid int)
	tell = func(pid int) {
		status, err := proc.StatusOf(pid)
		if told[pid] || err != nil || !proc.Alive(pid) {
			return
		}
		told[pid] = true
		if slices.Contains(pids, status.PPID) {
			tell(status.PPID)
			events = append(events, &event.Raw{Kind: event.Process, Op: event.Fork, PID: pid, PPID: status.PPID, Inferred: true})
		}
		exec := &event.Raw{
			Kind: event.Process, Op: event.Exec, PID: pid, Inferred: true, Target: proc.Link(pid, "exe"),
			Argv: proc.Strings(pid, "cmdline"), Cwd: proc.Link(pid, "cwd"), UID: status.UIDs[1],
		}
		for fd := range 3 {
			exec.Stdio = append(exec.Stdio, proc.Link(pid, "fd/"+strconv.Itoa(fd)))
		}
		events = append(events, exec)
	}
	for _, pid := range pids {
		tell(pid)
	}
	return events
}
