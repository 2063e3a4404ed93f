package terminal

import (
	"fmt"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Header makes the first row of a table.
func Header(names ...string) []Span {
	row := make([]Span, len(names))
	for i, name := range names {
		row[i] = Dim.Of(name)
	}
	return row
}

// Runs writes a table of runs. A narrow screen gets fewer columns, and no year.
func Runs(p *Printer, runs []summary.Brief) {
	narrow := p.Screen && p.Width < 110
	header := Header("ID", "MACHINE", "STARTED", "TOOK", "STATUS", "CALLS", "FINDINGS", "COST", "COMMAND")
	shown := func(row []Span) (kept []Span) {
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
	rows := [][]Span{shown(header)}
	for _, r := range runs {
		standing := Plain.Of(status(r.State, r.Exit))
		if r.Exit == nil || *r.Exit != 0 {
			standing.Style = Yellow
		}
		if r.Protected {
			standing.Text += ", protected"
		}
		var found Span
		if r.Findings > 0 {
			found = severityStyle(r.Worst).Of(fmt.Sprintf("%d, %s", r.Findings, r.Worst))
		}
		what := command(safetext.Excerpt(r.Command, 300))
		if r.Name != "" {
			what = "[" + r.Name + "] " + what
		}
		if r.Error != "" {
			standing, what = Red.Of("unreadable"), r.Error
		}
		started := date(r.Start)
		if narrow {
			_, started, _ = strings.Cut(started, "-")
		}
		rows = append(rows, shown([]Span{
			Bold.Of(r.ID), {Text: r.Machine}, {Text: started}, {Text: duration(r.End.Sub(r.Start))}, standing,
			{Text: number(r.Calls)}, found, {Text: dollars(r.Usage)}, {Text: what},
		}))
	}
	p.Table(rows)
}

// Event writes e on one line: its number, its time in the run, what was done to
// what, and why. In a pipe the line is never cut.
func Event(p *Printer, d *summary.Digest, e *event.Attributed, lead string) {
	head := fmt.Sprintf("%s%6d %8.3fs ", lead, e.Seq, e.Time.Sub(d.Start).Seconds())
	verb := fmt.Sprintf("%-7s %-8s ", e.Kind, e.Op)
	object := summary.Object(e)
	if e.Dest != "" {
		object += " → " + e.Dest
	}
	remarks := Dim.Of("")
	if list := summary.Remarks(e); len(list) > 0 {
		remarks.Text = "  (" + safetext.Flat(strings.Join(list, ", ")) + ")"
	}
	if e.Error != "" || e.Blocked {
		remarks.Style = Yellow
	}
	cause := ""
	if e.Call != "" {
		cause = "  " + safetext.Line(e.Call)
	} else if e.Cause != "" && e.Cause != event.Unknown {
		cause = "  " + string(e.Cause)
	}
	if p.Screen {
		// A screen has no room for what a script wants: whole paths and ids.
		if c := d.Call(e.Call); c != nil {
			cause = fmt.Sprintf("  %s, turn %d", safetext.Clip(safetext.Line(c.Name), 16), c.Turn)
		}
		if verb, object = fmt.Sprintf("%-8s ", e.Op), d.Short(summary.Object(e)); e.Dest != "" {
			object += " → " + d.Short(e.Dest)
		}
		room := max(p.Width-safetext.Width(head+verb+cause), 20)
		object = safetext.ClipMiddle(safetext.Line(safetext.Excerpt(object, 4096)), room-min(safetext.Width(remarks.Text), room/3))
		remarks.Text = safetext.Clip(remarks.Text, room-safetext.Width(object))
	}
	p.Line(Dim.Of(head), Bold.Of(verb), Plain.Of(object), remarks, Cyan.Of(cause))
}
