package web

import (
	"slices"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

type process struct {
	Proc   int         `json:"proc"`
	Parent int         `json:"parent,omitempty"`
	PID    int         `json:"pid"`
	Name   string      `json:"name"`
	Args   string      `json:"args,omitempty"`   // an excerpt, without an agent's shell preamble
	Before []string    `json:"before,omitempty"` // the programs that it ran earlier
	Forked bool        `json:"forked,omitempty"` // it still runs its parent's program
	Seq    int64       `json:"seq"`              // of its last exec, or else its fork
	Start  event.Time  `json:"start"`
	End    event.Time  `json:"end,omitempty"`
	Exit   *int        `json:"exit,omitempty"`
	Signal string      `json:"signal,omitempty"`
	Cause  event.Cause `json:"cause,omitempty"`
	Call   string      `json:"call,omitempty"`
	Agent  string      `json:"agent,omitempty"`
	// Shell is set if it began as a shell that ran other commands too. A shell execs its last
	// command, which would otherwise seem to have taken all the time.
	Shell *shellLine `json:"shell,omitempty"`
}

type shellLine struct {
	Name string `json:"name"`
	Args string `json:"args"`
	Seq  int64  `json:"seq"`
}

const maxArgs = 300

func processes(ix *index.Index) (any, error) {
	all, err := ix.Processes()
	list := make([]process, len(all))
	for i, p := range all {
		list[i] = process{
			Proc: p.Proc, Parent: p.Parent, PID: p.PID, Name: summary.Program(p.Exe, p.Script, p.Argv),
			Forked: p.ExecSeq < p.Seq, Seq: max(p.Seq, p.ExecSeq),
			Start: p.Start, End: p.End, Exit: p.Exit, Signal: p.Signal, Cause: p.Cause, Call: p.Call, Agent: p.Agent,
		}
		for _, earlier := range p.Execs[:max(len(p.Execs)-1, 0)] {
			name := summary.Program(earlier.Exe, earlier.Script, earlier.Argv)
			list[i].Before = appendDistinct(list[i].Before, name)
			if list[i].Shell == nil && doesMore(earlier.Argv, p.Argv) {
				list[i].Shell = &shellLine{name, safetext.Excerpt(summary.Arguments(earlier.Argv), maxArgs), earlier.ExecSeq}
			}
		}
		if !list[i].Forked && len(p.Argv) > 1 {
			list[i].Args = safetext.Excerpt(summary.Arguments(p.Argv), maxArgs)
		}
	}
	return list, err
}

// doesMore reports whether argv is a shell whose script, without an agent's wrapper, does more
// than start last.
func doesMore(argv, last []string) bool {
	script, isShell := shell.Script(argv)
	if !isShell {
		return false
	}
	if command, ok := catalog.WrappedCommand(argv); ok {
		script = command
	}
	passedOn, _ := shell.Script(last)
	return script != passedOn && len(shell.Commands(script)) > 1
}

// appendDistinct appends value to list, unless it is empty, is already there, or the
// list is full.
func appendDistinct[S ~string](list []S, value S) []S {
	if value == "" || len(list) == summary.MaxItems || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}
