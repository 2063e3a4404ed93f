package pipeline

import (
	"cmp"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/event"
)

// A Process is a process of the run.
type Process struct {
	PID     int    `json:"pid"`
	Proc    int    `json:"proc"`
	Program string `json:"program"` // the executable's path, escaped
}

// processes gives each process a number that, unlike its pid, is never reused.
type processes struct {
	count int
	live  map[int]*Process
	// other maps pids to numbers for processes that have exited, whose sockets and
	// traffic may still be reported, and for those whose start was never seen.
	other *simplelru.LRU[int, int]
}

// number returns the number of e's process and, for a process event, of its parent.
func (t *processes) number(e *event.Raw) (proc, parent int) {
	if e.PID == 0 {
		return 0, 0
	}
	if e.Kind != event.Process {
		return t.lookupOrAdd(e.PID), 0
	}
	if e.PPID != 0 {
		parent = t.lookup(e.PPID)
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
	proc = t.lookupOrAdd(e.PID)
	switch {
	case e.Op == event.Exec && e.Error == "":
		p.Program = event.Escape(e.Target)
	case e.Op == event.Exit:
		delete(t.live, e.PID)
		t.other.Add(e.PID, proc)
	}
	return proc, parent
}

// lookup returns the number of the process that last had pid, or 0.
func (t *processes) lookup(pid int) int {
	if p := t.live[pid]; p != nil {
		return p.Proc
	}
	proc, _ := t.other.Get(pid)
	return proc
}

func (t *processes) lookupOrAdd(pid int) int {
	if proc := t.lookup(pid); proc != 0 {
		return proc
	}
	t.count++
	t.other.Add(pid, t.count)
	return t.count
}

func (t *processes) listLive() []Process {
	list := make([]Process, 0, len(t.live))
	for _, p := range t.live {
		list = append(list, *p)
	}
	slices.SortFunc(list, func(a, b Process) int { return cmp.Compare(a.Proc, b.Proc) })
	return list
}
