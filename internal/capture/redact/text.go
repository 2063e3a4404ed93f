package redact

import (
	"iter"
	"strings"
)

const (
	blanks     = " \t"
	whitespace = " \t\r\n"
	quotes     = "\"'`"
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }
func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// isNameByte reports whether c can be part of a name such as spring.datasource.password or --api-key.
func isNameByte(c byte) bool { return isAlnum(c) || c == '_' || c == '-' || c == '.' }

func oneOf(c byte, set string) bool {
	for i := range len(set) {
		if set[i] == c {
			return true
		}
	}
	return false
}

// at returns s[i], or a newline if i is outside s.
func at(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return '\n'
	}
	return s[i]
}

// skip returns the index after the bytes of set at s[i:].
func skip(s string, i int, set string) int {
	for i < len(s) && oneOf(s[i], set) {
		i++
	}
	return i
}

// skipWhile returns the index after the bytes at s[i:] for which ok holds.
func skipWhile(s string, i int, ok func(byte) bool) int {
	for i < len(s) && ok(s[i]) {
		i++
	}
	return i
}

// indexAny returns the index of the first byte of set in s[i:], or len(s).
func indexAny(s string, i int, set string) int {
	if n := strings.IndexAny(s[i:], set); n >= 0 {
		return i + n
	}
	return len(s)
}

func all(s string, ok func(byte) bool) bool { return skipWhile(s, 0, ok) == len(s) }

func some(s string, ok func(byte) bool) bool { return !all(s, func(c byte) bool { return !ok(c) }) }

func isMixedCase(s string) bool { return some(s, isUpper) && some(s, isLower) }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// rows yields the fields of each line of a data file that is not blank or a comment.
func rows(file string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(file) {
			if line[0] != '#' && line[0] != '\n' && !yield(strings.Fields(line)) {
				return
			}
		}
	}
}

// splitWords appends to words those of a name in snake, kebab or camel case, in their own
// case. A run of digits is a word too.
func splitWords(name string, words []string) []string {
	for i := 0; i < len(name); {
		start := i
		switch {
		case isDigit(name[i]):
			i = skipWhile(name, i, isDigit)
		case isLetter(name[i]):
			i = skipWhile(name, i, isUpper)
			if i-start > 1 && isLower(at(name, i)) {
				i-- // the K of APIKey
			} else {
				i = skipWhile(name, i, isLower)
			}
		default:
			i++
			continue
		}
		words = append(words, name[start:i])
	}
	return words
}

// lastWord returns the last word of a name, or "".
func lastWord(name string) string {
	var buf [16]string
	if words := splitWords(name[max(0, len(name)-32):], buf[:0]); len(words) > 0 {
		return words[len(words)-1]
	}
	return ""
}
