package redact

import (
	"log/slog"
	"slices"
	"strings"

	"tattle/internal/event"
)

// This file finds secrets by what they are called. It splits each line into names, and
// for each telling one it tries a few rules that hold across languages and formats.

// reach is how far after a name its value may start.
const reach = 200

// A scanner finds the named secrets in one text.
type scanner struct {
	text     string
	found    []span
	line     line
	previous line

	nearbyDone int            // text before this has been searched for values near a name
	passwordAt int            // the end of the last name that speaks of a password or a secret, or 0
	secretAt   int            // the same for any kind of secret
	inSection  bool           // a line [section] has been seen, as in INI
	inRecord   bool           // the line is in a record of psql's expanded output
	inArgv     bool           // the values are whole arguments, which a shell has expanded already
	hasWebKey  bool           // the text has a JSON Web Key
	promptEnd  int            // the end of the last command whose -p takes no separate value
	blockDone  int            // text before this has been searched as part of a block
	commandEnd map[string]int // by program, the end of its last command line
	longest    value          // the last long value that was taken
	table      table
	manifest   manifest
}

// A name is a telling name in the current line.
type name struct {
	meaning
	text       string
	start, end int
}

// findNamed adds the values of telling names in s, and the password arguments of commands.
func findNamed(s string, found []span) []span {
	sc := newScanner(s, found)
	for sc.line.next < len(s) {
		sc.scanSafely()
	}
	return sc.found
}

func newScanner(s string, found []span) *scanner {
	return &scanner{text: s, found: found, hasWebKey: strings.Contains(s, `"kty"`)}
}

// scanSafely is scanLines, for text that an agent wrote. A bug that it meets must neither stop the
// recorder nor leak, so the line is then replaced as a whole.
func (sc *scanner) scanSafely() {
	defer func() {
		if recover() != nil {
			slog.Debug("redact: the scanner failed on a line, which is replaced")
			sc.found = append(sc.found, span{start: sc.line.raw, end: sc.line.end, kind: "token", byName: true, guess: true})
		}
	}()
	sc.scanLines()
}

func (sc *scanner) scanLines() {
	for s := sc.text; sc.line.next < len(s); {
		sc.previous, sc.line = sc.line, lineAt(s, sc.line.next)
		text := s[sc.line.start:sc.line.end]
		sc.inSection = sc.inSection || sc.line.indent <= 1 && isSection(text)
		sc.inRecord = strings.HasPrefix(text, "-[ RECORD ") || sc.inRecord && strings.Contains(text, " |")
		sc.scanNames()
		sc.scanUnnamed()
		sc.scanRow()
		sc.scanHostLogin()
		sc.scanManifest()
	}
}

func isSection(text string) bool {
	return strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") && !strings.Contains(text, ",")
}

// scanNames looks at each word of the line, as a program and as a name.
func (sc *scanner) scanNames() {
	s := sc.text[:sc.line.end]
	for i := sc.line.start; i < len(s); {
		start := i
		if i = skipWhile(s, i, isNameByte); i == start {
			i++
			continue
		}
		if strings.HasPrefix(s[max(0, start-1):], event.PlaceholderStart) { // an agent is reading a record
			i = indexAny(s[:min(len(s), i+48)], i, "] ")
			continue
		}
		word := strings.TrimRight(s[start:i], ".")
		sc.scanCommand(word, start, i)
		m := sc.meaningAt(word, start, i)
		if m.kind == "" || isPercentEscape(s, start-1) || isPercentEscape(s, i) || isNoise(s, start, i) || isModule(s, start, i) {
			continue
		}
		if !m.weak || m.kind == "password" && !m.login && len(word) > len("pass") {
			sc.secretAt = i
		}
		if speaksOfPassword(m, word) {
			sc.passwordAt = i
		}
		i = max(i, sc.scanValue(name{m, word, start, i}))
	}
}

// meaningAt is meaningOf, with the names that only their place makes telling.
func (sc *scanner) meaningAt(word string, start, end int) meaning {
	m := meaningOf(word)
	switch s := sc.text; {
	case strings.EqualFold(word, "key") && at(s, start-1) == ' ' && classOf(lastWord(s[sc.line.start:start]))&secretKeyWord != 0: // API key
		return meaning{kind: "token"}
	case word == "Key" && strings.Contains(strings.ToLower(s[max(0, start-reach):start]), "jwt"): // "Jwt": {"Key": …
		return meaning{kind: "token"}
	case word == "PASS" && (at(s, end) == ':' || at(s, end) == ' ' && at(s, end+1) != '='):
		return meaning{} // a test's result
	case m.kind != "" && !m.login:
	case oneOf(at(s, start-1), "?&") && slices.Contains([]string{"sig", "signature", "code", "appid"}, strings.ToLower(lastWord(word))):
		return meaning{kind: "token", weak: true}
	case strings.HasPrefix(word, "BUNDLE_") && strings.Contains(word, "__") && !strings.Contains(word, "MIRROR"): // Bundler names a login after its host
		return meaning{kind: "password"}
	case sc.hasWebKey && at(s, end) == '"' && slices.Contains([]string{"d", "k", "p", "q", "dp", "dq", "qi"}, word):
		return meaning{kind: "token", weak: true}
	case (m.login || at(s, end) == '=' && word == strings.ToUpper(word)) && sc.isAssignedToken(word, end, m.login):
		return meaning{kind: "token", weak: true}
	}
	return m
}

