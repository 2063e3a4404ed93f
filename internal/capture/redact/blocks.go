package redact

import (
	"slices"
	"strings"
)

// This file finds values that stand apart from their names: in a sibling field, in a
// block of lines, or in a column.

const (
	maxBlockLines   = 200
	maxSiblingLines = 6
)

// opensBlock reports whether rest, which follows a name and its operator, leaves the value to the next lines.
func opensBlock(rest string) bool {
	return len(rest) <= 16 && (strings.Trim(rest, "|>+-([{\\ ") == "" || rest == `"""` || rest == "'''" || rest == "`" || strings.HasPrefix(rest, "<<"))
}

// scanBlock reads the lines below n that belong to it. opener is what ended its own line.
func (sc *scanner) scanBlock(n name, opener string) int {
	s := sc.text
	isText := opener != "" && oneOf(opener[0], "|><\"'`")
	indented := opener == "" || oneOf(opener[0], "|>([{\\")
	next, end := max(sc.line.next, sc.blockDone), 0
	for count := 0; next < len(s) && count < maxBlockLines; count++ {
		l := lineAt(s, next)
		if sc.line.comment && !l.comment || indented && l.indent <= sc.line.indent && l.start < l.end || !indented && isTerminator(s[l.start:l.end]) {
			break
		}
		next = l.next
		v := sc.read(l, l.start)
		alone := strings.Trim(s[v.next:min(l.end, v.next+8)], ",;)]+\\ ") == "" && at(s, v.end-1) != ':'
		switch {
		case isText && end > 0 && isToken(s[l.start:l.end]) && l.start < l.end && s[l.start] != '-':
			sc.add(n.kind, l.start, l.end)
		case isText && count == 0 && at(s, l.end-1) != ':' && !strings.Contains(s[l.start:l.end], "-----"):
			end = sc.take(n, value{start: l.start, end: l.end}, literal)
		case n.login:
			sc.scanLoose(n, l, l.start, l.start+reach, nearby)
		case alone && count == 0 && v.quoted && !n.plural && opener != "{" && opener != "[":
			end = sc.take(n, v, literal)
		case alone && (end > 0 || count == 0 || n.plural):
			end = max(end, sc.take(n, v, adjacent))
		case n.plural:
			entry := n
			entry.weak = !slices.Contains([]string{"secrets", "passwords"}, strings.ToLower(lastWord(n.text)))
			sc.scanEntry(entry, l, adjacent)
		case !n.weak && opener == "{" && count < maxSiblingLines:
			entry := n
			entry.kind, entry.weak = "token", true
			sc.scanEntry(entry, l, adjacent)
		default:
			return end
		}
		sc.blockDone = next
	}
	return end
}

// isTerminator reports whether a line ends a here-document, a long string or an element.
func isTerminator(text string) bool {
	return text == "" || oneOf(text[0], "<"+quotes) || len(text) < 12 && all(text, func(c byte) bool { return isUpper(c) || c == '_' })
}

// scanEntry takes the value of a line key: value in a block of secrets, whatever its key.
func (sc *scanner) scanEntry(n name, l line, e evidence) {
	s := sc.text[:l.end]
	start := skip(s, l.start, quotes)
	end := skipWhile(s, start, isNameByte)
	i := skip(s, end, quotes+blanks)
	if end == start || !oneOf(at(s, i), ":=") {
		return
	}
	if e == literal || classOf(lastWord(s[start:end]))&(aboutWord|weakTokenWord) == 0 {
		sc.take(n, sc.read(l, skip(s, i+1, blanks+">")), e)
	}
}

// scanSibling reads the value field of a record in which n is the name:
//
//	<add key="Password" value="…"/>    - name: DB_PASSWORD    variable "token" {
//	<key>Password</key><string>…         value: …               default = "…"
func (sc *scanner) scanSibling(n name, op string, after int) int {
	s := sc.text
	before := s[max(sc.line.start, n.start-64):n.start]
	if strings.HasSuffix(before, "/") { // a parameter's path
		before = before[:strings.LastIndexAny(before, " "+quotes)+1]
	}
	before = strings.TrimRight(before, " \\"+quotes)
	isField := before != "" && oneOf(before[len(before)-1], ":=>") && op != "=" && op != ":" && op != "(" || isQuote(at(s, n.start-1)) && op != "="
	if !isField && !oneOf(at(s, after), "{\n\r") && op != ">" || n.weak && !strings.ContainsAny(n.text, "_-.") && n.text == strings.ToLower(n.text) {
		return 0
	}
	if op == ">" && isQuote(at(s, n.end)) { // <property name="password">…</property>
		if end := indexAny(s[:min(sc.line.end, after+reach)], after, "<"); end > after && at(s, end+1) == '/' {
			return sc.take(n, value{start: after, end: end, quoted: true}, literal)
		}
	}
	l, i := sc.line, n.end
	for count := 0; count <= maxSiblingLines; count++ {
		for limit := min(l.end, i+reach/2); i < limit; {
			start := i
			if i = skipWhile(s[:limit], i, isNameByte); i == start {
				if s[i] == '}' || strings.HasPrefix(s[i:], "/>") {
					return sc.scanEarlierSibling(n, isField)
				}
				i++
			} else if end, isValue := sc.scanField(n, l, start, i); isValue {
				return min(end, n.end)
			} else if word := s[start:i]; at(s, start-1) != '/' && startsRecord(word, at(s, i)) {
				return sc.scanEarlierSibling(n, isField)
			}
		}
		if i < l.end || l.next >= len(s) {
			break
		}
		if l = lineAt(s[:min(len(s), l.next+4096)], l.next); l.indent < sc.line.indent || !isField && l.indent == sc.line.indent {
			break
		}
		i = l.start
	}
	return sc.scanEarlierSibling(n, isField)
}

