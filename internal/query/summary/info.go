package summary

import (
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Brief is a run's row in a list, and the JSON of `tattle runs`.
type Brief struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Command   string            `json:"command"`
	Workspace string            `json:"workspace,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Sensor    string            `json:"sensor"`
	Start     event.Time        `json:"start"`
	End       event.Time        `json:"end"`
	State     journal.State     `json:"state"`
	Exit      *int              `json:"exit"`
	Protected bool              `json:"protected"`
	Error     string            `json:"error,omitempty"` // why the run cannot be read

	// Only a fleet's runs have these.
	Machine string `json:"machine,omitempty"`
	Job     string `json:"job,omitempty"`

	// The rest is known only from a Digest.
	Complete bool           `json:"complete"`
	Events   int64          `json:"events"`
	Calls    int            `json:"calls"`
	Findings int            `json:"findings"`
	Worst    event.Severity `json:"worst,omitempty"`
	Usage    event.Usage    `json:"usage"`
}

// BriefOf describes a run from the two ends of its journal.
func BriefOf(run *journal.Run) Brief {
	start := run.Start
	b := Brief{
		ID: run.ID, Name: start.Name, Command: start.Target, Workspace: start.Workspace, Labels: start.Labels,
		Sensor: start.Sensor, Start: start.Time, End: start.Time, State: run.State(), Protected: run.Protected,
	}
	if end := run.End(); end != nil {
		b.End, b.Exit = end.Time, end.Exit
	}
	return b.With(nil, run.Err)
}

// With completes b from the outcome of reading its run's Digest.
func (b Brief) With(d *Digest, err error) Brief {
	if err != nil {
		b.Error = err.Error()
	}
	if d != nil {
		b.End, b.Complete, b.Events, b.Usage = d.End, d.Complete, d.Events, d.Usage
		if b.Calls, b.Findings = len(d.Calls), len(d.Findings); b.Findings > 0 {
			b.Worst = d.Findings[0].Severity
		}
	}
	return b
}
