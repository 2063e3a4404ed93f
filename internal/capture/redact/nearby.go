package redact

import "strings"

// This file finds values that no syntax ties to a name. They must give themselves away by their looks.

// scanUnnamed takes what looks much like a person's password. It asks less in the lines that speak of
// one, and in the next few: the answer to a prompt, a row under a heading, a here-document.
func (sc *scanner) scanUnnamed() {
	l, n := sc.line, name{meaning: meaning{kind: "password"}}
	switch text := sc.text[l.start:l.end]; {
	case len(text) > 2*reach:
	case sc.passwordAt > 0 && l.raw-sc.passwordAt < 2*reach:
		sc.scanLoose(n, l, l.start, l.end, distant)
		if user, rest, _ := strings.Cut(text, ":"); l.start > sc.passwordAt && len(rest) >= 8 && all(user, isLower) && all(rest, isNameByte) && isLetter(rest[0]) {
			sc.take(n, value{start: l.end - len(rest), end: l.end}, adjacent)
		}
	case strings.ContainsAny(text, "!@#") && some(text, isDigit):
		sc.scanLoose(n, l, l.start, l.end, unnamed)
	}
}

// scanNearby takes what can only be a secret from the rest of the line: the string in
// password: str = Secret("…"), or the last word of "the password for root is …".
func (sc *scanner) scanNearby(n name, i int) {
	if !n.weak || n.short {
		sc.scanDeclared(n, i)
	}
	// Programs announce a generated password, which may hold any punctuation, after a colon.
	if l := sc.line; n.kind == "password" && !n.weak && l.end-i < reach && i < l.end {
		start := i + strings.LastIndexByte(sc.text[i:l.end], ' ') + 1
		if last := sc.text[start:l.end]; at(sc.text, start-2) == ':' && some(last, isUpper) && some(last, isDigit) && oddness(last) >= 45 && !strings.ContainsAny(last, quotes) {
			sc.take(n, value{start: start, end: l.end}, adjacent)
		}
	}
	sc.nearbyDone = sc.scanLoose(n, sc.line, max(i, sc.nearbyDone), n.end+reach, nearby)
}

// scanLoose takes the strings and words in l, from i to about limit, that are secrets by their
// own looks and that no other name claims. It returns where it stopped.
func (sc *scanner) scanLoose(n name, l line, i, limit int, e evidence) int {
	s := sc.text[:l.end]
	for i < min(limit, l.end) {
		if oneOf(s[i], " \t()[]{},;:=|>") || s[i] == '-' && at(s, i-1) == ':' {
			i++
			continue
		}
		v := sc.read(l, i)
		v = narrow(s, v)
		// An unquoted word may be an identifier, or a hash in prose.
		text := s[v.start:v.end]
		plausible := v.quoted || !n.weak && text != "" && (!all(text, isHex) || len(text) >= 32 && v.end == l.end && at(s, i-2) == ':') && (!isIdentifier(text) || oddness(text) >= 45 || hasYear(text))
		if plausible && !hasOwnName(s, i) && (!v.quoted || at(s, v.next) != ':') {
			// A string with a number of its own is a password where one is expected.
			end := sc.take(n, v, e)
			if v.next = max(v.next, end); end == 0 && v.quoted && e == nearby && n.kind == "password" && !n.weak && len(text) >= 8 && all(text, isAlnum) {
				sc.take(n, v, adjacent)
			}
		}
		i = max(v.next, i+1)
	}
	return i
}

// hasOwnName reports whether the value at s[i:] is assigned to a name that says it is no secret, such as id.
func hasOwnName(s string, i int) bool {
	before := strings.TrimRight(s[max(0, i-48):i], " ")
	name := strings.TrimRight(before, "=:> \"'\\")
	if !strings.ContainsAny(before[len(name):], "=:") {
		return false
	}
	last := lastWord(name)
	isUser := before[len(name):] == ":" && at(s, i-1) == ':' // bob:…
	return !isUser && classOf(last)&(valueWord|tellingWords) == 0 && (classOf(last)&aboutWord != 0 && !strings.EqualFold(last, "user") || at(s, i-1) != ' ' || isQuote(at(before, len(name))))
}

// narrow cuts v down to the part that may be a secret, without the punctuation of the code or sentence around it.
func narrow(s string, v value) value {
	if v.quoted {
		v.end = v.start + len(strings.TrimSuffix(strings.TrimSuffix(s[v.start:v.end], `\n`), `\r`))
		return v
	}
	v.end = indexAny(s[:v.end], v.start, "()[]{},"+quotes)
	if !strings.Contains(s[v.start:v.end], "://") {
		v.end = indexAny(s[:v.end], v.start, ":")
	}
	if n := strings.LastIndexByte(s[v.start:v.end], '@'); n > 0 && at(s, v.start-1) == ':' && isLocation(s[v.start+n+1:v.end]) {
		v.end = v.start + n // user:…@host
	}
	if slash := indexAny(s[:v.end], v.start, "/"); slash < v.end && all(s[v.start:slash], isLower) && isTypicalPassword(s[slash+1:v.end], false) {
		v.start = slash + 1 // admin/…
	}
	if n := strings.IndexByte(s[v.start:v.end], '='); n > 0 && (isAlnum(at(s, v.start+n+1)) || n < 16) { // not base64's padding
		v.end = v.start + n
	}
	if v.end < v.next {
		v.limit = 0
	}
	v.next, v.end = v.end, v.start+len(strings.TrimRight(s[v.start:v.end], "."))
	return v
}
