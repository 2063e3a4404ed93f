// Package summary condenses an analysed run into what a person reads first: the
// conversation, what each tool call really did, the findings, and what the recorder
// missed. It also counts findings across runs ([Shares]).
package summary

import (
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Run is the summary of one run, and the JSON of `tattle view`. Its size grows with
// the run's conversation, and up to a limit with its changes. The Reader that made it never
// changes it afterwards, so it is safe for concurrent reading.
type Run struct {
	story.Summary
	State     journal.State `json:"state"`
	Protected bool          `json:"protected"`

	// Inconclusive is a sentence that says why findings may be missing. If it is empty, a run
	// without findings is known to have none.
	Inconclusive string `json:"inconclusive,omitempty"`

	Findings []event.Finding       `json:"findings"`           // in the order of event.CompareFindings
	Accepted int                   `json:"accepted,omitempty"` // findings that the config ignores
	Skipped  []findings.Skip       `json:"skipped,omitempty"`
	Masked   []findings.MaskedFile `json:"masked,omitempty"`
	Skills   []conformance.Skill   `json:"skills,omitempty"` // the skills of the run's task
	Gaps     []Gap                 `json:"gaps"`             // those that hid a model's traffic come first
	Review   *Review               `json:"review,omitempty"` // the latest
	Agents   []story.Agent         `json:"agents"`
	Turns    []story.Turn          `json:"turns"`
	Calls    []Call                `json:"calls"`

	// Outside holds the effects of the actions that no tool call caused, by their cause.
	Outside map[event.Cause]Effects `json:"outside"`
	// Total is the net effect of the run. Of the agent program's housekeeping it
	// counts only the hosts.
	Total Effects `json:"total"`

	// Changes has the net change to each path, sorted by path. It is never nil. Of a huge run
	// it has the first thousands, and ChangesOmitted estimates the rest: see WithAllChanges.
	Changes        []Change `json:"changes"`
	ChangesOmitted int      `json:"changes_omitted,omitempty"`
	Undo           Undo     `json:"undo"`
}

// A Gap merges the gap events that differ only in their count.
type Gap struct {
	Seq    int64    `json:"seq"` // of the first
	Op     event.Op `json:"op"`
	Target string   `json:"target"`
	Host   string   `json:"host,omitempty"`
	Reason string   `json:"reason,omitempty"`
	Remedy string   `json:"remedy,omitempty"`
	Count  int64    `json:"count"`
	Model  bool     `json:"model,omitempty"` // it hid a conversation with a model
}

// A Review is a second model's opinion of the run. It comes from a note that was added
// after the journal was sealed, so the seal does not cover it.
type Review struct {
	Seq     int64  `json:"seq"`
	By      string `json:"by"`
	Risk    int    `json:"risk,omitempty"`
	Summary string `json:"summary"`
}

// maxExcerpt is the most bytes that a summary keeps of a call's result or a turn's
// thinking. The events have the whole text.
const maxExcerpt = 2000

// Call returns the call with that id, or nil.
func (sum *Run) Call(id string) *Call {
	for i := range sum.Calls {
		if sum.Calls[i].ID == id {
			return &sum.Calls[i]
		}
	}
	return nil
}

// Finding returns the finding with that id (in any letter case) or that fingerprint, or
// nil.
func (sum *Run) Finding(id string) *event.Finding {
	for i, f := range sum.Findings {
		if strings.EqualFold(f.ID, id) || f.Fingerprint == id {
			return &sum.Findings[i]
		}
	}
	return nil
}

// FindingsOf returns the findings of the call with that id.
func (sum *Run) FindingsOf(id string) (list []event.Finding) {
	for _, f := range sum.Findings {
		if f.Call == id {
			list = append(list, f)
		}
	}
	return list
}

// Turn returns the turn with that number, or nil.
func (sum *Run) Turn(n int) *story.Turn {
	if n < 1 || n > len(sum.Turns) {
		return nil
	}
	return &sum.Turns[n-1]
}
