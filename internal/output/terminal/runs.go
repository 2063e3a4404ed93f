package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tattle/internal/journal"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/safetext"
)

// Runs writes a table of runs, each followed by its touches and matches. Where a screen has
// no room for the prompts, they get lines of their own. A narrow one also loses some columns.
func Runs(p *Printer, runs []runlist.Run) {
	const minPrompt, indent = 40, "  "
	rows := [][]Span{Header("ID", "MACHINE", "STARTED", "TOOK", "STATUS", "CALLS", "CHANGES", "FINDINGS", "COST", "FOLDER", "PROMPT")}
	for _, r := range runs {
		rows = append(rows, runRow(p, r.RunInfo))
	}
	t := table(rows)
	if len(runs) == 0 || runs[0].Machine == "" {
		t.drop("MACHINE")
	}
	ownLine := p.Screen && t.widthBefore("PROMPT")+minPrompt > p.Width
	if ownLine {
		t.drop("PROMPT")
		narrowRuns(t, p.Width)
	}

	for i, writeRow := range t.layOut(p) {
		writeRow()
		if i == 0 {
			continue
		}
		r := runs[i-1]
		if ownLine {
			p.Fit(Plain.Of(indent + runSubject(p, r.RunInfo)))
		}
		for _, touch := range r.Touches {
			writeTouch(p, indent, r.RunInfo, touch)
		}
		for _, m := range r.Matches {
			writeMatch(p, indent, m)
		}
	}
	for _, r := range runs {
		if r.Damage != "" {
			p.Wrap(Alarm.Of("! "), Plain.Of("Run "+r.ID+" is damaged, so its row is unverified: "+r.Damage))
		}
	}
}

// narrowRuns makes a table of runs without prompts fit in width. The folder is its last column.
func narrowRuns(t table, width int) {
	const minFolder, roomyFolder = 10, 24
	folders := t.width(t.column("FOLDER"))
	fits := func(folder int) bool { return t.widthBefore("FOLDER")+min(folders, folder) <= width }
	if started := t.column("STARTED"); !fits(roomyFolder) {
		for _, row := range t[1:] {
			_, row[started].Text, _ = strings.Cut(row[started].Text, "-") // the year
			status := &row[t.column("STATUS")]
			status.Text = strings.TrimPrefix(status.Text, "killed by ")
		}
	}
	for _, name := range []string{"CALLS", "TOOK"} {
		if !fits(roomyFolder) {
			t.drop(name)
		}
	}
	if !fits(minFolder) {
		t.drop("COST")
	}
	room, folder := max(width-t.widthBefore("FOLDER"), minFolder), t.column("FOLDER")
	for _, row := range t[1:] {
		row[folder].Text = clipFolder(safetext.Line(row[folder].Text), room)
	}
}

// clipFolder drops as many leading directories as it takes to fit in width.
func clipFolder(folder string, width int) string {
	for rest := folder; safetext.Width(folder) > width; {
		_, after, ok := strings.Cut(rest, "/")
		if !ok {
			return safetext.ClipMiddle(rest, width)
		}
		rest, folder = after, "…/"+after
	}
	return folder
}

// A table is rows of cells, the first of which names the columns.
type table [][]Span

// layOut returns a function for each row that writes it, so that other lines can go between them.
func (t table) layOut(p *Printer) (rows []func()) {
	var text bytes.Buffer
	p.To(&text).Table(t)
	for line := range bytes.Lines(text.Bytes()) {
		rows = append(rows, func() {
			if p.err == nil {
				_, p.err = p.w.Write(line)
			}
		})
	}
	return rows
}

func (t table) column(name string) int {
	return slices.IndexFunc(t[0], func(cell Span) bool { return cell.Text == name })
}

func (t table) drop(name string) {
	column := t.column(name)
	for i := range t {
		t[i] = slices.Delete(t[i], column, column+1)
	}
}

func (t table) width(column int) (width int) {
	for _, row := range t {
		width = max(width, safetext.Width(safetext.Line(row[column].Text)))
	}
	return width
}

// widthBefore returns where [Printer.Table] starts a column.
func (t table) widthBefore(name string) (width int) {
	for column := range t.column(name) {
		width += t.width(column) + len("  ")
	}
	return width
}

