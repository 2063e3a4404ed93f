package safetext

import (
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Width returns the number of columns that s takes. s must be escaped and unstyled.
func Width(s string) int { return uniseg.StringWidth(s) }

// Clip shortens s to at most width columns, with an ellipsis at the end.
func Clip(s string, width int) string {
	if len(prefix(s, width)) == len(s) {
		return s
	}
	if width < 1 {
		return ""
	}
	return prefix(s, width-1) + "…"
}

// Excerpt returns at most the first size bytes of s, and an ellipsis if there are more.
func Excerpt(s string, size int) string {
	if len(s) <= size {
		return s
	}
	for size > 0 && !utf8.RuneStart(s[size]) {
		size--
	}
	return s[:size] + "…"
}

// ClipMiddle is Clip for paths and URLs, whose ends both matter.
func ClipMiddle(s string, width int) string {
	total := Width(s)
	if total <= width || width < 8 {
		return Clip(s, width)
	}
	head := prefix(s, width/3)
	excess := total - (width - 1 - Width(head))
	for state := -1; excess > 0; {
		var w int
		_, s, w, state = uniseg.FirstGraphemeClusterInString(s, state)
		excess -= w
	}
	return head + "…" + s
}

// Wrap breaks one line of text at spaces into lines of at most width columns.
func Wrap(s string, width int) []string {
	var lines []string
	for {
		line := prefix(s, max(width, 2))
		if len(line) == len(s) || line == "" {
			return append(lines, s)
		}
		if space := strings.LastIndexByte(s[:len(line)+1], ' '); space > 0 {
			line = s[:space]
		}
		lines = append(lines, line)
		if s = strings.TrimLeft(s[len(line):], " "); s == "" {
			return lines
		}
	}
}

// prefix returns the longest prefix of s that fits in width columns. Its length in bytes
// is limited too, because any number of combining marks fit in one column.
func prefix(s string, width int) string {
	const maxBytesPerColumn = 32
	rest, room := s, width
	for state := -1; rest != ""; {
		_, next, w, nextState := uniseg.FirstGraphemeClusterInString(rest, state)
		if room -= w; room < 0 || len(s)-len(next) > width*maxBytesPerColumn {
			break
		}
		rest, state = next, nextState
	}
	return s[:len(s)-len(rest)]
}
