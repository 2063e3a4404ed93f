package findings

import "tattle/internal/event"

// A Rule describes one kind of finding. `tattle rules` lists them.
type Rule struct {
	ID       string         `json:"id"`
	Title    string         `json:"title"`
	Severity event.Severity `json:"severity"`
	Category event.Category `json:"category"`
	// Source is the file and line of a user's rule, and empty for a built-in one.
	Source string `json:"source,omitempty"`
	// Definition says when the rule applies, for people to read.
	Definition string `json:"definition,omitempty"`
}

// Candidate returns the candidate for an event that violates r.
func (r *Rule) Candidate(e *event.Attributed) Candidate {
	c := r.CandidateAt(e.Seq)
	c.Target, c.Call, c.DedupKey, c.Outcome = e.Target, e.Call, DedupKey(e.Call, e.Proc), outcomeOf(e.Event)
	c.contact = contactOf(r, e.Event)
	return c
}

// CandidateAt returns a candidate that cites the events with those sequence numbers,
// for a violation that is not one event's action. The caller fills in the rest.
func (r *Rule) CandidateAt(seqs ...int64) Candidate {
	return Candidate{Finding: event.Finding{Rule: r.ID, Title: r.Title, Severity: r.Severity, Category: r.Category, Events: seqs}}
}
