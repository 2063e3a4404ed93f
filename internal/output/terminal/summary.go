package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Summary writes the few lines with which `tattle run` ends. dir is where the
// record is.
func Summary(p *Printer, d *summary.Digest, dir string) {
	p.Fit(Bold.Of("tattle: run "+d.ID), Plain.Of(" · "+outcome(d)))
	warnings(p, d)
	findings(p, d, 5)
	totals(p, d)
	PriceFault(p, d)
	p.Line(Dim.Of("record    "), Plain.Of(dir))
	p.Line(Dim.Of("next      "), Plain.Of("tattle view "+d.ID))
}

// PriceFault says why a run has no cost, if the user's price file is the reason.
func PriceFault(p *Printer, d *summary.Digest) {
	if d != nil && d.PriceError != "" {
		p.Line(Yellow.Of("tattle: no costs are shown: " + safetext.Flat(d.PriceError)))
	}
}

func outcome(d *summary.Digest) string {
	parts := []string{status(d.State, d.Exit), duration(d.End.Sub(d.Start))}
	if len(d.Calls) > 0 {
		parts = append(parts, count(len(d.Calls), "tool call"))
	}
	if d.Blocked > 0 {
		parts = append(parts, number(d.Blocked)+" blocked")
	}
	return strings.Join(append(parts, count(d.Events, "event")), " · ")
}

// status says in a word or two how a run stands.
func status(state journal.State, exit *int) string {
	switch {
	case exit != nil:
		return fmt.Sprint("exit ", *exit)
	case state == journal.Live:
		return "live"
	case state == journal.Abandoned:
		return "cut short"
	}
	return "ended"
}

// warnings says what makes the record incomplete.
func warnings(p *Printer, d *summary.Digest) {
	mark := Alarm.Of("! ")
	if d.UnreadModel > 0 && len(d.Gaps) > 0 {
		gap := d.Gaps[0]
		p.Wrap(mark, Bold.Of(fmt.Sprintf("The model's connection was not read (%s), so tool calls are missing and actions lack their causes.", gapName(gap))))
		if why := because(gap); why != "" {
			p.Wrap(Plain.Of("  "), Plain.Of(why))
		}
	}
	if d.Lost > 0 {
		p.Wrap(mark, Bold.Of(fmt.Sprintf("The recorder lost %s. To see when: tattle query %s --kind gap", count(d.Lost, "event"), d.ID)))
	}
	if !d.Ended && d.State != journal.Live {
		p.Wrap(mark, Bold.Of("The record stops before the run's end: its recorder died, or the file was cut."))
	}
}

func gapName(gap summary.Gap) string {
	if gap.Host != "" && !strings.Contains(gap.Target, gap.Host) {
		return gap.Host + ", " + gap.Target
	}
	return gap.Target
}

func because(gap summary.Gap) string {
	if gap.Reason != "" && gap.Remedy != "" {
		return strings.TrimSuffix(gap.Reason, ".") + ": " + gap.Remedy
	}
	return safetext.Excerpt(gap.Reason+gap.Remedy, 400)
}

func findings(p *Printer, d *summary.Digest, limit int) {
	if len(d.Findings) == limit+1 {
		limit++
	}
	for _, f := range d.Findings[:min(len(d.Findings), limit)] {
		Finding(p, d, f)
	}
	if rest := d.Findings[min(len(d.Findings), limit):]; len(rest) > 0 {
		p.Fit(Dim.Of(fmt.Sprintf("    and %s more, %s or below: tattle check %s", number(len(rest)), rest[0].Severity, d.ID)))
	}
}

// Finding writes f on one line. Of d it needs only the home and the workspace.
func Finding(p *Printer, d *summary.Digest, f event.Finding) {
	style := severityStyle(f.Severity)
	lead := fmt.Sprintf("%-3s %-8s ", f.ID, f.Severity)
	spans := []Span{style.Of(lead), Bold.Of(f.Title)}
	target := d.Short(f.Target)
	if room := p.Width - safetext.Width(lead+safetext.Line(f.Title)) - 2; room >= 12 && !strings.Contains(f.Title, target) {
		spans = append(spans, Plain.Of("  "+safetext.ClipMiddle(safetext.Line(target), room)))
	}
	p.Fit(spans...)
}

func totals(p *Printer, d *summary.Digest) {
	row := func(label, lead string, list summary.List) {
		var names []string
		for _, item := range list.Items {
			names = append(names, itemName(d, item))
		}
		if list.Total == 0 {
			lead = "none"
		}
		p.Fit(Dim.Of(fmt.Sprintf("%-10s", label)), Plain.Of(lead+fitList(names, list.Total, p.Width-10-len(lead))))
	}
	changed := number(d.Total.Changed.Total) + " changed: "
	if d.Total.Changed.Estimated {
		changed = "up to " + changed
	}
	row("files", changed, d.Total.Changed)
	row("commands", "", d.Total.Commands)
	row("hosts", "", d.Total.Hosts)
	if u := d.Usage; len(d.Turns) > 0 {
		text := number(u.Input) + " in"
		if u.CacheRead > 0 {
			text += " (" + number(u.CacheRead) + " cached)"
		}
		text += ", " + number(u.Output) + " out"
		if len(d.Unpriced) > 0 || u.CostUSD != nil {
			text += ", " + cmp.Or(dollars(u), "no price for "+strings.Join(d.Unpriced, ", "))
		}
		p.Fit(Dim.Of("tokens    "), Plain.Of(text))
	}
}
