package redact

import (
	"slices"
	"strings"
)

// This file judges whether a value could be a secret.

const (
	minSecret = 4
	maxJudged = 128 // a value is judged by this much of its start, so that time stays linear
)

// evidence says how sure the syntax is that a value is a literal that belongs to the name.
type evidence int

const (
	unnamed  evidence = iota // nothing speaks of a password
	distant                  // a password is spoken of in the lines above it
	nearby                   // it only stands near the name
	adjacent                 // it follows the name, but may be code or prose: token = other
	literal                  // it is assigned to the name as a literal: TOKEN=x, "token": "x"
)

// accepts reports whether value is a secret, given that name has the meaning m.
func (m meaning) accepts(name, value string, e evidence) bool {
	value = value[:min(len(value), maxJudged)]
	if e == literal && len(value) >= 24 && oddness(value) >= 45 && some(value, isSymbol) && !strings.HasPrefix(value, "${") && !strings.Contains(value, "a-z") && !strings.Contains(value, "0-9") && !isToken(value) && !strings.Contains(value, "://") && !strings.Contains(value, placeholderStart) {
		return true // a generated key may hold any punctuation
	}
	if len(value) < minSecret || isReference(value) || isLocation(value) || isPlaceholder(value) {
		return false
	}
	password := m.kind == "password"
	if strings.ContainsAny(value, blanks) {
		return e == literal && !m.weak && !repeatsName(name, value) && isPassphrase(value, password || !strings.EqualFold(lastWord(name), "token"))
	}
	switch {
	case e != literal && len(value) > 16 && all(value, isNameByte) && oddness(value) < 25 && len(splitWords(value, nil)) > 4:
		return false // a long name
	case len(value) < 16 && strings.Count(value, ".") == 2 && strings.Trim(value, "^~<>=v.0123456789") == "":
		return false // a version
	case e <= distant:
		return isTypicalPassword(value, e == distant)
	case e == nearby:
		return isStrongPassword(value) && (password || !m.weak || some(value, isSymbol)) ||
			len(value) >= 16 && isRandom(value) && isToken(value) && (!m.weak || some(value, isUpper) && some(value, isLower))
	case m.weak && !password:
		if user, rest, ok := strings.Cut(value, ":"); ok && listedClass(lastWord(name))&(loginWord|pluralWord) != 0 && all(user, isNameByte) {
			return len(rest) >= 6 && isDecorated(rest) && !isReference(rest)
		}
		return len(value) >= 16 && isRandom(value) && isToken(value) && !strings.HasPrefix(value, "0x") ||
			isStrongPassword(value) && !isIdentifier(value) && (e == literal || m.plural)
	case len(value) >= 8 && isRandom(value):
		return true
	case isDecorated(value) && len(value) >= 6:
		return e == literal && (password || len(value) >= 8) || !isIdentifier(value) || hasOwnNumber(value) || isStrongPassword(value)
	case password && !m.weak && len(value) >= 6 && all(value, isDigit):
		return true
	case e != literal || m.weak || classOf(value)&keyword != 0 || repeatsName(name, value):
		return false
	case password:
		return some(value, isAlnum)
	}
	// A token is also a lexer's word, so a plain word counts only after a name that says more.
	return len(value) >= 6 && some(value, isLetter) && !isDotted(value) && !strings.EqualFold(name, "token")
}

// commonPairs lists, for each letter from a to z, those that often follow it in English and in identifiers.
var commonPairs = [26]string{
	"bcdfgiklmnprstuvwxy", "aceijloprsuy", "acehiklmorstu", "acdefilnorstu", "abcdefgiklmnopqrstuvwxy", "adefilorstu",
	"aeghilnorsu", "aeiortu", "abcdefglmnoprstvxz", "aeosu", "aeils", "acdefilnopstuy", "abdeilmopstuy", "acdefgiklnopstuv",
	"abcdfgiklmnoprstuvw", "adehiloprstuy", "lu", "acdefgiklmnoprstuvy", "acdefghiklmoprstuwy", "acdefhilmnoprstuwy",
	"abcdefgilmnoprst", "aeio", "aehinors", "ceipt", "enpst", "aeio",
}

