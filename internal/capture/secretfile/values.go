package secretfile

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tattle/internal/capture/redact"
)

const (
	maxValues = 4096 // taken from one file
	maxDepth  = 4    // of values within values, as in a URL in base64 in a string
)

// A value is a secret that a file holds.
type value struct {
	text     string
	strength strength
}

// findings is what a file's text was found to hold.
type findings struct {
	values []value
	// named is set if a name such as "password" has a value, however weak.
	named bool
	// doubtful is set if some value is neither a secret nor plainly a setting.
	doubtful bool

	preexisting bool
	seen        map[string]bool
}

// findValues returns the secrets in a file's text. preexisting says that the file is older
// than the run, so that the agent cannot have chosen them: only then does a telling name
// make up for a value that is not random.
func findValues(text string, preexisting bool) *findings {
	f := &findings{preexisting: preexisting, seen: map[string]bool{}}
	if word := strings.TrimSpace(text); !strings.ContainsAny(word, " \t\n=:<{\"") {
		f.word("secret", word, 0) // the file is one token
	} else {
		f.text(text, 0)
	}
	return f
}

func (f *findings) text(text string, depth int) {
	for field := range fields(text) {
		name := field.name
		if !field.assigned && (field.inComment || !redact.IsSecretName(name, false)) {
			name = ""
		}
		plain := unescape(field)
		switch phrase, _, _ := strings.Cut(field.rest[:min(len(field.rest), maxPhrase)], " #"); {
		case strings.ContainsAny(plain, " \t\n"):
			f.phrase(name, plain)
			if depth < maxDepth {
				f.text(plain, depth+1)
			}
		case strings.Contains(phrase, " ") && !field.inComment:
			f.phrase(name, phrase)
			fallthrough
		default:
			before := len(f.values)
			if f.word(name, plain, depth); len(f.values) > before && f.values[before].text == plain {
				f.add(field.text, f.values[before].strength) // as the file spells it
			}
		}
	}
}

// unescape returns a field's text as the program that reads the file would see it.
func unescape(f field) string {
	text := f.text
	if f.quote == '"' && strings.Contains(text, `\`) && json.Unmarshal([]byte(`"`+text+`"`), &text) != nil {
		text = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "$", "\\`", "`").Replace(text)
	}
	if strings.Contains(text, "&amp;") || strings.Contains(text, "&lt;") || strings.Contains(text, "&gt;") {
		text = html.UnescapeString(text)
	}
	return text
}

// phrase takes a passphrase. With its spaces it could be a command or a sentence, so it needs
// a telling name in a file that the agent did not write.
func (f *findings) phrase(name, text string) {
	words := strings.Fields(text)
	if !redact.IsSecretName(name, true) || len(words) == 0 || isReference(text) {
		return
	}
	f.named = true
	isOther := func(word string) bool { return isSetting(word) && !isLetters(word) || strings.Contains(word, "=") }
	if f.preexisting && len(text) >= minPhrase && len(text) < maxPhrase && !strings.Contains(text, "\n") && !slices.ContainsFunc(words, isOther) {
		f.add(text, likely)
	}
}

// word takes the secrets in a value that has no spaces: the value itself, its parts, and
// what it encodes.
func (f *findings) word(name, text string, depth int) {
	if inner, ok := strings.CutPrefix(text, "${"); ok && depth < maxDepth {
		if _, fallback, ok := strings.Cut(strings.TrimSuffix(inner, "}"), ":-"); ok {
			f.word(name, fallback, depth+1)
		}
	}
	switch {
	case text == "" || isReference(text):
		return
	case depth > maxDepth || len(text) > maxValueSize:
		f.doubtful = true
		return
	case strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `["`) || strings.HasPrefix(text, `[{`):
		f.text(text, depth+1)
		return
	case strings.Contains(text, "://"):
		f.url(name, text, depth+1)
		return
	}
	if key, rest, ok := cutKey(text); ok && isKey(key) && rest != "" && !strings.Contains(rest, ";") {
		f.word(key, rest, depth+1) // OPTIONS=--token=…
		return
	}
	decoded := decodeBase64(text)
	if strings.HasPrefix(decoded, "-----BEGIN ") && !strings.Contains(decoded, "PRIVATE KEY") {
		return // a certificate
	}
	named := redact.IsSecretName(name, true) && !isSwitch(text) && !isPath(text)
	f.named = f.named || named
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;:|&@()", r) })
	if len(parts) > 1 && isList(text, parts) {
		f.list(text, parts, depth+1)
		return
	}
	switch s := classify(name, text, named && f.preexisting); s {
	case setting:
	case doubtful:
		f.doubtful = true
	default:
		f.add(text, s)
		// cut -d= and cut -d: print only a part of such a value.
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '=' || r == ':' || r == ',' }) {
			if part != text && classify("", part, false) >= likely {
				f.add(part, s)
			}
		}
	}
	if _, password, ok := strings.Cut(decoded, ":"); ok && !strings.ContainsAny(decoded, " \n{/") {
		f.word("password", password, depth+1) // HTTP's basic authentication
	} else if strings.ContainsAny(decoded, " \n") {
		f.text(decoded, depth+1)
	} else {
		f.word(name, decoded, depth+1)
	}
}