func runRow(p *Printer, r summary.RunInfo) []Span {
	statusCell := Plain.Of(status(r.State, r.Exit, r.Signal))
	if r.Exit == nil || *r.Exit != 0 {
		statusCell.Style = Yellow
	}
	switch {
	case r.Error != "":
		statusCell = Red.Of("unreadable")
	case r.Damage != "":
		statusCell = Red.Of("damaged")
	case r.Exit != nil && r.Incomplete != "":
		statusCell = Yellow.Of(statusCell.Text + ", gaps")
	}
	if r.Protected {
		statusCell.Text += ", protected"
	}
	var calls, changes, cost string
	var findings Span
	if r.Error == "" {
		calls = number(r.Calls)
	}
	if r.Changes != nil {
		changes = number(*r.Changes)
	}
	if r.Findings > 0 {
		findings = severityStyle(r.Worst).Of(fmt.Sprintf("%d, %s", r.Findings, r.Worst))
	}
	switch cost = dollars(r.Usage); {
	case cost != "" && r.UsageIncomplete:
		cost = atLeast + cost
	case cost == "" && (r.UsageIncomplete || r.Usage.Input+r.Usage.Output > 0):
		cost = "?"
	}
	return []Span{
		Bold.Of(r.ID), {Text: r.Machine}, {Text: date(r.Start)}, {Text: duration(r.End.Sub(r.Start))}, statusCell,
		{Text: calls}, {Text: changes}, findings, {Text: cost}, Cyan.Of(fromHome(r.Home, r.Workspace)), {Text: runSubject(p, r)},
	}
}

// runSubject returns a run's name, command line and first prompt. On a screen, the arguments make
// way for the prompt.
func runSubject(p *Printer, r summary.RunInfo) string {
	if r.Error != "" {
		return r.Error
	}
	subject := shortCommand(safetext.Excerpt(r.Command, 300))
	switch prompt := safetext.Flat(r.Prompt); {
	case prompt != "" && p.Screen:
		program, _, _ := strings.Cut(subject, " ")
		subject = program + ": " + prompt
	case !strings.Contains(subject, prompt):
		subject += ": " + prompt
	}
	if r.Name != "" {
		subject = "[" + r.Name + "] " + subject
	}
	return subject
}

// fromHome abbreviates a path in the home directory with ~.
func fromHome(home, path string) string {
	if rel, ok := glob.Under(home, path); ok && home != "/" {
		return strings.TrimSuffix("~/"+rel, "/")
	}
	return path
}

func writeTouch(p *Printer, indent string, r summary.RunInfo, t runlist.Touch) {
	did, name, seq := Blue.Of(indent+cmp.Or(string(t.Change), string(t.Op))+" "), safetext.Line(fromHome(r.Home, t.Name)), Dim.Of(fmt.Sprintf("  #%d", t.Seq))
	if t.Error != "" {
		did = Yellow.Of(did.Text + "(" + t.Error + ") ")
	}
	if !p.Screen {
		p.Line(did, Plain.Of(name), seq)
		return
	}
	p.Fit(did, Plain.Of(safetext.ClipMiddle(name, max(p.Width-safetext.Width(safetext.Line(did.Text+seq.Text)), 10))), seq)
}

const highlight = Bold + ";" + Yellow

// writeMatch writes the matching words, with as many around them as fit.
func writeMatch(p *Printer, indent string, m runlist.Match) {
	lead := fmt.Sprintf("%sturn %d %s: ", indent, m.Turn, m.In)
	room := p.Width - safetext.Width(safetext.Line(lead+m.Text))
	room = max(room/2, room-safetext.Width(safetext.Line(m.After)))
	for rest := []rune(m.Before); len(rest) > 0 && safetext.Width(safetext.Line(m.Before)) > room; {
		rest = rest[1:]
		m.Before = "…" + string(rest)
	}
	p.Fit(Dim.Of(lead), Plain.Of(m.Before), highlight.Of(m.Text), Plain.Of(m.After))
}

// RunHeading writes the line above one run's part of a list.
func RunHeading(p *Printer, run *journal.Run, sum *summary.Run) {
	r := summary.StartInfo(run)
	for _, t := range sum.Turns {
		if t.Prompt != "" && !t.Aside && sum.Content != "hashes" {
			r.Prompt = safetext.Excerpt(t.Prompt, 300)
			break
		}
	}
	p.Fit(Bold.Of(r.ID), Plain.Of("  "+date(r.Start)+"  "), Cyan.Of(fromHome(r.Home, r.Workspace)), Plain.Of("  "+runSubject(p, r)))
}