// isAssignedToken reports whether the variable that ends at i has a value that is a secret
// whatever the variable is called: a long random one, or user:password for a login.
func (sc *scanner) isAssignedToken(word string, i int, isLogin bool) bool {
	s := sc.text[:min(sc.line.end, i+maxJudged)]
	if !oneOf(at(s, skip(s, i, `" `)), "=:") {
		return false
	}
	from := skip(s, i, "=: "+quotes)
	value := s[from:indexAny(s, from, " &;"+quotes)]
	if strings.Contains(value, ":") {
		return isLogin && s[i] == '='
	}
	isPublic := hasWord(word, aboutWord|publicWord) || strings.Contains(strings.ToLower(word), "hash")
	return len(value) >= 24 && isToken(value) && oddness(value) >= 45 && (isLogin || isMixedCase(value)) && !isPublic
}

func speaksOfPassword(m meaning, word string) bool {
	if m.kind == "password" {
		return !m.login && (!m.weak || len(word) > len("pass")) || hasPrefixFold(word, "log")
	}
	last := lastWord(word)
	return hasPrefixFold(last, "secret") || hasPrefixFold(last, "cred") || hasPrefixFold(last, "passw")
}

// isNoise reports whether the name s[start:end] is a piece of base64 that has a telling word by chance.
func isNoise(s string, start, end int) bool {
	for start > max(0, end-32) && isBase64(s[start-1]) && s[start-1] != '=' {
		start--
	}
	if at(s, end) == '/' {
		end = skipWhile(s[:min(len(s), end+16)], end, isBase64)
	}
	return end-start >= 12 && oddness(s[start:end]) >= 45 && all(s[start:end], isBase64) || at(s, end) == '+' && !oneOf(at(s, end+1), "= ")
}

// isModule reports whether the name s[start:end] is in a module's path that has its version after it, as in go.sum.
func isModule(s string, start, end int) bool {
	s = s[:min(len(s), end+reach)]
	i := skipWhile(s, end, func(c byte) bool { return isNameByte(c) || c == '/' })
	major := skipWhile(s, i+2, isDigit)
	return at(s, start-1) == '/' && strings.HasPrefix(s[i:], " v") && major > i+2 && at(s, major) == '.'
}

// isPercentEscape reports whether s[i:] starts like %3D. Such text is read once it has been decoded.
func isPercentEscape(s string, i int) bool {
	return at(s, i) == '%' && isHex(at(s, i+1)) && isHex(at(s, i+2))
}

// add adds a secret, and returns its end.
func (sc *scanner) add(kind string, start, end int) int {
	sc.found = append(sc.found, span{start: start, end: end, kind: kind, byName: true})
	return end
}

// take adds v if it is a secret, and returns its end, or else 0.
func (sc *scanner) take(n name, v value, e evidence) int {
	text := sc.text[v.start:v.end]
	if v.joined {
		text = withoutQuoting(text)
	}
	if e == literal && at(text, 0) == '$' && sc.isLiteralDollar(n, v) {
		text = "S" + text[1:] // so that it is not judged as a reference
	}
	if !v.quoted && e != literal && isExpression(text) || !n.accepts(n.text, text, e) {
		return 0
	}
	if v.limit > 0 {
		if v.start >= sc.longest.start && v.start < sc.longest.end {
			return sc.longest.end
		}
		if v = readValue(sc.text[:v.limit], v.from); v.start == v.end {
			return 0 // the quote is never closed
		}
		sc.longest = v
	}
	if rest, ok := strings.CutPrefix(sc.text[v.start:v.end], "pass:"); ok && rest != "" && at(n.text, 0) == '-' { // openssl -pass pass:…
		v.start = v.end - len(rest)
	}
	sc.found = append(sc.found, span{start: v.start, end: v.end, kind: n.kind, byName: true, guess: e < adjacent || e == adjacent && !v.quoted})
	return v.end
}

// isLiteralDollar reports whether v, which starts with $, is where nothing expands variables: in an argv, in single
// quotes, or in JSON, INI or properties. A template has $DB_PASSWORD or $password there too, so such names do not count.
func (sc *scanner) isLiteralDollar(n name, v value) bool {
	s, word := sc.text, sc.text[v.start+1:v.end]
	if !all(word, isAlnum) || !some(word, isLower) || hasWord(word, passwordWord) || listedClass(word) != 0 || repeatsName(n.text, word) {
		return false
	}
	isJSON := at(s, n.end) == '"' && at(s, n.end+1) == ':' && at(s, v.start-1) == '"'
	isSetting := n.text != "" && n.start == sc.line.start && (sc.inSection || strings.Contains(n.text, ".") && sc.line.indent <= 1)
	return sc.inArgv || at(s, v.start-1) == '\'' || isJSON || isSetting
}

