// Package diff compares the contents of files by lines. It writes changes as unified diffs
// in git's format, follows a line from one version of a file to another, and merges two
// edits of one file.
//
// Contents are hostile input: the time of every function is near linear in their size.
package diff

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	anchored "github.com/rogpeppe/go-internal/diff"
)

// An edit replaces the old lines [Start, End) with the new lines [ReplStart, ReplEnd).
type edit = lcs.Diff

// myersLimit is the number of added and removed lines up to which package lcs finds the
// shortest diff. Past it, that package gives up and replaces all that remains.
const myersLimit = 100

// IsBinary reports whether content is not text.
func IsBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

// splitLines returns the lines of text, each with its line ending if it has one.
func splitLines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// compare returns the edits that turn a into b, in order. A small change gets the shortest
// diff. A larger one is first split at the lines that occur once in both, as in a patience
// diff.
func compare(a, b []string) []edit {
	edits, size := lcs.DiffLines(a, b), 0
	for _, e := range edits {
		size += e.End - e.Start + e.ReplEnd - e.ReplStart
	}
	if size > myersLimit && len(a) > 0 && len(b) > 0 {
		edits = nil
		for _, coarse := range anchoredEdits(a, b) {
			x, y := coarse.Start, coarse.ReplStart
			for _, e := range lcs.DiffLines(a[x:coarse.End], b[y:coarse.ReplEnd]) {
				edits = append(edits, edit{Start: x + e.Start, End: x + e.End, ReplStart: y + e.ReplStart, ReplEnd: y + e.ReplEnd})
			}
		}
	}
	return slideDown(edits, a, b)
}

// anchoredEdits returns the edits of a patience diff. The library has only text as output.
func anchoredEdits(a, b []string) []edit {
	text := anchored.Diff("", []byte(strings.Join(a, "")), "", []byte(strings.Join(b, "")))
	_, hunks, found := strings.Cut(string(text), "\n@@")
	if !found {
		return nil
	}
	var edits []edit
	x, y := 0, 0
	for line := range strings.Lines("@@" + hunks) {
		switch line[0] {
		case '@':
			first, _ := strconv.Atoi(line[len("@@ -"):strings.IndexByte(line, ',')]) // the library wrote a number
			skipped := max(first-1, 0) - x
			x, y = x+skipped, y+skipped
		case ' ':
			x, y = x+1, y+1
		case '-', '+':
			if len(edits) == 0 || edits[len(edits)-1].End != x {
				edits = append(edits, edit{Start: x, ReplStart: y})
			}
			if line[0] == '-' {
				x++
			} else {
				y++
			}
			edits[len(edits)-1].End, edits[len(edits)-1].ReplEnd = x, y
		}
	}
	return edits
}

// slideDown moves each insertion or deletion among repeated lines to its last possible
// place, and joins the edits that then touch. So one change always gives the same edit.
func slideDown(edits []edit, a, b []string) []edit {
	slid := edits[:0]
	for i, e := range edits {
		if n := len(slid) - 1; n >= 0 && slid[n].End == e.Start {
			e.Start, e.ReplStart, slid = slid[n].Start, slid[n].ReplStart, slid[:n]
		}
		limit := len(a)
		if i+1 < len(edits) {
			limit = edits[i+1].Start
		}
		for e.End < limit && a[e.Start] == b[e.ReplStart] {
			e = edit{Start: e.Start + 1, End: e.End + 1, ReplStart: e.ReplStart + 1, ReplEnd: e.ReplEnd + 1}
		}
		slid = append(slid, e)
	}
	return slid
}
