package render

import (
	"fmt"
	"math"

	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/sys/safetext"
)

// Skills writes each skill's checklist.
func Skills(p *term.Printer, skills []conformance.Skill) {
	for _, s := range skills {
		read := term.Plain.Of("read")
		if !s.Read {
			read = term.Yellow.Of("not read")
		}
		p.Line()
		p.Line(term.Bold.Of("Skill "+s.Name+": "), read, term.Plain.Of(fmt.Sprintf(", coverage %.0f%%", math.Floor(100*s.Coverage+1e-9))))
		for _, o := range s.Obligations {
			mark, where := term.Green.Of("  ✓ "), ""
			if !o.Met {
				mark = term.Red.Of("  ✗ ")
			}
			if o.Seq != 0 {
				where = fmt.Sprintf("  event %d", o.Seq)
			}
			kind := map[string]string{"must": "must", "must_not": "must not", "before": "in order"}[o.Kind]
			p.Fit(mark, term.Dim.Of(fmt.Sprintf("%-9s", kind)), term.Plain.Of(o.Text), term.Dim.Of(where))
		}
	}
}
