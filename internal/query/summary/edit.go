package summary

import (
	"fmt"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/catalog"
	"tattle/internal/changes/contents"
	"tattle/internal/changes/diff"
	"tattle/internal/event"
)

// An EditSize is the size in lines of a call's changes to files. It comes from the kept contents,
// for as long as those last, and otherwise from the call's arguments if they spell the edit out.
type EditSize struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Whole says that a file was replaced or deleted whole. Removed lacks its old lines.
	Whole bool `json:"whole,omitempty"`
	// Each says that the numbers are for one of any number of replacements.
	Each bool   `json:"each,omitempty"`
	Text string `json:"text"` // for display: "+2 -1"
}

// sizeOf returns the size of edits, or nil if it is nothing.
func sizeOf(edits []catalog.Edit) *EditSize {
	var size EditSize
	for _, e := range edits {
		added, removed := diff.Count(wholeLines(e.Old), wholeLines(e.New))
		size = EditSize{Added: size.Added + added, Removed: size.Removed + removed, Whole: size.Whole || e.Whole, Each: size.Each || e.Each}
	}
	if size.Added+size.Removed == 0 {
		return nil
	}
	return &size
}

// wholeLines ends the last line of text, since a replacement may stop within a line.
func wholeLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// of returns the size that a call's arguments give, for a call that made those changes.
func (s EditSize) of(changed List) *EditSize {
	s.Whole = s.Whole && slices.ContainsFunc(changed.Items, func(item Item) bool { return item.Op != string(netchange.Created) })
	switch s.Text = fmt.Sprintf("+%d -%d", s.Added, s.Removed); {
	case s.Whole && s.Removed == 0 && s.Added == 1:
		s.Text = "1 line"
	case s.Whole && s.Removed == 0:
		s.Text = fmt.Sprint(s.Added, " lines")
	case s.Whole:
		s.Text += " or more"
	case s.Each:
		s.Text += " each"
	}
	return &s
}

// Versions names the contents of a regular file before and after a call.
type Versions struct {
	Before Content `json:"before,omitzero"`
	After  Content `json:"after,omitzero"`
}

// A Content names a file's content by its keyed hash. It is zero for an empty or missing file.
type Content struct {
	Hash string `json:"hash"`
	Size int64  `json:"size"`
}

// versionsOf returns nil unless c is one edit of a regular file whose contents were hashed.
func versionsOf(c *netchange.Change) *Versions {
	content := func(state *event.FileState) (Content, bool) {
		if state.Size == 0 {
			return Content{}, !state.Exists() || state.FileType == event.RegularFile
		}
		return Content{state.Hash, state.Size}, state.Hash != ""
	}
	before, knownBefore := content(c.Before())
	after, knownAfter := content(c.After())
	if len(c.Edits) > 1 || c.Edits[0].Unheld || c.Edits[0].Unknown || !knownBefore || !knownAfter {
		return nil
	}
	return &Versions{before, after}
}

// The most bytes that are compared for one call, and for all the calls of a run.
const (
	maxMeasuredCall = 512 << 10
	maxMeasuredRun  = 4 << 20
)

// measureEdits sets the exact size of each edit from the kept contents, the latest first. The
// arguments give none for sed, and do not show whether a replacement is within a line.
func (sum *Run) measureEdits(kept *contents.Run) {
	sum.Calls = slices.Clone(sum.Calls)
	budget := int64(maxMeasuredRun)
	for i := range slices.Backward(sum.Calls) {
		c := &sum.Calls[i]
		files, bytes := c.editedFiles()
		if files == nil || bytes > min(budget, maxMeasuredCall) {
			continue
		}
		budget -= bytes
		if size := measure(kept, files); size.Added+size.Removed > 0 {
			c.Edit = size.of(c.Effects.Changed)
		}
	}
}

// editedFiles returns the versions of the files that c changed, and their size. It returns nil
// unless it has them all.
func (c *Call) editedFiles() (files []*Versions, bytes int64) {
	changed := c.Effects.Changed
	for _, item := range changed.Items {
		if item.Routine && item.IsFolded() {
			continue
		}
		if item.Versions == nil || changed.Total > len(changed.Items) {
			return nil, 0
		}
		files = append(files, item.Versions)
		bytes += min(max(item.Versions.Before.Size, 0), maxMeasuredRun) + min(max(item.Versions.After.Size, 0), maxMeasuredRun)
	}
	return files, bytes
}

// measure returns the zero size if any of the contents is gone, or is not text.
func measure(kept *contents.Run, files []*Versions) (size EditSize) {
	for _, file := range files {
		var texts [2]string
		for i, content := range []Content{file.Before, file.After} {
			if content.Size <= 0 {
				continue
			}
			data, err := kept.Read(content.Hash, content.Size)
			if err != nil || diff.IsBinary(data) {
				return EditSize{}
			}
			texts[i] = string(data)
		}
		added, removed := diff.Count(texts[0], texts[1])
		size.Added, size.Removed = size.Added+added, size.Removed+removed
	}
	return size
}
