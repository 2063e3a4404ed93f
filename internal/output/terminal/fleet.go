package terminal

import (
	"fmt"
	"slices"
	"strings"

	"tattle/internal/output/fleet"
)

// Job writes a job's totals, its findings and its runs. Unless full is set, each list is
// cut short.
func Job(p *Printer, job *fleet.Job, full bool) {
	totals := []string{count(len(job.Runs), "run") + " on " + count(len(job.Machines), "machine"), duration(job.End.Sub(job.Start))}
	if tokens := job.Usage.Input + job.Usage.Output; tokens > 0 {
		totals = append(totals, strings.TrimSuffix(count(tokens, "token")+", "+dollars(job.Usage), ", "))
	}
	p.Line(Bold.Of("Job "+job.Job+"  "), Plain.Of(strings.Join(totals, ", ")))
	if !job.Complete {
		p.Line(Yellow.Of("The record is not complete: a run is live, was cut short, is damaged or has gaps."))
	}
	const maxListed = 15
	findings, runs := job.Findings, job.Runs
	if !full {
		// What was asked for comes last, and has room of its own, since an agent can stage the mark.
		var asked []fleet.JobFinding
		if i := slices.IndexFunc(findings, func(f fleet.JobFinding) bool { return f.Asked != "" }); i >= 0 {
			findings, asked = findings[:i], findings[i:]
		}
		findings = slices.Concat(findings[:min(len(findings), maxListed)], asked[:min(len(asked), maxListed)])
		runs = runs[:min(len(runs), maxListed)]
	}
	if p.Line(); len(findings) > 0 {
		rows := [][]Span{Header("SEVERITY", "RUN", "MACHINE", "ID", "FINDING")}
		for _, f := range findings {
			what := strings.TrimSuffix(f.Title+": "+f.Target, ": ")
			if f.Asked != "" {
				what += ` (asked for: "` + f.Asked + `")`
			}
			rows = append(rows, []Span{severityStyle(f.Severity).Of(f.Severity.String()), {Text: f.Run}, {Text: f.Machine}, {Text: f.ID}, {Text: what}})
		}
		p.Table(rows)
		p.Line()
	}
	if Runs(p, fleet.Rows(runs)); len(findings)+len(runs) < len(job.Findings)+len(job.Runs) {
		p.Line(Dim.Of(fmt.Sprintf("--full shows all %s and %s", count(len(job.Findings), "finding"), count(len(job.Runs), "run"))))
	}
}
