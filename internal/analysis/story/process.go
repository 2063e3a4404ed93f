package story

import (
	"tattle/internal/analysis/proctable"
	"tattle/internal/event"
)

// observeProcess adds to a call the processes that were started for it, and their
// exit status.
func (s *Story) observeProcess(e *event.Attributed) {
	p := s.processes.Get(e.Proc)
	if p == nil {
		return
	}
	call := s.byCall[p.Call]
	if call == nil || !s.isRootOfCall(p) {
		return
	}
	switch {
	case e.Op == event.Exec && e.Error == "" && len(p.Execs) == 1:
		call.Procs = append(call.Procs, p.Proc)
	case e.Op == event.Exit && call.End == 0:
		call.Exit = e.Exit
	}
}

// isRootOfCall reports whether p was started for its call, as opposed to descending
// from a process that was.
func (s *Story) isRootOfCall(p *proctable.Process) bool {
	parent := s.processes.Get(p.Parent)
	return parent == nil || parent.Call != p.Call
}