// oddness returns the percentage of the pairs of neighbouring letters and digits in s that words
// and identifiers seldom have. It is about 10 for identifiers, and 50 to 70 for random tokens.
func oddness(s string) int {
	var odd, pairs int
	for i := 1; i < min(len(s), maxJudged); i++ {
		a, b := s[i-1], s[i]
		if !isAlnum(a) || !isAlnum(b) {
			continue
		}
		pairs += 2
		switch {
		case isDigit(a) && isDigit(b):
			pairs-- // numbers say little either way
		case isDigit(a) != isDigit(b):
			odd += 2
		case isLower(a) && isUpper(b):
			odd++
		case !oneOf(b|0x20, commonPairs[a|0x20-'a']):
			odd += 2
		}
	}
	return 100 * odd / max(pairs, 1)
}

// isRandom reports whether s looks generated, as opposed to made of words or a number.
func isRandom(s string) bool { return oddness(s) >= 33 }

// isWords reports whether s is several words, such as the rest of sk-learn-compatible-estimator.
func isWords(s string) bool {
	var buf [16]string
	words := 0
	for _, word := range splitWords(s, buf[:0]) {
		if len(word) >= 2 && len(word) <= 16 && isLetter(word[0]) && oddness(word) <= 25 {
			words += len(word) + 1
		}
	}
	return words >= len(s)*2/3 && oddness(s) < 25
}

// looksRandom reports whether value has the letters and digits that make it unlikely in ordinary text.
func looksRandom(value string) bool {
	return len(value) >= 8 && some(value, isDigit) && some(value, isLetter) && !strings.ContainsAny(value, " [{")
}

// isToken reports whether s has only the bytes of hex, base64 and the like.
func isToken(s string) bool {
	return all(s, func(c byte) bool { return isAlnum(c) || oneOf(c, "-_.+/=~:%|") })
}

func isIdentifier(s string) bool {
	return !isDigit(s[0]) && all(s, func(c byte) bool { return isAlnum(c) || c == '_' || c == '.' })
}

func isSymbol(c byte) bool { return oneOf(c, "!@#$%^&*+?~") }

// isDecorated reports whether s has letters, and digits or symbols, as people's passwords do.
func isDecorated(s string) bool {
	return some(s, isLetter) && (some(s, isDigit) || some(s, isSymbol))
}

// hasOwnNumber reports whether the digits in s are like those of hunter22 and s3cr3t, and not
// like those of the names key2, uint64 and sha256sum.
func hasOwnNumber(s string) bool {
	if strings.Contains(s, ".") {
		return false
	}
	words := splitWords(s, nil)
	for i, word := range words {
		if !isDigit(word[0]) || slices.Contains([]string{"8", "16", "32", "64", "128", "256", "384", "509", "512"}, word) {
			continue
		}
		if len(word) > 1 || !strings.Contains(s, "_") && i > 0 && (len(words[i-1]) != 1 || i+1 < len(words) && len(words[i+1]) > 3) && classOf(words[i-1]) == 0 {
			return true
		}
	}
	return false
}

// isStrongPassword reports whether s mixes classes of character as neither prose nor code does.
func isStrongPassword(s string) bool {
	if len(s) < 8 || len(s) > 64 || strings.ContainsAny(s, "()[]{}<>\\/\"'`,;=:|") || isFormat(s) {
		return false
	}
	mixedCase, symbol := some(s, isUpper) && some(s, isLower), some(s[1:], isSymbol)
	switch {
	case !some(s, isDigit):
		return mixedCase && symbol && (isRandom(s) || some(s[1:len(s)-1], isSymbol)) && !strings.Contains(s, ".")
	case symbol:
		return mixedCase || some(s, isLetter) && strings.ContainsAny(s, "!#@$&") && !strings.Contains(s, ".")
	}
	digitRuns := 0
	for i := range len(s) {
		if isDigit(s[i]) && !isDigit(at(s, i-1)) {
			digitRuns++
		}
	}
	return mixedCase && !strings.Contains(s, ".") && (digitRuns > 1 && oddness(s) >= 30 || oddness(s) >= 50 && all(s, isAlnum) || isUpper(s[0]) && hasYear(s))
}

