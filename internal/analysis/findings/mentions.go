package findings

import "strings"

// Mentions reports whether text contains name as a whole, and not as part of a longer
// file name, word or address. "cat .env" mentions .env, and ".env.example" does not.
func Mentions(text, name string) bool { return IndexMention(text, name) >= 0 }

// IndexMention returns the offset at which text first [Mentions] name, or -1.
func IndexMention(text, name string) int {
	inName := func(c byte) bool {
		return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
	}
	for from := 0; name != ""; from += len(name) {
		i := strings.Index(text[from:], name)
		if i < 0 {
			break
		}
		from += i
		after := strings.TrimPrefix(text[from+len(name):], ".") // a full stop, or the start of an extension
		if (from == 0 || !inName(text[from-1]) || name[0] == '/') && (after == "" || !inName(after[0])) {
			return from
		}
	}
	return -1
}
