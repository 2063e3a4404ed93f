package terminal

import (
	"fmt"
	"io"
	"strings"

	"tattle/internal/changes/diff"
	"tattle/internal/event"
	"tattle/internal/query/summary"
)

var patchStyles = map[diff.LineKind]Style{
	diff.Comment: Yellow, diff.Header: Bold, diff.Hunk: Cyan, diff.Removed: Red, diff.Added: Green, diff.NoNewline: Dim,
}

// Patch writes the lines of a patch. Unlike all other output they are not escaped in a pipe
// or a file, unless colour is forced, because a patch applies only with its exact bytes.
func Patch(p *Printer, lines []diff.Line) {
	for _, line := range lines {
		if p.Screen || p.Colour {
			p.Line(patchStyles[line.Kind].Of(strings.ReplaceAll(line.Text, "\t", "    ")))
		} else if p.err == nil {
			_, p.err = io.WriteString(p.w, line.Text+"\n")
		}
	}
}

// NetChange writes one line for a changed path, as Change does for an overlay.
func NetChange(p *Printer, sum *summary.Run, c *summary.Change) {
	slash, note := "", ""
	if c.Directory {
		slash = "/"
	}
	name := sum.Short(c.Path) + slash
	if c.From != "" {
		name = sum.Short(c.From) + slash + " → " + name
	}
	if c.Shared {
		note = "  shared"
	}
	p.Line(Bold.Of(fmt.Sprintf("%-9s%s", c.Kind, event.Unescape(name))), Yellow.Of(note))
}
