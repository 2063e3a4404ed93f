package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"tattle/internal/sys/safetext"
)

// A Style is a list of SGR parameters. Only the eight basic colours are used,
// which every theme keeps readable.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
	Alarm   Style = "1;31"
)

// A Span is text in one style. The text may come from an agent: a Printer escapes it.
type Span struct {
	Style Style
	Text  string
}

// Of returns text in style s.
func (s Style) Of(text string) Span { return Span{s, text} }

// A Printer writes lines of spans, each escaped by safetext.Line. It is not safe for
// concurrent use. After a failed write it does nothing, and Err returns the error.
type Printer struct {
	Width  int  // columns to lay text out in
	Height int  // rows of one screen
	Colour bool // whether styles are shown
	// Screen is true on a terminal. Elsewhere, tables are not cut to Width.
	Screen bool

	w   io.Writer
	err error
}

// NewPrinter returns a Printer for w. It colours on a terminal, unless NO_COLOR
// is set or TERM is dumb; CLICOLOR_FORCE colours elsewhere too. COLUMNS and
// LINES override the size.
func NewPrinter(w io.Writer) *Printer {
	p := &Printer{Width: 100, Height: 50, w: w}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.Screen = true
		if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			p.Width, p.Height = width, height
		}
	}
	for name, size := range map[string]*int{"COLUMNS": &p.Width, "LINES": &p.Height} {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n > 0 {
			*size = n
		}
	}
	p.Width = max(p.Width, 40)
	forced := os.Getenv("CLICOLOR_FORCE")
	p.Colour = os.Getenv("NO_COLOR") == "" &&
		(forced != "" && forced != "0" || p.Screen && os.Getenv("TERM") != "dumb")
	return p
}

// To returns a Printer like p that writes to w.
func (p *Printer) To(w io.Writer) *Printer {
	q := *p
	q.w, q.err = w, nil
	return &q
}

// Line writes the spans whole, and a line break.
func (p *Printer) Line(spans ...Span) { p.write(spans, -1) }

// Fit is Line, cut to the printer's width.
func (p *Printer) Fit(spans ...Span) { p.write(spans, p.Width) }

// Wrap writes lead and then text, wrapped with a hanging indent as wide as lead.
func (p *Printer) Wrap(lead, text Span) {
	indent := safetext.Width(safetext.Line(lead.Text))
	for _, line := range safetext.Wrap(safetext.Flat(text.Text), p.Width-indent) {
		p.Line(lead, text.Style.Of(line))
		lead = Plain.Of(strings.Repeat(" ", indent))
	}
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(spans []Span, width int) {
	if p.err != nil {
		return
	}
	var line []byte
	room := width
	for _, span := range spans {
		text, cut := safetext.Line(span.Text), false
		if width >= 0 {
			clipped := safetext.Clip(text, room)
			text, cut = clipped, clipped != text
			room -= safetext.Width(text)
		}
		if p.Colour && span.Style != Plain && text != "" {
			text = "\x1b[" + string(span.Style) + "m" + text + "\x1b[0m"
		}
		if line = append(line, text...); cut {
			break
		}
	}
	_, p.err = p.w.Write(append(line, '\n'))
}
