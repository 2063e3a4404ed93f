//go:build linux

package recorder

import (
	"slices"
	"strconv"

	"tattle/internal/event"
	"tattle/internal/sys/proc"
)

// existingProcessEvents returns inferred forks and execs for processes that started
// before the recording did. Parents come before their children.
func existingProcessEvents(pids []int) []*event.Raw {
	var events []*event.Raw
	seen := map[int]bool{}
	var visit func(pid int)
	visit = func(pid int) {
		status, err := proc.StatusOf(pid)
		if seen[pid] || err != nil || !proc.Alive(pid) {
			return
		}
		seen[pid] = true
		if slices.Contains(pids, status.PPID) {
			visit(status.PPID)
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
		visit(pid)
	}
	return events
}
