// Package proctable is the process table of a run. It is the one place that knows a
// process's identity, parent, current program, working directory, standard streams
// and exit status.
//
// A run has one Table. Package attribution applies each event to it just before it
// releases that event, so every later consumer sees the table as of the event that it
// is handling. A consumer that needs more about a process keeps that in a [State].
package proctable

import (
	"iter"

	"tattle/internal/event"
)

// A Process is one process of the run, from its fork to its exit.
type Process struct {
	Proc   int        `json:"proc"` // its key in the table; unlike a pid, it is never reused
	PID    int        `json:"pid"`
	Parent int        `json:"parent,omitempty"` // a Proc, or 0 if the parent is not in the table
	Seq    int64      `json:"seq"`              // of its first event
	Start  event.Time `json:"start"`
	End    event.Time `json:"end,omitempty"`
	Exit   *int       `json:"exit,omitempty"`
	Signal string     `json:"signal,omitempty"` // that killed it

	// Program is what it runs now. Until it execs, that is what its parent ran at the fork.
	Program
	// Execs lists the programs that it started itself, in order.
	Execs []Program `json:"-"`

	// Attribution is the cause of its latest fork or successful exec.
	event.Attribution
}

// A Program is what a successful exec started. Cwd, UID and Stdio are as they were at
// the exec: the record does not show a later chdir or dup2.
type Program struct {
	Exe     string   `json:"exe,omitempty"`
	Argv    []string `json:"argv,omitempty"`
	Script  string   `json:"script,omitempty"` // the #! file, when Exe is its interpreter
	Cwd     string   `json:"cwd,omitempty"`
	UID     int      `json:"uid"`
	Stdio   []string `json:"stdio,omitempty"`
	ExecSeq int64    `json:"exec_seq,omitempty"` // 0 if the record has no exec
}

// ProgramOf returns the program that an exec event starts.
func ProgramOf(exec *event.Event) Program {
	return Program{Exe: exec.Target, Argv: exec.Argv, Script: exec.Script, Cwd: exec.Cwd, UID: exec.UID, Stdio: exec.Stdio, ExecSeq: exec.Seq}
}

// Stdin returns the program's standard input: a path, pipe:[N], socket:[N], or "" if
// it is not known.
func (p *Program) Stdin() string { return p.stream(0) }

// Stdout is like Stdin, for standard output.
func (p *Program) Stdout() string { return p.stream(1) }

func (p *Program) stream(fd int) string {
	if fd < len(p.Stdio) {
		return p.Stdio[fd]
	}
	return ""
}

// A Table holds every process of a run, including those that have exited. Callers
// must not change its entries. It is not safe for concurrent use.
type Table struct {
	byProc  map[int]*Process
	ordered []*Process
	pids    map[int]bool

	states []attached
	exited int // the process that the latest event ended, or 0
}

// New returns an empty Table.
func New() *Table { return &Table{byProc: map[int]*Process{}, pids: map[int]bool{}} }

// Apply updates the table with the run's next event, which may be of any kind. A process
// enters the table with its first fork, exec or exit event.
func (t *Table) Apply(e *event.Attributed) {
	if t.exited != 0 {
		for _, s := range t.states {
			s.Delete(t.exited)
		}
		t.exited = 0
	}
	if e.Kind != event.Process || e.Proc == 0 {
		return
	}
	p := t.byProc[e.Proc]
	if p == nil {
		p = t.add(e)
	}
	switch {
	case e.Op == event.Exec && e.Error == "":
		p.Program, p.Attribution = ProgramOf(e.Event), e.Attribution
		p.Execs = append(p.Execs, p.Program)
	case e.Op == event.Exit:
		p.End, p.Exit, p.Signal, t.exited = e.Time, e.Exit, e.Signal, p.Proc
	}
}

func (t *Table) add(first *event.Attributed) *Process {
	p := &Process{Proc: first.Proc, PID: first.PID, Seq: first.Seq, Start: first.Time, Attribution: first.Attribution}
	// Only an earlier process can be a parent, so not even a damaged record makes a cycle.
	if parent := t.byProc[first.Parent]; parent != nil {
		p.Parent, p.Program = parent.Proc, parent.Program
		for _, s := range t.states {
			s.fork(p)
		}
	}
	t.byProc[p.Proc], t.pids[p.PID] = p, true
	t.ordered = append(t.ordered, p)
	return p
}

// Get returns the process with that number, or nil.
func (t *Table) Get(proc int) *Process { return t.byProc[proc] }

// All lists the processes in the order in which they began.
func (t *Table) All() []*Process { return t.ordered }

// HasPID reports whether any process of the run has, or had, that pid.
func (t *Table) HasPID(pid int) bool { return t.pids[pid] }

// Lineage yields a process, then its parent, and so on up the tree. It yields nothing
// if proc is not in the table. A run can make the tree deep, so a caller that walks it
// for each event should stop after a fixed number of steps.
func (t *Table) Lineage(proc int) iter.Seq[*Process] {
	return func(yield func(*Process) bool) {
		for p := t.byProc[proc]; p != nil; p = t.byProc[p.Parent] {
			if !yield(p) {
				return
			}
		}
	}
}