// isKey reports whether what precedes an = in a value is a flag or a variable.
func isKey(s string) bool {
	return strings.HasPrefix(s, "--") || redact.IsSecretName(s, false) || strings.Contains(s, "_") && isWord(strings.ReplaceAll(s, "_", ""))
}

// isList reports whether text is several values, as a connection string is, and not one
// password that has punctuation in it.
func isList(text string, parts []string) bool {
	return isPasswordLine(text) || slices.ContainsFunc(parts, func(part string) bool {
		key, rest, isPair := strings.Cut(part, "=")
		if isPair && len(key) >= 3 && isWord(key) && strings.Trim(rest, "=") != "" {
			return true
		}
		return len(part) >= 7 && (isHost(part) || isPath(part) || isAddress(part))
	})
}

// isPasswordLine reports whether text is host:port:database:user:password.
func isPasswordLine(text string) bool {
	parts := strings.SplitN(text, ":", 5)
	return len(parts) == 5 && (parts[1] == "*" || isDigits(parts[1])) && !isAddress(text) && !isHex(parts[0])
}

func (f *findings) list(text string, parts []string, depth int) {
	if isPasswordLine(text) {
		password := strings.SplitN(text, ":", 5)[4]
		f.word("password", password, depth)
		f.word("password", strings.NewReplacer(`\\`, `\`, `\:`, ":").Replace(password), depth)
		return
	}
	if at := strings.LastIndexByte(text, '@'); at > 0 && !strings.Contains(text[:at], "=") {
		if _, password, ok := strings.Cut(text[:at], ":"); ok { // user:password@host
			f.word("password", password, depth)
		}
	}
	if strings.Count(text, "=") > 1 && strings.Contains(text, ";") {
		parts = strings.Split(text, ";") // a connection string, whose values may hold the other marks
	}
	for _, part := range parts {
		key, rest, _ := cutKey(part)
		f.word(key, rest, depth)
	}
}

// url takes a URL's password, and the random parts of its path and query. Its host is
// never a secret.
func (f *findings) url(name, text string, depth int) {
	_, rest, _ := strings.Cut(text, "://")
	if first, others, ok := strings.Cut(rest, ","); ok && strings.Contains(others, "://") {
		rest = first
		f.word(name, others, depth)
	}
	encoded := func(name, text string) {
		f.word(name, text, depth)
		if plain, err := url.PathUnescape(text); err == nil && plain != text {
			f.word(name, plain, depth)
		}
	}
	// People leave / and @ unescaped in passwords, so the last @ ends one.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, hasPassword := strings.Cut(rest[:at], ":")
		port, _, _ := strings.Cut(password, "/")
		if !strings.Contains(user, "/") && (port == password || !isDigits(port)) {
			if encoded("", user); hasPassword {
				encoded("password", password)
			}
			rest = rest[at+1:]
		}
	}
	end := strings.IndexAny(rest+"?", "?;#")
	for _, segment := range strings.Split(rest[:end], "/")[1:] {
		if len(segment) >= minToken && !strings.HasPrefix(text, "file:") && !strings.HasPrefix(text, "sqlite") && classify("id", segment, false) >= likely && isRandom(segment) {
			f.add(segment, likely)
		}
	}
	for pair := range strings.FieldsFuncSeq(rest[end:], func(r rune) bool { return strings.ContainsRune("?&;#", r) }) {
		key, rest, _ := cutKey(pair)
		encoded(key, rest)
	}
}

func (f *findings) add(text string, s strength) {
	if len(f.values) < maxValues && !f.seen[text] {
		f.seen[text], f.values = true, append(f.values, value{text, s})
	}
}

// decodeBase64 returns the text that s encodes, or "" if it encodes none.
func decodeBase64(s string) string {
	if len(s) < 8 || len(s)%4 != 0 {
		return ""
	}
	data, err := base64.StdEncoding.DecodeString(s)
	text := strings.TrimSpace(string(data))
	if err != nil || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }) {
		return ""
	}
	return text
}
