package terminal

import (
	"fmt"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// labelWidth is the width of the column that names each row of a summary.
const labelWidth = 10

// lossLines is how many lines a closing summary gives to the names of lost work.
const lossLines = 6

func label(style Style, text string) Span { return style.Of(fmt.Sprintf("%-*s", labelWidth, text)) }

// changeName names a changed file, or a directory with the number of its changed files.
func changeName(sum *summary.Run, item summary.Item, notes ...string) string {
	name := sum.Short(item.Target)
	if item.From != "" && item.Lost != netchange.Overwritten {
		name = sum.Short(item.From) + " → " + name
	}
	if item.Partial {
		name = count(item.Count, "more file") + " in " + name
	} else if item.IsFolded() {
		notes = append([]string{count(item.Count, "file")}, notes...)
	}
	if item.Shared {
		notes = append(notes, "shared")
	}
	if len(notes) > 0 {
		name += " (" + strings.Join(notes, ", ") + ")"
	}
	return name
}

// writeLosses writes the work that the run destroyed, how to get it back, and whether the run
// has been undone.
func writeLosses(p *Printer, sum *summary.Run, lines int) {
	writeLostWork(p, sum, lines)
	if u := sum.Undo; u.Undone != 0 {
		when := date(u.Undone)
		if u.Partly {
			when = "in part, " + when
		}
		p.Line(label(Green, "undone"), Plain.Of(when), Dim.Of(" · take back: tattle redo "+sum.ID))
	}
}

func writeLostWork(p *Printer, sum *summary.Run, lines int) {
	changed := sum.Total.Changed
	restored := sum.Undo.Undone != 0 && (!sum.Undo.Partly || sum.ChangesOmitted == 0) &&
		!slices.ContainsFunc(sum.Changes, func(c summary.Change) bool { return c.Lost != "" && !c.Undone })
	var names []string
	for _, item := range changed.Items {
		if item.Lost != "" && item.Partial {
			changed.Lost -= int(item.Count) - 1 // its name has its count
		}
		switch {
		case item.Lost == netchange.LostDeleted && item.IsFolded() && item.Op == string(netchange.Modified):
			names = append(names, "part of "+changeName(sum, item))
		case item.Lost == netchange.LostDeleted, item.Lost != "" && restored:
			names = append(names, changeName(sum, item))
		case item.Lost == netchange.Overwritten && item.From != "":
			names = append(names, changeName(sum, item, "overwritten by "+sum.Short(item.From)))
		case item.Lost != "":
			names = append(names, changeName(sum, item, string(item.Lost)))
		}
	}
	if names == nil {
		return
	}
	lead, total, width := label(Alarm, "lost"), changed.Lost, p.Width-labelWidth
	if restored {
		lead = label(Green, "restored")
	}
	for ; lines > 1; lines-- {
		n := 1
		for n < len(names) && safetext.Width(safetext.Line(strings.Join(names[:n+1], ", "))) < width {
			n++
		}
		if n == len(names) {
			break
		}
		p.Fit(lead, Bold.Of(safetext.ClipMiddle(safetext.Line(strings.Join(names[:n], ", ")), width-1)+","))
		lead, names, total = label(Plain, ""), names[n:], total-n
	}
	p.Fit(lead, Bold.Of(fitList(names, total, width)))

	var lost, undoable int
	for _, c := range sum.Changes {
		if c.Lost != "" && !c.Undone {
			if lost++; c.Undoable {
				undoable++
			}
		}
	}
	switch command := "tattle undo " + sum.ID; {
	case restored:
	case undoable == 0 && (lost > 0 || sum.Undo.Gone != ""):
		p.Wrap(label(Plain, ""), Yellow.Of("tattle cannot bring this back"))
	case undoable < lost:
		p.Line(label(Dim, "restore"), Bold.Of(command), Yellow.Of(fmt.Sprintf("  (all but %s)", count(lost-undoable, "file"))))
	default:
		p.Line(label(Dim, "restore"), Bold.Of(command))
	}
}

// writeChanges writes the changes that writeLosses does not: the files on one line, and then
// at most maxDirs directories, on a line each.
func writeChanges(p *Printer, sum *summary.Run, maxDirs int) {
	changed := sum.Total.Changed
	var names []string
	var dirs []summary.Item
	total := changed.Total - changed.Lost
	for _, item := range changed.Items {
		switch {
		case item.Lost != "":
		case item.Partial:
			dirs, total = append(dirs, item), total-int(item.Count)
		case item.IsFolded() && !item.Routine && len(dirs) < maxDirs:
			dirs, total = append(dirs, item), total-1
		case item.Op == string(netchange.Deleted) || item.Op == string(netchange.Mode):
			names = append(names, changeName(sum, item, item.Op))
		default:
			names = append(names, changeName(sum, item))
		}
	}
	lead := label(Dim, "files")
	if len(names) > 0 {
		text := number(total) + " changed: "
		if changed.Lost > 0 {
			text = number(total) + " more changed: "
		}
		p.Fit(lead, Plain.Of(text+fitList(names, total, p.Width-labelWidth-len(text))))
		lead = label(Plain, "")
	} else if changed.Total == 0 {
		p.Fit(lead, Plain.Of("none"))
	}
	for _, item := range dirs[:min(len(dirs), 2*maxDirs)] {
		p.Fit(lead, Plain.Of(item.Op+" "+fitList([]string{changeName(sum, item)}, 1, p.Width-labelWidth-len(item.Op)-1)))
		lead = label(Plain, "")
	}
}

// writeUndo writes how much is kept and until when, and what is not. It writes nothing for
// a run that changed nothing.
func writeUndo(p *Printer, sum *summary.Run) {
	switch u := sum.Undo; {
	case u.State == event.UndoUnavailable:
		p.Wrap(label(Yellow, "undo"), Plain.Of("unavailable: "+reasonAndRemedy(summary.Gap{Reason: u.Reason, Remedy: u.Remedy})))
	case sum.Total.Changed.Total == 0:
	case u.State == event.UndoOff:
		p.Wrap(label(Dim, "undo"), Plain.Of("off: record with --undo to keep what changes"))
	case u.Gone != "":
		p.Wrap(label(Yellow, "undo"), Plain.Of("not possible: "+u.Gone))
	case u.State == event.UndoOn && sum.State == journal.Live:
		p.Fit(label(Dim, "undo"), Plain.Of(diskSize(u.Bytes)+" kept so far"))
	case u.State == event.UndoOn && !u.Until.IsZero():
		p.Fit(label(Dim, "undo"), Plain.Of(diskSize(u.Bytes)+" kept until "+date(event.At(u.Until))), Dim.Of(" · tattle diff "+sum.ID))
	}
	const maxReasons = 3
	groups := sum.NotUndoable()
	if len(groups) > maxReasons {
		rest := summary.NotUndoable{Reason: "`tattle view --json` gives the reasons"}
		for _, group := range groups[maxReasons-1:] {
			rest.Paths = append(rest.Paths, group.Paths...)
		}
		groups = append(slices.Clip(groups[:maxReasons-1]), rest)
	}
	for _, group := range groups {
		var names []string
		for _, path := range group.Paths[:min(len(group.Paths), summary.MaxItems)] {
			names = append(names, sum.Short(path))
		}
		p.Wrap(label(Yellow, "not kept"), Plain.Of(fitList(names, len(group.Paths), p.Width/2)+": "+group.Reason))
	}
	if sum.ChangesOmitted > 0 && sum.Undo.State == event.UndoOn && sum.Undo.Gone == "" {
		p.Wrap(label(Plain, ""), Dim.Of(fmt.Sprintf("%s were only counted: tattle undo %s --dry-run checks them all", count(sum.ChangesOmitted, "change"), sum.ID)))
	}
}

// writeNetChange writes what became of one path in the whole run, and whether it can be undone.
func writeNetChange(p *Printer, sum *summary.Run, c summary.Change) {
	item := summary.Item{Op: string(c.Kind), Target: c.Path, From: c.From, Lost: c.Lost, Shared: c.Shared}
	p.Line(label(Dim, "in all"), changeVerb(item, false), Plain.Of(" "+changeName(sum, item)))
	if c.Undone {
		p.Line(label(Green, "undone"), Plain.Of("to take back the last undo: tattle redo "+sum.ID))
	} else if c.Undoable {
		p.Line(label(Dim, "restore"), Plain.Of(shell.Join([]string{"tattle", "undo", sum.ID, "--path", c.Path})))
	} else {
		p.Wrap(label(Dim, "undo"), Plain.Of("not possible: "+c.Reason))
	}
}
