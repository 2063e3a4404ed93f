package redact

import (
	"log/slog"
	"slices"
	"strings"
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
	inSection  bool           // a line [section] has been seen, as in INI
	hasWebKey  bool           // the text has a JSON Web Key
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
		if text := s[sc.line.start:sc.line.end]; at(text, 0) == '[' && sc.line.indent <= 1 && at(text, len(text)-1) == ']' && !strings.Contains(text, ",") {
			sc.inSection = true
		}
		sc.scanNames()
		sc.scanUnnamed()
		sc.scanRow()
		sc.scanManifest()
	}
}

func (sc *scanner) scanNames() {
	s := sc.text[:sc.line.end]
	for i := sc.line.start; i < len(s); {
		start := i
		if i = skipWhile(s, i, isNameByte); i == start {
			i++
			continue
		}
		word := strings.TrimRight(s[start:i], ".")
		sc.scanCommand(word, start, i)
		if m := sc.meaningAt(word, start, i); m.kind != "" && !isPercentEscape(s, start-1) && !isPercentEscape(s, i) && !isNoise(s, start, i) {
			if speaksOfPassword(m, word) {
				sc.passwordAt = i
			}
			i = max(i, sc.scanValue(name{m, word, start, i}))
		}
	}
}

// meaningAt is meaningOf, with the names that only their place makes telling.
func (sc *scanner) meaningAt(word string, start, end int) meaning {
	m := meaningOf(word)
	switch s := sc.text; {
	case strings.EqualFold(word, "key") && at(s, start-1) == ' ' && classOf(lastWord(s[sc.line.start:start]))&secretKeyWord != 0: // API key
		return meaning{kind: "token"}
	case m.kind != "" && !m.login:
	case oneOf(at(s, start-1), "?&") && strings.HasPrefix(strings.ToLower(lastWord(word)), "sig"): // a signed URL
		return meaning{kind: "token", weak: true}
	case sc.hasWebKey && at(s, end) == '"' && slices.Contains([]string{"d", "k", "p", "q", "dp", "dq", "qi"}, word):
		return meaning{kind: "token", weak: true}
	case at(s, end) == '=' && (m.login || word == strings.ToUpper(word)):
		// Whatever a variable is called, a long random value in it is a token.
		value := strings.Trim(s[end+1:indexAny(s[:min(sc.line.end, end+maxJudged)], end+1, " &;")], quotes)
		if len(value) >= 24 && isToken(value) && !strings.Contains(value, ":") && oddness(value) >= 45 && (m.login || some(value, isUpper) && some(value, isLower)) &&
			!slices.ContainsFunc(splitWords(word, nil), func(w string) bool { return classOf(w)&(aboutWord|publicWord) != 0 || w == "HASH" }) {
			return meaning{kind: "token", weak: true}
		}
	}
	return m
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
	return end-start >= 12 && oddness(s[start:end]) >= 45 && all(s[start:end], isBase64) || at(s, end) == '+' && isAlnum(at(s, end+1))
}

// isPercentEscape reports whether s[i:] starts like %3D. Such text is read once it has been decoded.
func isPercentEscape(s string, i int) bool {
	return at(s, i) == '%' && isHex(at(s, i+1)) && isHex(at(s, i+2))
}

// take adds v if it is a secret, and returns its end, or else 0.
func (sc *scanner) take(n name, v value, e evidence) int {
	text := sc.text[v.start:v.end]
	if !v.quoted && e != literal && isExpression(text) || !n.accepts(n.text, text, e) {
		return 0
	}
	if v.limit > 0 {
		if v.start >= sc.longest.start && v.start < sc.longest.end {
			return sc.longest.end
		}
		v = readValue(sc.text[:v.limit], v.from)
		sc.longest = v
	}
	sc.found = append(sc.found, span{start: v.start, end: v.end, kind: n.kind, byName: true, guess: e < adjacent})
	return v.end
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
	if open := skip(s, n.end, "= "); at(s, open) == '(' && classOf(lastWord(n.text))&(loginWord|connectWord) != 0 {
		sc.scanPositional(n, open+1)
	}
	if n.login {
		if at(s, n.end) == '(' || strings.EqualFold(n.text, "identified") {
			sc.scanLogin(n)
		}
		return 0
	}
	// Pass what closes the name: env["KEY"], **Password**.
	closed := skip(s, n.end, "\\\"'`]*")
	if at(s, closed) == ')' && closed > n.end {
		closed++
	}
	i := skip(s, closed, blanks)
	if number := skipWhile(s, i, isDigit); at(s, number) == ':' && number-i <= 2 { // Key 1: …
		i = number
	}
	op := operatorAt(s, i)
	if tag := indexAny(s, i, "<>"); op == "" && at(s, n.start-1) == '<' && at(s, tag) == '>' { // it has attributes
		i, op = tag, ">"
	}
	if n.short && (op != "" && op != "," && op != "(" && op != "==" || n.start == sc.line.start && len(n.text) > len("pass")) {
		n.weak = false
	}
	after := skip(s, i+len(op), blanks)
	if strings.HasPrefix(s[after:], "** ") {
		after += 3
	}
	end := 0
	switch {
	case op == ">" && (i == n.end || at(s, n.start-1) == '<'):
		end = sc.scanElement(n, sc.line, after)
	case op == "," && closed > n.end, op == "(" && i == n.end:
		end = sc.scanArgument(n, op, after)
	case op == "==":
		if v := sc.read(sc.line, skip(s, after, "= ")); v.quoted {
			end = sc.take(n, v, adjacent)
		}
	case op != "" && op != "," && op != "(" && op != ">":
		end = sc.scanAssigned(n, op, after, after == closed+len(op))
	case op == "" && i > closed && i < len(s):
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

func operatorAt(s string, i int) string {
	for _, op := range []string{"==", "!=", "=>", ":=", "?=", "||=", "<-", "->", "=", ":", ",", "(", ">"} {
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