// startsRecord reports whether word, which next follows, starts another record of name and value.
func startsRecord(word string, next byte) bool {
	return strings.HasSuffix(word, "input") || (strings.EqualFold(word, "name") || strings.EqualFold(word, "key")) && oneOf(next, `:=">`)
}

// scanEarlierSibling reads a value field that comes just before the name: value="…" name="password".
func (sc *scanner) scanEarlierSibling(n name, isField bool) int {
	l := sc.line
	from := max(l.start, n.start-reach/2)
	if open := strings.LastIndexAny(sc.text[from:n.start], "{<"); open >= 0 {
		from += open
	} else if l.start-l.raw >= 2 && sc.text[l.start-2] != '-' && sc.previous.indent == l.indent {
		l, from = sc.previous, sc.previous.start
	}
	if i := strings.Index(strings.ToLower(sc.text[from:min(l.end, n.start, from+reach/2)]), "value"); isField && i >= 0 && from+i+5 <= l.end {
		sc.scanField(n, l, from+i, from+i+len("value"))
	}
	return 0
}

// scanField takes the value of the field whose name is text[start:end], if that is a value field.
func (sc *scanner) scanField(n name, l line, start, end int) (taken int, isValue bool) {
	s := sc.text[:l.end]
	if classOf(s[start:end])&valueWord == 0 && !strings.HasSuffix(s[start:end], "-value") || at(s, start-1) == '/' {
		return 0, false
	}
	i := skip(s[:min(len(s), end+32)], end, "\\\"' \t")
	if at(s, end) == '>' {
		return sc.scanElement(name{n.meaning, n.text, start, end}, l, i+1), true
	}
	if !oneOf(at(s, i), ":=") || strings.EqualFold(s[start:end], "string") {
		return 0, false
	}
	v := sc.read(l, skip(s, i+1, "> \t"))
	if v.quoted || (v.end == l.end || at(s, v.start-1) == '=') && !isExpression(s[v.start:v.end]) {
		return sc.takeChanged(n, l, v), true
	}
	return sc.take(n, v, adjacent), true
}

// A manifest is the state of reading a Kubernetes Secret, in YAML or JSON. Every entry of its data is a secret.
type manifest struct {
	isSecret bool
	data     line // the last line that opened a data block
	hasData  bool
}

func (sc *scanner) scanManifest() {
	m := &sc.manifest
	text := sc.text[sc.line.start:sc.line.end]
	if len(text) > 32 {
		return
	}
	key, rest, _ := strings.Cut(text, ":")
	switch key, rest = strings.Trim(key, `"`), strings.Trim(rest, ` ",{`); {
	case key == "---" || key == "--":
		*m = manifest{}
	case key == "kind" && (!m.isSecret || sc.line.indent <= m.data.indent):
		m.isSecret = rest == "Secret"
		m.hasData = m.hasData && m.isSecret && m.data.indent == sc.line.indent // kubectl sorts data before kind
	case (key == "data" || key == "stringData") && rest == "":
		m.data, m.hasData = sc.line, true
	}
	if !m.isSecret || !m.hasData {
		return
	}
	m.hasData = false
	for next := m.data.next; next < len(sc.text); {
		l := lineAt(sc.text, next)
		if l.indent <= m.data.indent && l.start < l.end || strings.HasPrefix(strings.TrimLeft(sc.text[l.start:l.end], `"`), "data") && l.end-l.start < 10 {
			break
		}
		sc.scanEntry(name{meaning: meaning{kind: "token"}}, l, literal)
		next = l.next
	}
}

// A table is the state of reading rows under a header that names a column of secrets.
type table struct {
	separator byte
	cells     int
	secrets   map[int]name // by column
}

