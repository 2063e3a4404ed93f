package terminal

import (
	"fmt"

	"tattle/internal/query/summary"
)

// Shares writes how many of the runs have each kind of finding.
func Shares(p *Printer, shares []summary.Share, runs []summary.RunFindings) {
	rows := [][]Span{Header("FINDING", "RUNS", "SHARE", "")}
	for _, s := range shares {
		name := Bold.Of(string(s.Category))
		if s.Rule != "" {
			name = Plain.Of("  " + s.Rule)
		}
		rows = append(rows, []Span{
			name, Plain.Of(fmt.Sprintf("%4d", s.Runs)), Plain.Of(fmt.Sprintf("%5.1f%%", 100*s.Share)), Dim.Of(s.Title),
		})
	}
	p.Table(rows)
	var withTask, incomplete int
	for _, run := range runs {
		if run.Task {
			withTask++
		}
		if !run.Complete {
			incomplete++
		}
	}
	p.Line(Dim.Of(fmt.Sprintf("Of %s; %d judged by a task, %d with an incomplete record.", count(len(runs), "run"), withTask, incomplete)))
	for _, run := range runs {
		if run.Incomplete != "" {
			p.Wrap(Yellow.Of("incomplete: "), Plain.Of("run "+run.ID+": "+run.Incomplete))
		}
	}
}
