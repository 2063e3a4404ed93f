package redact

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/catalog"
)

// This file finds the password arguments of programs, in an argv and in text. A shell's parser
// would not do for text, where a command stands inside prose, a Dockerfile or a list in code.

const (
	maxCommand   = 2048 // bytes
	maxArguments = 64
)

// scanCommand reads the command line that follows word, if that is a program that takes a password.
func (sc *scanner) scanCommand(word string, start, end int) {
	word = strings.TrimSuffix(word, ".exe")
	uses := catalog.PasswordUses(word)
	if len(uses) == 0 || !oneOf(at(sc.text, end), " \t\r\n\"')") || start < sc.commandEnd[word] {
		return
	}
	if isQuote(at(sc.text, end)) && at(sc.text, end+1) == ',' {
		end += 2 // a list: ["sshpass", "-p", …]
	}
	args, stop := splitArguments(sc.text[:min(len(sc.text), end+maxCommand)], end)
	if sc.commandEnd == nil {
		sc.commandEnd = map[string]int{}
	}
	sc.commandEnd[word] = stop
	sc.scanArguments(uses, args, start)
}

// splitArguments splits the command at s[i:] into words, up to the end of the line or an operator.
func splitArguments(s string, i int) (args []value, end int) {
	inList := at(s, i-1) == ','
	for len(args) < maxArguments {
		switch i = skip(s, i, blanks); {
		case at(s, i) == '\\' && isSpace(at(s, i+1)) && i+2 < len(s), inList && i < len(s) && oneOf(s[i], ",\r\n"):
			if i = skip(s, i+1, "\r"); at(s, i) == '\n' && i < len(s) {
				i = lineAt(s, i+1).start
			}
			continue
		case oneOf(at(s, i), "\r\n;|&)]`#"):
			return args, i
		}
		v := readValue(s[:indexAny(s, i, "\n")], i)
		if word := joinParts(s[:indexAny(s, i, "\n")], i, v); word.joined {
			v = word
		} else if !v.quoted {
			// A flag may have a quoted value attached: -p'a b'.
			if q := indexAny(s[:min(len(s), v.end+1)], v.start, `"'`); q <= v.end && q < len(s) && q > v.start {
				if attached := readValue(s[:indexAny(s, q, "\n")], q); attached.quoted {
					v.end, v.next = attached.next, attached.next
				}
			}
		}
		args, i = append(args, v), max(v.next, i+1)
	}
	return args, i
}

// scanArguments applies a program's uses to its arguments. The program's name is at start.
func (sc *scanner) scanArguments(uses []catalog.PasswordUse, args []value, start int) {
	for _, use := range uses {
		rest := args
		if use.After == "USER" {
			rest = sc.flagsAfterUser(args)
		} else if use.After != "" {
			i := slices.IndexFunc(args, func(v value) bool { return matchesWord(sc.text[v.start:v.end], use.After) })
			if i < 0 {
				continue
			}
			rest = args[i+1:]
		}
		for _, spec := range use.Arguments {
			separator := ""
			if last := spec[len(spec)-1:]; strings.Contains(":%/,=", last) {
				spec, separator = spec[:len(spec)-1], last
			}
			spec, uncertain := strings.CutSuffix(spec, "?")
			candidates, e := sc.selectArguments(spec, rest, start)
			switch {
			case spec == "-p+" && len(args) > 0:
				sc.promptEnd = args[len(args)-1].end
			case use.After == "USER" && len(args) > 0 && args[0].start < sc.promptEnd:
				e = nearby // in mysql -u root -p shop2, shop2 is the database
			case uncertain:
				e = adjacent
			}
			for _, v := range candidates {
				sc.takeArgument(v, separator, e)
			}
		}
	}
}

// flagsAfterUser returns the flags, with their values, that follow args[0] if that can be a user's name.
func (sc *scanner) flagsAfterUser(args []value) []value {
	if len(args) == 0 {
		return nil
	}
	isFlag := func(i int) bool { return at(sc.text, args[i].start) == '-' }
	if user := sc.text[args[0].start:args[0].end]; isFlag(0) || isLocation(user) && !strings.Contains(user, "@") {
		return nil
	}
	end := 1
	for end < len(args) && (isFlag(end) || isFlag(end-1)) {
		end++
	}
	return args[1:end]
}

