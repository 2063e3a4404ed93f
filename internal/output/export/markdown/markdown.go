// Package markdown writes a run as the summary of a CI job. All text that an agent could
// have chosen is put in code spans, where it cannot be a link, a mention or HTML.
package markdown

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// These limits keep a summary well below GitHub's limit of 1 MiB.
const (
	maxRows  = 100
	maxItems = 5
	maxWidth = 160
)

type page struct {
	strings.Builder
	run *summary.Run
}

// Write writes the summary of run as GitHub Flavored Markdown.
func Write(w io.Writer, run *journal.Run) error {
	sum, err := summary.Read(run)
	if err != nil {
		return err
	}
	p := &page{run: sum}
	p.heading()
	p.findings()
	p.changes()
	p.calls()
	p.gaps()
	_, err = io.WriteString(w, p.String())
	return err
}

func (p *page) heading() {
	fmt.Fprintf(p, "## tattle: %s\n\nRun %s", code(cmp.Or(p.run.Name, p.run.Command)), code(p.run.ID))
	if p.run.Signal != "" {
		fmt.Fprintf(p, " · killed by %s", code(p.run.Signal))
	} else if p.run.Exit != nil {
		fmt.Fprintf(p, " · exit %d", *p.run.Exit)
	}
	fmt.Fprintf(p, " · %s · %d tool calls · %d tokens", p.run.End.Sub(p.run.Start).Round(100*time.Millisecond), len(p.run.Calls), p.run.Usage.Input+p.run.Usage.Output)
	if p.run.Usage.CostUSD != nil {
		fmt.Fprintf(p, " · $%.2f", *p.run.Usage.CostUSD)
	}
	if p.run.Usage.CostEstimated {
		p.WriteString(" (estimated)")
	}
	p.WriteString("\n")
	if !p.run.Complete {
		p.WriteString("\n> **This record is incomplete.** What it does not show may still have happened.\n")
		fmt.Fprintf(p, "> Why: %s\n", fenced(safetext.Flat(p.run.Incomplete)))
	}
	if p.run.Restored != "" {
		fmt.Fprintf(p, "\nNote: %s\n", code(p.run.Restored))
	}
}

func (p *page) findings() {
	// What was asked for has a table of its own, so that a staged mark cannot get a finding cut.
	var rows, asked [][]string
	for _, f := range p.run.Findings {
		call := ""
		if c := p.run.Call(f.Call); c != nil {
			call = code(c.Request)
		}
		what := code(f.Title) + "<br>" + code(f.Detail)
		if target := safetext.Flat(p.run.Short(f.Target)); !strings.Contains(what, target) {
			what = strings.TrimSuffix(what, "<br>") + "<br>" + fenced(safetext.ClipMiddle(target, 2*maxWidth))
		}
		if f.Asked != "" {
			what += "<br>Asked for: " + code(f.Asked)
		}
		if how := f.HowToAllow(); how != "" {
			what += "<br>To allow it: " + code(how)
		}
		if row := []string{f.ID, "**" + f.Severity.String() + "**", what, call}; f.Asked != "" {
			asked = append(asked, row)
		} else {
			rows = append(rows, row)
		}
	}
	if why, ok := strings.CutPrefix(p.run.Inconclusive, summary.InconclusiveLead); ok {
		fmt.Fprintf(p, "\n%s%s\n", summary.InconclusiveLead, fenced(safetext.Flat(why)))
	} else if len(p.run.Findings) == 0 {
		p.WriteString("\nNo findings.\n")
	}
	header := []string{"", "Severity", "What happened", "Call"}
	p.table("Findings", header, rows)
	p.table("Findings that were asked for", header, asked)
	rows = nil
	for _, skip := range p.run.Skipped {
		rows = append(rows, []string{code(skip.Detector), code(skip.Reason)})
	}
	p.table("Not judged", []string{"What", "Why"}, rows)
}

func (p *page) changes() {
	changed := p.run.Total.Changed
	var rows [][]string
	for _, item := range changed.Items {
		what, name, files := item.Op, code(p.run.Short(item.Target)), ""
		if item.Lost != "" {
			what = "**lost** (" + string(item.Lost) + ")"
		}
		if item.From != "" {
			name = code(p.run.Short(item.From)) + " → " + name
		}
		if item.IsFolded() {
			files = fmt.Sprint(item.Count)
		}
		if rows = append(rows, []string{what, name, files}); item.Partial {
			changed.Total -= int(item.Count) - 1
		}
	}
	p.table("Changes", []string{"Change", "Path", "Files"}, rows)
	if changed.Total > len(rows) {
		fmt.Fprintf(p, "\nAnd %d more.\n", changed.Total-len(rows))
	}
}

func (p *page) calls() {
	var rows [][]string
	for _, c := range p.run.Calls {
		var outcome []string
		if c.Edit != nil {
			outcome = append(outcome, c.Edit.Text)
		}
		if c.WentWrong {
			outcome = append(outcome, "**"+code(c.Status)+"**", code(strings.Join(c.LastLines(1), "")))
		} else if c.Status != "" {
			outcome = append(outcome, code(c.Status))
		}
		rows = append(rows, append([]string{code(c.Name), code(c.Request), strings.Join(outcome, "<br>")}, p.effects(c.Effects)...))
	}
	for _, cause := range []event.Cause{event.Unexplained, event.Unknown} {
		if fx := p.run.Outside[cause]; fx.Commands.Total+fx.Changed.Total+fx.Hosts.Total > 0 {
			rows = append(rows, append([]string{"**no call**", string(cause), ""}, p.effects(fx)...))
		}
	}
	p.table("What was done", []string{"Tool", "Request", "Outcome", "Also ran", "Changed", "Hosts"}, rows)
}

func (p *page) effects(fx summary.Effects) (cells []string) {
	changed := fx.Changed.Without(func(item summary.Item) bool { return item.Routine && item.IsFolded() })
	for _, list := range []summary.List{fx.Commands.WithoutRoutine(), changed, fx.Hosts} {
		var names []string
		for _, item := range list.Items[:min(len(list.Items), maxItems)] {
			name := code(p.run.Short(item.Target))
			if item.Error != "" {
				name += " (not reached: " + code(item.Error) + ")"
			}
			names = append(names, name)
		}
		if list.Total > len(names) && names != nil {
			names = append(names, fmt.Sprintf("and %d more", list.Total-len(names)))
		}
		cells = append(cells, strings.Join(names, " "))
	}
	return cells
}

func (p *page) gaps() {
	var rows [][]string
	for _, gap := range p.run.Gaps {
		rows = append(rows, []string{code(gap.Target), fmt.Sprint(gap.Count), code(gap.Reason)})
	}
	p.table("Not recorded", []string{"What", "Count", "Why"}, rows)
}

func (p *page) table(title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(p, "\n### %s\n\n| %s |\n|%s\n", title, strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows[:min(len(rows), maxRows)] {
		// A parser splits a row into cells before it looks for code spans, so a pipe is
		// escaped even inside one.
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
	if len(rows) > maxRows {
		fmt.Fprintf(p, "\nAnd %d more.\n", len(rows)-maxRows)
	}
}

// code returns text as a code span that fits a table's cell.
func code(text string) string { return fenced(safetext.Clip(safetext.Flat(text), maxWidth)) }

// fenced returns a line as a code span whose fence is longer than any inside it.
func fenced(text string) string {
	if text == "" {
		return ""
	}
	// Parsers disagree on whether a backslash before an escaped pipe ends the cell, so a
	// zero-width space goes between the two.
	text = strings.ReplaceAll(text, `\|`, "\\\u200b|")
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}
