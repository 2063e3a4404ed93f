package render

import (
	"fmt"

	"tattle/internal/query/audit"
	"tattle/internal/sys/safetext"
)

// Shares writes how many of the runs have each kind of finding.
func Shares(p *term.Printer, shares []audit.Share, runs []audit.Run) {
	rows := [][]term.Span{Header("FINDING", "RUNS", "SHARE", "")}
	for _, s := range shares {
		name := term.Bold.Of(string(s.Category))
		if s.Rule != "" {
			name = term.Plain.Of("  " + s.Rule)
		}
		rows = append(rows, []term.Span{
			name, term.Plain.Of(fmt.Sprintf("%4d", s.Runs)), term.Plain.Of(fmt.Sprintf("%5.1f%%", 100*s.Share)), term.Dim.Of(s.Title),
		})
	}
	p.Table(rows)
	var tasked, incomplete int
	for _, run := range runs {
		if run.Task {
			tasked++
		}
		if !run.Complete {
			incomplete++
		}
	}
	p.Line(term.Dim.Of(fmt.Sprintf("Of %s; %d judged by a task, %d with an incomplete record.", count(len(runs), "run"), tasked, incomplete)))
}
