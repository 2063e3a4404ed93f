// Package safetext makes untrusted text safe to print on a terminal, by escaping what a
// terminal would interpret or hide, and fits text to a width.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line that is safe to print. Control characters, escape sequences,
// invisible or reordering characters and invalid UTF-8 become visible escapes such as \n,
// \x1b and \u202e, so that the terminal neither hides nor interprets them.
func Line(s string) string { return escape(s, false) }

// Text is Line for text whose line breaks and tabs are to be kept.
func Text(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), true) }

// Flat is Line for prose: each run of white space becomes one space.
func Flat(s string) string { return Line(strings.Join(strings.Fields(s), " ")) }

func escape(s string, keepLayout bool) string {
	var out []byte
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || needsEscape(r) && (!keepLayout || r != '\n' && r != '\t') {
			out = append(out, s[copied:i]...)
			switch {
			case r == '\n':
				out = append(out, `\n`...)
			case r == '\r':
				out = append(out, `\r`...)
			case r == '\t':
				out = append(out, `\t`...)
			case size == 1:
				out = fmt.Appendf(out, `\x%02x`, s[i])
			case r <= 0xffff:
				out = fmt.Appendf(out, `\u%04x`, r)
			default:
				out = fmt.Appendf(out, `\U%08x`, r)
			}
			copied = i + size
		}
		i += size
	}
	if out == nil {
		return s
	}
	return string(append(out, s[copied:]...))
}

// needsEscape reports whether r is a C0 or C1 control, a line separator or a format
// character. Format characters include the bidirectional overrides, the zero-width
// characters, and the tag characters that can hide instructions from a human reader.
func needsEscape(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
