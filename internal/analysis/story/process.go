package story

import "tattle/internal/event"

// A Process is one process of the run, from its fork to its exit.
type Process struct {
	Proc   int        `json:"proc"`
	PID    int        `json:"pid"`
	Parent int        `json:"parent,omitempty"` // a Proc; 0 for the first
	Seq    int64      `json:"seq"`              // of its first event
	Start  event.Time `json:"start"`
	End    event.Time `json:"end,omitempty"`
	Exit   *int       `json:"exit,omitempty"`

	// Program is what it runs now: its parent's, until it execs.
	Program
	// Execs lists the programs that it started itself, in order.
	Execs []Program `json:"-"`

	// Attribution is that of its latest fork or exec.
	event.Attribution
}

// A Program is what a successful exec started.
type Program struct {
	Exe     string   `json:"exe,omitempty"`
	Argv    []string `json:"argv,omitempty"`
	Script  string   `json:"script,omitempty"`
	Cwd     string   `json:"cwd,omitempty"`
	UID     int      `json:"uid"`
	Stdio   []string `json:"stdio,omitempty"`
	ExecSeq int64    `json:"exec_seq,omitempty"`
}

func (s *Story) tellProcess(e *event.Attributed) {
	if e.Proc == 0 {
		return
	}
	p := s.byProc[e.Proc]
	if p == nil {
		p = &Process{Proc: e.Proc, PID: e.PID, Seq: e.Seq, Start: e.Time, Attribution: e.Attribution}
		// Only an earlier process can be a parent, so the tree has no cycle.
		if parent := s.byProc[e.Parent]; parent != nil {
			p.Parent, p.Program = parent.Proc, parent.Program
		}
		s.byProc[p.Proc], s.processes = p, append(s.processes, p)
	}
	switch {
	case e.Op == event.Exec && e.Error == "":
		p.Program = Program{e.Target, e.Argv, e.Script, e.Cwd, e.UID, e.Stdio, e.Seq}
		p.Execs, p.Attribution = append(p.Execs, p.Program), e.Attribution
		if call := s.byCall[e.Call]; call != nil && s.startsCall(p) && len(p.Execs) == 1 {
			call.Procs = append(call.Procs, p.Proc)
		}
	case e.Op == event.Exit:
		p.End, p.Exit = e.Time, e.Exit
		if call := s.byCall[p.Call]; call != nil && s.startsCall(p) && call.End == 0 {
			call.Exit = e.Exit
		}
	}
}

// startsCall reports whether p is its call's own, and not a descendant.
func (s *Story) startsCall(p *Process) bool {
	parent := s.byProc[p.Parent]
	return parent == nil || parent.Call != p.Call
}
