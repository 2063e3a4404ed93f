package redact

import "strings"

// This file finds values that no syntax ties to a name. They must give themselves away by their looks.

// scanUnnamed takes what looks much like a person's password. It asks less in the lines that speak of
// one, and in the next few: the answer to a prompt, a row under a heading, a here-document.
func (sc *scanner) scanUnnamed() {
	l, n := sc.line, name{meaning: meaning{kind: "password"}}
	switch text := sc.text[l.start:l.end]; {
	case len(text) > 2*reach:
	case sc.secretAt > 0 && l.start > sc.secretAt && l.raw-sc.secretAt < reach/2 && len(text) >= 16 && all(text, isBase64):
		// A token alone in its line, unless it is a line of a certificate.
		isData := func(l line) bool { return l.start < l.end && all(sc.text[l.start:l.end], isBase64) }
		if !isData(sc.previous) && !isData(lineAt(sc.text, l.next)) && oddness(text) >= 40 {
			sc.take(name{meaning: meaning{kind: "token"}}, value{start: l.start, end: l.end, quoted: true}, nearby)
		}
	case sc.passwordAt > 0 && l.raw-sc.passwordAt < 2*reach:
		sc.scanLoose(n, l, l.start, l.end, distant)
		user, rest, _ := strings.Cut(text, ":") // as chpasswd reads it
		if l.start > sc.passwordAt && len(rest) >= 8 && all(user, isLower) && all(rest, isNameByte) && isLetter(rest[0]) {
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
		if last := sc.text[start:l.end]; at(sc.text, start-2) == ':' && isGeneratedPassword(last) {
			sc.take(n, value{start: start, end: l.end}, adjacent)
		}
	}
	sc.nearbyDone = sc.scanLoose(n, sc.line, max(i, sc.nearbyDone), n.end+reach, nearby)
}

func isGeneratedPassword(s string) bool {
	return some(s, isUpper) && some(s, isDigit) && oddness(s) >= 45 && !strings.ContainsAny(s, quotes)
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
		v := narrow(s, sc.read(l, i))
		isCandidate := v.quoted && at(s, v.next) != ':' || !v.quoted && !n.weak && !isNameOrHash(s, v)
		isLogin := isUserAtHost(s[v.start:v.end]) && strings.Contains(s[max(l.start, i-reach):i], "ssh ")
		if isCandidate && !isLogin && !hasOwnName(s, i) {
			end := sc.take(n, v, e)
			if end == 0 && v.quoted && e == nearby {
				sc.takeExpected(n, v)
			}
			i = max(i, end)
		}
		i = max(v.next, i+1)
	}
	return i
}

// isNameOrHash reports whether the unquoted v may be an identifier, or a hash in prose. s ends with the line.
func isNameOrHash(s string, v value) bool {
	text := s[v.start:v.end]
	if all(text, isHex) {
		isAnnounced := len(text) > 32 && v.end == len(s) && oneOf(at(s, v.start-2), ":=")
		return len(text) != 32 && !isAnnounced // commits and digests are shorter or longer
	}
	return isIdentifier(text) && oddness(text) < 45 && !hasYear(text) && (len(text) < 8 || !isNumberedPhrase(text))
}

// takeExpected takes a string that is only a little like a password, where n leads one to expect a password.
func (sc *scanner) takeExpected(n name, v value) {
	s := sc.text
	user, _, isLogin := strings.Cut(s[v.start:v.end], ":")
	isConstructor := hasPrefixFold(lastWord(n.text), "credential") && oneOf(at(s, n.end), "(:")
	if isExpected := n.kind == "password" && !n.weak || isConstructor || n.login && isLogin; !isExpected {
		return
	}
	if isLogin && all(user, isLower) {
		v.start += len(user) + 1
	}
	if text := s[v.start:v.end]; len(text) >= 8 && isLetter(text[0]) && all(text, func(c byte) bool { return isAlnum(c) || c == '-' }) {
		sc.take(name{meaning: meaning{kind: "password"}}, v, adjacent)
	}
}

// hasOwnName reports whether the value at s[i:] is assigned to a name of its own, such as id, that does not claim a secret.
func hasOwnName(s string, i int) bool {
	before := strings.TrimRight(s[max(0, i-48):i], " ")
	name := strings.TrimRight(before, "=:> \"'\\")
	operator, last := before[len(name):], lastWord(name)
	switch {
	case !strings.ContainsAny(operator, "=:"), classOf(last)&(valueWord|tellingWords) != 0:
		return false
	case operator == ":" && at(s, i-1) == ':': // bob:…
		return false
	case isQuote(operator[0]): // a host's name may hold its token
		return !isLocation(name[strings.LastIndexAny(name, quotes)+1:])
	}
	// In prose, any word may come before a colon.
	return at(s, i-1) != ' ' || classOf(last)&aboutWord != 0 && !strings.EqualFold(last, "user")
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
