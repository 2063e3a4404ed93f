package safetext

import (
	"strings"
	"unicode/utf8"

	"tattle/internal/sys/lazyregexp"
)

// styling matches the escape sequences with which programs colour and redraw their output: CSI,
// a character set's selection, and the ends of a hyperlink.
var styling = lazyregexp.New(`\x1b(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B|\]8;[^\s\x07\x1b]*(?:\x07|\x1b\\))`)

// Unstyled returns a program's output without colours and cursor movements, and with each
// carriage return as a line break. The result is not yet safe to print.
func Unstyled(s string) string {
	if strings.Contains(s, "\x1b") {
		s = styling().ReplaceAllString(s, "")
	}
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}

// Tail returns at most the last size bytes of s, after an ellipsis if there are more. It starts
// with a whole line, unless that would lose over half of them.
func Tail(s string, size int) string {
	if len(s) <= size {
		return s
	}
	from := len(s) - size
	if i := strings.IndexByte(s[from-1:], '\n'); i >= 0 && i <= size/2 {
		return "…\n" + s[from+i:]
	}
	for from < len(s) && !utf8.RuneStart(s[from]) {
		from++
	}
	return "…" + s[from:]
}
