package findings

import "tattle/internal/event"

// A Rule describes one kind of finding, for tattle rules.
type Rule struct {
	ID       string         `json:"id"`
	Title    string         `json:"title"`
	Severity event.Severity `json:"severity"`
	Category event.Category `json:"category"`
	// Source is the file and line of a user's rule, and empty for a built-in one.
	Source string `json:"source,omitempty"`
	// Definition says when it applies, for people.
	Definition string `json:"definition,omitempty"`
}

// Charge returns the charge that e, alone, breaks r.
func (r *Rule) Charge(e *event.Attributed) Charge {
	return Charge{
		Finding: event.Finding{
			Rule: r.ID, Title: r.Title, Severity: r.Severity, Category: r.Category,
			Target: e.Target, Events: []int64{e.Seq}, Call: e.Call,
		},
		Cause: CauseOf(e), Outcome: outcomeOf(e),
	}
}
