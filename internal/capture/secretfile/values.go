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

// An extractor collects the secrets in one file's text.
type extractor struct {
	values []value
	// named is set if a name such as "password" has a value, however weak.
	named bool
	// doubtful is set if some value is neither taken for a secret nor known to be a setting.
	doubtful bool
	// short is set if some value is taken for a setting only because it is short.
	short bool

	preexisting bool
	inProse     bool // the current field is a word of a comment or of a longer value
	seen        map[string]bool
}

// findValues returns the secrets in a file's text. preexisting says that the file is older
// than the run, so that the agent cannot have chosen them. Only then does a telling name
// make up for a value that is not random, and is a value taken that could be a payload.
func findValues(text string, preexisting bool) *extractor {
	x := &extractor{preexisting: preexisting, seen: map[string]bool{}}
	if word := strings.TrimSpace(text); !strings.ContainsAny(word, " \t\n=:<{\"") {
		x.word("secret", word, 0) // the file is one token
	} else {
		x.text(text, 0)
	}
	return x
}

// onlySettings reports whether every value in the text is known to be a setting.
func (x *extractor) onlySettings() bool { return len(x.values) == 0 && !x.named && !x.doubtful }

// text takes the secrets in each field of a text.
func (x *extractor) text(text string, depth int) {
	isScript := strings.HasPrefix(text, "#!")
	for field := range fields(text) {
		name := field.name
		if !field.assigned && (field.inComment || !redact.IsSecretName(name, false)) {
			name = ""
		}
		if isScript && name == "" { // a program called get-token, whose code holds no values
			x.doubtful = true
			continue
		}
		x.inProse = !field.assigned && (field.inComment || depth > 0 && field.quote == 0)
		plain := unescape(field)
		switch phrase, _, _ := strings.Cut(field.rest[:min(len(field.rest), maxPhrase)], " #"); {
		case strings.ContainsAny(plain, " \t\n"):
			x.phrase(name, plain)
			if depth < maxDepth {
				x.text(plain, depth+1)
			}
		case strings.Contains(phrase, " ") && !field.inComment:
			x.phrase(name, phrase)
			fallthrough
		default:
			before := len(x.values)
			if x.word(name, plain, depth); len(x.values) > before && x.values[before].text == plain {
				x.add(field.text, x.values[before].strength) // as the file spells it
			}
		}
	}
}

// doubtUnlessOrdinary takes note of a value that does not look like a secret.
func (x *extractor) doubtUnlessOrdinary(name, text string) {
	x.doubtful = x.doubtful || !x.inProse && !isOrdinary(name, text, maxPlainWord)
	x.short = x.short || !x.inProse && !isOrdinary(name, text, 0)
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

// phrase takes a passphrase. With its spaces it could be a command or a sentence, so it must
// be in a file that the agent did not write, and have a telling name or a generated form.
func (x *extractor) phrase(name, text string) {
	words := strings.Fields(text)
	if len(words) == 0 || isReference(text) {
		return
	}
	named := redact.IsSecretName(name, true)
	x.named = x.named || named
	x.doubtUnlessOrdinary(name, text)
	isOther := func(word string) bool { return hasSettingForm(word) || strings.Contains(word, "=") }
	if x.preexisting && (named || isGeneratedPhrase(words) && !isOrdinary(name, text, maxPlainWord)) &&
		len(text) >= minPhrase && len(text) < maxPhrase && !strings.Contains(text, "\n") && !slices.ContainsFunc(words, isOther) {
		x.add(text, likely)
	}
}

// isGeneratedPhrase reports whether words are a wallet's recovery phrase, which has 12 to 24
// short words, or a mail provider's app password, which has four groups of four letters.
func isGeneratedPhrase(words []string) bool {
	areAll := func(shortest, longest int) bool {
		return !slices.ContainsFunc(words, func(word string) bool {
			return len(word) < shortest || len(word) > longest || !isLetters(word) || word != strings.ToLower(word)
		})
	}
	return len(words) >= 12 && areAll(3, 12) || len(words) == 4 && areAll(4, 4)
}

// word takes the secrets in a value that has no spaces: the value itself, its parts, and
// what it encodes.
func (x *extractor) word(name, text string, depth int) {
	if inner, ok := strings.CutPrefix(text, "${"); ok && depth < maxDepth {
		if _, fallback, ok := strings.Cut(strings.TrimSuffix(inner, "}"), ":-"); ok {
			x.word(name, fallback, depth+1)
		}
	}
	switch {
	case text == "" || isReference(text):
		return
	case depth > maxDepth || len(text) > maxValueSize:
		x.doubtful = true
		return
	case strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `["`) || strings.HasPrefix(text, `[{`):
		x.text(text, depth+1)
		return
	case strings.Contains(text, "://"):
		x.url(name, text, depth+1)
		return
	}
	if key, rest, ok := cutKey(text); ok && isKey(key) && rest != "" && !strings.Contains(rest, ";") {
		x.word(key, rest, depth+1) // OPTIONS=--token=…
		return
	}
	decoded := decodeBase64(text)
	if strings.HasPrefix(decoded, "-----BEGIN ") && !strings.Contains(decoded, "PRIVATE KEY") {
		return // a certificate
	}
	named := redact.IsSecretName(name, true) && !isSwitch(text) && !isExplicitPath(text)
	x.named = x.named || named
	if !x.preexisting && encodesPayload(text) {
		x.doubtful = true
		return
	}
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;:|&@()", r) })
	if len(parts) > 1 && isList(text, parts, named) {
		x.list(text, parts, depth+1)
		return
	}
	switch s := classify(name, text, named && x.preexisting); s {
	case setting:
	case unremarkable:
		x.doubtUnlessOrdinary(name, text)
	case doubtful:
		x.doubtful = x.doubtful || !x.inProse || !isPunctuatedWord(text)
	default:
		x.add(text, s)
		// cut -d= and cut -d: print only a part of such a value.
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '=' || r == ':' || r == ',' }) {
			if part != text && classify("", part, false) >= likely {
				x.add(part, s)
			}
		}
	}
	if _, password, ok := strings.Cut(decoded, ":"); ok && !strings.ContainsAny(decoded, " \n{/") {
		x.word("password", password, depth+1) // HTTP's basic authentication
	} else if strings.ContainsAny(decoded, " \n") {
		x.text(decoded, depth+1)
	} else {
		x.word(name, decoded, depth+1)
	}
}

