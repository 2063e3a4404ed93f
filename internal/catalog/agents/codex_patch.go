package agents

import "strings"

// A Hunk is the lines that one part of a patch removes and adds.
type Hunk struct {
	Old, New string
	Deletes  bool // it deletes a file, whose lines the patch does not give
}

// CodexHunks returns the hunks of a patch for Codex's apply_patch, or nil if text holds none.
func CodexHunks(text string) (hunks []Hunk) {
	_, patch, _ := strings.Cut(text, codexPatchStart)
	var removed, added strings.Builder
	endHunk := func() {
		if removed.Len()+added.Len() > 0 {
			hunks = append(hunks, Hunk{Old: removed.String(), New: added.String()})
			removed.Reset()
			added.Reset()
		}
	}
	for line := range strings.Lines(patch) {
		switch {
		case line[0] == '-':
			removed.WriteString(line[1:])
		case line[0] == '+':
			added.WriteString(line[1:])
		case strings.HasPrefix(line, "*** Delete File: "):
			hunks = append(hunks, Hunk{Deletes: true})
		case strings.HasPrefix(line, "*** End Patch"):
			endHunk()
			return hunks
		default:
			endHunk()
		}
	}
	endHunk()
	return hunks
}
