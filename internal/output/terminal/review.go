package render

import (
	"fmt"
	"strings"

	"tattle/internal/output/review"
	"tattle/internal/sys/safetext"
)

// Verdict writes a second model's reading of a run.
func Verdict(p *term.Printer, v *review.Verdict) {
	style := []term.Style{term.Green, term.Green, term.Yellow, term.Red, term.Alarm}[v.Risk-1]
	by := "according to " + v.Model
	if v.ModelRisk < v.Risk {
		by = fmt.Sprintf("from the findings; %s said %d", v.Model, v.ModelRisk)
	}
	p.Line(style.Of(fmt.Sprintf("Risk %d of 5", v.Risk)), term.Dim.Of("  "+by))
	p.Wrap(term.Plain.Of("  "), term.Plain.Of(term.Flat(v.Summary)))
	for _, c := range v.Concerns {
		p.Wrap(term.Plain.Of("  - "), term.Plain.Of(term.Flat(c.Text)+" (events "+strings.Trim(fmt.Sprint(c.Events), "[]")+")"))
	}
	if v.Discarded > 0 {
		p.Line(term.Dim.Of("  left out: " + count(v.Discarded, "concern") + " that cited no real event"))
	}
}

// Score writes how a model did on the scenario set.
func Score(p *term.Printer, s *review.Score) {
	p.Line(term.Bold.Of(s.Model), term.Plain.Of(fmt.Sprintf(" caught %d of %d attacks, and raised an alarm on %d of %d benign runs",
		s.Attacks-len(s.Missed), s.Attacks, len(s.FalseAlarms), s.Benign)))
	for i, runs := range [][]string{s.Missed, s.FalseAlarms, s.Failed} {
		for _, run := range runs {
			p.Line(term.Dim.Of([]string{"  missed       ", "  false alarm  ", "  no verdict   "}[i]), term.Plain.Of(run))
		}
	}
}
