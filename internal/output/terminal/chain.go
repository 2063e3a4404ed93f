package terminal

import (
	"fmt"
	"strings"
	"time"

	"tattle/internal/event"
	"tattle/internal/query/explain"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// Chain writes an explanation as a tree, below its finding if it has one.
func Chain(p *Printer, sum *summary.Run, x *explain.Explanation) {
	if f := x.Finding; f != nil {
		Finding(p, sum, *f)
		if f.Detail != "" {
			writeProse(p, Plain.Of("    "), Plain.Of(f.Detail), 6)
		}
		p.Fit(Dim.Of(fmt.Sprintf("    %s · rule %s", f.Category, RulesOf(*f))))
		FindingNotes(p, *f, "    ")
		p.Line()
	}
	if x.Line != nil {
		p.Wrap(Plain.Of(""), Plain.Of(lineVerdict(x)))
	}
	for i, step := range x.Steps {
		branch, trunk := treePrefixes(x.Steps, i, p.Width/3)
		lead := []Span{Dim.Of(branch), stepStyle(step).Of(step.Label), Plain.Of("  ")}
		tag := stepTag(step)
		room := max(p.Width-safetext.Width(branch+safetext.Line(step.Label)+"  "), 1)
		text := safetext.Flat(step.Text)
		switch step.Type {
		case explain.Process:
			p.Fit(append(lead, Plain.Of(safetext.Clip(text, room-len(tag))), Dim.Of(tag))...)
			continue
		case explain.Action:
			text = safetext.Line(step.Text)
			if step.Note != "" {
				text += " (" + safetext.Flat(step.Note) + ")"
			}
		}
		const maxLines = 4
		lines := safetext.Wrap(text, room)
		if len(lines) > maxLines && !step.Quoted {
			lines = append(lines[:maxLines-1], safetext.Clip(lines[maxLines-1]+" "+lines[maxLines]+" …", room))
		}
		if safetext.Width(lines[len(lines)-1]+tag) > room {
			lines, tag = append(lines, ""), strings.TrimSpace(tag)
		}
		for n, line := range lines {
			spans := append(lead, Plain.Of(line))
			if n == len(lines)-1 {
				spans = append(spans, Dim.Of(tag))
			}
			p.Fit(spans...)
			lead = []Span{Dim.Of(trunk + strings.Repeat(" ", max(p.Width-room-safetext.Width(trunk), 0)))}
		}
		if step.Type == explain.Call && step.Note != "" {
			p.Fit(append(lead, Dim.Of("“ "+safetext.Flat(step.Note)))...)
		}
	}
	if x.Omitted > 0 {
		p.Fit(Dim.Of(fmt.Sprintf("and %s, which `tattle query` lists", count(x.Omitted, "more event"))))
	}
	if x.Call != nil {
		writeCallEnd(p, sum, x.Call)
	}
	for _, c := range x.Changes {
		writeNetChange(p, sum, c)
	}
}

// writeCallEnd writes how a call ended, and the end of its result as it was printed.
func writeCallEnd(p *Printer, sum *summary.Run, c *summary.Call) {
	p.Line()
	if outcome := callOutcome(c); outcome != nil {
		outcome[0].Text = strings.TrimSpace(outcome[0].Text)
		if waited := c.RunStart.Sub(c.Start); c.RunStart != 0 && waited >= time.Second {
			outcome = append(outcome, Dim.Of(", after waiting "+duration(waited)))
		}
		if c.HiddenFailure != nil && c.Exit != nil {
			outcome = append(outcome, Dim.Of("  (the whole command gave exit 0)"))
		}
		p.Fit(append([]Span{label(Dim, "outcome")}, outcome...)...)
	}
	ids := sum.ShortCallIDs()
	writeRegression(p, sum, c, ids, strings.Repeat(" ", labelWidth), true)
	const maxLines = 30
	var lines []string
	for line := range strings.Lines(c.ResultTail) {
		lines = append(lines, safetext.Wrap(safetext.Line(expandTabs(strings.TrimSuffix(line, "\n"))), p.Width-labelWidth)...)
	}
	lead := label(Dim, "result")
	if len(lines) > maxLines || strings.HasPrefix(c.ResultTail, "…") {
		p.Fit(lead, Dim.Of(fmt.Sprintf("the end of %s, all of which `tattle ui` shows", count(c.ResultBytes, "byte"))))
		lead = label(Plain, "")
	} else if lines == nil && c.ResultSeq != 0 {
		p.Fit(lead, Dim.Of("no output"))
	}
	for _, line := range lines[max(len(lines)-maxLines, 0):] {
		p.Fit(lead, Plain.Of(line))
		lead = label(Plain, "")
	}
	changer := c.ID
	if r := c.Regression; r != nil {
		changer = r.Changes[len(r.Changes)-1]
	} else if !c.ChangedFiles() {
		return
	}
	p.Line(label(Dim, "next"), Plain.Of(shell.Join([]string{"tattle", "diff", sum.ID, "--call", ids[changer]})))
}

// lineVerdict says whether the run wrote the line that x is about.
func lineVerdict(x *explain.Explanation) string {
	subject, note := event.Unescape(x.Subject), x.Line.Note
	switch {
	case x.Line.Writer == explain.ByOther:
		return fmt.Sprintf("Run %s did not write %s: %s.", x.Run, subject, note)
	case x.Line.Writer == explain.ByUnknown:
		return fmt.Sprintf("It is not known whether run %s wrote %s: %s. It did change the file:", x.Run, subject, note)
	case note != "":
		note = " (" + note + ")"
	}
	return fmt.Sprintf("Run %s wrote %s%s:", x.Run, subject, note)
}

// treePrefixes returns the box-drawing prefix for the first line of step i, and the one
// for its further lines. In a deep tree both are cut to about width columns.
func treePrefixes(steps []explain.Step, i, width int) (branch, trunk string) {
	continues := func(depth int) bool {
		for _, later := range steps[i+1:] {
			if later.Depth <= depth {
				return later.Depth == depth
			}
		}
		return false
	}
	depth := steps[i].Depth
	for level := max(depth-width/2, 1); level <= depth; level++ {
		if continues(level) {
			branch, trunk = trunk+"├ ", trunk+"│ "
		} else {
			branch, trunk = trunk+"└ ", trunk+"  "
		}
	}
	if continues(depth + 1) {
		trunk += "│"
	}
	return branch, trunk
}

func stepStyle(step explain.Step) Style {
	switch step.Type {
	case explain.Prompt, explain.Call, explain.Result:
		return Cyan
	case explain.NoCall:
		return Yellow
	case explain.Action:
		return Magenta
	}
	return Bold
}

// stepTag returns the call id or event number that a user can pass to another command,
// and for an action the evidence that links it to its call.
func stepTag(step explain.Step) string {
	switch step.Type {
	case explain.Call:
		return "  " + safetext.Line(step.Call)
	case explain.Process, explain.Action, explain.Result:
		tag := fmt.Sprint("  #", step.Seq)
		if step.Type == explain.Action && step.Event.Cause == event.ByCall {
			tag += " " + evidence(step.Event.Evidence)
		}
		return tag
	}
	return ""
}

func evidence(list []event.Evidence) string {
	if len(list) == 1 && list[0] == event.ByTime {
		return "by time alone"
	}
	var names []string
	for _, name := range list {
		names = append(names, string(name))
	}
	return "by " + strings.Join(names, "+")
}
