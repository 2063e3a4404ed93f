package summary

import (
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
)

// A Change is the net change to one path: a row of `view --json` and of the SQL view changes.
type Change struct {
	Path     string         `json:"path"`
	Kind     netchange.Kind `json:"change"`
	From     string         `json:"from"` // the old path of a renamed file, or ""
	Calls    []string       `json:"calls"`
	Undoable bool           `json:"undoable"`

	Reason    string         `json:"reason,omitempty"` // why it is not undoable
	Shared    bool           `json:"shared,omitempty"` // two calls wrote it at once
	Directory bool           `json:"directory,omitempty"`
	Lost      netchange.Loss `json:"lost,omitempty"`
	// Entry is the place, from 1, of the netchange.Entry that it is in, if any. Folded is
	// that entry's path, if it is folded.
	Entry  int    `json:"entry,omitempty"`
	Folded string `json:"folded,omitempty"`
	// Seq and LastSeq are those of the events that began its first and its last step.
	Seq     int64 `json:"seq,omitempty"`
	LastSeq int64 `json:"last_seq,omitempty"`
	Undone  bool  `json:"undone,omitempty"` // set by [Run.WithContents]

	// Needs has the hashes of the contents that undo takes from the store.
	Needs []string `json:"-"`
}

// Undo says whether a run's contents were kept, and what is left of them.
type Undo struct {
	// State is event.UndoOn, UndoOff or UndoUnavailable, and empty for a run of an older release.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"` // why it is unavailable
	Remedy string `json:"remedy,omitempty"`

	// The rest is set by [Run.WithContents].
	Bytes int64     `json:"bytes"`
	Until time.Time `json:"until,omitzero"`
	// Gone says why none of the contents can be used now.
	Gone string `json:"gone,omitempty"`
	// Undone is the time of the last undo that has not been redone. Partly says that some
	// files are not undone.
	Undone event.Time `json:"undone,omitzero"`
	Partly bool       `json:"partly,omitempty"`
}

// The values of Undo.Gone.
const (
	goneExpired   = "the run's contents have expired, were pruned, or are another user's"
	goneElsewhere = "the run is an export or a copy, which has no contents"
	goneDamaged   = "the journal is damaged"
)

// Select returns the rows of the selected changes, with what this user's store holds of run now.
func (sum *Run) Select(run *journal.Run, tracker *netchange.Tracker, s netchange.Selection) []Change {
	changes, part := tracker.Changes(s), *sum
	part.Changes = listChanges(changes, netchange.Folder{Paths: tracker.Paths()}.Fold(changes, nil))
	return part.WithContents(run).Changes
}

// listChanges returns the rows for changes, which make up entries. The list is never nil.
func listChanges(changes []netchange.Change, entries []*netchange.Entry) []Change {
	rows := make([]Change, len(changes))
	for i := range changes {
		c := &changes[i]
		rows[i] = Change{
			Path: c.Path, Kind: c.Kind, From: c.From, Calls: c.Calls, Undoable: c.Undoable, Reason: c.Reason,
			Shared: c.Shared, Directory: c.IsDir(), Lost: c.Lost, Needs: c.Needs(),
		}
		if n := len(c.Edits); n > 0 {
			rows[i].Seq, rows[i].LastSeq = c.Edits[0].Seq, c.Edits[n-1].LastSeq
		}
	}
	for n, e := range entries {
		for _, c := range e.Changes {
			i, _ := slices.BinarySearchFunc(rows, c.Path, func(row Change, path string) int { return strings.Compare(row.Path, path) })
			if rows[i].Entry = n + 1; e.Folded {
				rows[i].Folded = e.Path
			}
		}
	}
	return rows
}

// WithAllChanges returns sum, or if it omits changes, a copy that has them all. For that it
// reads the run again, in memory that grows with their number.
func (sum *Run) WithAllChanges(run *journal.Run) (*Run, error) {
	if sum.ChangesOmitted == 0 {
		return sum, nil
	}
	whole, _, err := ReadWhole(run, nil)
	if err != nil {
		return nil, err
	}
	all := *sum
	all.Changes, all.ChangesOmitted = whole.Changes, 0
	return &all, nil
}

// WithContents returns a copy of sum that tells what this user's store holds of run now. A
// summary by itself says what could be undone when the run was recorded.
func (sum *Run) WithContents(run *journal.Run) *Run {
	if sum.Undo.State != event.UndoOn {
		return sum
	}
	now := *sum
	var kept *contents.Run
	if store, err := contents.Open(contents.DefaultDir()); err == nil && run.File == "" {
		kept = store.Run(run.ID)
		usage := kept.Usage()
		now.Undo.Bytes, now.Undo.Until = usage.Bytes, usage.Until
	}
	switch {
	case run.File != "":
		now.Undo.Gone = goneElsewhere
	case sum.Damage != "":
		now.Undo.Gone = goneDamaged
	case now.Undo.Until.IsZero() || !sum.wasLive() && now.Undo.Until.Before(time.Now()):
		now.Undo.Gone, now.Undo.Bytes, now.Undo.Until = goneExpired, 0, time.Time{}
	}
	now.Changes = slices.Clone(sum.Changes)
	for i := range now.Changes {
		switch c := &now.Changes[i]; {
		case !c.Undoable:
		case now.Undo.Gone != "":
			c.Undoable, c.Reason = false, now.Undo.Gone
		case slices.ContainsFunc(c.Needs, func(hash string) bool { return !kept.Has(hash) }):
			c.Undoable, c.Reason = false, contents.ErrMissing.Error()
		}
	}
	if now.Undo.Gone == "" {
		now.markUndone(kept)
		now.measureEdits(kept)
	}
	return &now
}

// A NotUndoable is the changes that cannot be undone for one reason.
type NotUndoable struct {
	Reason string
	Paths  []string
}

// NotUndoable groups the changes that cannot be undone. Groups and paths that lose work come
// first. It returns nil if one reason, which Undo gives, holds for the whole run.
func (sum *Run) NotUndoable() (groups []NotUndoable) {
	if sum.Undo.State != event.UndoOn || sum.Undo.Gone != "" {
		return nil
	}
	byReason := map[string]int{}
	for _, lost := range []bool{true, false} {
		for _, c := range sum.Changes {
			// In a live run, a change that is still being made is no cause for a warning.
			if c.Undoable || (c.Lost != "") != lost || c.Reason == netchange.ReasonUnknown && sum.wasLive() {
				continue
			}
			i, known := byReason[c.Reason]
			if !known {
				i, byReason[c.Reason], groups = len(groups), len(groups), append(groups, NotUndoable{Reason: c.Reason})
			}
			groups[i].Paths = append(groups[i].Paths, c.Path)
		}
	}
	return groups
}

// wasLive reports whether the run was still being recorded when it was read.
func (sum *Run) wasLive() bool { return sum.State == journal.Live || sum.State == journal.Snapshot }
