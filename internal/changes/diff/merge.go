package diff

import (
	"bytes"
	"cmp"
	"slices"
)

// maxMergedLines bounds the memory of a merge.
const maxMergedLines = 2 << 20

// Merge combines two edits of base, ours and theirs, by lines. It reports false if they
// conflict: if they change the same or neighbouring lines in different ways, or could have,
// given repeated lines. Where both differ from base and from each other, binary contents and
// those of millions of lines conflict too. Every byte of a line is kept, its ending included.
func Merge(base, ours, theirs []byte) (merged []byte, ok bool) {
	return merge(base, ours, theirs, false)
}

// MergeForced is like Merge, but takes theirs wherever lines conflict. It reports false only
// for contents that cannot be merged by lines.
func MergeForced(base, ours, theirs []byte) (merged []byte, ok bool) {
	return merge(base, ours, theirs, true)
}

func merge(base, ours, theirs []byte, forced bool) (merged []byte, ok bool) {
	switch {
	case bytes.Equal(base, ours), bytes.Equal(ours, theirs):
		return theirs, true
	case bytes.Equal(base, theirs):
		return ours, true
	}
	for _, content := range [][]byte{base, ours, theirs} {
		if IsBinary(content) || bytes.Count(content, []byte("\n")) > maxMergedLines {
			return nil, false
		}
	}
	old := splitLines(string(base))
	sides := [2][]string{splitLines(string(ours)), splitLines(string(theirs))}
	claims := slices.Concat(claimsOf(0, old, sides[0]), claimsOf(1, old, sides[1]))
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.start, b.start) })

	var lines []string
	var growth [2]int // of each side, before the region
	done := 0
	for len(claims) > 0 {
		// A region is a stretch of base that is covered by claims which touch.
		start, end, grown := claims[0].start, claims[0].end, growth
		var changed [2]bool
		for ; len(claims) > 0 && claims[0].start <= end; claims = claims[1:] {
			c := claims[0]
			end, changed[c.side] = max(end, c.end), true
			grown[c.side] += c.growth
		}
		version := func(side int) []string { return sides[side][start+growth[side] : end+grown[side]] }
		chosen := version(0)
		if !changed[0] || changed[1] && forced {
			chosen = version(1)
		} else if changed[1] && !slices.Equal(chosen, version(1)) {
			return nil, false
		}
		lines = append(append(lines, old[done:start]...), chosen...)
		done, growth = end, grown
	}
	merged = make([]byte, 0, max(len(ours), len(theirs)))
	for _, line := range append(lines, old[done:]...) {
		merged = append(merged, line...)
	}
	return merged, true
}

// A claim is the lines [start, end) of the base, within which one side made an edit.
type claim struct {
	side, start, end int
	growth           int // the lines that the edit adds, less those that it removes
}

// claimsOf returns a claim for each edit from base to changed. Among repeated lines an edit
// has several possible places, and its claim covers them all.
func claimsOf(side int, base, changed []string) []claim {
	var claims []claim
	limit := 0
	for _, e := range compare(base, changed) { // each is at its last possible place
		up := 0
		for e.Start-up > limit && base[e.End-up-1] == changed[e.ReplEnd-up-1] {
			up++
		}
		claims = append(claims, claim{side, e.Start - up, e.End, e.ReplEnd - e.ReplStart - (e.End - e.Start)})
		limit = e.End
	}
	return claims
}
