package event

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

// escapePrefix starts an escaped byte. Unlike a backslash it is rare in real text, so
// shell commands are stored as they were typed.
const escapePrefix = "\uFFFD"

// Escape makes s valid UTF-8 without losing anything: each stray byte becomes
// U+FFFD and two hex digits. A U+FFFD that would read as such is escaped too.
func Escape(s string) string {
	if s == "" { // most fields are empty, and this test is inlined
		return s
	}
	return escape(s)
}

func needsEscape(s string) bool {
	return !utf8.ValidString(s) || strings.IndexByte(s, escapePrefix[0]) >= 0
}

func escape(s string) string {
	if !needsEscape(s) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && (size == 1 || isEscape(s)) {
			for i := range size {
				out = hex.AppendEncode(append(out, escapePrefix...), []byte{s[i]})
			}
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

// Unescape recovers the bytes that Escape was given.
func Unescape(s string) string {
	if !strings.Contains(s, escapePrefix) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		if isEscape(s) {
			out, _ = hex.AppendDecode(out, []byte(s[len(escapePrefix):len(escapePrefix)+2])) // isEscape checked the digits
			s = s[len(escapePrefix)+2:]
		} else {
			out, s = append(out, s[0]), s[1:]
		}
	}
	return string(out)
}

func isEscape(s string) bool {
	digits, ok := strings.CutPrefix(s, escapePrefix)
	return ok && len(digits) >= 2 &&
		strings.IndexByte("89abcdef", digits[0]) >= 0 && strings.IndexByte("0123456789abcdef", digits[1]) >= 0
}

// EscapeAll applies Escape to each string. It returns list itself if none changes.
func EscapeAll(list []string) []string {
	if !slices.ContainsFunc(list, needsEscape) {
		return list
	}
	escaped := make([]string, len(list))
	for i, s := range list {
		escaped[i] = Escape(s)
	}
	return escaped
}
