package render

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
func Summary(p *term.Printer, d *digest.Digest, dir string) {
	p.Fit(term.Bold.Of("tattle: run "+d.ID), term.Plain.Of(" · "+outcome(d)))
	warnings(p, d)
	findings(p, d, 5)
	totals(p, d)
	PriceFault(p, d)
	p.Line(term.Dim.Of("record    "), term.Plain.Of(dir))
	p.Line(term.Dim.Of("next      "), term.Plain.Of("tattle view "+d.ID))
}

// PriceFault says why a run has no cost, if the user's price file is the reason.
func PriceFault(p *term.Printer, d *digest.Digest) {
	if d != nil && d.PriceError != "" {
		p.Line(term.Yellow.Of("tattle: no costs are shown: " + term.Flat(d.PriceError)))
	}
}

func outcome(d *digest.Digest) string {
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
func warnings(p *term.Printer, d *digest.Digest) {
	mark := term.Alarm.Of("! ")
	if d.UnreadModel > 0 && len(d.Gaps) > 0 {
		gap := d.Gaps[0]
		p.Wrap(mark, term.Bold.Of(fmt.Sprintf("The model's connection was not read (%s), so tool calls are missing and actions lack their causes.", gapName(gap))))
		if why := because(gap); why != "" {
			p.Wrap(term.Plain.Of("  "), term.Plain.Of(why))
		}
	}
	if d.Lost > 0 {
		p.Wrap(mark, term.Bold.Of(fmt.Sprintf("The recorder lost %s. To see when: tattle query %s --kind gap", count(d.Lost, "event"), d.ID)))
	}
	if !d.Ended && d.State != journal.Live {
		p.Wrap(mark, term.Bold.Of("The record stops before the run's end: its recorder died, or the file was cut."))
	}
}

func gapName(gap digest.Gap) string {
	if gap.Host != "" && !strings.Contains(gap.Target, gap.Host) {
		return gap.Host + ", " + gap.Target
	}
	return gap.Target
}

func because(gap digest.Gap) string {
	if gap.Reason != "" && gap.Remedy != "" {
		return strings.TrimSuffix(gap.Reason, ".") + ": " + gap.Remedy
	}
	return term.Excerpt(gap.Reason+gap.Remedy, 400)
}

func findings(p *term.Printer, d *digest.Digest, limit int) {
	if len(d.Findings) == limit+1 {
		limit++
	}
	for _, f := range d.Findings[:min(len(d.Findings), limit)] {
		Finding(p, d, f)
	}
	if rest := d.Findings[min(len(d.Findings), limit):]; len(rest) > 0 {
		p.Fit(term.Dim.Of(fmt.Sprintf("    and %s more, %s or below: tattle check %s", number(len(rest)), rest[0].Severity, d.ID)))
	}
}

// Finding writes f on one line. Of d it needs only the home and the workspace.
func Finding(p *term.Printer, d *digest.Digest, f event.Finding) {
	style := severityStyle(f.Severity)
	lead := fmt.Sprintf("%-3s %-8s ", f.ID, f.Severity)
	spans := []term.Span{style.Of(lead), term.Bold.Of(f.Title)}
	target := d.Short(f.Target)
	if room := p.Width - term.Width(lead+term.Line(f.Title)) - 2; room >= 12 && !strings.Contains(f.Title, target) {
		spans = append(spans, term.Plain.Of("  "+term.ClipMiddle(term.Line(target), room)))
	}
	p.Fit(spans...)
}

func totals(p *term.Printer, d *digest.Digest) {
	row := func(label, lead string, list digest.List) {
		var names []string
		for _, item := range list.Items {
			names = append(names, itemName(d, item))
		}
		if list.Total == 0 {
			lead = "none"
		}
		p.Fit(term.Dim.Of(fmt.Sprintf("%-10s", label)), term.Plain.Of(lead+fitList(names, list.Total, p.Width-10-len(lead))))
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
		p.Fit(term.Dim.Of("tokens    "), term.Plain.Of(text))
	}
}
