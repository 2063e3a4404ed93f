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
		i = skip(s[:l.end], i, "-=")
		return sc.take(n, sc.read(l, i), literal)
	case opensBlock(rest):
		return sc.scanBlock(n, rest)
	case tight && op == "=" && (before == '?' || before == '&' || before == '#'): // a URL's parameter
		end := indexAny(s[:min(l.end, i+4096)], i, " \t\r\"'`\\&<>")
		end = i + len(strings.TrimRight(s[i:end], ").,;"))
		n.weak = n.weak && !strings.EqualFold(n.text, "key") && n.kind != "password"
		return max(sc.take(n, value{start: i, end: end}, literal), min(end, i+strings.IndexByte(s[i:end]+"?", '?')))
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
	if v.quoted {
		if at(s, v.next) == ',' && strings.HasSuffix(s[l.start:n.start], ", ") && op == "=" && !tight && isQuote(at(s, v.next+2)) {
			return 0 // user, password = "me", "…"
		}
		return sc.take(n, v, literal)
	}
	return sc.scanUnquoted(n, op, v, tight)
}

// hasScheme reports whether v starts with a word such as Bearer.
func (sc *scanner) hasScheme(n name, v value) bool {
	end := skipWhile(sc.text[:min(sc.line.end, v.start+16)], v.start, isNameByte)
	return n.kind == "token" && end < sc.line.end && sc.text[end] == ' ' && classOf(sc.text[v.start:end])&schemeWord != 0
}

// scanCredentials reads what follows the scheme in v.
func (sc *scanner) scanCredentials(n name, v value) int {
	n.weak = false
	v = sc.read(sc.line, indexAny(sc.text, v.start, " ")+1)
	if strings.HasSuffix(strings.ToLower(n.text), "authorization") && v.end-v.start >= 12 {
		return sc.take(n, v, literal)
	}
	return sc.take(n, v, adjacent)
}

// scanUnquoted judges an unquoted value, which is a literal in a config file but a variable in code.
func (sc *scanner) scanUnquoted(n name, op string, v value, tight bool) int {
	s, l := sc.text, sc.line
	text, before := s[v.start:v.end], at(s, n.start-1)
	endsLine := sc.endsLine(v.end)
	upper := n.text == strings.ToUpper(n.text)
	switch {
	case text == "":
		return 0
	case tight && op == "=" && (before == ';' || at(s, v.end) == ';' && isLetter(at(s, v.end+1))): // a connection string
		n.weak = n.weak && n.kind != "password"
		if end := indexAny(s[:min(l.end, v.end+32)], v.end, ";=\"'"); before == ';' && at(s, end) == ';' && at(s, v.end) == ' ' && n.kind == "password" && !isReference(text) {
			sc.found = append(sc.found, span{start: v.start, end: end, kind: n.kind, byName: true})
			return end
		}
		return sc.take(n, v, literal)
	case tight && op == "=" && (upper || n.text[0] == '-'): // a variable or a flag
		if isExpression(text) && (oneOf(at(s, v.end), ",)\"'") || oneOf(text[len(text)-1], ")]")) {
			return 0
		}
		return sc.take(n, v, literal)
	case isExpression(text):
		return 0
	}
	// A setting fills its line. Code is indented, ends in punctuation, or names a variable.
	setting := n.start == l.start && (op == ":" || op == "=" && (l.indent <= 1 || tight || sc.inSection)) && !strings.HasPrefix(n.text, "self.")
	plain := !isIdentifier(text) || all(text, isLower) && len(text) >= 6 || upper && op == ":" && !strings.Contains(text, "_") ||
		n.kind == "password" && (op == ":" || sc.inSection) && len(text) >= 8 && !hasWord(text, tellingWords|aboutWord|keyword)
	if setting && !endsLine && n.kind == "password" && l.end-v.start < maxJudged && (op == "=" || strings.Count(s[v.start:l.end], " ") >= 2) && at(s, v.end) == ' ' {
		if end := sc.take(n, value{start: v.start, end: l.end}, literal); end > 0 {
			return end
		}
	}
	inList := tight && op == "=" && oneOf(before, " ,["+quotes) && at(s, v.end) != ')' && (at(s, v.end) != ',' || isLetter(at(s, v.end+1))) // libpq, fstab
	if (setting && endsLine || inList) && (plain || isDecorated(text)) {
		return sc.take(n, v, literal)
	}
	return sc.take(n, v, adjacent)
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
	sc.found = append(sc.found, span{start: start, end: end, kind: n.kind, byName: true})
	return end
}

// scanElement reads the text of an XML element.
func (sc *scanner) scanElement(n name, l line, i int) int {
	s := sc.text[:min(l.end, i+4096)]
	if open := strings.LastIndexAny(s[max(0, n.start-16):n.start], "</ "); open < 0 || s[max(0, n.start-16)+open] != '<' {
		return 0
	}
	if i >= l.end {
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

// scanDeclared reads a string that is assigned after a type, or that is a default: token: str = "…", x || "…".
func (sc *scanner) scanDeclared(n name, i int) {
	s := sc.text[:min(sc.line.end, i+48)]
	end := skipWhile(s, min(i, len(s)), func(c byte) bool { return isAlnum(c) || oneOf(c, " _.&*[]<>?|'") })
	words := splitWords(s[min(i, end):end], nil)
	if at(s, end) == '=' && at(s, end-1) == ' ' && at(s, end+1) == ' ' && len(words) <= 3 && (len(words) == 0 || classOf(words[len(words)-1])&keyword != 0) {
		if v := sc.read(sc.line, end+2); v.quoted {
			n.weak = false
			sc.take(n, v, literal)
		}
	}
}
