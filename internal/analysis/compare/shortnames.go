package compare

import (
	"slices"
	"strings"
	"unicode"

	"tattle/internal/sys/safetext"
)

// ShortNamesWithin returns a name of about width columns for each of Runs, and no two are the same.
// A long name keeps the part that tells it from the others. A name that is empty, or that
// several runs have, gets the run's id before it.
func (r *Report) ShortNamesWithin(width int) []string {
	short, uses := shortenAll(r.Names, width), map[string]int{"": 1}
	for _, name := range slices.Concat(short, r.Runs) {
		uses[name]++
	}
	for i, id := range r.Runs {
		if uses[short[i]] > 1 {
			short[i] = strings.TrimSpace(id + " " + safetext.ClipMiddle(r.Names[i], width-len(id)-1))
		}
	}
	return short
}

// shortenAll cuts each name to width. A name keeps its start and its end, unless it then looks
// like another: in that case it keeps its start, and the word where the two first differ.
func shortenAll(names []string, width int) []string {
	short, alike := make([]string, len(names)), map[string][]string{}
	for i, name := range names {
		short[i] = safetext.ClipMiddle(name, width)
		alike[short[i]] = append(alike[short[i]], name)
	}
	for i, name := range names {
		common := -1
		for _, other := range alike[short[i]] {
			if other != name {
				common = max(common, commonPrefix(name, other))
			}
		}
		if common >= 0 {
			short[i] = keepWordAt(name, common, width)
		}
	}
	return short
}

// keepWordAt cuts name to width, so that the word around the rune at that position stays.
func keepWordAt(name string, position, width int) string {
	start, letters := safetext.Clip(name, width/3), []rune(name)
	from := position
	for from > 0 && position-from < width/3 && !unicode.IsPunct(letters[from-1]) && !unicode.IsSpace(letters[from-1]) {
		from--
	}
	if strings.HasPrefix(start, string(letters[:from])) {
		return safetext.Clip(name, width)
	}
	return safetext.Clip(start+string(letters[from:]), width)
}

// commonPrefix returns how many runes a and b have in common at their start.
func commonPrefix(a, b string) int {
	x, y, n := []rune(a), []rune(b), 0
	for n < len(x) && n < len(y) && x[n] == y[n] {
		n++
	}
	return n
}