// matchesWord reports whether arg is word, or a group of short flags that holds it: -bc holds -b.
func matchesWord(arg, word string) bool {
	isGroup := len(arg) <= 5 && at(arg, 0) == '-' && all(arg[1:], isLetter)
	return arg == word || isGroup && len(word) == 2 && word[0] == '-' && strings.Contains(arg, word[1:])
}

// selectArguments returns the arguments that spec, in the notation of the catalog, stands for.
func (sc *scanner) selectArguments(spec string, args []value, start int) ([]value, evidence) {
	s := sc.text
	switch spec[0] {
	case '<':
		return sc.pipedInput(args, start), literal
	case '@':
		e := literal
		if slices.ContainsFunc(args, func(v value) bool { return listedClass(s[v.start:v.end])&proseWord != 0 }) {
			e = adjacent // a sentence about the program
		}
		operands := slices.DeleteFunc(slices.Clone(args), func(v value) bool { return oneOf(at(s, v.start), "-<>") })
		n, _ := strconv.Atoi(spec[1:])
		switch {
		case spec == "@*":
			return operands, adjacent
		case spec == "@@":
			return slices.DeleteFunc(operands, func(v value) bool { return !strings.Contains(s[v.start:v.end], "@") }), adjacent
		case spec == "@$" && len(operands) > 0:
			return operands[len(operands)-1:], e
		case n > 0 && n <= len(operands):
			return operands[n-1 : n], e
		}
		return nil, adjacent
	}
	flag, attachedOnly := strings.CutSuffix(spec, "+")
	var selected []value
	for i, v := range args {
		if len(selected) > 0 && len(flag) == 2 {
			break // a later one may belong to another program: sshpass -p … ssh -p …
		}
		arg := s[v.start:v.end]
		// The flag may end a group, as in curl -su.
		isFlag := arg == flag || !attachedOnly && matchesWord(arg, flag) && strings.HasSuffix(arg, flag[1:]) && !strings.HasPrefix(arg, flag)
		switch rest, attached := strings.CutPrefix(arg, flag); {
		case isFlag && !attachedOnly && i+1 < len(args) && at(s, args[i+1].start) != '-':
			selected = append(selected, args[i+1])
		case attached && rest != "" && (attachedOnly || isAttachedValue(flag, rest)):
			if v.start += len(flag); oneOf(rest[0], "=:") {
				v.start++
			}
			selected = append(selected, v)
		}
	}
	return selected, literal
}

// pipedInput returns the text that echo or printf pipes into the command at start, or that it gets from <<<.
func (sc *scanner) pipedInput(args []value, start int) []value {
	s := sc.text
	for i, v := range args {
		if s[v.start:v.end] == "<<<" && i+1 < len(args) {
			return args[i+1 : i+2]
		}
	}
	from := max(sc.line.start, start-reach)
	pipe := strings.LastIndex(s[from:max(from, start)], "| ")
	if pipe < 0 {
		pipe = strings.LastIndexByte(s[from:max(from, start)], '|')
	}
	if pipe < 0 {
		return nil
	}
	for _, program := range []string{"echo ", "printf "} {
		if i := strings.LastIndex(s[from:from+pipe], program); i >= 0 {
			if words, _ := splitArguments(s[:from+pipe], from+i+len(program)); len(words) > 0 {
				// The text may hold the password twice, or end in a newline.
				last := words[len(words)-1]
				if n := strings.Index(s[last.start:last.end], `\n`); n > 0 {
					second := value{start: last.start + n + 2, end: last.start + len(strings.TrimSuffix(s[last.start:last.end], `\n`))}
					last.end, second.end = last.start+n, max(second.start, second.end)
					return []value{last, second}
				}
				return []value{last}
			}
		}
	}
	return nil
}

