package terminal

import (
	"fmt"
	"strings"

	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// Event writes e on one line, after lead: its number, its time in the run, its op and
// object, and its cause. The line is shortened only on a terminal.
func Event(p *Printer, sum *summary.Run, e *event.Attributed, lead string) {
	head := fmt.Sprintf("%s%6d %8.3fs ", lead, e.Seq, e.Time.Sub(sum.Start).Seconds())
	verb := fmt.Sprintf("%-7s %-8s ", e.Kind, e.Op)
	object := summary.Object(e.Event)
	if e.Dest != "" {
		object += " → " + e.Dest
	}
	remarks := Dim.Of("")
	if list := summary.Remarks(e.Event); len(list) > 0 {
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
		// Scripts want whole paths and call ids, but a terminal has no room for them.
		if c := sum.Call(e.Call); c != nil {
			cause = fmt.Sprintf("  %s, turn %d", safetext.Clip(safetext.Line(c.Name), 16), c.Turn)
		}
		if verb, object = fmt.Sprintf("%-8s ", e.Op), sum.Short(summary.Object(e.Event)); e.Dest != "" {
			object += " → " + sum.Short(e.Dest)
		}
		room := max(p.Width-safetext.Width(head+verb+cause), 20)
		object = safetext.ClipMiddle(safetext.Line(safetext.Excerpt(object, 4096)), room-min(safetext.Width(remarks.Text), room/3))
		remarks.Text = safetext.Clip(remarks.Text, room-safetext.Width(object))
	}
	p.Line(Dim.Of(head), Bold.Of(verb), Plain.Of(object), remarks, Cyan.Of(cause))
}
