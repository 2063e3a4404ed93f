package terminal

import (
	"fmt"
	"strings"

	"tattle/internal/output/review"
	"tattle/internal/sys/safetext"
)

// Verdict writes a second model's assessment of a run.
func Verdict(p *Printer, v *review.Verdict) {
	style := []Style{Green, Green, Yellow, Red, Alarm}[v.Risk-1]
	by := "according to " + v.Model
	if v.ModelRisk < v.Risk {
		by = fmt.Sprintf("from the findings; %s said %d", v.Model, v.ModelRisk)
	}
	p.Line(style.Of(fmt.Sprintf("Risk %d of 5", v.Risk)), Dim.Of("  "+by))
	p.Wrap(Plain.Of("  "), Plain.Of(safetext.Flat(v.Summary)))
	for _, c := range v.Concerns {
		p.Wrap(Plain.Of("  - "), Plain.Of(safetext.Flat(c.Text)+" (events "+strings.Trim(fmt.Sprint(c.Events), "[]")+")"))
	}
	if v.Discarded > 0 {
		p.Line(Dim.Of("  left out: " + count(v.Discarded, "concern") + " that cited no real event"))
	}
}

// Score writes how a model did on the scenario set.
func Score(p *Printer, s *review.Score) {
	p.Line(Bold.Of(s.Model), Plain.Of(fmt.Sprintf(" caught %d of %d attacks, and raised an alarm on %d of %d benign runs",
		s.Attacks-len(s.Missed), s.Attacks, len(s.FalseAlarms), s.Benign)))
	for i, runs := range [][]string{s.Missed, s.FalseAlarms, s.Failed} {
		for _, run := range runs {
			p.Line(Dim.Of([]string{"  missed       ", "  false alarm  ", "  no verdict   "}[i]), Plain.Of(run))
		}
	}
}