// takeArgument takes v, or the part of it after separator.
func (sc *scanner) takeArgument(v value, separator string, e evidence) {
	unquote := func() {
		if v.end-v.start >= 2 && isQuote(sc.text[v.start]) && sc.text[v.end-1] == sc.text[v.start] {
			v.start, v.end, v.quoted = v.start+1, v.end-1, true
		}
	}
	unquote()
	if separator != "" {
		user, password, ok := strings.Cut(sc.text[v.start:v.end], separator)
		if !ok || user == "env" || user == "file" || separator == "/" && !isIdentifier(user+"x") {
			return
		}
		switch {
		case separator == ":" && password == "" && len(user) >= 16 && isRandom(user): // curl -u KEY:
			v.end--
		case separator == "/" && strings.Contains(password, "@"): // user/password@service
			v.start += len(user) + 1
			v.end, e = v.start+strings.LastIndexByte(password, '@'), literal
		case separator == "/" && (isLocation(password) || path.Ext(password) == ".sql"): // a script's path
			return
		default:
			v.start += len(user) + 1
		}
		if unquote(); separator == ":" {
			e = literal
		}
	}
	text := sc.text[v.start:v.end]
	if len(text) <= 5 && all(text, isDigit) { // a port
		return
	}
	if e == literal && v.quoted && strings.Contains(text, " ") && !strings.ContainsAny(text, "$/<") { // any phrase
		sc.add("password", v.start, v.end)
		return
	}
	v.quoted = true // an argument is not code
	sc.take(name{meaning: meaning{kind: "password"}}, v, e)
}

// findInArgv adds the secrets that only the bounds of the arguments give away. s is argv, joined by spaces.
func findInArgv(s string, argv []string, found []span) []span {
	sc := scanner{text: s, found: found, inArgv: true}
	args := make([]value, len(argv))
	for i, offset := 0, 0; i < len(argv); i++ {
		args[i] = value{start: offset, end: offset + len(argv[i]), quoted: true}
		offset = args[i].end + 1
	}
	hasRunner := false
	for i, arg := range argv {
		if uses := catalog.PasswordUses(path.Base(arg)); uses != nil {
			sc.scanArguments(uses, args[i+1:min(len(args), i+1+maxArguments)], 0)
		}
		// A flag's value, or a variable's, is the whole argument, whatever characters it has.
		key, text, assigns := strings.Cut(arg, "=")
		hasRunner = hasRunner || catalog.TakesScript(path.Base(arg))
		if !all(key, isNameByte) || !strings.HasPrefix(key, "-") && (!assigns || mayBeScript(argv[:i], text, hasRunner)) {
			continue
		}
		switch n := (name{meaning: meaningOf(key), text: key}); {
		case n.kind == "" || n.login:
		case assigns:
			sc.take(n, value{start: args[i].end - len(text), end: args[i].end, quoted: true}, literal)
		case i+1 < len(argv) && !strings.HasPrefix(argv[i+1], "-"):
			sc.take(n, args[i+1], literal)
		}
	}
	return sc.found
}

// isAttachedValue reports whether rest, which follows flag in one argument, is its value and not the rest of a longer flag.
func isAttachedValue(flag, rest string) bool {
	return !isLetter(flag[0]) && oneOf(rest[0], "=:") || flag[0] == '-' && len(flag) == 2 && (len(rest) > 7 || !all(rest, isLower))
}

// mayBeScript reports whether the argument NAME=text may be a shell's script. before holds the
// earlier arguments, and hasRunner says that one of them is a program such as ssh.
func mayBeScript(before []string, text string, hasRunner bool) bool {
	if !strings.ContainsAny(text, whitespace+";&|") {
		return false
	}
	if len(before) == 0 {
		return true
	}
	previous := path.Base(before[len(before)-1])
	if slices.Contains([]string{"env", "-e", "--env"}, previous) {
		return false
	}
	hasSyntax := slices.ContainsFunc([]string{" -", " /", " ./", " && ", " | ", "\n"}, func(mark string) bool { return strings.Contains(text, mark) })
	return matchesWord(previous, "-c") || previous == "--command" || (hasRunner || hasSyntax) && !isOneValue(text, false)
}
