package redact

import (
	"slices"
	"strings"
)

// This file finds secrets by what they are called: password=…, --token …,
// "api_key": "…".

var (
	passwordNames = []string{"password", "passwd", "passphrase"}
	secretNames   = []string{"secret", "token", "apikey", "credential", "credentials", "authorization", "cookie"}
	// These are also the ends of ordinary words, or ordinary names in code, so they
	// count only as a whole word of a variable, a flag or a URL's parameter.
	weakNames     = []string{"key", "pass", "pwd", "auth", "pat", "sig", "signature"}
	keyQualifiers = []string{"api", "access", "secret", "private", "auth", "license", "encryption", "signing", "master", "account"}
)

// secretKind returns the type of secret that goes by this name, or "".
func secretKind(name string, weak bool) string {
	words := splitWords(name)
	if len(words) == 0 || name == "PWD" {
		return ""
	}
	// SECRET_KEY_BASE and API_KEY_2 are keys; TOKEN_FILE is not.
	for len(words) > 1 && (isDigit(words[len(words)-1][0]) || slices.Contains([]string{"base", "value", "prod", "dev", "test"}, words[len(words)-1])) {
		words = words[:len(words)-1]
	}
	last := words[len(words)-1]
	endsIn := func(suffix string) bool { return strings.HasSuffix(last, suffix) }
	switch {
	case slices.ContainsFunc(passwordNames, endsIn):
		return "password"
	case slices.ContainsFunc(secretNames, endsIn),
		last == "key" && len(words) > 1 && slices.Contains(keyQualifiers, words[len(words)-2]),
		slices.Contains(weakNames, last) && (weak || name == strings.ToUpper(name)):
		return "token"
	}
	return ""
}

// splitWords splits snake, kebab and camel case into lower-case words.
func splitWords(name string) []string {
	var words []string
	start := 0
	for i := 0; i <= len(name); i++ {
		camelBreak := i > 0 && i < len(name) && isUpper(name[i]) && isLower(name[i-1])
		if i < len(name) && isAlnum(name[i]) && !camelBreak {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		if start = i; !camelBreak {
			start++
		}
	}
	return words
}

const (
	maxName          = 64
	maxValue         = 4096
	minSecret        = 4
	valueTerminators = " \t\r\n\"'`\\&;,<>()|"
)

func isNameByte(c byte) bool { return isAlnum(c) || c == '_' || c == '-' }

// findNamed finds the values of secret-named things in free text.
func findNamed(s string, found []span) []span {
	for i := 0; i < len(s); {
		start := i
		for i < len(s) && isNameByte(s[i]) {
			i++
		}
		if i == start {
			i++
		} else if i-start <= maxName {
			if sp, ok := assignedValue(s, start, i); ok {
				found, i = append(found, sp), sp.end
			}
		}
	}
	return found
}

// assignedValue reads what is assigned to the name s[start:end].
func assignedValue(s string, start, end int) (span, bool) {
	name := s[start:end]
	flag := name[0] == '-'
	i := skip(s, skip(s, end, `\"'`), " \t")
	assigned := i < len(s) && (s[i] == '=' || s[i] == ':')
	if !assigned && (!flag || i == end) {
		return span{}, false
	}
	if name == "-u" || name == "--user" {
		return userPassword(s, skip(s, i, `="'\`))
	}
	inURL := start > 0 && (s[start-1] == '?' || s[start-1] == '&')
	kind := secretKind(name, inURL)
	if kind == "" {
		return span{}, false
	}
	i = skip(s, i, "=: \t")
	noSpace := i == end+1 && s[end] == '='
	from := skip(s, i, `\"'`)
	quoted := from > i
	for _, scheme := range []string{"bearer ", "basic ", "token "} {
		if len(s) > from+len(scheme) && strings.EqualFold(s[from:from+len(scheme)], scheme) {
			from, quoted, noSpace, flag = from+len(scheme), false, true, true
		}
	}
	to := valueEnd(s, from, valueTerminators)
	if noSpace && (flag || name == strings.ToUpper(name)) && to < len(s) && s[to] == '(' {
		to = valueEnd(s, from, " \t\r\n\"'`\\") // the parenthesis is part of the value, not a function call
	}
	if quoted {
		// A quoted phrase is a password; after any other name it is prose.
		if whole := valueEnd(s, from, "\\\n"+s[from-1:from]); kind == "password" || !strings.Contains(s[from:whole], " ") {
			to = whole
		} else {
			return span{}, false
		}
	}
	if strings.EqualFold(name, "cookie") && s[end] == ':' && !quoted && strings.Contains(s[from:to], "=") {
		to, noSpace, flag = cookiesEnd(s, from), true, true
	}
	value := s[from:to]
	if len(value) < minSecret || isReference(value) || to < len(s) && s[to] == '(' {
		return span{}, false
	}
	// Elsewhere an unquoted word is more likely code: token = other.token.
	literal := quoted || noSpace && (flag || inURL || name == strings.ToUpper(name)) || looksRandom(value) ||
		kind == "password" && (flag || len(value) >= 8 && !strings.ContainsAny(value, "._[") && (to == len(s) || s[to] <= ' '))
	return span{start: from, end: to, kind: kind, byName: true}, literal
}

// cookiesEnd returns the end of a header's list of name=value.
func cookiesEnd(s string, from int) int {
	to := valueEnd(s, from, valueTerminators)
	for to-from < maxValue && strings.HasPrefix(s[to:], "; ") {
		next := valueEnd(s, to+2, valueTerminators)
		if !strings.Contains(s[to:next], "=") {
			break
		}
		to = next
	}
	return to
}

// userPassword reads curl's user:password, and not docker's uid:gid.
func userPassword(s string, i int) (span, bool) {
	to := valueEnd(s, i, valueTerminators)
	user, password, _ := strings.Cut(s[i:to], ":")
	ok := len(password) >= minSecret && password != user && !isReference(password) && strings.Trim(password, "0123456789") != ""
	return span{start: to - len(password), end: to, kind: "password", byName: true}, ok
}

// skip returns the index after the bytes of set at s[i:], skipping at most 16.
func skip(s string, i int, set string) int {
	for limit := i + 16; i < min(len(s), limit) && strings.IndexByte(set, s[i]) >= 0; {
		i++
	}
	return i
}

func valueEnd(s string, i int, enders string) int {
	s = s[:min(len(s), i+maxValue)]
	if n := strings.IndexAny(s[i:], enders); n >= 0 {
		return i + n
	}
	return len(s)
}

// isReference reports whether value says where a secret is, rather than being one.
func isReference(value string) bool {
	if value == "" || strings.IndexByte("{<@*", value[0]) >= 0 || strings.HasPrefix(value, placeholderStart) {
		return true
	}
	if name, ok := strings.CutPrefix(value, "$"); ok {
		return name == "" || name[0] == '{' || name[0] == '(' || name == strings.ToUpper(name) || !looksRandom(name)
	}
	return isSetting(value)
}

// isSetting reports whether value is a path or a switch.
func isSetting(value string) bool {
	path := strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") ||
		strings.HasPrefix(value, "/") && (strings.Contains(value, ".") || value == strings.ToLower(value))
	return path || slices.Contains([]string{"true", "false", "null", "none", "undefined"}, strings.ToLower(value))
}

// looksRandom reports whether value is unlikely to be a word, a number or code.
func looksRandom(value string) bool {
	return len(value) >= 8 && strings.ContainsAny(value, "0123456789") && !strings.ContainsAny(value, " [{") &&
		strings.ContainsFunc(value, func(r rune) bool { return r < 0x80 && (isLower(byte(r)) || isUpper(byte(r))) })
}
