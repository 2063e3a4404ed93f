package pipeline

import (
	"cmp"
	"slices"

	"tattle/internal/event"
)

// A Process is one that a run has started.
type Process struct {
	PID     int    `json:"pid"`
	Proc    int    `json:"proc"`
	Program string `json:"program"` // the executable's path, escaped
}

// processes gives each process a number that, unlike its pid, is never reused.
type processes struct {
	count int
	live  map[int]*Process
	// other holds those that have exited, whose sockets and traffic may still be
	// reported, and those whose start was never seen.
	other recent[int, int]
}

// number returns the number of e's process and, for a process event, of its parent.
func (t *processes) number(e *event.Raw) (proc, parent int) {
	if e.PID == 0 {
		return 0, 0
	}
	if e.Kind != event.Process {
		return t.of(e.PID), 0
	}
	if e.PPID != 0 {
		parent = t.known(e.PPID)
	}
	p := t.live[e.PID]
	if e.Op == event.Fork || p == nil && e.Op == event.Exec {
		t.count++
		p = &Process{PID: e.PID, Proc: t.count}
		if parent := t.live[e.PPID]; parent != nil {
			p.Program = parent.Program
		}
		t.live[e.PID] = p
	}
	proc = t.of(e.PID)
	switch {
	case e.Op == event.Exec && e.Error == "":
		p.Program = event.Escape(e.Target)
	case e.Op == event.Exit:
		delete(t.live, e.PID)
		t.other.put(e.PID, proc)
	}
	return proc, parent
}

// known returns the number of the process that last had pid, or 0.
func (t *processes) known(pid int) int {
	if p := t.live[pid]; p != nil {
		return p.Proc
	}
	proc, _ := t.other.get(pid)
	return proc
}

func (t *processes) of(pid int) int {
	if proc := t.known(pid); proc != 0 {
		return proc
	}
	t.count++
	t.other.put(pid, t.count)
	return t.count
}

func (t *processes) living() []Process {
	list := make([]Process, 0, len(t.live))
	for _, p := range t.live {
		list = append(list, *p)
	}
	slices.SortFunc(list, func(a, b Process) int { return cmp.Compare(a.Proc, b.Proc) })
	return list
}
