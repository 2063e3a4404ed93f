package explain

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/diff"
	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/patch"
	"tattle/internal/query/summary"
	"tattle/internal/sys/lazyregexp"
)

// A Line is a line of a file as the file is now, and what is known of who wrote it.
type Line struct {
	Path   string `json:"path"` // absolute, and escaped as in events
	Number int    `json:"number"`
	Writer Writer `json:"writer"`
	// Calls are the tool calls that wrote it. There are several if they wrote the file at once.
	Calls []string `json:"calls"`
	Note  string   `json:"note,omitempty"`

	postdates bool // it was written after the run had changed the file
}

// File returns the path of the line's file.
func (l *Line) File() string { return event.Unescape(l.Path) }

// Predates reports whether the line may be older than the run, so that an earlier one may have written it.
func (l *Line) Predates() bool { return l.Writer == ByOther && !l.postdates }

// A Writer says who wrote a line.
type Writer string

// The writers.
const (
	ByRun     Writer = "run"
	ByOther   Writer = "other" // before, during or after the run
	ByUnknown Writer = "unknown"
)

// The forms of FILE:LINE. Compilers add a column or a colon, and a name may have colons too.
var (
	withColumn    = lazyregexp.New(`(?s)^(.+):([0-9]{1,9}):[0-9]+:?$`)
	withoutColumn = lazyregexp.New(`(?s)^(.+):([0-9]{1,9}):?$`)
)

// ParseLine returns the line that what names, or nil unless it is FILE:LINE and the file
// exists. A relative path is tried from dir and from the workspace.
func ParseLine(sum *summary.Run, what, dir string) *Line {
	for _, form := range []*regexp.Regexp{withColumn(), withoutColumn()} {
		m := form.FindStringSubmatch(what)
		if m == nil {
			continue
		}
		number, _ := strconv.Atoi(m[2]) // nine digits fit
		for _, path := range typedPaths(sum, m[1], dir) {
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				return &Line{Path: event.Escape(resolved), Number: number, Calls: []string{}}
			}
		}
	}
	return nil
}

// LineOrigin explains who wrote a line. It follows the line back from the file as it is now,
// through each version that the run left or found.
func LineOrigin(ix *index.Index, tracker *netchange.Tracker, contents *patch.Contents, line Line) (*Explanation, error) {
	name := ix.Summary().Short(line.Path)
	now, err := patch.ReadFile(line.File())
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	count := bytes.Count(now, []byte("\n"))
	if len(now) > 0 && now[len(now)-1] != '\n' {
		count++
	}
	if diff.IsBinary(now) {
		return nil, fmt.Errorf("%s is binary, so it has no lines: leave out the number", name)
	} else if line.Number < 1 || line.Number > count {
		return nil, fmt.Errorf("%s has no line %d: it has %d", name, line.Number, count)
	}
	subject := fmt.Sprint(name, ":", line.Number)
	edit := line.trace(historyOf(tracker, line.Path, contents.Hash(now)), contents, now)
	var events []*event.Attributed
	if edit != nil {
		if events, err = ix.Collect(index.Filter{Seqs: []int64{edit.Seq, edit.LastSeq}}); err != nil {
			return nil, err
		}
		events = slices.CompactFunc(events, func(a, b *event.Attributed) bool { return a.Proc == b.Proc && a.Call == b.Call })
	}
	x, err := buildTree(ix, subject, events)
	if err != nil {
		return nil, err
	}
	for i := range x.Steps {
		if step := &x.Steps[i]; step.Type == Action && step.Event.Kind == event.Change {
			step.Label, step.Note = "changed", ""
		}
	}
	x.Line = &line
	return x, nil
}

// historyOf returns the edits of the file at path. If the run made none there, someone may
// have renamed one of its files since, which then has the same hash.
func historyOf(tracker *netchange.Tracker, path, hash string) []netchange.Edit {
	edits := tracker.History(path)
	if len(edits) > 0 || hash == "" {
		return edits
	}
	for _, c := range tracker.Changes(netchange.Selection{}) {
		if c.After().Hash != hash {
			continue
		}
		if _, err := os.Lstat(event.Unescape(c.Path)); errors.Is(err, fs.ErrNotExist) {
			return tracker.History(c.Path)
		}
	}
	return nil
}

// trace sets the line's Writer. It returns the edit that wrote the line or, if the writer is
// unknown, the edit past which the line could not be followed.
func (l *Line) trace(edits []netchange.Edit, contents *patch.Contents, now []byte) *netchange.Edit {
	text, number := now, l.Number
	// stepBack moves to an earlier state, and reports whether that has the line.
	stepBack := func(state *event.FileState) (found bool, err error) {
		var earlier []byte
		if state.FileType == event.RegularFile {
			if state.Hash != "" && state.Hash == contents.Hash(text) {
				return true, nil
			}
			if earlier, err = contents.Read(state, l.Path); err != nil {
				return false, err
			}
		}
		text, number = earlier, diff.Origin(string(earlier), string(text), number)
		return number > 0, nil
	}
	l.Writer, l.Note = ByOther, "the run did not change this file's content"
	for i := len(edits) - 1; i >= 0; i-- {
		e := &edits[i]
		if e.Unknown || e.Unheld {
			l.Writer, l.Note = ByUnknown, cmp.Or(contents.Err, errors.New(netchange.ReasonNotKept)).Error()
			return e
		}
		if e.Before.SameContent(&e.After) {
			continue
		}
		l.Note = "it was there before the run changed the file"
		inAfter, err := stepBack(&e.After)
		inBefore := false
		if inAfter {
			inBefore, err = stepBack(&e.Before)
		}
		switch {
		case err != nil:
			l.Writer, l.Note = ByUnknown, err.Error()
			return e
		case !inAfter:
			l.Note, l.postdates = "something else wrote it, after the run had changed the file", true
			return nil
		case !inBefore:
			l.Writer, l.Calls, l.Note = ByRun, append(l.Calls, e.Calls...), remarkOn(e)
			return e
		}
	}
	return nil
}

func remarkOn(e *netchange.Edit) string {
	switch {
	case e.Shared && len(e.Calls) > 1:
		return strings.Join(e.Calls, " and ") + " wrote the file at the same time, so it may be from either"
	case e.Shared:
		return netchange.ReasonShared
	case e.After.InGit:
		return "it put back a version that git held"
	}
	return ""
}
