package redact

import "strings"

// This file reads a value that only space separates from its name, as in many config files.

const commitHashSize = 40

// scanSpaced reads a value that only space separates from n: requirepass x, --token x, PASSWORD 'x'.
func (sc *scanner) scanSpaced(n name, i int) int {
	s, l := sc.text, sc.line
	if strings.HasPrefix(s[i:l.end], "is ") || strings.HasPrefix(s[i:l.end], "is: ") {
		i = skip(s[:l.end], i+3, " ")
	}
	if n.start == l.start && strings.HasPrefix(s[i:l.end], "--plaintext ") {
		i += len("--plaintext ")
	}
	v := sc.read(l, i)
	if n.text[0] == '-' || v.quoted || at(s, v.end-1) == '\\' { // elsewhere, a quote in a word is an apostrophe
		v = joinParts(s[:l.end], i, v)
	}
	text := s[v.start:v.end]
	switch {
	case text == "", !v.quoted && oneOf(text[0], "-#{"):
		return 0
	case strings.HasSuffix(n.text, "_pass") && listedClass(strings.TrimSuffix(n.text, "_pass"))&upstreamWord != 0:
		return 0
	case !v.quoted && n.text[0] != '-' && strings.Contains(s[v.start:min(l.end, v.end+1)], `="`): // the next attribute
		return 0
	case sc.hasScheme(n, v) && v.quoted:
		return sc.scanCredentials(n, v)
	case text == "FOR" && n.text == "PASSWORD": // SET PASSWORD FOR user = '…'
		if equals := indexAny(s[:min(l.end, i+reach)], i, "="); at(s, equals) == '=' {
			return sc.take(n, sc.read(l, skip(s[:l.end], equals+1, " ")), literal)
		}
	case strings.EqualFold(n.text, "bearer"):
		return sc.take(n, v, adjacent)
	case n.text[0] == '-':
		// In a help text, a plain word after a flag is the name of its argument, or prose.
		isDescribed := n.start == l.start && !sc.endsLine(v.end) && at(s, v.end+1) != '\\'
		if !v.quoted && (text == strings.ToUpper(text) && !some(text, isDigit) || listedClass(text) != 0 || isDescribed) {
			return sc.take(n, v, adjacent)
		}
		return sc.take(n, v, literal)
	case v.quoted && isQuote(at(s, n.end)) && at(s, n.start-1) != at(s, n.end):
		return 0 // the first quote ends a string
	case v.quoted && (n.start == l.start || n.kind == "password" || at(s, n.start-1) == ':' || n.text == strings.ToUpper(n.text)) && at(s, v.start-1) != '`':
		return sc.take(n, v, literal)
	case n.text == "password" && sc.followsLogin(n), sc.isDirective(n, v):
		return sc.take(n, v, literal)
	case sc.isKeyDirective(n, v):
		return sc.take(name{meaning: meaning{kind: "password"}}, v, literal)
	case hasPrefixFold(s[l.start:n.start], "ENV ") && n.start == l.start+4:
		return sc.take(n, v, literal)
	case v.quoted || len(text) >= 32 && len(text) != commitHashSize || n.kind == "password" || sc.endsLine(v.end) || oneOf(at(s, v.end), ";"+quotes):
		if !v.quoted && n.start != l.start {
			v.end = v.start + len(strings.TrimRight(text, ".:"))
		}
		if !v.quoted && all(strings.TrimRight(s[v.start:v.end], "*!?"), isLetter) && !isRandom(text) {
			return 0 // a sentence's last word
		}
		return sc.take(n, v, adjacent)
	}
	return 0
}

// isDirective reports whether n and v end a line of a config file, such as "auth_pass x". A
// field of a Go struct looks the same, but it is not in snake case.
func (sc *scanner) isDirective(n name, v value) bool {
	s, l := sc.text, sc.line
	text := s[v.start:v.end]
	if n.kind != "password" || n.weak || l.end-l.start > reach {
		return false
	}
	if !sc.endsLine(v.end) && !oneOf(at(s, v.end), `;"`) || isExpression(text) || listedClass(text) != 0 {
		return false
	}
	before, lower := s[l.start:n.start], n.text == strings.ToLower(n.text)
	switch {
	case l.comment && !strings.ContainsAny(n.text, "_") && n.text != "requirepass":
		return false
	case strings.EqualFold(n.text, "password") && before == "": // a row of a table
		return l.indent <= 1 && v.start-n.end > 1 && (l.indent == 0 || at(s, n.start-1) != '\t')
	case n.text == "password": // debconf gives the type after the name
		return classOf(lastWord(before))&passwordWord != 0
	case before == "":
		isHeading := !lower && len(splitWords(n.text, nil)) == 1
		return lower && strings.ContainsAny(n.text, "_-") ||
			!isHeading && (l.indent == 0 || at(s, n.start-1) != '\t') && (lower || !hasWord(text, keyword|tellingWords))
	}
	isSetting := strings.ContainsAny(n.text, "_-") || n.text == "requirepass"
	return isSetting && isLetter(s[l.start]) && !hasWord(before, proseWord)
}

// followsLogin reports whether n comes right after "login NAME" or the like, as in .netrc and .msmtprc.
func (sc *scanner) followsLogin(n name) bool {
	before := sc.text[max(sc.line.start, n.start-reach):n.start]
	if before == "" {
		before = sc.text[sc.previous.start:min(sc.previous.end, sc.previous.start+reach)]
	}
	words := strings.Fields(before)
	if len(words) < 2 || len(words) > 2 && words[0] != "machine" && words[0] != "default" {
		return false
	}
	key := words[len(words)-2]
	return key == "login" || key == "machine" || (key == "user" || key == "username") && classOf(words[len(words)-1])&keyword == 0
}

// isKeyDirective reports whether n is a word such as key inside a directive, and v looks like a
// person's password: radius-server host 10.0.0.1 key ….
func (sc *scanner) isKeyDirective(n name, v value) bool {
	s, l := sc.text, sc.line
	if l.comment || l.end-l.start > reach || !all(n.text, isLower) && !strings.Contains(n.text, "-") {
		return false
	}
	before, text := s[l.start:n.start], s[v.start:v.end]
	isPlain := all(before, func(c byte) bool { return isNameByte(c) || oneOf(c, " :") }) && !hasWord(before, proseWord) &&
		classOf(lastWord(before))&publicWord == 0
	return isPlain && isLower(s[l.start]) && len(text) >= 8 && !isIdentifier(text) && !isExpression(text) &&
		(isStrongPassword(text) && some(text, isSymbol) || isMixedCase(text) && isLeet(text))
}
