package redact

import "strings"

// This file reads the value that an operator or an element gives to a name.

// scanAssigned reads what an operator assigns to n, from i. tight means that no space surrounds the operator.
func (sc *scanner) scanAssigned(n name, op string, i int, tight bool) int {
	s, l := sc.text, sc.line
	before := at(s, n.start-1)
	switch rest := s[i:l.end]; {
	case op == ":" && at(s, i) == ':', op == "->" && tight: // a scope or a member
		return 0
	case op == ":" && before == '{' && at(s, n.start-2) == '$': // ${NAME:-default}
		if at(s, i) == '?' { // an error message
			return 0
		}
		i = skip(s[:l.end], i, "-=")
		return sc.take(n, sc.read(l, i), literal)
	case opensBlock(rest):
		return sc.scanBlock(n, rest)
	case tight && op == "=" && oneOf(before, "?&#"):
		return sc.scanParameter(n, i)
	case strings.HasSuffix(strings.ToLower(n.text), "cookie") && op == ":" || strings.EqualFold(n.text, "cookie"):
		if end := sc.scanCookies(n, i); end > 0 {
			return end
		}
	case tight && at(s, i) == '{' && before == ';': // ODBC
		if end := indexAny(s[:min(l.end, i+maxJudged)], i, "}"); at(s, end) == '}' {
			n.weak = false
			return sc.take(n, value{start: i + 1, end: end}, literal)
		}
	}
	if strings.HasPrefix(s[i:l.end], "!!str ") {
		i += len("!!str ")
	}
	v := sc.read(l, i)
	if sc.hasScheme(n, v) {
		return sc.scanCredentials(n, v)
	}
	// In "password: " + x + "…", the quote closes a string.
	if isQuote(before) && !isQuote(at(s, skip(s, n.end, `\`))) && at(s, v.start-1) == before && oneOf(at(s, v.start), " +,).;") {
		return 0
	}
	if tight && op == "=" {
		if whole, ok := sc.wholeVariable(n, v); ok && !v.quoted && (n.text == strings.ToUpper(n.text) || n.text[0] == '-') && sc.take(n, whole, literal) > 0 {
			return whole.end
		}
		if word := joinParts(s[:l.end], i, v); word.joined && sc.take(n, word, literal) > 0 {
			return word.end
		}
	}
	if v.quoted {
		if at(s, v.next) == ',' && strings.HasSuffix(s[l.start:n.start], ", ") && op == "=" && !tight && isQuote(at(s, v.next+2)) {
			return 0 // user, password = "me", "…"
		}
		return sc.takeChanged(n, l, v)
	}
	return sc.scanUnquoted(n, op, v, tight)
}

// takeChanged takes the literal v, and the new value that follows it in Terraform's "old" -> "new".
func (sc *scanner) takeChanged(n name, l line, v value) int {
	end := sc.take(n, v, literal)
	if after := max(v.next, end+1); after < l.end && strings.HasPrefix(sc.text[after:l.end], ` -> "`) {
		end = max(end, sc.take(n, sc.read(l, after+len(" -> ")), literal))
	}
	return end
}

// hasScheme reports whether v starts with a word such as Bearer.
func (sc *scanner) hasScheme(n name, v value) bool {
	end := skipWhile(sc.text[:min(sc.line.end, v.start+16)], v.start, isNameByte)
	return n.kind == "token" && end < sc.line.end && sc.text[end] == ' ' && classOf(sc.text[v.start:end])&schemeWord != 0
}

// scanCredentials reads what follows the scheme in v.
func (sc *scanner) scanCredentials(n name, v value) int {
	n.weak = false
	start := indexAny(sc.text, v.start, " ") + 1
	if v = sc.read(sc.line, start); isQuote(at(sc.text, start)) && !isAlnum(at(sc.text, v.start)) {
		return 0 // "Bearer " + token
	}
	if strings.HasSuffix(strings.ToLower(n.text), "authorization") && v.end-v.start >= 12 {
		return sc.take(n, v, literal)
	}
	return sc.take(n, v, adjacent)
}

// scanUnquoted judges an unquoted value, which is a literal in a config file but a variable in code.
func (sc *scanner) scanUnquoted(n name, op string, v value, tight bool) int {
	s := sc.text
	text, before, next := s[v.start:v.end], at(s, n.start-1), at(s, v.end)
	isPair := tight && op == "="
	switch {
	case text == "":
		return 0
	case isPair && (before == ';' || next == ';' && isLetter(at(s, v.end+1))):
		return sc.scanConnectionString(n, v)
	case isPair && (n.text == strings.ToUpper(n.text) || n.text[0] == '-'): // a variable or a flag
		if isExpression(text) && (oneOf(next, ",)\"'") || oneOf(text[len(text)-1], ")]")) {
			return 0
		}
		return sc.take(n, v, literal)
	case isExpression(text):
		return 0
	}
	isSetting := sc.startsSetting(n, op, tight)
	if rest := s[v.start:sc.line.end]; isSetting && !sc.line.comment && next == ' ' && !sc.endsLine(v.end) && len(rest) < maxJudged {
		// After a colon, two words are more often a description than a phrase.
		isPhrase := n.kind == "password" && (op == "=" || strings.Count(rest, " ") >= 2) || isTypedPhrase(rest)
		if isPhrase && (!isPair || !strings.Contains(rest, "=")) && sc.take(n, value{start: v.start, end: sc.line.end}, literal) > 0 {
			return sc.line.end
		}
	}
	// The lists of libpq and fstab have no space after a comma, as a call's arguments do.
	inList := isPair && oneOf(before, " ,["+quotes) && next != ')' && (next != ',' || isLetter(at(s, v.end+1)))
	if (isSetting && sc.endsLine(v.end) || inList) && !sc.mayBeVariable(n, op, text) || op == ":" && !tight && sc.inFlowMap(n, v) {
		return sc.take(n, v, literal)
	}
	return sc.take(n, v, adjacent)
}

// startsSetting reports whether n starts its line as a setting does. An assignment in code is usually indented.
func (sc *scanner) startsSetting(n name, op string, tight bool) bool {
	if n.start != sc.line.start || strings.HasPrefix(n.text, "self.") {
		return false
	}
	return op == ":" || op == "=" && (tight || sc.atTopLevel()) || n.text == strings.ToUpper(n.text) && sc.atTopLevel()
}

func (sc *scanner) atTopLevel() bool { return sc.line.indent <= 1 || sc.inSection || sc.line.comment }

// mayBeVariable reports whether text is an identifier that a programmer would assign to n.
func (sc *scanner) mayBeVariable(n name, op, text string) bool {
	switch {
	case !isIdentifier(text), isDecorated(text), all(text, isUpper), all(text, isLower) && len(text) >= 6:
		return false
	case op == ":" && n.text == strings.ToUpper(n.text) && !strings.Contains(text, "_"):
		return false
	}
	return n.kind != "password" || op != ":" && !sc.atTopLevel() || len(text) < 8 || hasWord(text, tellingWords|aboutWord|keyword)
}

// inFlowMap reports whether v is a plain word in YAML such as {user: app, password: …}.
func (sc *scanner) inFlowMap(n name, v value) bool {
	s := sc.text
	return n.kind == "password" && v.end-v.start >= 8 && all(s[v.start:v.end], isLower) &&
		n.start > sc.line.start && oneOf(at(s, n.start-2), ",{ :") && oneOf(at(s, skip(s, v.end, " ")), ",}")
}

// scanConnectionString takes the value in a list such as Server=db;Pwd=…; which may have spaces.
func (sc *scanner) scanConnectionString(n name, v value) int {
	s := sc.text
	if n.kind != "password" {
		return sc.take(n, v, literal)
	}
	end := indexAny(s[:min(sc.line.end, v.end+32)], v.end, ";=\"'")
	if at(s, n.start-1) == ';' && at(s, v.end) == ' ' && at(s, end) == ';' && !isReference(s[v.start:v.end]) {
		return sc.add(n.kind, v.start, end)
	}
	n.weak = false
	return sc.take(n, v, literal)
}

// scanParameter reads the value of a URL's parameter. A URL inside that value is scanned next.
func (sc *scanner) scanParameter(n name, i int) int {
	s := sc.text
	end := indexAny(s[:min(sc.line.end, i+4096)], i, whitespace+quotes+`\&<>`)
	end = i + len(strings.TrimRight(s[i:end], ").,;"))
	if n.kind == "password" || strings.EqualFold(n.text, "key") && end-i >= 12 {
		n.weak = false
	}
	return max(sc.take(n, value{start: i, end: end}, literal), indexAny(s[:end], i, "?"))
}

// scanCookies takes a header's list of name=value.
func (sc *scanner) scanCookies(n name, i int) int {
	s := sc.text[:sc.line.end]
	start := skip(s, i, "\\"+quotes)
	_, first, _ := strings.Cut(s[start:indexAny(s[:min(len(s), start+maxJudged)], start, " ;\\"+quotes)], "=")
	if first == "" || isReference(first) || !isNameByte(s[start]) {
		return 0
	}
	end := start
	for next := start; ; next = end + 2 {
		equals := skipWhile(s, next, isNameByte)
		if equals == next || at(s, equals) != '=' {
			break
		}
		if end = indexAny(s, equals, " ;\\"+quotes); !strings.HasPrefix(s[end:], "; ") {
			break
		}
	}
	if end-start < 2*minSecret {
		return 0
	}
	return sc.add(n.kind, start, end)
}

// scanElement reads the text of an XML element.
func (sc *scanner) scanElement(n name, l line, i int) int {
	s := sc.text[:min(l.end, i+4096)]
	if open := strings.LastIndexAny(s[max(0, n.start-16):n.start], "</ "); open < 0 || s[max(0, n.start-16)+open] != '<' {
		return 0
	}
	if i >= l.end {
		if sc.text[l.start] != '<' { // a placeholder such as password: <PASSWORD>
			return 0
		}
		return sc.scanBlock(n, "<<")
	}
	terminator := "<"
	if strings.HasPrefix(s[i:], "<![CDATA[") {
		i, terminator = i+len("<![CDATA["), "]"
	}
	end := indexAny(s, i, terminator)
	if terminator == "<" && at(s, end+1) != '/' {
		return 0
	}
	return sc.take(n, value{start: i, end: i + len(strings.TrimRight(s[i:end], whitespace)), quoted: true}, literal)
}

// scanDeclared reads a string that is assigned after a type: token: str = "…".
func (sc *scanner) scanDeclared(n name, i int) {
	s := sc.text[:min(sc.line.end, i+48)]
	end := skipWhile(s, min(i, len(s)), func(c byte) bool { return isAlnum(c) || oneOf(c, " _.&*[]<>?|'") })
	words := splitWords(s[min(i, end):end], nil)
	isType := len(words) == 0 || len(words) <= 3 && classOf(words[len(words)-1])&keyword != 0
	if isType && at(s, end-1) == ' ' && strings.HasPrefix(s[end:], "= ") {
		if v := sc.read(sc.line, end+2); v.quoted {
			n.weak = false
			sc.take(n, v, literal)
		}
	}
}
