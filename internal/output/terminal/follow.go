package terminal

import (
	"slices"

	"tattle/internal/analysis/story"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A Follower writes a live run as it goes, for `tattle view --follow`. It is given one
// summary after another, and writes what it has not written before. It is not safe for
// concurrent use.
type Follower struct {
	p        *Printer
	written  map[itemKey]bool
	openCall string // the id of the call on the last line written, or ""
}

// An itemKey identifies something that is written only once.
type itemKey struct {
	kind string
	key  any
}

// NewFollower returns a Follower that has written nothing yet.
func NewFollower(p *Printer) *Follower { return &Follower{p: p, written: map[itemKey]bool{}} }

// isNew reports whether an item is not written yet, and marks it as written.
func (f *Follower) isNew(kind string, key any) bool {
	isNew := !f.written[itemKey{kind, key}]
	f.written[itemKey{kind, key}] = true
	return isNew
}

// Update writes what is new in sum. A call is written when it is made, and its outcome and effects
// when its result arrives.
func (f *Follower) Update(sum *summary.Run) {
	p := f.p
	if f.isNew("heading", nil) {
		writeHeading(p, sum)
	}
	if warnings := [...]bool{sum.UnreadModel > 0, sum.Lost > 0, sum.Damage != ""}; slices.Contains(warnings[:], true) && f.isNew("warnings", warnings) {
		writeWarnings(p, sum)
	}
	byTurn, ids := callsByTurn(sum), sum.ShortCallIDs()
	for i := range sum.Turns {
		t := &sum.Turns[i]
		if t.Aside {
			continue
		}
		if t.Prompt != "" && f.isNew("prompt", t.N) {
			f.closeCall()
			writePrompt(p, sum, t, 3)
		}
		if t.Text+t.Error != "" && f.isNew("reply", t.N) {
			f.closeCall()
			writeReply(p, t, 3)
		}
		for _, c := range byTurn[t.N] {
			f.updateCall(sum, c, ids)
		}
	}
	for _, finding := range sum.Findings {
		// A finding that grows beyond what was asked for loses its mark, and is written again.
		if isNew := f.isNew("finding", finding.ID); finding.Asked == "" && f.isNew("unmarked finding", finding.ID) || isNew {
			f.closeCall()
			if Finding(p, sum, finding); !isNew {
				p.Line(Yellow.Of(FindingIndent + "it now covers more than was asked for"))
			}
			FindingNotes(p, finding, FindingIndent)
		}
	}
}

func (f *Follower) updateCall(sum *summary.Run, c *summary.Call, ids map[string]string) {
	isNew := f.isNew("call", c.ID)
	if c.End == 0 && sum.State == journal.Live {
		if isNew {
			writeCall(f.p, sum, &summary.Call{Call: story.Call{ID: c.ID, Name: c.Name, Agent: c.Agent}, Request: c.Request}, "")
			f.openCall = c.ID
		}
		return
	}
	if !f.isNew("outcome", c.ID) {
		return
	}
	if f.openCall != c.ID {
		writeCall(f.p, sum, c, "")
	} else if outcome := callOutcome(c); outcome != nil {
		f.p.Fit(append([]Span{Plain.Of("  ")}, outcome...)...)
	}
	writeDetails(f.p, sum, c, ids, layout{effectLines: 4, resultLines: 2, failureLines: 8})
	f.closeCall()
}

// closeCall notes that the last line is no longer a call's, so the call's line must be
// repeated above its effects.
func (f *Follower) closeCall() { f.openCall = "" }

// Finish writes the rest and the totals, once the run has ended or the user has
// interrupted.
func (f *Follower) Finish(sum *summary.Run) {
	f.Update(sum)
	writeOutside(f.p, sum, layout{proseLines: 1, effectLines: 4})
	f.p.Line()
	f.p.Fit(Bold.Of(outcome(sum)))
	writeLosses(f.p, sum, lossLines)
	writeWarnings(f.p, sum)
	Inconclusive(f.p, sum)
	writeTotals(f.p, sum, 6)
}
