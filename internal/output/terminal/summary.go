package terminal

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"tattle/internal/analysis/findings/violations"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Summary writes the few lines with which `tattle run` ends. dir is the run's directory.
func Summary(p *Printer, sum *summary.Run, dir string) {
	facts := " · " + outcome(sum)
	if sum.Enforced {
		facts = " · enforced" + facts
	}
	p.Fit(Bold.Of("tattle: run "+sum.ID), Plain.Of(facts))
	writeLosses(p, sum, lossLines)
	writeWarnings(p, sum)
	Inconclusive(p, sum)
	writeFindings(p, sum, 5)
	writeTotals(p, sum, 6)
	PriceError(p, sum.PriceError)
	// If the run removed its record, the summary comes from a file that is in no store.
	if _, err := os.Stat(dir); err != nil || sum.Ended && sum.State != journal.Sealed {
		p.Line(Dim.Of("record    "), Alarm.Of("not saved"))
		return
	}
	p.Line(Dim.Of("record    "), Plain.Of((&summary.Run{Summary: story.Summary{Home: sum.Home}}).Short(dir)))
	p.Line(Dim.Of("next      "), Plain.Of("tattle view "+sum.ID))
}

// PriceError warns that no costs are shown because the user's price file is faulty.
// It writes nothing if reason is empty.
func PriceError(p *Printer, reason string) {
	if reason != "" {
		p.Line(Yellow.Of("tattle: no costs are shown: " + safetext.Flat(reason)))
	}
}

// outcome returns a run's status, duration and counts, as one line.
func outcome(sum *summary.Run) string {
	parts := []string{status(sum.State, sum.Exit, sum.Signal), duration(sum.End.Sub(sum.Start))}
	if len(sum.Calls) > 0 {
		parts = append(parts, count(len(sum.Calls), "tool call"))
	}
	if sum.Blocked > 0 {
		parts = append(parts, number(sum.Blocked)+" blocked")
	}
	return strings.Join(append(parts, count(sum.Events, "event")), " · ")
}

// status returns a run's exit status or, if it has none, its state.
func status(state journal.State, exit *int, signal string) string {
	switch {
	case exit != nil:
		return summary.Ending(*exit, signal)
	case state == journal.Live || state == journal.Snapshot:
		return string(state)
	case state == journal.Abandoned:
		return "cut short"
	}
	return "ended"
}

// writeWarnings writes the reasons why the record is seriously incomplete, if it is.
func writeWarnings(p *Printer, sum *summary.Run) {
	mark := Alarm.Of("! ")
	if sum.Damage != "" {
		p.Wrap(mark, Bold.Of("The journal is damaged. What it shows is unverified, and events and findings may be missing."))
		p.Wrap(Plain.Of("  "), Plain.Of(sum.Damage))
	}
	if sum.UnreadModel > 0 && len(sum.Gaps) > 0 {
		gap := sum.Gaps[0]
		p.Wrap(mark, Bold.Of(fmt.Sprintf("The model's connection was not read (%s), so tool calls are missing and actions lack their causes.", gapName(gap))))
		if why := reasonAndRemedy(gap); why != "" {
			p.Wrap(Plain.Of("  "), Plain.Of(why))
		}
	}
	if sum.Lost > 0 {
		p.Wrap(mark, Bold.Of(fmt.Sprintf("The recorder lost %s. To see when: tattle query %s --kind gap", count(sum.Lost, "event"), sum.ID)))
		if i := slices.IndexFunc(sum.Gaps, func(gap summary.Gap) bool { return gap.Op == event.Lost && gap.Reason != "" }); i >= 0 {
			p.Wrap(Plain.Of("  "), Plain.Of(reasonAndRemedy(sum.Gaps[i])))
		}
	}
	if sum.State == journal.Snapshot {
		p.Wrap(mark, Bold.Of("This is a snapshot, taken at "+date(sum.Snapshot)+" while the run was live. What it did later is missing."))
	} else if !sum.Ended && sum.State != journal.Live && sum.Damage == "" {
		p.Wrap(mark, Bold.Of("The record stops before the run's end: its recorder died, or the file was cut."))
	}
	for _, gap := range sum.Gaps {
		if gap.FailedCall() {
			p.Wrap(Yellow.Of("! "), Plain.Of("Note: "+reasonAndRemedy(gap)+"."))
		}
	}
	if sum.Restored != "" {
		p.Wrap(Yellow.Of("! "), Plain.Of("Note: "+sum.Restored+"."))
	}
}

