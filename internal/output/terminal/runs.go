package terminal

import (
	"fmt"
	"strings"

	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Runs writes a table of runs. A narrow screen gets fewer columns, and no year.
func Runs(p *Printer, runs []summary.RunInfo) {
	narrow := p.Screen && p.Width < 110
	header := Header("ID", "MACHINE", "STARTED", "TOOK", "STATUS", "CALLS", "FINDINGS", "COST", "COMMAND")
	visibleCells := func(row []Span) (kept []Span) {
		for i, cell := range row {
			switch name := header[i].Text; {
			case name == "MACHINE" && (len(runs) == 0 || runs[0].Machine == ""):
			case narrow && (name == "TOOK" || name == "CALLS" || name == "COST"):
			default:
				kept = append(kept, cell)
			}
		}
		return kept
	}
	rows := [][]Span{visibleCells(header)}
	for _, r := range runs {
		statusCell := Plain.Of(status(r.State, r.Exit, r.Signal))
		if r.Exit == nil || *r.Exit != 0 {
			statusCell.Style = Yellow
		}
		switch {
		case r.Damage != "":
			statusCell = Red.Of("damaged")
		case r.Exit != nil && r.Incomplete != "":
			statusCell = Yellow.Of(statusCell.Text + ", gaps")
		}
		if r.Protected {
			statusCell.Text += ", protected"
		}
		var findingsCell Span
		if r.Findings > 0 {
			findingsCell = severityStyle(r.Worst).Of(fmt.Sprintf("%d, %s", r.Findings, r.Worst))
		}
		what := shortCommand(safetext.Excerpt(r.Command, 300))
		if r.Name != "" {
			what = "[" + r.Name + "] " + what
		}
		if r.Error != "" {
			statusCell, what = Red.Of("unreadable"), r.Error
		}
		started := date(r.Start)
		if narrow {
			_, started, _ = strings.Cut(started, "-")
		}
		rows = append(rows, visibleCells([]Span{
			Bold.Of(r.ID), {Text: r.Machine}, {Text: started}, {Text: duration(r.End.Sub(r.Start))}, statusCell,
			{Text: number(r.Calls)}, findingsCell, {Text: dollars(r.Usage)}, {Text: what},
		}))
	}
	p.Table(rows)
	for _, r := range runs {
		if r.Damage != "" {
			p.Wrap(Alarm.Of("! "), Plain.Of("Run "+r.ID+" is damaged, so its row is unverified: "+r.Damage))
		}
	}
}
