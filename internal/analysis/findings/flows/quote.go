package flows

import (
	"strings"
	"unicode/utf8"

	"tattle/internal/analysis/findings"
)

// quoteContext is the most bytes that a quote has on each side of its match.
const quoteContext = 140

// quote returns, on one line, the passage of text that is centred on the first mention of
// indicator. It returns "" if there is none.
func quote(text, indicator string) string {
	at := findings.IndexMention(text, indicator)
	if at < 0 {
		return ""
	}
	// An injection may be hidden behind a lot of white space, which takes no room.
	before, after := squeeze(text[:at]), squeeze(text[at+len(indicator):])
	if start := len(before) - quoteContext; start > 0 {
		for start < len(before) && !utf8.RuneStart(before[start]) {
			start++
		}
		before = "…" + before[start+strings.IndexByte(before[start:min(start+quoteContext/2, len(before))], ' ')+1:]
	}
	if end := quoteContext; len(after) > end {
		for end > 0 && !utf8.RuneStart(after[end]) {
			end--
		}
		if space := strings.LastIndexByte(after[:end+1], ' '); space > quoteContext/2 {
			end = space
		}
		after = after[:end] + "…"
	}
	return strings.TrimSpace(before + excerpt(squeeze(indicator)) + after)
}

// squeeze replaces each run of white space with one space, at the ends of text too.
func squeeze(text string) string {
	marked := strings.Join(strings.Fields("^"+text+"$"), " ")
	return marked[1 : len(marked)-1]
}
