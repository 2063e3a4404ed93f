package findings

import (
	"strings"

	"tattle/internal/event"
)

// An Outcome says how far an action got. A finding has the lowest of its charges',
// so that it never passes for harmless when one of them went through.
type Outcome int

// The outcomes.
const (
	Done    Outcome = iota
	Failed          // the system refused it
	Blocked         // the policy did
)

// marks end the titles of findings.
var marks = [...]string{Failed: " (failed)", Blocked: " (blocked)"}

func outcomeOf(e *event.Attributed) Outcome {
	switch {
	case e.Blocked:
		return Blocked
	// A lookup or a request that failed may still have carried data, and the rules
	// about files that are missing say so themselves.
	case e.Error == "" || e.Error == "ENOENT" || e.Kind != event.File && e.Kind != event.System && e.Kind != event.Process:
		return Done
	}
	return Failed
}

// RuleTitle returns a finding's title as its rule has it, without the outcome.
func RuleTitle(f event.Finding) string {
	return strings.TrimSuffix(strings.TrimSuffix(f.Title, marks[Failed]), marks[Blocked])
}