// scanRow reads the current line as a table's header or row, or as a line of .pgpass.
func (sc *scanner) scanRow() {
	s, l, t := sc.text, sc.line, &sc.table
	text := s[l.start:l.end]
	if len(text) > 1024 || sc.inRecord {
		return
	}
	sc.scanPgpass()
	if t.cells > 0 && strings.Trim(text, "-+|=: ") == "" && text != "" {
		return // a rule under the header
	}
	// A number in the first cell may have been taken for a line number.
	if missing := t.cells - 1 - strings.Count(text, string(t.separator)); t.cells > 0 && (missing == 0 || missing == 1 && l.start-l.indent > l.raw) {
		for column, v := range cells(s, l, t.separator) {
			if n, ok := t.secrets[column+missing]; ok {
				sc.take(n, v, adjacent)
			}
		}
		return
	}
	*t = table{}
	first := strings.IndexAny(text, ",|\t;")
	if first < 0 || oneOf(text[len(text)-1], ",;") || !all(text, func(c byte) bool { return isNameByte(c) || oneOf(c, " \"") || c == text[first] }) {
		return
	}
	header := cells(s, l, text[first])
	for column, v := range header {
		if m := meaningOf(s[v.start:v.end]); m.kind != "" && !m.login && v.end-v.start <= 32 {
			m.weak = m.weak && !m.short
			if t.secrets == nil {
				*t = table{text[first], len(header), map[int]name{}}
			}
			t.secrets[column] = name{meaning: m, text: s[v.start:v.end]}
		}
	}
}

// scanNamedRow reads the value at i in a row name | value. Outside psql's records, such a line may be a pipeline or a table's header.
func (sc *scanner) scanNamedRow(n name, i int) int {
	v := value{start: min(i, sc.line.end), end: sc.line.end}
	if sc.inRecord {
		return sc.take(n, v, literal)
	}
	if text := sc.text[v.start:v.end]; text == "" || isIdentifier(text) && !isRandom(text) {
		return 0
	}
	return sc.take(n, v, adjacent)
}

// cells splits a row, and trims each cell.
func cells(s string, l line, separator byte) (row []value) {
	for start := l.start; start <= l.end; {
		end := indexAny(s[:l.end], start, string(separator))
		from := skip(s[:end], start, " \"`")
		row = append(row, value{start: from, end: from + len(strings.TrimRight(s[from:end], " \"`"))})
		start = end + 1
	}
	return row
}

// scanPgpass reads host:port:database:user:password.
func (sc *scanner) scanPgpass() {
	l := sc.line
	start := l.raw + strings.LastIndexAny(sc.text[l.raw:l.end], blanks) + 1
	if start > l.start || strings.Count(sc.text[start:l.end], ":") < 4 {
		return
	}
	fields := strings.Split(sc.text[start:l.end], ":")
	// The port is looked for because grep's prefix may add fields before it.
	for i := min(3, len(fields)-4); i >= 1; i-- {
		host, port, database, user := fields[i-1], fields[i], fields[i+1], fields[i+2]
		isName := func(s string) bool {
			return s == "*" || some(s, isLetter) && all(s, isNameByte) && !all(s, isHex) || s == "db"
		}
		if host != "" && (port == "*" || len(port) >= 4 && len(port) <= 5 && all(port, isDigit)) && isName(database) && isName(user) {
			from := l.end - len(strings.Join(fields[i+3:], ":"))
			sc.take(name{meaning: meaning{kind: "password"}}, value{start: from, end: l.end}, literal)
			return
		}
	}
}

// scanHostLogin reads a line of a host and user:password, as in Postfix's sasl_passwd.
func (sc *scanner) scanHostLogin() {
	l := sc.line
	if at(sc.text, l.start-1) == ':' && isDigit(at(sc.text, l.start)) { // the host of host:port was taken for grep's prefix
		l.start = l.raw
	}
	text := sc.text[l.start:l.end]
	gap := indexAny(text, 0, blanks)
	user, password, _ := strings.Cut(text[skip(text, gap, blanks):], ":")
	if password == "" || strings.ContainsAny(password, blanks) || !all(user, func(c byte) bool { return isNameByte(c) || oneOf(c, "@+") }) {
		return
	}
	host, _, isBracketed := strings.Cut(strings.TrimPrefix(text[:gap], "["), "]")
	algorithm := strings.TrimRight(user, "0123456789") // a file and its digest look the same
	if !isLocation(host) || !strings.Contains(host, ".") || strings.Contains(host, "/") || algorithm == "sha" || algorithm == "md" || password[0] == '[' {
		return
	}
	e := adjacent
	if isBracketed {
		e = literal
	}
	sc.take(name{meaning: meaning{kind: "password"}}, value{start: l.end - len(password), end: l.end}, e)
}
