package redact

import (
	"slices"
	"strings"

	"tattle/internal/catalog"
)

// This file finds the end of a value that goes on after its first word or string, as a shell's
// word and a variable's value may.

// joinParts extends v, which was read at s[i:], over the escapes and adjacent strings of a shell's
// word: a\ b or a'b c'd. s ends with the line.
func joinParts(s string, i int, v value) value {
	s = s[:min(len(s), i+2*maxJudged)]
	if _, n := singleQuoteEscape(s[min(i, len(s)):]); n > 0 || v.limit > 0 || v.start > i+1 || v.quoted && oneOf(at(s, v.start), " +,).;") {
		return v // the quote belongs to a string around the word, or the string is not a shell's
	}
	end, parts, isLastQuoted := i, 0, false
scan:
	for end < len(s) {
		switch c := s[end]; {
		case c == '\\' && escapesByte(s, end):
			end, parts, isLastQuoted = end+2, parts+2, false
		case c == '\'' || c == '"':
			closing := partEnd(s, end)
			for isAlnum(at(s, closing+1)) && c == '\'' && strings.Count(s[end:], "'")%2 == 1 {
				closing = partEnd(s, closing) // an apostrophe whose escape was decoded
			}
			if closing == len(s) || end > i && !opensPart(s, end) {
				break scan
			}
			end, parts, isLastQuoted = closing+1, parts+1, true
		case c <= ' ' || oneOf(c, ";&|()<>`\\") || isLastQuoted && !isAlnum(c) && (!oneOf(c, "!#_-") || !isAlnum(at(s, end+1))):
			break scan
		default:
			if isLastQuoted || end == i {
				parts++
			}
			end, isLastQuoted = end+1, false
		}
	}
	if parts < 2 || end < v.end || end == v.end && !v.quoted && !strings.ContainsAny(s[i:end], `"'`) {
		return v
	}
	v = value{start: i, end: end, next: end, quoted: true, joined: true}
	if isLastQuoted && s[i] == s[end-1] {
		v.start, v.end = i+1, end-1
	}
	return v
}

// partEnd returns the index of the quote that closes the one at s[open], or len(s).
func partEnd(s string, open int) int {
	for i := open + 1; i < len(s); i++ {
		if s[i] == s[open] {
			return i
		}
		if s[i] == '\\' && s[open] == '"' {
			i++
		}
	}
	return len(s)
}

// escapesByte reports whether the backslash at s[i] is a shell's, and not that of a string around the command.
func escapesByte(s string, i int) bool {
	switch next, after := at(s, i+1), at(s, i+2); next {
	case '\n', '\r', 'n':
		return false
	case '\'', '"':
		return isAlnum(after) || isSymbol(after) || next == '\'' && after == '\'' || isOutsideQuotes(s, i)
	case '\\', 'r', 't':
		return isOutsideQuotes(s, i) && !oneOf(after, "n\\")
	}
	return true
}

// opensPart reports whether the quote at s[i], inside a word, opens a string and does not close one.
func opensPart(s string, i int) bool {
	if s[i-1] == '[' {
		return false // a subscript: config['password']
	}
	return isAlnum(at(s, i+1)) || strings.HasPrefix(s[i:], `"'"`) || strings.HasSuffix(s[:i], `'"'"`) || strings.HasSuffix(s[:i], `'\'`) ||
		isOutsideQuotes(s, i) && strings.Count(s[i:], s[i:i+1])%2 == 0
}

// isOutsideQuotes reports whether s[i] is near the start of its line, and every string before it is closed.
func isOutsideQuotes(s string, i int) bool {
	from := max(0, i-reach)
	j := from + strings.LastIndexByte(s[from:i], '\n') + 1
	if at(s, j-1) != '\n' {
		return false
	}
	for ; j < i; j++ {
		switch s[j] {
		case '\\':
			j++
		case '\'', '"':
			if j = partEnd(s[:i], j); j == i {
				return false
			}
		}
	}
	return true
}

// withoutQuoting returns s without quotes and backslashes, so that it can be judged.
func withoutQuoting(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '\\' || r == '"' || r == '\'' {
			return -1
		}
		return r
	}, s)
}

// wholeVariable returns the value in NAME=value if it has spaces and fills a line or a string, as
// in the output of env, a .env file or docker's "Env". v is its first word.
func (sc *scanner) wholeVariable(n name, v value) (whole value, ok bool) {
	s, l := sc.text[:min(sc.line.end, v.start+maxJudged)], sc.line
	end, isListed := l.end, false
	if before := at(s, n.start-1); before == '"' || before == '\'' {
		end = partEnd(s, n.start-1)
		if end == len(s) {
			return v, false
		}
		end = len(strings.TrimRight(s[:end], `\`))
		lead := strings.TrimRight(s[max(0, n.start-16):n.start-1], " ")
		isListed = n.text[0] == '-' || strings.HasSuffix(lead, " -e") || strings.HasSuffix(lead, "--env") || strings.HasSuffix(lead, "Environment=")
	} else if n.start != l.start || n.text[0] == '-' || end > len(s) {
		return v, false
	} else {
		isListed = sc.isVariable(sc.previous) && sc.isVariable(lineAt(sc.text, l.next))
	}
	if end <= v.end {
		return v, false
	}
	text, _, _ := strings.Cut(s[v.start:end], " # ")
	text = strings.TrimRight(text, blanks)
	return value{start: v.start, end: v.start + len(text), quoted: true}, isOneValue(text, isListed)
}

// isVariable reports whether l starts with NAME=.
func (sc *scanner) isVariable(l line) bool {
	end := skipWhile(sc.text[:l.end], l.start, isNameByte)
	return end > l.start && at(sc.text, end) == '='
}

// isOneValue reports whether text, which follows NAME=, is a value with spaces, and not a value and
// then a command or a remark. Plain words may be either, so they count only where a value is expected.
func isOneValue(text string, isExpected bool) bool {
	words := strings.Fields(text)
	isSyntax := func(word string) bool {
		return oneOf(word[0], "-<>|/\\$([{`") || word == "&&" || strings.Contains(strings.TrimRight(word, "="), "=") || isLocation(word)
	}
	if len(words) < 2 || strings.Contains(text, `\n`) || oneOf(words[0][len(words[0])-1], ";,") && !isLeet(words[1]) ||
		slices.ContainsFunc(words[1:], isSyntax) || catalog.PasswordUses(words[1]) != nil {
		return false
	}
	if isProgram := isLower(words[1][0]) && all(words[1], isNameByte); !isProgram {
		return !isQuote(words[1][0]) && words[1][0] != '#' || isLeet(words[1])
	}
	last := words[len(words)-1]
	return isLeet(words[0]) && isLeet(last) || strings.HasSuffix(last, "!") || isYear(last) || isExpected && (len(words) > 2 || isLeet(last))
}