// Inconclusive says why findings may be missing, if they may be.
func Inconclusive(p *Printer, sum *summary.Run) {
	if sum.Inconclusive != "" {
		p.Wrap(Yellow.Of("! "), Plain.Of(sum.Inconclusive))
	}
}

// Incomplete warns that a run's record is not complete. It writes nothing if reason is empty.
func Incomplete(p *Printer, id, reason string) {
	if reason != "" {
		p.Wrap(Yellow.Of("tattle: "), Yellow.Of("run "+id+" is incomplete: "+reason))
	}
}

func gapName(gap summary.Gap) string {
	if gap.Host != "" && !strings.Contains(gap.Target, gap.Host) {
		return gap.Host + ", " + gap.Target
	}
	return gap.Target
}

func reasonAndRemedy(gap summary.Gap) string {
	if gap.Reason != "" && gap.Remedy != "" {
		return strings.TrimSuffix(gap.Reason, ".") + ": " + gap.Remedy
	}
	return safetext.Excerpt(gap.Reason+gap.Remedy, 400)
}

// writeFindings writes what took effect, what was taken back, what was refused, and what the user
// asked for. Each has a limit of its own, so that none can crowd out another.
func writeFindings(p *Printer, sum *summary.Run, limit int) {
	var done, takenBack, refused, asked []event.Finding
	for _, f := range sum.Findings {
		switch {
		case f.Asked != "":
			asked = append(asked, f)
		case f.Outcome == "":
			done = append(done, f)
		case f.Outcome == event.OutcomeTakenBack:
			takenBack = append(takenBack, f)
		default:
			refused = append(refused, f)
		}
	}
	writeWorst(p, sum, done, limit, "more")
	writeWorst(p, sum, takenBack, limit, "more taken back")
	writeWorst(p, sum, refused, limit, "more refused")
	writeWorst(p, sum, asked, limit, "more asked for")
}

// writeWorst writes the first limit findings, and counts the rest. If only one is left, it
// takes the line that the count would.
func writeWorst(p *Printer, sum *summary.Run, findings []event.Finding, limit int, more string) {
	if len(findings) == limit+1 {
		limit++
	}
	for _, f := range findings[:min(len(findings), limit)] {
		Finding(p, sum, f)
		// A flag names its target. Without one, and for the settings that were taken back, the detail is needed.
		if f.Remedy != "" || f.Rule == violations.TakeBackRule || slices.Contains(f.Rules, violations.TakeBackRule) {
			writeProse(p, Plain.Of(FindingIndent), Plain.Of(f.Detail), 3)
		}
		FindingNotes(p, f, FindingIndent)
	}
	if rest := findings[min(len(findings), limit):]; len(rest) > 0 {
		worst := slices.MaxFunc(rest, func(a, b event.Finding) int { return int(a.Severity - b.Severity) })
		p.Fit(Dim.Of(fmt.Sprintf("    and %s %s, %s or below: tattle check %s", number(len(rest)), more, worst.Severity, sum.ID)))
	}
}

// FindingIndent lines text up with the title that [Finding] writes.
const FindingIndent = "             "

// RulesOf names the rules that a finding's action violates.
func RulesOf(f event.Finding) string { return cmp.Or(strings.Join(f.Rules, ", "), f.Rule) }

// FindingNotes writes, below a finding, the words that asked for its action and what would allow
// it. A flag is never cut or wrapped, since a part of its quoting would not be safe to paste.
func FindingNotes(p *Printer, f event.Finding, indent string) {
	if f.Asked != "" {
		p.Wrap(Dim.Of(indent+"asked for: "), Plain.Of(`"`+f.Asked+`"`))
	}
	switch lead := Dim.Of(indent + "to allow: "); {
	case f.Flag != "":
		p.Line(lead, Cyan.Of(f.Flag))
	case f.Remedy != "":
		p.Wrap(lead, Plain.Of(f.Remedy))
	}
}

