package terminal

import (
	"cmp"
	"slices"
	"strings"

	"tattle/internal/query/period"
	"tattle/internal/query/runlist"
	"tattle/internal/sys/safetext"
)

// atLeast goes before a figure that is a lower bound.
const atLeast = "≥"

// Usage writes a table of tokens and cost, and why any figure is not exact. home abbreviates folders.
func Usage(p *Printer, report runlist.Report, by runlist.Grouping, home string) {
	totals := append(slices.Clip(report.Groups), report.Total)
	newTable := func(tokens func(int64) string) table {
		t := table{Header(strings.ToUpper(string(by)), "RUNS", "TURNS", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST")}
		for _, total := range totals {
			if by == runlist.ByFolder {
				total.Name = fromHome(home, total.Name)
			}
			t = append(t, usageRow(total, tokens))
		}
		return t
	}
	const minName, roomyName = 12, 26
	t := newTable(number[int64])
	room := func() int { return p.Width - t.widthBefore("COST") - t.width(t.column("COST")) + t.width(0) }
	if p.Screen && room() < min(t.width(0), roomyName) {
		t.drop("TURNS")
	}
	if p.Screen && room() < min(t.width(0), minName) {
		t = newTable(roundedTokens)
		t.drop("TURNS")
	}
	// A name that does not fit gets a line of its own, since names that are cut may all look the same.
	nameWidth, longNames := max(room(), minName), map[int]Span{}
	for i, row := range t {
		if p.Screen && safetext.Width(safetext.Line(row[0].Text)) > nameWidth {
			longNames[i], row[0] = row[0], Span{}
		}
	}
	for column := range t[0] {
		t[len(t)-1][column].Style = Bold
		if width := t.width(column); column > 0 {
			for _, row := range t {
				row[column].Text = strings.Repeat(" ", width-safetext.Width(row[column].Text)) + row[column].Text
			}
		}
	}
	for i, writeRow := range t.layOut(p) {
		if name, isLong := longNames[i]; isLong {
			p.Fit(Plain.Of(safetext.ClipMiddle(safetext.Line(name.Text), p.Width)))
		}
		writeRow()
	}
	writeUsageNotes(p, report.Total)
}

// Period says how the limits of a total were read, if it has any.
func Period(p *Printer, span period.Period) {
	var limits []string
	if span.Since != 0 {
		limits = append(limits, "since "+date(span.Since))
	}
	if span.Until != 0 {
		limits = append(limits, "until "+date(span.Last()))
	}
	if len(limits) > 0 && p.Screen {
		p.Fit(Dim.Of(strings.Join(limits, ", ")))
	}
}

func usageRow(t runlist.Total, tokens func(int64) string) []Span {
	bound := func(n int64) Span {
		if !t.Complete {
			return Plain.Of(atLeast + tokens(n))
		}
		return Plain.Of(tokens(n))
	}
	cost := dollars(t.Usage)
	if known := t.Usage; cost == "" && t.CostAtLeastUSD > 0 {
		known.CostUSD = &t.CostAtLeastUSD
		cost = atLeast + dollars(known)
	}
	return []Span{
		{Text: t.Name}, {Text: number(t.Runs)}, {Text: number(t.Turns)},
		bound(t.Input), bound(t.CacheRead), bound(t.CacheWrite), bound(t.Output), {Text: cmp.Or(cost, "?")},
	}
}

// roundedTokens is for a screen that has no room for every digit.
func roundedTokens(n int64) string {
	switch {
	case n >= 1e8:
		return number((n+5e5)/1e6) + "M"
	case n >= 1e5:
		return number((n+500)/1e3) + "k"
	}
	return number(n)
}

func writeUsageNotes(p *Printer, t runlist.Total) {
	note := func(when bool, mark, text string, names []string) {
		if when {
			if len(names) > 0 {
				text += ": " + fitList(names, len(names), p.Width)
			}
			p.Wrap(Yellow.Of(mark+" "), Plain.Of(text))
		}
	}
	note(len(t.Unpriced) > 0, atLeast, "the cost leaves out models without a price", t.Unpriced)
	note(t.UncountedTurns > 0, atLeast, count(t.UncountedTurns, "turn")+" had no token counts", nil)
	note(len(t.IncompleteRuns) > 0, atLeast, "the record of "+count(len(t.IncompleteRuns), "run")+" may lack turns (`tattle view RUN` says why)", t.IncompleteRuns)
	note(len(t.UnreadableRuns) > 0, atLeast, count(len(t.UnreadableRuns), "run")+" cannot be read", t.UnreadableRuns)
	note(len(t.Estimated) > 0, t.EstimateMark(), "prices are estimates for", t.Estimated)
	note(t.LiveRuns > 0, "…", count(t.LiveRuns, "live run")+", counted so far", nil)
}
