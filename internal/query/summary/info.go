package summary

import (
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
)

// A RunInfo describes a run in a list of runs. It is the JSON of `tattle runs`.
type RunInfo struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Command   string            `json:"command"`
	Workspace string            `json:"workspace,omitempty"`
	Home      string            `json:"home,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Sensor    string            `json:"sensor"`
	Start     event.Time        `json:"start"`
	End       event.Time        `json:"end"`
	State     journal.State     `json:"state"`
	Exit      *int              `json:"exit"`
	Signal    string            `json:"signal,omitempty"`
	Protected bool              `json:"protected"`
	Error     string            `json:"error,omitempty"` // why the run cannot be read

	// Only a fleet's runs have these.
	Machine string `json:"machine,omitempty"`
	Job     string `json:"job,omitempty"`

	Analysis
}

// An Analysis is the part of a RunInfo that is known only once the whole run has been read
// and checked.
type Analysis struct {
	Complete   bool   `json:"complete"`
	Incomplete string `json:"incomplete,omitempty"`
	Damage     string `json:"damage,omitempty"`
	Events     int64  `json:"events"`
	// Prompt is the start of the first thing that the user said.
	Prompt string `json:"prompt,omitempty"`
	Calls  int    `json:"calls"`
	// Changes counts as `tattle view` does: a folded directory, such as node_modules, is one.
	// It is nil if it is not known.
	Changes  *int           `json:"changes,omitempty"`
	Findings int            `json:"findings"`
	Worst    event.Severity `json:"worst,omitempty"`
	Usage    event.Usage    `json:"usage"`
	// UsageIncomplete says that the record may lack turns, so that Usage is a lower bound.
	UsageIncomplete bool `json:"usage_incomplete,omitempty"`
}

// StartInfo describes a run from its start event alone.
func StartInfo(run *journal.Run) RunInfo {
	start := run.Start
	return RunInfo{
		ID: run.ID, Name: start.Name, Command: start.Target, Workspace: start.Workspace, Home: start.Home, Labels: start.Labels,
		Sensor: start.Sensor, Start: start.Time, End: start.Time, Protected: run.Protected,
	}
}

// InfoOf describes a run from its start and end events alone, which is quick.
func InfoOf(run *journal.Run) RunInfo {
	info := StartInfo(run)
	info.State = run.State()
	if end := run.End(); end != nil {
		info.End, info.Exit, info.Signal = end.Time, end.Exit, end.Signal
	}
	if run.Err != nil {
		info.Error = run.Err.Error()
	}
	return info
}

// Analyse returns the Analysis of a run that has been read so far.
func Analyse(s *story.Story, findings []event.Finding) Analysis {
	const maxPrompt = 300
	sum, tracker := s.Summary(), s.Changes()
	entries := netchange.Folder{Paths: tracker.Paths()}.Fold(tracker.Changes(netchange.Selection{}), tracker.Overflows(netchange.Selection{}))
	a := Analysis{
		Complete: sum.Complete, Incomplete: sum.Incomplete, Damage: sum.Damage, Events: sum.Events,
		Calls: len(s.Calls()), Changes: new(listEntries(entries).Total), Findings: len(findings), Usage: sum.Usage,
		UsageIncomplete: sum.UnreadModel > 0 || sum.Damage != "" || sum.Lost > 0 && len(s.Turns()) > 0,
	}
	for _, f := range findings {
		a.Worst = max(a.Worst, f.Severity)
	}
	for _, t := range Conversation(s) {
		if t.Prompt != "" && sum.Content != "hashes" {
			a.Prompt = strings.Clone(safetext.Excerpt(t.Prompt, maxPrompt))
			break
		}
	}
	return a
}

// Conversation returns a run's turns without its asides, such as a request for a title. A
// program that is no known agent and never offers tools makes only asides, which are then
// its conversation.
func Conversation(s *story.Story) []*story.Turn {
	hasWork := slices.ContainsFunc(s.Turns(), func(t *story.Turn) bool { return !t.Aside })
	return slices.DeleteFunc(slices.Clone(s.Turns()), func(t *story.Turn) bool {
		agent := s.Agent(t.Agent)
		return t.Aside && (hasWork || agent != nil && catalog.AgentNamed(agent.Name) != nil)
	})
}
