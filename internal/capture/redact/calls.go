package redact

import "strings"

// This file reads secrets among the arguments of functions.

// scanArgument reads the string in setPassword("…") or in define('DB_PASSWORD', '…').
func (sc *scanner) scanArgument(n name, op string, i int) int {
	isFirst := strings.HasSuffix(strings.TrimRight(sc.text[max(0, n.start-4):n.start], " \\"+quotes), "(")
	if i >= sc.line.end && (op == "(" || isFirst) {
		return sc.scanBlock(n, "(")
	}
	v := sc.read(sc.line, i)
	if !v.quoted || oneOf(at(sc.text, v.next), ":=") {
		return 0
	}
	// In a list of names, or as the first of several arguments, a plain word is no secret.
	last := at(sc.text, skip(sc.text, v.next, " ")) == ')'
	method := n.text[strings.LastIndexByte(n.text, '.')+1:]
	isSetter := op == "(" && (hasPrefixFold(method, "set") || hasPrefixFold(method, "with") || classOf(method)&passwordWord != 0)
	isDefinition := op == "," && isFirst && (last || n.text == strings.ToUpper(n.text) && !isQuote(at(sc.text, v.next+2)))
	if last && isSetter || isDefinition || op == "," && strings.HasPrefix(n.text, "--") {
		return sc.take(n, v, literal)
	}
	if op == "(" && !last {
		return 0
	}
	return sc.take(n, v, adjacent)
}

// scanPositional reads the password that follows the user in a call whose arguments start at
// i: login("me", "…") or connect(address, "me", "…").
func (sc *scanner) scanPositional(n name, i int) {
	s := sc.text[:min(sc.line.end, i+reach)]
	var args []value
	for len(args) < 4 && i < len(s) {
		v := readValue(s, skip(s, i, " "))
		if !v.quoted {
			v.next = indexAny(s, v.start, ",()")
		}
		if args, i = append(args, v), v.next+1; at(s, v.next) != ',' {
			break
		}
	}
	position := 1
	if classOf(lastWord(n.text))&connectWord != 0 || len(args) > 2 && args[0].start == args[0].end {
		position = 2
	}
	// With more arguments than expected, or with one, the last may be the password.
	last := len(args) - 1
	isOtherForm := last > position && (position == 1 || !args[position-1].quoted) || last == 0 && !n.login
	if isOtherForm && args[last].quoted {
		sc.take(name{meaning: meaning{kind: "password"}}, args[last], adjacent)
	} else if len(args) > position && args[position].quoted && args[position-1].quoted {
		sc.take(name{meaning: meaning{kind: "password"}}, args[position], literal)
	}
}

// scanLogin reads the arguments of a call such as login("me", "…"), and SQL's IDENTIFIED BY '…'.
func (sc *scanner) scanLogin(n name) {
	s := sc.text[:min(sc.line.end, n.end+reach)]
	if at(s, n.end) == '(' {
		if n.end+1 == sc.line.end {
			sc.scanBlock(n, "(")
		}
		sc.scanNearby(n, n.end)
		return
	}
	by := strings.Index(strings.ToUpper(s[n.end:min(len(s), n.end+48)]), " BY ")
	if by < 0 || n.end+by+4 > len(s) {
		return
	}
	n.weak = false
	if v := sc.read(sc.line, n.end+by+4); v.quoted && at(s, v.start-1) == '\'' || n.text == "IDENTIFIED" {
		sc.take(n, v, literal)
	} else {
		sc.take(n, v, nearby)
	}
}

// scanNextArgument reads the value of a flag in a list that has one argument in each line.
func (sc *scanner) scanNextArgument(n name) {
	l := lineAt(sc.text, sc.line.next)
	isItem := n.start <= sc.line.start+1 && (n.start > sc.line.start || at(sc.text, n.start-2) == '-')
	if v := sc.read(l, l.start); isItem && l.indent == sc.line.indent && at(sc.text, v.start) != '-' {
		sc.take(n, v, literal)
	}
}
