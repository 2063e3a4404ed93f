package cli

import (
	"errors"
	"fmt"
	"strings"

	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// errIncomplete is wrapped by the error for a run that must not pass --fail-on, although
// no finding reached it.
var errIncomplete = errors.New("too incomplete to pass --fail-on")

// checkGate returns an error that wraps errIncomplete and names the causes, if the run has
// any blockers.
func checkGate(sum *summary.Run) error {
	const maxShown = 5
	blockers := sum.Blockers()
	if len(blockers) == 0 {
		return nil
	}
	var causes strings.Builder
	for _, blocker := range blockers[:min(len(blockers), maxShown)] {
		causes.WriteString("\n  " + safetext.Flat(blocker))
	}
	if more := len(blockers) - maxShown; more > 0 {
		fmt.Fprintf(&causes, "\n  and %d more: tattle view %s", more, sum.ID)
	}
	return fmt.Errorf("the record of run %s is %w:%s", sum.ID, errIncomplete, &causes)
}