// isTypicalPassword reports whether s is what password rules make people write: both cases, a digit
// and a symbol. Unless one is expected, forms that code has too are left out, such as Outer$1 and Array#map2.
func isTypicalPassword(s string, expected bool) bool {
	if !isStrongPassword(s) || !some(s, isDigit) || !some(s, isLower) || !some(s, isUpper) || !isLetter(s[0]) || strings.Contains(s, "@v") {
		return false
	}
	if expected {
		return strings.ContainsAny(s, "!#@$") || hasYear(s)
	}
	if len(s) > 32 || strings.ContainsAny(s, ".%") {
		return false
	}
	head, tail, hash := strings.Cut(s, "#")
	return strings.Contains(s, "!") || strings.Contains(s, "@") && (isUpper(s[0]) || isRandom(s) && !all(s[:strings.IndexByte(s, '@')], isLower)) ||
		hash && isUpper(s[0]) && (some(head, isDigit) || some(tail, isUpper) || isYear(tail))
}

// hasYear reports whether s is a word and a year, as in Summer2024.
func hasYear(s string) bool {
	return isYear(s[skipWhile(s, 0, func(c byte) bool { return !isDigit(c) }):])
}

func isYear(n string) bool {
	return len(n) == 4 && all(n, isDigit) && (strings.HasPrefix(n, "19") || strings.HasPrefix(n, "202") || strings.HasPrefix(n, "201"))
}

// isPassphrase reports whether a value with spaces is a secret, and not a message or a label.
func isPassphrase(s string, plainWords bool) bool {
	if strings.ContainsAny(s, "(){}<>[]=:,%\"`\\") || isSpace(s[0]) || oneOf(s[len(s)-1], ". ?") || some(s, func(c byte) bool { return c >= 0x80 }) {
		return false
	}
	words := strings.Fields(s)
	if some(s, isDigit) && some(s, isUpper) && some(s, isSymbol) {
		return true
	}
	ordinary := proseWord | passwordWord | tokenWord | pluralWord | keyword
	if words[0] == "my" || len(words) > 1 && all(words[len(words)-1], isDigit) && !isUpper(s[0]) {
		ordinary = keyword // no message starts or ends like that
	}
	if slices.ContainsFunc(words, func(word string) bool { return listedClass(word)&ordinary != 0 }) {
		return false
	}
	return plainWords && (!isUpper(s[0]) || some(s, isDigit) || some(s, isSymbol) || len(words) > 3) || len(words) > 2 && isRandom(s)
}

// repeatsName reports whether value is itself a name for a secret, as in PasswordField = "password".
func repeatsName(name, value string) bool {
	if value == strings.ToUpper(value) && strings.Contains(value, "_") {
		return true // an environment variable
	}
	own := splitWords(strings.ToLower(strings.Join(splitWords(name, nil), " ")), nil)
	shared := false
	for _, word := range splitWords(value, nil) {
		if slices.Contains(own, strings.ToLower(word)) {
			shared = true
		} else if listedClass(word)&(tellingWords|aboutWord|neutralWord|secretKeyWord) == 0 {
			return false
		}
	}
	return shared
}

// isDotted reports whether s is a path through objects or settings, such as core.hooksPath.
func isDotted(s string) bool { return strings.Contains(s, ".") && isIdentifier(s) && !isRandom(s) }

// isFormat reports whether s has a verb of printf.
func isFormat(s string) bool {
	for i := strings.IndexByte(s, '%'); i >= 0 && i < len(s); i = indexAny(s, i+1, "%") {
		if verb := skip(s, i+1, "0123456789.#+-"); oneOf(at(s, verb), "sdvqxw(") && !isAlnum(at(s, verb+1)) || at(s, i+1) == '(' && strings.Contains(s[i:], ")s") {
			return true
		}
	}
	return false
}

// isReference reports whether value says where a secret is, rather than being one.
func isReference(value string) bool {
	if value == "" || isSetting(value) || isFormat(value) && !isStrongPassword(strings.ReplaceAll(value, "%", "!")) {
		return true
	}
	for _, opening := range []string{placeholderStart, "${", "$(", "{{", "#{", "<%", "{%", `\u003c`} {
		if strings.Contains(value, opening) && (strings.HasPrefix(value, opening) || strings.ContainsAny(value, "})]")) {
			return true
		}
	}
	rest, last := value[1:], value[len(value)-1]
	isName := func(s string) bool {
		return all(s, func(c byte) bool { return isNameByte(c) || oneOf(c, ":/") }) && (!some(s, isDigit) || s == strings.ToUpper(s) || strings.Contains(s, "_"))
	}
	switch value[0] {
	case '<':
		return last == '>' || isName(rest)
	case '{', '[':
		return last == value[0]+2 && !isRandom(value) || isName(rest)
	case '%':
		return last == '%' || isName(rest)
	case '.':
		return at(rest, 0) == '*' || at(rest, 0) == '+' // a regular expression
	case '$', '@', '*', '&', '!', ':':
		return isName(strings.TrimRight(rest, "@"))
	}
	return strings.HasPrefix(value, "ENC[") || strings.HasPrefix(value, "arn:")
}

