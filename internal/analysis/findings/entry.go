package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/policy"
)

const (
	// MaxEvents bounds how many events a finding gains by merging.
	MaxEvents = 32
	// maxOtherTargets bounds the other targets that a finding's detail names.
	maxOtherTargets = 3
)

// An entry is a finding, with a summary of the candidates that were merged into it.
type entry struct {
	event.Finding
	outcome      Outcome
	reached      int // the candidates whose contact is not unreached
	refusedTitle string
	lastKey      string   // the DedupKey of the latest candidate
	otherTargets []string // shortened
	repeats      int      // merged candidates that are counted and not named
	loss         string   // see Candidate.Loss
	acceptedFor  string   // the reason of the ignore entry, if one matched
	asked        Asked
	claims       []claim
	forms        []Form
	replaced     bool           // a take-back has made it part of another finding
	refused      *refusedAction // set if it is about a refusal
}

func newEntry(c Candidate) *entry {
	e := &entry{Finding: c.Finding, outcome: c.Outcome, refusedTitle: c.RefusedTitle, lastKey: c.DedupKey, loss: c.Loss}
	if e.asked.Add(c.Asked); c.Loss != "" {
		e.Detail = ""
	}
	if !c.contact.unreached {
		e.reached++
	}
	return e
}

// merge adds a duplicate. The same actor doing the same thing to the same target again
// adds its event, but is not counted as a repeat.
func (e *entry) merge(c Candidate, roots policy.Roots) {
	e.outcome = min(e.outcome, c.Outcome)
	e.asked.Add(c.Asked)
	if !c.contact.unreached {
		e.reached++
	}
	seq := c.Events[len(c.Events)-1]
	if slices.Contains(e.Events, seq) {
		return
	}
	if len(e.Events) < MaxEvents {
		e.Events = append(slices.Clip(e.Events), seq)
	}
	target := roots.Shorten(c.Target)
	switch isNewTarget := c.Target != e.Target && !slices.Contains(e.otherTargets, target); {
	case isNewTarget && len(e.otherTargets) < maxOtherTargets:
		e.otherTargets = append(e.otherTargets, target)
	case isNewTarget || c.DedupKey != e.lastKey:
		e.repeats++
	}
	e.lastKey = c.DedupKey
}

// addRule records that the finding's action also violates c's rule.
func (e *entry) addRule(c *Candidate) {
	e.Severity = max(e.Severity, c.Severity)
	for _, rule := range []string{e.Rule, c.Rule} {
		if !slices.Contains(e.Rules, rule) {
			e.Rules = append(e.Rules, rule)
		}
	}
}

// finding returns a copy of the finding, with the summary written into its texts.
func (e *entry) finding() event.Finding {
	f := e.Finding
	f.Asked = e.asked.Words()
	f.Events, f.Rules, f.Outcome = slices.Clone(f.Events), slices.Clone(f.Rules), outcomeNames[e.outcome]
	if e.refused != nil && e.outcome == Blocked {
		f.Title, f.Flag = attemptTitle(f.Title), strings.Join(e.refused.flags, " ")
	}
	if e.reached == 0 && e.outcome == Done {
		f.Title = cmp.Or(e.refusedTitle, attemptTitle(f.Title))
		f.Detail = strings.Replace(f.Detail, " connected to ", " tried to connect to ", 1)
	}
	if f.Title += titleSuffixes[e.outcome]; e.outcome != Done && e.refusedTitle != "" {
		f.Title = e.refusedTitle
	}
	switch {
	case e.loss != "" && f.Detail == "":
		f.Detail = e.loss
	case e.loss != "":
		f.Detail += "; " + e.loss
	default:
		if len(e.otherTargets) > 0 {
			f.Detail += "; also " + strings.Join(e.otherTargets, ", ")
		}
		if e.repeats > 0 {
			f.Detail += fmt.Sprintf(" (and %d more)", e.repeats)
		}
	}
	return f
}
