package findings

import (
	"strings"

	"tattle/internal/event"
)

// An Outcome says how far an action got. A finding has the lowest Outcome of its
// candidates, so its title says "failed" or "blocked" only if none went through.
type Outcome int

// The outcomes.
const (
	Done    Outcome = iota
	Failed          // the kernel refused it
	Blocked         // the sandbox refused it, or the guard on the store
)

var titleSuffixes = [...]string{Failed: " (failed)", Blocked: " (blocked)"}

func outcomeOf(e *event.Event) Outcome {
	switch {
	case e.Blocked || e.Detail == event.DetailGuarded:
		return Blocked
	case e.Kind != event.File && e.Kind != event.System && e.Kind != event.Process:
		return Done // a lookup or a request that failed may still have carried data
	case e.Error == "" || e.Error == "ENOENT":
		return Done // the rules about missing files say so in their own titles
	}
	return Failed
}

// RuleTitle returns a finding's title as its rule has it, without "(failed)" or "(blocked)".
func RuleTitle(f event.Finding) string {
	return strings.TrimSuffix(strings.TrimSuffix(f.Title, titleSuffixes[Failed]), titleSuffixes[Blocked])
}
