package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/sys/safetext"
)

// Blockers lists the reasons why a lack of findings says nothing about this run, each with
// its remedy if one is known. --fail-on passes only a run that has none.
func (sum *Run) Blockers() (blockers []string) {
	switch {
	case sum.Damage != "":
		blockers = append(blockers, "the journal is damaged: "+sum.Damage+". Remedy: check an intact copy, or record the run again")
	case sum.Ended:
	case sum.State == journal.Live:
		blockers = append(blockers, "the run is still being recorded. Remedy: check it when it has ended")
	case sum.State == journal.Snapshot:
		blockers = append(blockers, "it is a snapshot of a run that was still live. Remedy: export the run again when it has ended")
	default:
		blockers = append(blockers, "the record stops before the run's end: its recorder died, or the file was cut. Remedy: record the run again")
	}
	for _, gap := range sum.Gaps {
		if gap.hidesActions() {
			blockers = append(blockers, gap.describe())
		}
	}
	if !sum.Complete && len(blockers) == 0 {
		blockers = append(blockers, sum.Incomplete)
	}
	for _, skip := range sum.Skipped {
		if skip.IsRule() {
			blockers = append(blockers, fmt.Sprintf("%s was not judged in full, as %s. Remedy: simplify the rule, then run tattle check %s --config FILE",
				skip.Detector, skip.Reason, sum.ID))
		}
	}
	return blockers
}

// InconclusiveLead starts the text of Run.Inconclusive. What follows may quote the run.
const InconclusiveLead = "Findings may be missing: "

// whyInconclusive returns the text of Inconclusive.
func (sum *Run) whyInconclusive() string {
	var reasons []string
	add := func(when bool, reason string) {
		if when {
			reasons = append(reasons, reason)
		}
	}
	add(sum.Damage != "", "the journal is damaged")
	add(!sum.Ended && sum.State == journal.Live, "the run has not ended")
	add(sum.State == journal.Snapshot, "this is a snapshot of a run that had not ended")
	add(!sum.Ended && sum.Damage == "" && !sum.wasLive(), "the record was cut short")
	add(sum.Lost == 1, "an event was lost")
	add(sum.Lost > 1, fmt.Sprint(sum.Lost, " events were lost"))
	add(sum.UnreadModel > 0, "a model's connection was not read")
	add(slices.ContainsFunc(sum.Gaps, func(g Gap) bool { return g.Reason == event.LeftRunning }), "processes outlived the recording")
	var skipped []string
	for _, skip := range sum.Skipped {
		if !slices.Contains(skipped, skip.Detector) {
			skipped = append(skipped, skip.Detector)
		}
	}
	add(skipped != nil, "these checks were skipped: "+safetext.Excerpt(strings.Join(skipped, ", "), 300))
	if reasons == nil {
		return ""
	}
	return InconclusiveLead + strings.Join(reasons, "; ") + "."
}

// hidesActions reports whether the gap may hide what the run did, or what its model asked
// for. Other gaps hide only the content of an action that is on record, such as a
// connection to a host that is no model's.
func (g Gap) hidesActions() bool {
	return g.Op == event.Lost || g.Model || g.Op == event.Cut && g.Reason == event.LeftRunning
}

// FailedCall reports whether the gap is for a call that failed because of the recording.
func (g Gap) FailedCall() bool {
	return g.Reason == event.SecondListener || g.Reason == event.HoldInterrupted
}

func (g Gap) describe() string {
	what := "missed " + g.Target
	if g.Count > 1 {
		what += fmt.Sprintf(" (%d)", g.Count)
	}
	return fmt.Sprintf("%s: %s. Remedy: %s", what, strings.TrimSuffix(g.Reason, "."), cmp.Or(g.Remedy, "record the run again"))
}
