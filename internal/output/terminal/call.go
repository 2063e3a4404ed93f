package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// callIndent starts the lines below a call.
const callIndent = "    "

// writeCall writes a call on one line. Unless id is empty, the line ends with the values for
// --turn and --call. It reports whether the request was clipped.
func writeCall(p *Printer, sum *summary.Run, c *summary.Call, id string) (clipped bool) {
	name := c.Name
	if len(sum.Agents) > 1 {
		name = c.Agent + ": " + name
	}
	marks := callOutcome(c)
	const maxFindings = 3
	for i, f := range sum.FindingsOf(c.ID) {
		if i < maxFindings {
			marks = append(marks, severityStyle(f.Severity).Of("  "+f.ID))
		}
	}
	room := p.Width - safetext.Width(safetext.Line(name)) - 4
	for _, mark := range marks {
		room -= safetext.Width(safetext.Line(mark.Text))
	}
	request := safetext.Flat(c.Request)
	if id != "" {
		tag := fmt.Sprintf("  turn %d, call %s", c.Turn, safetext.Line(id))
		marks, room = append(marks, Dim.Of(tag)), room-safetext.Width(tag)
	}
	clip := safetext.Clip
	if c.Command == "" && len(c.Paths) > 0 || c.Edit != nil { // the file's name tends to come last
		clip = safetext.ClipMiddle
	}
	shown := clip(request, max(room, 12))
	p.Fit(append([]Span{Cyan.Of("● " + name), Plain.Of("  " + shown)}, marks...)...)
	return shown != request
}

// callOutcome returns the size of a call's edit, its status and how long it ran, each after two spaces.
func callOutcome(c *summary.Call) (marks []Span) {
	if c.Edit != nil {
		marks = append(marks, Green.Of("  "+c.Edit.Text))
	}
	if c.WentWrong {
		marks = append(marks, Red.Of("  "+c.Status))
	} else if c.Status != "" {
		marks = append(marks, Dim.Of("  "+c.Status))
	}
	// A tool inside the agent that reads or writes a file takes no time worth telling.
	if d, known := c.Duration(); known && (len(c.Procs) > 0 || d >= 100*time.Millisecond) {
		marks = append(marks, Dim.Of("  "+duration(d)))
	}
	return marks
}

// writeResult writes the end of a call's result on at most limit lines. A tool that was given a
// file answers with its content or with a confirmation, so that is shown only for a failure.
func writeResult(p *Printer, c *summary.Call, limit int) {
	style := Plain
	if !c.WentWrong {
		if style = Dim; c.Command == "" && len(c.Paths) > 0 {
			return
		}
	}
	for _, line := range c.LastLines(limit) {
		p.Fit(Dim.Of(callIndent+"│ "), style.Of(expandTabs(line)))
	}
}

func expandTabs(line string) string { return strings.ReplaceAll(line, "\t", "    ") }

// writeRegression names the calls that changed files since c's command last succeeded, the
// likeliest cause first. ids has the short ids of the calls. Unless all is set, it writes one line.
func writeRegression(p *Printer, sum *summary.Run, c *summary.Call, ids map[string]string, indent string, all bool) {
	if c.Regression == nil {
		return
	}
	var names []string
	for _, id := range slices.Backward(c.Regression.Changes) {
		changed := sum.Call(id).Effects.Changed
		name := sum.Short(changed.Items[0].Target)
		if changed.Total > 1 {
			name += " +" + count(changed.Total-1, "file")
		}
		names = append(names, name+" (call "+ids[id]+")")
	}
	lead := fmt.Sprintf("%spassed in turn %d; changed since: ", indent, sum.Call(c.Regression.Passed).Turn)
	if !all {
		names = []string{fitList(names, len(names), p.Width-len(lead))}
	}
	for _, name := range names {
		p.Fit(Yellow.Of(lead), Plain.Of(name))
		lead = strings.Repeat(" ", len(lead))
	}
}