// read reads the value at i in the line l. Of a long one it reads only the start: take reads the rest of a secret.
func (sc *scanner) read(l line, i int) value {
	limit := min(l.end, i+maxJudged)
	v := readValue(sc.text[:limit], i)
	if limit < l.end && (v.next >= limit-1 || !v.quoted && v.start > i) {
		if v.quoted = v.start > i; v.quoted {
			v.end, v.next = max(v.start, limit-1), limit
		}
		v.from, v.limit = i, l.end
	}
	return v
}

// scanValue finds the value of n, and returns where to go on.
func (sc *scanner) scanValue(n name) int {
	s := sc.text[:min(sc.line.end, n.end+reach)]
	op, closed, i, after := operatorAfter(s, n)
	open := skip(s, n.end, "= ")
	if op == ":" || op == "=" || op == "=>" { // 'auth': ('me', '…')
		open = after
	}
	if at(s, open) == '(' && classOf(lastWord(n.text))&(loginWord|connectWord) != 0 {
		sc.scanPositional(n, open+1)
	}
	if n.login {
		if at(s, n.end) == '(' || strings.EqualFold(n.text, "identified") {
			sc.scanLogin(n)
		}
		return 0
	}
	assigns := op != "" && !slices.Contains([]string{",", "(", "=="}, op)
	if n.short && (assigns || n.start == sc.line.start && len(n.text) > len("pass")) {
		n.weak = false
	}
	end := 0
	switch {
	case op == ">" && (i == n.end || at(s, n.start-1) == '<'):
		end = sc.scanElement(n, sc.line, after)
	case op == "," && closed > n.end && (n.text[0] != '-' || after < sc.line.end), op == "(" && i == n.end:
		end = sc.scanArgument(n, op, after)
	case n.text[0] == '-' && op != "=" && after >= sc.line.end:
		sc.scanNextArgument(n)
	case op == "||" || op == "??": // a default
		if v := sc.read(sc.line, after); v.quoted {
			end = sc.take(n, v, literal)
		}
	case op == "|" && at(s, n.start-2) == '|' || op == "," && !n.weak && !strings.Contains(n.text, ".") && openingQuote(s, after) >= 0: // a cell, or an argument
		end = sc.take(n, sc.read(sc.line, after), adjacent)
	case op == "|":
		if n.start == sc.line.start && i > closed {
			end = sc.scanNamedRow(n, after)
		}
	case op == "==":
		if v := sc.read(sc.line, skip(s, after, "= ")); v.quoted {
			end = sc.take(n, v, adjacent)
		}
	case assigns && op != ">":
		end = sc.scanAssigned(n, op, after, after == closed+len(op))
	case op == "" && i > closed && i < len(s) && (at(s, n.start-1) != '/' || n.kind == "password"):
		end = sc.scanSpaced(n, i)
	}
	if end == 0 {
		end = sc.scanSibling(n, op, after)
	}
	if end == 0 && (!n.weak || n.short || n.plural || op != "" && op != ",") {
		sc.scanNearby(n, after)
	}
	return min(end, sc.line.end)
}

// operatorAfter returns the operator that follows n, or "". closed is the index after what closes the
// name, as in env["KEY"] and **Password**. The operator is at i, and what follows it starts at after.
func operatorAfter(s string, n name) (op string, closed, i, after int) {
	if closed = skip(s, n.end, quotes+`\]*`); at(s, closed) == ')' && closed > n.end {
		closed++
	}
	i = skip(s, closed, blanks)
	if number := skipWhile(s, i, isDigit); at(s, number) == ':' && number-i <= 2 { // Key 1: …
		i = number
	}
	if op = operatorAt(s, i); op == "" && at(s, n.start-1) == '<' { // an element with attributes
		if end := indexAny(s, i, "<>"); at(s, end) == '>' {
			i, op = end, ">"
		}
	}
	if op == ":" && i > closed && isLetter(at(s, i+1)) && at(s, i-1) == ' ' { // a symbol, or a role of reStructuredText
		op = ""
	}
	if after = skip(s, i+len(op), blanks); strings.HasPrefix(s[after:], "** ") {
		after += len("** ")
	}
	return op, closed, i, after
}

func operatorAt(s string, i int) string {
	if isAlnum(at(s, i)) {
		return ""
	}
	for _, op := range []string{"==", "!=", "=>", ":=", "?=", "||=", "||", "??", "|", "<-", "->", "=", ":", ",", "(", ">"} {
		if strings.HasPrefix(s[i:], op) {
			if op == "!=" {
				return "=="
			}
			return op
		}
	}
	return ""
}

// endsLine reports whether only a comment follows i in the line.
func (sc *scanner) endsLine(i int) bool {
	next := skip(sc.text[:min(sc.line.end, i+reach)], i, blanks)
	return next >= sc.line.end || next > i && sc.text[next] == '#'
}
