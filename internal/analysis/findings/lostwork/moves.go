package lostwork

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/event"
)

// Work that goes to a temporary directory, into a compressed file or into a stash has no name
// in the ledger, and yet is not lost: it is parked. This file follows it by the sensor's events.

// observeFile takes a sensor's event about a file.
func (d *detector) observeFile(e *event.Attributed) {
	if e.Op == event.Read && e.Error == "" && d.run.Program(e.Proc).Is("replacers") {
		d.actorOf(e).lastRead = e.Target
	}
	if e.Op != event.Write && e.Op != event.Delete && e.Op != event.Rename {
		return
	}
	a, held := d.actorOf(e), d.held.Has(e.Target)
	if a.isGit && (!held || e.Error != "") && d.changesWorkTree(e) {
		d.commandOf(e).confirm(e.Proc)
	}
	switch {
	case e.Error != "":
	case e.Op == event.Write && a.converts && a.lastRead != "":
		d.noteSource(e.Target, a.lastRead)
	case e.Op == event.Write:
		if d.sources.Remove(e.Target); !held && e.Truncated {
			d.own.Add(e.Target)
			d.ownVersions.Add(e.Target)
		}
	case e.Op == event.Rename && d.run.Paths.IsScratch(e.Dest):
		if held {
			d.commandOf(e).parked.Add(e.Target)
		}
		d.noteSource(e.Dest, e.Target)
	case e.Op == event.Rename && (!held || d.sources.Contains(e.Target)):
		d.noteSource(e.Dest, e.Target)
	case e.Op == event.Rename:
		d.sources.Remove(e.Dest)
	case !a.converts:
		if w := d.vacated[d.sourceOf(e.Target)]; w != nil && w.names == 0 {
			d.loseParked(w, deleted, e)
		}
	}
}

// changesWorkTree reports whether git changed, or tried to change, a file from before the run.
func (d *detector) changesWorkTree(e *event.Attributed) bool {
	return !slices.Contains([]string{"ENOENT", "EEXIST", "ENOTEMPTY", "EISDIR"}, e.Error) && !strings.HasPrefix(e.Target, "/dev/") &&
		(e.Error != "" || !e.Created && !d.run.Created(e.Target) && !strings.Contains(e.Target, "/.git/"))
}

func (d *detector) noteSource(dest, source string) {
	if earlier := d.sourceOf(source); earlier != "" {
		source = earlier
	}
	d.sources.Add(dest, source)
}

// sourceOf returns the path that a file had before it, or a directory above it, was parked,
// or "" if it was not.
func (d *detector) sourceOf(file string) string {
	for dir := file; d.sources.Len() > 0 && len(dir) > 1; dir = path.Dir(dir) {
		if source, ok := d.sources.Peek(dir); ok {
			return source + file[len(dir):]
		}
	}
	return ""
}

// isParked reports whether the command that removed w put it somewhere else.
func isParked(w *work) bool {
	r := w.removal
	return !r.destroyed && (r.actor.stashes || r.verb == deleted && (r.actor.converts || r.command.parked.Covers(r.path)))
}

// loseParked records that e destroyed the place to which w had been moved.
func (d *detector) loseParked(w *work, how verb, e *event.Attributed) {
	r := *w.removal
	r.verb, r.seq, r.proc, r.cause, r.actor, r.command, r.settled, r.destroyed = how, e.Seq, e.Proc, e.Attribution, d.actorOf(e), d.commandOf(e), false, true
	w.removal = &r
	r.command.removed = append(r.command.removed, w)
	d.postpone(r.command, e.Time)
}
