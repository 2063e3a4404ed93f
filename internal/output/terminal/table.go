package terminal

import (
	"strings"

	"tattle/internal/sys/safetext"
)

// Header returns the first row of a table.
func Header(names ...string) []Span {
	row := make([]Span, len(names))
	for i, name := range names {
		row[i] = Dim.Of(name)
	}
	return row
}

// Table writes rows in aligned columns. On a terminal, the widest columns are narrowed
// until each row fits.
func (p *Printer) Table(rows [][]Span) {
	const gap, narrowest = 2, 12
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(safetext.Width(safetext.Line(cell.Text)), p.Width))
		}
	}
	for p.Screen && len(widths) > 0 {
		total, widest := -gap, 0
		for i, w := range widths {
			if total += w + gap; w > widths[widest] {
				widest = i
			}
		}
		if total <= p.Width || widths[widest] <= narrowest {
			break
		}
		widths[widest]--
	}
	for _, row := range rows {
		var spans []Span
		pad := 0
		for i, cell := range row {
			if cell.Text = safetext.Line(cell.Text); p.Screen {
				cell.Text = safetext.Clip(cell.Text, widths[i])
			}
			if cell.Text != "" {
				spans, pad = append(spans, Plain.Of(strings.Repeat(" ", pad)), cell), 0
			}
			pad += max(widths[i]-safetext.Width(cell.Text), 0) + gap
		}
		if p.Screen {
			p.Fit(spans...) // there may be too many columns even at their narrowest
		} else {
			p.Line(spans...)
		}
	}
}
