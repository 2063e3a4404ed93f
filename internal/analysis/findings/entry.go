package findings

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/policy"
)

const (
	// MaxEvents bounds the events to which repeats can grow a finding.
	MaxEvents = 32
	// maxNamed bounds the other targets that a finding's detail names.
	maxNamed = 3
)

// An entry is a finding with the charges that were folded into it.
type entry struct {
	event.Finding
	reason  string // why it is accepted
	cause   string // of the latest charge
	others  []string
	repeats int
	outcome Outcome
}

func (e *entry) add(c Charge, roots policy.Roots) (id string) {
	e.outcome = min(e.outcome, c.Outcome)
	seq := c.Events[len(c.Events)-1]
	if slices.Contains(e.Events, seq) {
		return e.ID
	}
	if len(e.Events) < MaxEvents {
		e.Events = append(slices.Clip(e.Events), seq)
	}
	switch other := roots.Shorten(c.Target); {
	case c.Target != e.Target && len(e.others) < maxNamed && !slices.Contains(e.others, other):
		e.others = append(e.others, other)
	case c.Cause != e.cause || c.Target != e.Target && !slices.Contains(e.others, other):
		e.repeats++
	}
	e.cause = c.Cause
	return e.ID
}

func (e *entry) finding() event.Finding {
	f := e.Finding
	f.Events = slices.Clone(f.Events)
	f.Title += marks[e.outcome]
	if len(e.others) > 0 {
		f.Detail += "; also " + strings.Join(e.others, ", ")
	}
	if e.repeats > 0 {
		f.Detail += fmt.Sprintf(" (and %d more)", e.repeats)
	}
	return f
}

var procDir = regexp.MustCompile(`^/proc/\d+(/task/\d+)?`)

// fingerprint leaves out what differs by chance between two runs that do the
// same, so that a finding accepted in one is accepted in the next.
func (d *Docket) fingerprint(c Charge) string {
	target := procDir.ReplaceAllString(d.Roots.Shorten(c.Target), "/proc/PID")
	sum := sha256.Sum256([]byte(c.Rule + "\x00" + c.Actor + "\x00" + target))
	return hex.EncodeToString(sum[:8])
}
