// Package safetext makes text fit to show on a terminal: harmless, short enough,
// and coloured where that is welcome. It never writes to or reads from the
// terminal to find out what it can do.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one harmless line. Control characters, escape sequences,
// invisible or reordering characters and stray bytes become visible escapes
// such as \n, \x1b and \u202e, so that nothing is hidden and nothing is obeyed.
func Line(s string) string { return escape(s, false) }

// Text is Line for text whose line breaks and tabs are to be kept.
func Text(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), true) }

// Flat is Line for prose: each run of white space becomes one space.
func Flat(s string) string { return Line(strings.Join(strings.Fields(s), " ")) }

func escape(s string, keepLayout bool) string {
	var out []byte
	kept := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		stray := r == utf8.RuneError && size == 1
		if stray || isHarmful(r) && (!keepLayout || r != '\n' && r != '\t') {
			out = append(out, s[kept:i]...)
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
			kept = i + size
		}
		i += size
	}
	if out == nil {
		return s
	}
	return string(append(out, s[kept:]...))
}

// isHarmful covers C0 and C1 controls, line separators, and the format class,
// which holds the bidirectional overrides, zero-width characters and the tag
// characters that smuggle instructions past a reader.
func isHarmful(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
