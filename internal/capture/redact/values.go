package redact

import (
	"slices"
	"strings"

	"tattle/internal/event"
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

// accepts reports whether value is a secret, given that name has the meaning m. The surer the
// name and the syntax are, the less is asked of the value.
func (m meaning) accepts(name, value string, e evidence) bool {
	value = value[:min(len(value), maxJudged)]
	password := m.kind == "password"
	switch {
	case len(value) < minSecret, m.weak && strings.Contains(value, "abcdefghijklm"): // an alphabet
		return false
	case e == literal && isGeneratedWithSymbols(value):
		return true
	case isReference(value), isLocation(value), isPlaceholder(value), isSettingsValue(name, value), e != literal && isLongName(value):
		return false
	case strings.ContainsAny(value, blanks):
		plainWords := password || !strings.EqualFold(lastWord(name), "token")
		return e == literal && !m.weak && !repeatsName(name, value) && isPassphrase(value, plainWords) ||
			e == literal && (!m.weak || password) && isTypedPhrase(value)
	case e <= distant:
		return isTypicalPassword(value, e == distant)
	case e == nearby:
		return isStrongPassword(value) && (password || !m.weak || some(value, isSymbol)) || isRandomToken(value) && (!m.weak || isMixedCase(value))
	case m.weak && !password:
		if user, rest, ok := strings.Cut(value, ":"); ok && listedClass(lastWord(name))&(loginWord|pluralWord) != 0 && all(user, isNameByte) {
			return len(rest) >= 6 && isDecorated(rest) && !isReference(rest)
		}
		if user, rest, ok := strings.Cut(value, "/"); ok && e == literal && all(user, isNameByte) && isStrongPassword(rest) && some(rest, isSymbol) {
			return true // user/password
		}
		return isRandomToken(value) && !strings.HasPrefix(value, "0x") || isStrongPassword(value) && !isIdentifier(value) && (e == literal || m.plural)
	case len(value) >= 8 && isRandom(value):
		return true
	case len(value) >= 6 && isDecorated(value):
		return e == literal && (password || len(value) >= 8) || !isIdentifier(value) || hasOwnNumber(value) || isStrongPassword(value)
	case len(value) >= 6 && all(value, isDigit):
		return password && !m.weak
	case e != literal, m.weak, classOf(value)&keyword != 0, repeatsName(name, value):
		return false
	case password:
		return some(value, isAlnum)
	}
	// A token is also a lexer's word, so a short word counts only after a name that says more.
	return len(value) >= 6 && some(value, isLetter) && !isDotted(value) && (!strings.EqualFold(name, "token") || len(value) >= 10 && some(value, isLower))
}

// isGeneratedWithSymbols reports whether s is a key such as Django and WordPress generate, which may hold any punctuation.
func isGeneratedWithSymbols(s string) bool {
	return len(s) >= 24 && oddness(s) >= 45 && some(s, isSymbol) && !isToken(s) && !strings.HasPrefix(s, "${") &&
		!slices.ContainsFunc([]string{"://", "a-z", "0-9", event.PlaceholderStart}, func(part string) bool { return strings.Contains(s, part) })
}

// isSettingsValue reports whether value is a version, a validation rule such as required|min:8, or a cache's key.
func isSettingsValue(name, value string) bool {
	first, _, isRule := strings.Cut(value, "|")
	return len(value) < 16 && strings.Count(value, ".") == 2 && strings.Trim(value, "^~<>=v.0123456789") == "" ||
		isRule && listedClass(first)&keyword != 0 ||
		strings.EqualFold(name, "key") && strings.Count(value, "-") > 1 && isWords(value[:strings.LastIndexByte(value, '-')])
}

func isLongName(s string) bool {
	return len(s) > 16 && all(s, isNameByte) && oddness(s) < 25 && len(splitWords(s, nil)) > 4
}

func isRandomToken(s string) bool { return len(s) >= 16 && isRandom(s) && isToken(s) }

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
		case isDigit(a) && isDigit(b), a == b:
			pairs-- // numbers and repeats say little either way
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
		if len(word) > 1 {
			return true
		}
		if i == 0 || strings.Contains(s, "_") {
			continue
		}
		// A single digit may be a version, as in v2, or may number a name, as in token2.
		isVersion := len(words[i-1]) == 1 && (i+1 == len(words) || len(words[i+1]) <= 3)
		if !isVersion && (len(s) >= 10 || classOf(words[i-1])&(tellingWords|aboutWord) == 0) {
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
	mixedCase, symbol := isMixedCase(s), some(s[1:], isSymbol)
	switch {
	case !some(s, isDigit):
		return mixedCase && symbol && (isRandom(s) || some(s[1:len(s)-1], isSymbol)) && !strings.Contains(s, ".")
	case symbol:
		return mixedCase || some(s, isLetter) && strings.ContainsAny(s, "!#@$&") && !strings.Contains(s, ".")
	}
	if mixedCase && isNumberedPhrase(s) {
		return true
	}
	digitRuns := 0
	for i := range len(s) {
		if isDigit(s[i]) && !isDigit(at(s, i-1)) {
			digitRuns++
		}
	}
	isGenerated := digitRuns > 1 && oddness(s) >= 30 || oddness(s) >= 50 && all(s, isAlnum)
	return mixedCase && !strings.Contains(s, ".") && (isGenerated || isUpper(s[0]) && hasYear(s))
}

// isNumberedPhrase reports whether s is like Walnut_violin57: capitalised, joined words and then a number.
func isNumberedPhrase(s string) bool {
	words := splitWords(s, nil)
	return len(words) >= 3 && len(words) <= 5 && isUpper(s[0]) && isLower(s[1]) && isDigit(s[len(s)-1]) && strings.ContainsAny(s, "_-") &&
		hasOwnNumber(s) && !hasPrefixFold(s, "test") && !strings.Contains(s, ".")
}

// isTypicalPassword reports whether s is what password rules make people write: both cases, a digit
// and a symbol. Unless one is expected, forms that code has too are left out, such as Outer$1 and Array#map2.
func isTypicalPassword(s string, expected bool) bool {
	if !isStrongPassword(s) || !some(s, isDigit) || !isMixedCase(s) || !isAlnum(s[0]) || strings.Contains(s, "@v") {
		return false
	}
	if _, hash, _ := strings.Cut(s, "@"); len(hash) >= 7 && len(hash) <= 8 && all(hash, isHex) && some(hash, isLower) && !some(hash, isUpper) {
		return false // Java prints an object as User@7a81197d
	}
	if expected {
		return strings.ContainsAny(s, "!#@$") || hasYear(s) || isNumberedPhrase(s) || len(s) >= 12 && len(s) <= 48 && all(s, isAlnum) && oddness(s) >= 55
	}
	if len(s) > 32 || !isLetter(s[0]) || strings.ContainsAny(s, ".%") || isUserAtHost(s) {
		return false
	}
	head, tail, hash := strings.Cut(s, "#")
	return strings.Contains(s, "!") || strings.Contains(s, "@") && (isUpper(s[0]) || isRandom(s) && !all(s[:strings.IndexByte(s, '@')], isLower)) ||
		hash && isUpper(s[0]) && (some(head, isDigit) || some(tail, isUpper) || isYear(tail))
}

// isUserAtHost reports whether s is like Deploy@web01, as opposed to Admin@123, P@ssw0rd or Pass@word1.
func isUserAtHost(s string) bool {
	user, host, _ := strings.Cut(s, "@")
	name := strings.TrimRight(host, "0123456789")
	return len(user) >= 3 && all(user, isLetter) && classOf(user)&tellingWords == 0 &&
		name != "" && all(name, func(c byte) bool { return isLower(c) || c == '-' })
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
	s = strings.ReplaceAll(s, `\'`, "'")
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

// isTypedPhrase reports whether a value with spaces has a word that only a password would have, so
// that its punctuation does not make it a message or code.
func isTypedPhrase(s string) bool {
	words := strings.Fields(s)
	if len(words) < 2 || len(words) > 8 || isSpace(s[0]) || strings.Contains(s, " -") && !strings.Contains(s, " - ") || strings.Contains(s, `\n`) {
		return false
	}
	typed, ordinary := 0, 0
	for _, word := range words {
		switch word = withoutQuoting(word); {
		case isLeet(word), isStrongPassword(word) && some(word, isSymbol):
			typed++
		case listedClass(strings.Trim(word, ".,:"))&^keyword != 0, isLocation(word), oneOf(at(word, 0), "=+|?") && len(word) <= 2:
			ordinary++
		}
	}
	hasEveryClass := some(s, isDigit) && isMixedCase(s) && strings.ContainsAny(s, "!@#&") && !strings.ContainsAny(s, "=<{")
	return typed > ordinary || ordinary == 0 && hasEveryClass
}

// isLeet reports whether word has digits in place of letters, as s3cret has. Those of sha256sum and utf8mb4 are not.
func isLeet(word string) bool {
	if len(word) > 24 || len(word) < 4 || all(word, isHex) {
		return false
	}
	for i := 1; i < len(word); i++ {
		if oneOf(word[i], "013457") && isLetter(word[i-1]) && (isLower(at(word, i+1)) || at(word, i+1) == word[i] && isLower(at(word, i+2))) {
			return true
		}
	}
	return false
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
	for _, opening := range []string{event.PlaceholderStart, "${", "$(", "{{", "#{", "<%", "{%", `\u003c`, `\u003e`} {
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
		return last == '%' || isName(rest) || strings.Contains(rest, "%/")
	case '.':
		return at(rest, 0) == '*' || at(rest, 0) == '+' // a regular expression
	case '$', '@', '*', '&', '!', ':':
		return isName(strings.TrimRight(rest, "@"))
	}
	return strings.HasPrefix(value, "ENC[") || strings.HasPrefix(value, "arn:") || strings.Contains(value, " AAAA") // a public SSH key
}

// isSetting reports whether value is an absolute or explicit path, or a switch.
func isSetting(value string) bool {
	path := strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") ||
		strings.HasPrefix(value, "/") && !mayBeBase64(value)
	return path || len(value) < 10 && slices.Contains([]string{"true", "false", "null", "none", "undefined"}, strings.ToLower(value))
}

// mayBeBase64 reports whether s, which starts with a slash, is random and is not under a directory such as /tmp.
func mayBeBase64(s string) bool {
	top := skipWhile(s, 1, isLower)
	return isRandom(s) && some(s, isUpper) && !strings.Contains(s, ".") && (top < 4 || at(s, top) != '/')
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
	slashes := strings.Count(strings.TrimSuffix(value, "/"), "/")
	isPassword := slashes == 1 && some(value, isUpper) && some(value, isDigit) // Blue/Sky42
	if slashes > 0 && (!isRandom(value) && !isPassword || strings.Contains(value, ".") && oddness(value) < 50) {
		return true
	}
	host, _, _ := strings.Cut(value[strings.LastIndexByte(value, '@')+1:], ":")
	dot := strings.LastIndexByte(host, '.')
	isAddress := strings.Count(host, ".") == 3 && strings.Trim(host, "0123456789.") == ""
	return host == "localhost" || isAddress || dot >= 0 && classOf(host[dot+1:])&suffixWord != 0
}

// isPlaceholder reports whether value stands in for a secret, as **** and your-key-here do.
func isPlaceholder(value string) bool {
	if strings.Trim(value, "*xX.-_#•…") == "" || strings.HasSuffix(value, "...") || strings.Contains(value, "****") {
		return true
	}
	isAboutSecret := listedClass(strings.Trim(value, "[]<>_")) != 0 || hasWord(value, tellingWords|valueWord)
	return isAboutSecret && !some(value, isDigit) && !isRandom(value) && hasWord(value, placeholderWord)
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
		return head == "" && (rest == "" || isQuote(rest[0])) || strings.HasPrefix(head, "0x") && len(head) < 20 || len(head) == 1 && at(rest, 0) == '*' ||
			at(head, skipWhile(head, 0, isDigit)) == '.' && isLower(at(head, len(head)-1)) && !isRandom(head[skipWhile(head, 0, isDigit):])
	}
	headIsRandom := oddness(head) >= 45 && (len(head) >= 8 || some(head, isDigit) && isMixedCase(head) && all(head, isAlnum))
	if headIsRandom || len(value) >= 12 && oddness(value) >= 45 && !strings.ContainsAny(value, "([.:") {
		return false
	}
	for _, operator := range []string{"::", "->", "?.", "!(", "!.", "?(", "!0;", "!1;"} {
		if strings.HasPrefix(rest, operator) {
			return true
		}
	}
	if strings.HasPrefix(rest, "$") && (head[0] == '_' || isBundlersName(rest)) {
		return true
	}
	if rest == "" && isLower(head[0]) && len(splitWords(head, nil)) > 3 && !isDigit(at(head, len(head)-2)) && oddness(head) < 25 {
		return true // defaultToConfig2
	}
	if rest == "!" && isDotted(head) {
		return true
	}
	if rest == "" {
		dot := strings.LastIndexByte(head, '.')
		return dot >= 0 && !isDigit(at(head, dot+1)) && (!isDigit(head[len(head)-1]) || isDotted(head) && !isUpper(head[0]))
	}
	if oneOf(rest[0], "+*") && isLower(head[0]) && some(head, isUpper) && !some(head, isDigit) && (rest == "++" || all(rest[1:], isNameByte)) {
		return true // maxTokens+1
	}
	// A password may have a bracket too, but then it goes on after the closing one.
	closing := strings.LastIndexAny(rest, ")]}>")
	return oneOf(rest[0], "([{<") && (closing < 0 && !isStrongPassword(head+rest[1:]) || closing >= 0 && !isAlnum(at(rest, closing+1))) ||
		rest[0] == '.' || strings.Trim(rest, ")]}>,;!?:") == "" && closing >= 0
}

// isBundlersName reports whether s is the end of a name that a JavaScript bundler made unique: utils$1.
func isBundlersName(s string) bool { return isDigit(at(s, 1)) && !isAlnum(at(s, 2)) }
