package secretfile

import (
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"

	"tattle/internal/capture/redact"
)

// maxPlainWord is the length of the longest value that is a setting just for being short,
// as "development" and "us-east-1" are.
const maxPlainWord = 12

// Words of a name that say what its value is.
var (
	pathWords    = []string{"dir", "directory", "folder", "path", "file", "root", "home"}
	settingWords = []string{
		"name", "title", "description", "label", "env", "environment", "mode", "level", "type", "format", "class", "driver", "provider",
		"region", "zone", "tz", "timezone", "lang", "locale", "model", "image", "size", "version", "branch", "bucket", "project", "namespace",
		"host", "database", "queue", "prefix", "options", "opts", "flags", "args", "jvmargs", "cron", "schedule", "store", "context", "linker",
	}
	// accessWords do not make a value a secret, but they make even a short word doubtful.
	accessWords = []string{"login", "session", "api", "password", "pin", "code", "seed", "salt", "wallet", "admin"}
)

// isOrdinary reports whether a value that does not look like a secret is surely a setting.
// Nothing in its form tells correct-horse-battery from shop-assets-backup, so a value longer
// than maxPlain needs a name that says what it is.
func isOrdinary(name, text string, maxPlain int) bool {
	isOther := func(word string) bool {
		return !hasSettingForm(word) && !isReference(word) && !strings.Contains(word, "://")
	}
	switch {
	case isSwitch(text), endsInWord(name, settingWords), endsInWord(name, pathWords):
		return true
	case hasWord(name, accessWords) && !strings.ContainsAny(text, "./:") && (len(text) >= minNamed || !isDigits(text)):
		return false
	}
	return len(text) <= maxPlain || !slices.ContainsFunc(strings.Fields(text), isOther)
}

// isNumber reports whether text has no letters, and is too short to be a card's or an account's number.
func isNumber(text string) bool {
	return len(text) <= maxPlainWord && !strings.ContainsFunc(text, unicode.IsLetter)
}

// hasSettingForm reports whether text has a form that settings have: a number, a
// flag, a path, a host, an address, a version, a date or the identifier of a cloud resource.
func hasSettingForm(text string) bool {
	if isNumber(text) || isPath(text) || isHost(text) || isAddress(text) {
		return true
	}
	first, rest, _ := strings.Cut(text, "-")
	flag, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
	major, minor, _ := strings.Cut(strings.TrimLeft(text, "v^~<>="), ".")
	kind, _, _ := strings.Cut(text, ":")
	return first == "" && !redact.IsRandom(flag) && !strings.ContainsAny(flag, passwordMarks) ||
		isDigits(major) && minor != "" && isDigit(minor[0]) ||
		len(first) == 4 && isDigits(first) && len(rest) > 2 && isDigits(rest[:2]) && rest[2] == '-' ||
		isWord(first) && isHex(rest) && (len(rest) == 8 || len(rest) == 17) ||
		kind == "arn" || kind == "sha256" || first == "sha512" || first == "sha256"
}

// isPath reports whether text is a path, and not a password or base64 with a slash in it.
func isPath(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	switch {
	case !mayBePath(text):
		return false
	case isPathStart(first):
		return true
	case first == "":
		return len(text) < 32 || !isBase64(text) || !redact.IsRandom(text)
	}
	return isHost(path.Base(text)) || !redact.IsRandom(text) // logs/x9Kq2mZp.txt, America/New_York
}

// isExplicitPath reports whether text is a path even under a name such as PASSWORD: it says
// where it starts, or ends in a file name with an extension.
func isExplicitPath(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	return isPath(text) && (first == "" || isPathStart(first) || isHost(path.Base(text)))
}

// mayBePath reports whether text starts as a path does, whatever follows.
func mayBePath(text string) bool {
	first, _, hasSlash := strings.Cut(strings.TrimPrefix(text, "/"), "/")
	switch {
	case text == "" || !hasSlash && text[0] != '/':
		return false
	case isPathStart(first):
		return true
	case text[0] != '/' && len(text) >= 32 && isBase64(text) && first != strings.ToLower(first), strings.ContainsAny(text, "!#%^&?;<>|"):
		return false
	}
	words := strings.FieldsFunc(first, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	return len(first) >= 3 && !slices.ContainsFunc(words, func(word string) bool { return !isWord(word) })
}

// isPathStart reports whether only a path or a URL has s before its first slash.
func isPathStart(s string) bool {
	return s == "." || s == ".." || s == "~" || isReference(s) || isHost(s)
}

// isHost reports whether text is a host name, with or without a port. A file name with an
// extension has the same form.
func isHost(text string) bool {
	host, port, hasPort := strings.Cut(text, ":")
	if hasPort && !isDigits(port) || host == "" || keyLength(host) < len(host) || strings.ContainsAny(host, "/@") {
		return false
	}
	dot := strings.LastIndexByte(host, '.')
	last := host[dot+1:]
	return host == "localhost" || hasPort && host == strings.ToLower(host) || dot > 0 && len(last) >= 2 && len(last) <= 12 && isWord(last)
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// isReference reports whether text stands for a value that is kept elsewhere.
func isReference(text string) bool {
	name, isVariable := strings.CutPrefix(text, "$")
	return isVariable && name != "" && (name[0] == '{' || name[0] == '(' || isUpper(name[0]) && name == strings.ToUpper(name) && keyLength(name) == len(name)) ||
		strings.HasPrefix(text, "{{") || strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">")
}

func isSwitch(text string) bool {
	return slices.Contains([]string{"true", "false", "null", "none", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(text))
}
