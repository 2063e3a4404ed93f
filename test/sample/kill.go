package sample

import "tattle/internal/event"

// Kill writes the end of a run whose agent was killed by SIGKILL, and seals the run.
func (r *Run) Kill() {
	r.Add(1, event.Event{Kind: event.Process, Op: event.Exit, Exit: new(137), Signal: "SIGKILL"})
	r.Add(0, event.Event{Kind: event.Run, Op: event.End, Exit: new(137), Signal: "SIGKILL"})
	r.check(r.w.Seal())
}
