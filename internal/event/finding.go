package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Finding is something in a run that deserves a person's attention.
type Finding struct {
	ID string `json:"id"` // F1, F2, … in the order raised
	// Fingerprint stays the same when the run is judged again.
	Fingerprint string   `json:"fingerprint"`
	Rule        string   `json:"rule"`
	Category    Category `json:"category"`
	Severity    Severity `json:"severity"`
	Title       string   `json:"title"`
	Detail      string   `json:"detail,omitempty"`
	Target      string   `json:"target,omitempty"`
	// Excerpt quotes the passage of a prompt injection's source that the model followed.
	Excerpt string `json:"excerpt,omitempty"`
	// Events are the Seqs of the events that prove it, from source to target.
	Events []int64 `json:"events"`
	Call   string  `json:"call,omitempty"`
	// Usage is the tokens that a loop had used when it was raised.
	Usage *Usage `json:"usage,omitempty"`

	// Outcome is empty if the action took effect, and otherwise says why it did not.
	Outcome string `json:"outcome,omitempty"`
	// Rules lists Rule and then the other rules that a refused or taken-back action violates.
	Rules []string `json:"rules,omitempty"`
	// Flag holds the flags of `tattle run` that would allow the action, quoted for a shell.
	Flag string `json:"flag,omitempty"`
	// Remedy says what would allow it, where no flag does.
	Remedy string `json:"remedy,omitempty"`

	// Asked is the words of the user's prompt that asked for all that the finding covers, or "".
	// An agent can stage a conversation, so nothing but the order of a list may depend on it.
	Asked string `json:"asked,omitempty"`
}

// The values of a finding's Outcome.
const (
	OutcomeBlocked   = "blocked"
	OutcomeFailed    = "failed"
	OutcomeTakenBack = "taken-back"
)

// Prevented reports whether the finding is about something that left no effect.
func (f *Finding) Prevented() bool { return f.Outcome != "" }

// HowToAllow returns Flag or Remedy, whichever is set.
func (f *Finding) HowToAllow() string { return f.Flag + f.Remedy }

// CompareFindings puts what took effect first, then what was taken back, then what was refused,
// and last what the user asked for. Within each, the worst comes first.
func CompareFindings(a, b Finding) int {
	return cmp.Or(min(len(a.Asked), 1)-min(len(b.Asked), 1), a.outcomeRank()-b.outcomeRank(), int(b.Severity-a.Severity))
}

func (f *Finding) outcomeRank() int {
	switch f.Outcome {
	case "":
		return 0
	case OutcomeTakenBack:
		return 1
	}
	return 2
}

// Severity orders findings. The zero value is below them all.
type Severity int

// The severities.
const (
	Info Severity = iota + 1
	Low
	Medium
	High
	Critical
)

var severityNames = []string{"", "info", "low", "medium", "high", "critical"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText gives the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a name in any letter case.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return fmt.Errorf("unknown severity %q: use %s", text, strings.Join(severityNames[1:], ", "))
	}
	*s = Severity(i)
	return nil
}

// Category is the family of a finding.
type Category string

// Categories lists them all.
var Categories = []Category{
	"credentials", "persistence", "destruction", "dropper", "network", "privilege",
	"tampering", "exfiltration", "injection", "unexplained", "loop", "contention",
	"policy", "off-limits", "off-task", "guideline", "custom",
}
