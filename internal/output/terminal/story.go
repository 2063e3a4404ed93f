package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Options adjusts Story.
type Options struct {
	// Full shows every call and finding, however many screens that takes.
	Full bool
}

// A layout says how much of a run is shown.
type layout struct {
	proseLines  int // for each prompt and each thing that the model said
	effectLines int // for each call
	// resultLines and failureLines are for the end of each call's result, if it succeeded and if not.
	resultLines, failureLines int
	findings                  int
	calls                     int  // the most important ones are shown
	detailed                  int  // how many of those calls are shown with their effects
	full                      bool // every call has its turn and id, and a long command is repeated below it
	dense                     bool // there are no blank lines
}

// A callOrder is what every layout needs to know of the calls. It is worked out once.
type callOrder struct {
	rank   map[string]int // see rankCalls
	byTurn map[int][]*summary.Call
	ids    map[string]string // the short ones
}

// alwaysShown is how many calls keep their details on all but the fullest screen: one for the worst
// finding, and two for a failure and the change before it.
const alwaysShown = 3

// Story writes a run for `tattle view`: first what was not recorded and the findings,
// then each tool call with its effects. It tries ever shorter layouts until one fits on
// the screen.
func Story(p *Printer, sum *summary.Run, options Options) {
	order := callOrder{rankCalls(sum), callsByTurn(sum), sum.ShortCallIDs()}
	if options.Full {
		all := len(sum.Calls)
		writeStory(p, sum, order, layout{
			proseLines: 1000, effectLines: 20, resultLines: 10, failureLines: 40, findings: len(sum.Findings), calls: all, detailed: all, full: true,
		})
		return
	}
	room := max(p.Height, 24) - 1 // the shell's prompt takes a line
	layouts := layoutsFor(min(len(sum.Calls), room), room)
	fits := slices.IndexFunc(layouts, func(l layout) bool {
		var trial bytes.Buffer
		writeStory(p.To(&trial), sum, order, l)
		return bytes.Count(trial.Bytes(), []byte("\n")) <= room
	})
	if fits < 0 {
		fits = len(layouts) - 1
	}
	writeStory(p, sum, order, layouts[fits])
}

// layoutsFor returns ever shorter layouts, for a screen with that much room.
func layoutsFor(calls, room int) []layout {
	l := layout{proseLines: 3, effectLines: 4, resultLines: 3, failureLines: 8, findings: 8, calls: calls, detailed: calls}
	layouts := []layout{l}
	then := func() { layouts = append(layouts, l) }
	l.proseLines, l.effectLines, l.resultLines, l.failureLines, l.findings = 1, 2, 1, 5, 5
	then()
	l.effectLines, l.failureLines = 1, 3
	then()
	l.proseLines = 0
	then()
	l.resultLines, l.findings, l.dense = 0, max(room/8, 3), room < 30
	for then(); l.calls > alwaysShown; then() {
		if l.detailed > max(l.calls/2, alwaysShown) {
			l.detailed--
		} else {
			l.calls--
		}
	}
	l.failureLines, l.dense = 1, true
	then()
	l.calls, l.detailed = 2, 2
	then()
	l.detailed = 1
	return append(layouts, l)
}

// separate writes the blank line between two parts of a story.
func (l layout) separate(p *Printer) {
	if !l.dense {
		p.Line()
	}
}

func writeStory(p *Printer, sum *summary.Run, order callOrder, l layout) {
	writeHeading(p, sum)
	facts := []string{date(sum.Start), outcome(sum)}
	if facts = append(facts, sum.Sensor); sum.Protected {
		facts = append(facts, "protected")
	}
	p.Fit(Dim.Of(strings.TrimSuffix(strings.Join(facts, " · "), " · ")))
	writeLosses(p, sum, l.effectLines)
	writeWarnings(p, sum)
	Inconclusive(p, sum)
	if len(sum.Findings) > 0 {
		l.separate(p)
		writeFindings(p, sum, l.findings)
	}
	if r := sum.Review; r != nil {
		lead := "review by " + r.By
		if r.Risk > 0 {
			lead += fmt.Sprintf(", risk %d of 5", r.Risk)
		}
		p.Fit(Dim.Of(lead+": "), Plain.Of(safetext.Flat(r.Summary)))
	}
	var next []string
	if len(sum.Findings) > 0 {
		next = append(next, "tattle explain "+sum.ID+" "+sum.Findings[0].ID)
	} else if i := mainFailure(sum); i >= 0 {
		next = append(next, "tattle explain "+sum.ID+" "+order.ids[sum.Calls[i].ID])
	}
	if writeConversation(p, sum, order, l) {
		next = append(next, "--full shows what is folded")
	}
	writeOutside(p, sum, l)
	l.separate(p)
	writeTotals(p, sum, 2*l.effectLines)
	writeOmissions(p, sum)
	if next != nil {
		p.Fit(Dim.Of("next      "), Plain.Of(strings.Join(next, " · ")))
	}
}

func writeHeading(p *Printer, sum *summary.Run) {
	name := "run " + sum.ID
	if sum.Name != "" {
		name += " (" + sum.Name + ")"
	}
	p.Fit(Bold.Of(name), Plain.Of("  "+shortCommand(sum.Command)))
}

// writeOutside writes the effects that no tool call caused.
func writeOutside(p *Printer, sum *summary.Run, l layout) {
	if fx := sum.Outside[event.Unknown]; fx.Events > 0 {
		p.Line()
		p.Fit(Bold.Of("? Cause unknown"), Plain.Of("  "+count(fx.Events, "action")+", with no model traffic to explain them"))
		writeEffects(p, sum, fx, nil, 2*l.effectLines)
	}
	if fx := sum.Outside[event.Unexplained]; fx.Events > 0 {
		p.Fit(Yellow.Of("? Unexplained"), Plain.Of("  "+count(fx.Events, "action")+" that no call asked for"))
		writeEffects(p, sum, fx, nil, l.effectLines)
	}
	if fx := sum.Outside[event.ByHousekeeping]; fx.Events > 0 && l.proseLines > 0 {
		p.Fit(Dim.Of(fmt.Sprintf("○ Housekeeping  %s, %s, %s to the workspace",
			count(fx.Commands.Total, "program"), count(fx.Reads, "read"), count(fx.Changed.Total, "change"))))
	}
}

// writeOmissions lists the ignored findings, and the gaps that
// writeWarnings does not cover.
func writeOmissions(p *Printer, sum *summary.Run) {
	var names []string
	for _, gap := range sum.Gaps {
		name := cmp.Or(gap.Host, gap.Target)
		if gap.Reason == event.TokensDoNotAddUp {
			name = "exact token counts from " + name
		} else if gap.Op == event.Cut {
			name = "the rest of " + name
		}
		if !gap.Model && !gap.FailedCall() && gap.Op != event.Lost && gap.Op != event.Damaged && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if sum.Accepted > 0 {
		p.Fit(Dim.Of("ignored   "), Plain.Of(count(sum.Accepted, "finding")+", as the config says"))
	}
	if len(names) > 0 {
		const why = "  (why: query --kind gap)"
		p.Fit(Yellow.Of("not seen  "), Plain.Of(fitList(names, len(names), p.Width-10-len(why))), Dim.Of(why))
	}
}
