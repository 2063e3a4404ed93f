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
	Done      Outcome = iota
	TakenBack         // it was done, and tattle reverted it at the end of the run
	Failed            // the kernel refused it
	Blocked           // the sandbox refused it, or the guard on the store
)

var (
	outcomeNames  = [...]string{TakenBack: event.OutcomeTakenBack, Failed: event.OutcomeFailed, Blocked: event.OutcomeBlocked}
	titleSuffixes = [...]string{TakenBack: " (taken back)", Failed: " (failed)", Blocked: " (blocked)"}
)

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

// RuleTitle returns a finding's title without an ending such as "(failed)" or "(blocked)".
func RuleTitle(f event.Finding) string {
	for _, suffix := range titleSuffixes {
		f.Title = strings.TrimSuffix(f.Title, suffix)
	}
	return f.Title
}

// infinitives has the verbs with which the titles of rules about files, hosts and commands start.
var infinitives = map[string]string{
	"added": "add", "changed": "change", "deleted": "delete", "edited": "edit", "enabled": "enable", "erased": "erase",
	"handed": "hand", "installed": "install", "let": "let", "loaded": "load", "made": "make", "overwrote": "overwrite", "printed": "print", "put": "put",
	"ran": "run", "reached": "reach", "read": "read", "rebuilt": "rebuild", "removed": "remove", "scheduled": "schedule",
	"stopped": "stop", "used": "use", "wrote": "write",
}

// attemptTitle turns "Installed or enabled a service" into "Tried to install or enable a service".
// It leaves a title that starts with no such verb as it is.
func attemptTitle(title string) string {
	words := strings.Split(title, " ")
	verb := infinitives[strings.ToLower(words[0])]
	if verb == "" {
		return title
	}
	if len(words) > 2 && words[1] == "or" && infinitives[words[2]] != "" {
		words[2] = infinitives[words[2]]
	}
	words[0] = "Tried to " + verb
	return strings.Join(words, " ")
}
