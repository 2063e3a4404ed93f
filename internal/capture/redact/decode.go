package redact

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A view is a decoded copy of a text. Secrets are found in the copy and replaced in the original.
type view struct {
	text   []byte
	origin []int32 // for each byte of text, and for its end, the offset in the original
}

// A decoder reads the escape at the start of s, and returns its text and its length, or 0 if there is none.
type decoder func(s string) (text string, n int)

// decode returns s with its escapes decoded, and whether it had any. Each starts with a byte of starts.
func decode(s, starts string, next decoder) (v view, changed bool) {
	done := 0
	copyTo := func(end int) {
		v.text = append(v.text, s[done:end]...)
		for ; done < end; done++ {
			v.origin = append(v.origin, int32(done))
		}
	}
	for i := indexAny(s, 0, starts); i < len(s); i = indexAny(s, max(i+1, done), starts) {
		text, n := next(s[i:])
		if n == 0 {
			continue
		}
		if !changed {
			v, changed = view{make([]byte, 0, len(s)), make([]int32, 0, len(s)+1)}, true
		}
		copyTo(i)
		v.text = append(v.text, text...)
		for range len(text) {
			v.origin = append(v.origin, int32(i))
		}
		done += n
	}
	if changed {
		copyTo(len(s))
		v.origin = append(v.origin, int32(len(s)))
	}
	return v, changed
}

// restore moves spans from the view to the original, which starts at offset in its own text.
func (v view) restore(spans []span, offset int) {
	for i := range spans {
		spans[i].start, spans[i].end = offset+int(v.origin[spans[i].start]), offset+int(v.origin[spans[i].end])
	}
}

// colourCode decodes a terminal's control sequence, such as ESC[01;31m, to nothing.
func colourCode(s string) (string, int) {
	s = s[:min(len(s), 48)]
	if end := skip(s, 2, "0123456789;:?"); at(s, 1) == '[' && isLetter(at(s, end)) {
		return "", end + 1
	}
	return "", 0
}

// shellEscape returns the decoder for a shell's string in the given quotes.
func shellEscape(quote byte) decoder {
	if quote == '"' {
		return doubleQuoteEscape
	}
	return singleQuoteEscape
}

// singleQuoteEscape decodes a single quote that is written between single quotes.
func singleQuoteEscape(s string) (string, int) {
	for _, form := range []string{`'"'"'`, `'\''`} {
		if strings.HasPrefix(s, form) {
			return "'", len(form)
		}
	}
	return "", 0
}

// doubleQuoteEscape decodes a backslash between double quotes. Quoting libraries put one before ! too.
func doubleQuoteEscape(s string) (string, int) {
	if s[0] == '\\' && oneOf(at(s, 1), "\"\\$`!") {
		return s[1:2], 2
	}
	return "", 0
}

const escapeStarts = `\%&'`

// unquote is like escape, and also turns the quotes around a string into line breaks, so
// that the file inside a JSON string has its first and last lines to itself. A + is a URL's space.
func unquote(s string) (string, int) {
	switch s[0] {
	case '"':
		return "\n", 1
	case '+':
		return " ", 1
	}
	return escape(s)
}

// hasEscape reports whether escape would decode anything in s.
func hasEscape(s string) bool {
	for i := indexAny(s, 0, escapeStarts); i < len(s); i = indexAny(s, i+1, escapeStarts) {
		if _, n := escape(s[i:]); n > 0 {
			return true
		}
	}
	return false
}

// escape decodes an escape of a JSON string, of a URL or of XML, or a shell's single quote.
func escape(s string) (string, int) {
	hex := func(from, to int) (rune, bool) {
		if to > len(s) || !all(s[from:to], isHex) {
			return 0, false
		}
		n, _ := strconv.ParseUint(s[from:to], 16, 32)
		return rune(n), true
	}
	switch s[0] {
	case '\\':
		if i := strings.IndexByte(`nrt"'\/`, at(s, 1)); i >= 0 {
			return "\n\r\t\"'\\/"[i : i+1], 2
		}
		if r, ok := hex(2, 6); ok && s[1] == 'u' {
			return string(r), 6
		}
	case '\'':
		return singleQuoteEscape(s)
	case '%':
		if r, ok := hex(1, 3); ok && r >= ' ' && r < utf8.RuneSelf {
			return string(r), 3
		}
	case '&':
		for i, entity := range []string{"&quot;", "&#34;", "&apos;", "&#39;", "&amp;", "&lt;", "&gt;"} {
			if strings.HasPrefix(s, entity) {
				return `""''&<>`[i : i+1], len(entity)
			}
		}
	}
	return "", 0
}

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
