package redact

import "strings"

// This file finds where a value ends. It serves every syntax, so it relies on what they share.

// A value is the position of a quoted string's content, or of an unquoted word.
type value struct {
	start, end  int
	next        int // the index after it, and after its closing quote
	quoted      bool
	joined      bool // it is a shell's word of several parts, so its quotes and backslashes are syntax
	from, limit int  // if only its start was read: where that began, and where its line ends
}

// openingQuote returns the index of the quote that opens a string at s[i:], after a prefix such as
// Python's b or SQL's N, or -1. The quote may be escaped, as inside another string.
func openingQuote(s string, i int) int {
	j := i
	for j < i+2 && oneOf(at(s, j), "bBrRuUfNEL@$") {
		j++
	}
	for j < i+8 && at(s, j) == '\\' {
		j++
	}
	if isQuote(at(s, j)) {
		return j
	}
	return -1
}

// readValue reads the string or word at s[i:]. s ends with the line.
func readValue(s string, i int) value {
	q := openingQuote(s, i)
	if q < 0 {
		end := wordEnd(s, i)
		return value{start: i, end: end, next: end}
	}
	start := q + 1
	if at(s, q+1) == s[q] && at(s, q+2) == s[q] {
		start += 2
	}
	escaped := at(s, q-1) == '\\'
	for end := start; end < len(s); end++ {
		switch {
		case s[end] == '\\' && escaped && at(s, skip(s[:min(len(s), end+8)], end, `\`)) == s[q]:
			return value{start: start, end: end, next: skip(s, end, `\`) + 1, quoted: true}
		case s[end] == '\\' && end+2 < len(s):
			end++
		case s[end] == '\'' && s[q] == '\'' && at(s, end+1) == '\'' && start == q+1 && end > start:
			end++ // a quote in SQL or YAML
		case s[end] == s[q]:
			return value{start: start, end: end, next: min(len(s), end+start-q), quoted: true}
		}
	}
	// The text was cut, or the quote closed another string.
	end := wordEnd(s, start)
	return value{start: start, end: end, next: end}
}

// wordEnd returns the end of the unquoted value at s[start:]. Punctuation ends a value only where
// it is clearly syntax, since a password may hold any: DB_PASSWORD=aB3;x&y.
func wordEnd(s string, start int) int {
	end, depth := start, 0
scan:
	for ; end < len(s) && s[end] > ' '; end++ {
		next := at(s, end+1)
		switch c := s[end]; c {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			if depth--; depth < 0 && !isAlnum(next) && !isSymbol(next) {
				break scan
			}
		case '"', '\'', '`':
			if !isAlnum(next) && !isSymbol(next) || depth > 0 {
				break scan
			}
		case '\\':
			if oneOf(next, "nrt\"'\\\n") {
				break scan
			}
		case '<':
			if next == '/' {
				break scan
			}
		case ';', '&', ',', '|':
			if isSpace(next) || isQuote(next) || strings.HasPrefix(s[end+1:], `\n`) || c == next && c != ',' && isSpace(at(s, end+2)) || startsNextItem(s, end+1, c) {
				break scan
			}
		}
	}
	return end
}

// startsNextItem reports whether what follows a separator is another name=value or another command.
func startsNextItem(s string, i int, separator byte) bool {
	s = s[:min(len(s), i+40)]
	isDoubled := oneOf(separator, "&|") && at(s, i) == separator
	if separator != ',' {
		i = skip(s, i, "&|")
	}
	end := skipWhile(s, i, isNameByte)
	isName := (end-i >= 2 || end > i && separator == '&') && isLetter(s[i]) && !isStrongPassword(s[i:end])
	if isName && (at(s, end) == '=' && !isSpace(at(s, end+1)) || at(s, end) == ':' && separator == ',') {
		return true
	}
	// After a single separator, only an argument or a redirection tells a command from the rest of a password.
	continues := at(s, end) == '>' || at(s, end) == ' ' && at(s, skip(s, end, " ")) != '#'
	endsWord := isDoubled && isLower(at(s, i)) && (all(s[i:end], isLower) || !isRandom(s[i:end])) && oneOf(at(s, end), whitespace+quotes+`;&|)\`)
	isCommand := end-i >= 2 && !some(s[i:end], isUpper) && (continues || endsWord)
	isKey := separator == ';' && end-i >= 2 && all(s[i:end], isLetter) && at(s, end) == ' ' && strings.Contains(s[end:], "=") // User Id=
	return separator != ',' && (isCommand || isKey || isSetting(s[i:indexAny(s, i, whitespace)]))
}