// writeMasked names the files that the run read without their secrets.
func writeMasked(p *Printer, sum *summary.Run) {
	var names, flags []string
	for _, m := range sum.Masked {
		names, flags = append(names, sum.Short(m.Path)), append(flags, m.Flag)
	}
	if names != nil {
		p.Line(label(Dim, "masked"), Plain.Of(strings.Join(names, ", ")+": secrets hidden"), Dim.Of(" · to show them: "), Cyan.Of(strings.Join(flags, " ")))
	}
}

// Finding writes f on one line, or with its target below it if that does not fit. It uses sum
// only to shorten the path, so sum needs only its Home and Workspace.
func Finding(p *Printer, sum *summary.Run, f event.Finding) {
	lead := severityStyle(f.Severity).Of(fmt.Sprintf("%-3s %-8s ", f.ID, f.Severity))
	target := sum.Short(f.Target)
	switch line := safetext.Line(lead.Text + f.Title); {
	case target == "" || strings.Contains(safetext.Clip(line, p.Width), safetext.Line(target)):
		p.Fit(lead, Bold.Of(f.Title))
	case safetext.Width(line+"  "+safetext.Line(target)) <= p.Width:
		p.Fit(lead, Bold.Of(f.Title), Plain.Of("  "+target))
	default:
		p.Fit(lead, Bold.Of(f.Title))
		writeTarget(p, Plain.Of(FindingIndent), Plain.Of(target))
	}
}

// writeTarget writes what a finding is about after lead, on as many lines as it takes. Only one
// that would fill the screen loses its middle.
func writeTarget(p *Printer, lead, target Span) {
	const maxLines = 4
	indent := safetext.Width(safetext.Line(lead.Text))
	width := max(p.Width-indent, 8)
	for _, line := range safetext.Wrap(safetext.ClipMiddle(safetext.Line(target.Text), maxLines*width), width) {
		p.Fit(lead, target.Style.Of(line))
		lead = Plain.Of(strings.Repeat(" ", indent))
	}
}

// writeTotals writes the whole run's effects. At most maxDirs directories get a line each.
func writeTotals(p *Printer, sum *summary.Run, maxDirs int) {
	row := func(name string, list summary.List) {
		var names []string
		for _, item := range list.Items {
			names = append(names, itemName(sum, item))
		}
		p.Fit(label(Dim, name), Plain.Of(cmp.Or(fitList(names, list.Total, p.Width-labelWidth), "none")))
	}
	writeChanges(p, sum, maxDirs)
	writeUndo(p, sum)
	writeMasked(p, sum)
	var given []string
	for _, d := range sum.Descriptors {
		if name := sum.Short(d.Target) + " (" + d.Access + ")"; strings.HasPrefix(d.Target, "/") && d.Target != os.DevNull && !slices.Contains(given, name) {
			given = append(given, name)
		}
	}
	if given != nil {
		p.Fit(Dim.Of("inherited "), Plain.Of(fitList(given, len(given), p.Width-10)))
	}
	if commands := sum.Total.Commands.WithoutRoutine(); len(sum.Calls) > 0 && len(commands.Items) > 0 {
		row("commands", commands)
	} else {
		row("commands", sum.Total.Commands)
	}
	row("hosts", sum.Total.Hosts)
	if u := sum.Usage; len(sum.Turns) > 0 {
		text := number(u.Input) + " in"
		if u.CacheRead > 0 {
			text += " (" + number(u.CacheRead) + " cached)"
		}
		text += ", " + number(u.Output) + " out"
		if len(sum.Unpriced) > 0 || u.CostUSD != nil {
			text += ", " + cmp.Or(dollars(u), "no price for "+strings.Join(sum.Unpriced, ", "))
		}
		if sum.Uncounted > 0 {
			text += ", and " + count(sum.Uncounted, "turn") + " without token counts"
		}
		p.Fit(Dim.Of("tokens    "), Plain.Of(text))
		if u.CostEstimated {
			var estimates []string
			for _, e := range sum.Estimates {
				estimates = append(estimates, e.String())
			}
			p.Fit(Dim.Of("estimate  "), Plain.Of(fitList(estimates, len(estimates), p.Width-10)))
		}
	}
}