// isKey reports whether what precedes an = in a value is a flag or a variable.
func isKey(s string) bool {
	return strings.HasPrefix(s, "--") || redact.IsSecretName(s, false) || strings.Contains(s, "_") && isWord(strings.ReplaceAll(s, "_", ""))
}

// isList reports whether text is several values, as a connection string is, and not one
// password that has punctuation in it. named says that its name is telling.
func isList(text string, parts []string, named bool) bool {
	return isPasswordLine(text) || slices.ContainsFunc(parts, func(part string) bool {
		key, rest, isPair := strings.Cut(part, "=")
		if isPair && len(key) >= 3 && isWord(key) && strings.Trim(rest, "=") != "" {
			return true
		}
		return len(part) >= 7 && (isHost(part) || isExplicitPath(part) || !named && isPath(part) || isAddress(part))
	})
}

// isPasswordLine reports whether text is host:port:database:user:password.
func isPasswordLine(text string) bool {
	parts := strings.SplitN(text, ":", 5)
	return len(parts) == 5 && (parts[1] == "*" || isDigits(parts[1])) && !isAddress(text) && !isHex(parts[0])
}

// list takes the secrets in the parts of a value for which isList holds.
func (x *extractor) list(text string, parts []string, depth int) {
	if isPasswordLine(text) {
		password := strings.SplitN(text, ":", 5)[4]
		x.word("password", password, depth)
		x.word("password", strings.NewReplacer(`\\`, `\`, `\:`, ":").Replace(password), depth)
		return
	}
	if at := strings.LastIndexByte(text, '@'); at > 0 && !strings.Contains(text[:at], "=") {
		if _, password, ok := strings.Cut(text[:at], ":"); ok { // user:password@host
			x.word("password", password, depth)
		}
	}
	if strings.Count(text, "=") > 1 && strings.Contains(text, ";") {
		parts = strings.Split(text, ";") // a connection string, whose values may hold the other marks
	}
	for _, part := range parts {
		key, rest, _ := cutKey(part)
		x.word(key, rest, depth)
	}
}

// url takes a URL's password, and the random parts of its path and query. Its host is
// never a secret.
func (x *extractor) url(name, text string, depth int) {
	_, rest, _ := strings.Cut(text, "://")
	if first, others, ok := strings.Cut(rest, ","); ok && strings.Contains(others, "://") {
		rest = first
		x.word(name, others, depth)
	}
	encoded := func(name, text string) {
		x.word(name, text, depth)
		if plain, err := url.PathUnescape(text); err == nil && plain != text {
			x.word(name, plain, depth)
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
		if len(segment) < minToken || strings.HasPrefix(text, "file:") || strings.HasPrefix(text, "sqlite") || !redact.IsRandom(segment) {
			continue
		}
		if s := classify(name, segment, false); s < likely || isHex(segment) && len(segment) == commitLength {
			x.doubtful = true
		} else {
			x.add(segment, min(s, likely))
		}
	}
	for pair := range strings.FieldsFuncSeq(rest[end:], func(r rune) bool { return strings.ContainsRune("?&;#", r) }) {
		key, rest, _ := cutKey(pair)
		encoded(key, rest)
	}
}

func (x *extractor) add(text string, s strength) {
	if !x.preexisting && !mayBeNewSecret(text) {
		x.doubtful = true
	} else if len(x.values) < maxValues && !x.seen[text] {
		x.seen[text], x.values = true, append(x.values, value{text, s})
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