// isSetting reports whether value is an absolute or explicit path, or a switch.
func isSetting(value string) bool {
	path := strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") ||
		strings.HasPrefix(value, "/") && (strings.Contains(value, ".") || value == strings.ToLower(value) || !isRandom(value) || at(value, skipWhile(value, 1, isLower)) == '/' && isLower(at(value, 3)))
	return path || len(value) < 10 && slices.Contains([]string{"true", "false", "null", "none", "undefined"}, strings.ToLower(value))
}

// isLocation reports whether value is a path, a URL, a host or an e-mail address. An agent
// must not be able to hide one by calling it a password.
func isLocation(value string) bool {
	if isSetting(value) || strings.Contains(value, "://") || strings.HasPrefix(value[min(1, len(value)):], `:\`) {
		return true
	}
	if !all(value, func(c byte) bool { return isNameByte(c) || oneOf(c, "/:@") }) {
		return false
	}
	if strings.Contains(strings.TrimSuffix(value, "/"), "/") && (!isRandom(value) && (!some(value, isUpper) || !some(value, isDigit) || strings.Count(value, "/") > 1) || strings.Contains(value, ".") && oddness(value) < 50) {
		return true
	}
	host, _, _ := strings.Cut(value[strings.LastIndexByte(value, '@')+1:], ":")
	dot := strings.LastIndexByte(host, '.')
	return host == "localhost" || dot >= 0 && classOf(host[dot+1:])&suffixWord != 0 || strings.Count(host, ".") == 3 && strings.Trim(host, "0123456789.") == ""
}

// isPlaceholder reports whether value stands in for a secret, as **** and your-key-here do.
func isPlaceholder(value string) bool {
	if strings.Trim(value, "*xX.-_#•…") == "" || strings.HasSuffix(value, "...") || strings.Contains(value, "****") {
		return true
	}
	return !some(value, isDigit) && !isRandom(value) && hasWord(value, placeholderWord)
}

// isExpression reports whether an unquoted value is code, such as getpass() or args[1].
func isExpression(value string) bool {
	if size := skipWhile(value, 1, isDigit); at(value, 0) == '[' && at(value, size) == ']' || strings.HasPrefix(value, "(*") {
		return true // a type of Go
	}
	value = strings.TrimLeft(strings.TrimSuffix(value[:min(len(value), maxJudged)], ":"), "&*!$@([]{<-+")
	end := skipWhile(value, 0, func(c byte) bool { return isAlnum(c) || c == '_' || c == '.' })
	head, rest := value[:end], value[end:]
	if head == "" || isDigit(head[0]) {
		return head == "" && (rest == "" || isQuote(rest[0])) || strings.HasPrefix(head, "0x") && len(head) < 20 || len(head) == 1 && at(rest, 0) == '*'
	}
	if len(head) >= 8 && oddness(head) >= 45 {
		return false
	}
	for _, operator := range []string{"::", "->", "?.", "!(", "!."} {
		if strings.HasPrefix(rest, operator) {
			return true
		}
	}
	if rest == "" {
		return strings.Contains(head, ".") && !some(head[len(head)-1:], isDigit) || isDotted(head) && !isUpper(head[0])
	}
	if oneOf(rest[0], "+*") && isLower(head[0]) && some(head, isUpper) && !some(head, isDigit) {
		return true // maxTokens+1
	}
	// A password may have a bracket too, but then it goes on after the closing one.
	closing := strings.LastIndexAny(rest, ")]}>")
	return oneOf(rest[0], "([{<") && (closing < 0 && !isStrongPassword(head+rest[1:]) || closing >= 0 && !isAlnum(at(rest, closing+1))) ||
		rest[0] == '.' || strings.Trim(rest, ")]}>,;!?:") == "" && closing >= 0
}
