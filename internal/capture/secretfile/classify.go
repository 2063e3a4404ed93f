package secretfile

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// A strength says how sure it is that a value is a secret.
type strength int

const (
	setting  strength = iota // plainly not a secret
	doubtful                 // too short or too ordinary to redact everywhere, but it could be one
	likely                   // redacted, though it may be a name or an identifier
	certain
)

// Lengths in bytes.
const (
	minNamed     = 6  // of a value with a telling name
	minPassword  = 8  // of one without
	minToken     = 16 // of a random value that is certain, and of a named one that is only words
	minPhrase    = 16
	maxPhrase    = 256
	maxValueSize = 16 << 10 // a private key in base64 fits
)

// passwordMarks are the signs that people put in passwords, and not in names.
const passwordMarks = "!#$%^&*?~+@=;<>|"

// classify judges a value that has no spaces. named says that its name is telling, and can
// be believed.
func classify(name, text string, named bool) strength {
	var upper, lower, digit bool
	for _, r := range text {
		upper, lower, digit = upper || unicode.IsUpper(r), lower || unicode.IsLower(r), digit || unicode.IsDigit(r)
	}
	letter, mark := upper || lower, strings.ContainsAny(text, passwordMarks)
	switch {
	case named && isDigits(text) && len(text) >= minPassword:
		return likely
	case isSetting(text) && (!named || !upper || isPath(text)):
		return setting
	case named && len(text) >= minNamed && letter && (digit || mark || isRandom(text)):
		if isRandom(text) || mark {
			return certain
		}
		return likely
	case named && len(text) >= minToken:
		return likely
	case isHex(strings.ReplaceAll(text, "-", "")) && digit && letter:
		return classifyHex(name, text)
	case len(text) < minPassword:
		if len(text) >= minNamed && letter && (digit || mark) && !strings.ContainsAny(text, "-_./:") {
			return doubtful
		}
		return setting
	case isRandom(text):
		if len(text) >= minToken && !hasWord(name, publicWords) {
			return certain
		}
		return likely
	case mark && (letter && digit || upper && lower) && !strings.ContainsAny(text, "/{"):
		return certain // Tr0ub4dor&3
	}
	return classifyWords(text, upper && lower)
}

// classifyWords judges words and numbers, which make up both passwords and ordinary names.
func classifyWords(text string, mixedCase bool) strength {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == '_' })
	numbers := 0
	for _, part := range parts {
		word := strings.TrimRight(part, "0123456789")
		if strings.ContainsAny(part, "./:,") || len(parts) > 1 && word != "" && (len(word) < 3 || !isLetters(word)) {
			return setting // gpt-4o-mini, us-east-1, en_US.UTF-8
		}
		if !isLetters(part) {
			numbers++
		}
	}
	digits := len(text) - len(strings.TrimRight(text, "0123456789"))
	switch {
	case numbers != 1:
		return setting
	case mixedCase && (len(parts) == 1 || digits >= 2), len(parts) == 1 && digits >= 3 && len(text) >= 10:
		return likely // Passw0rd, Blue-Horse-42, sunshine1987
	case len(parts) == 1:
		return doubtful
	}
	return setting
}

// Words of a name which say that its value is not secret.
var (
	publicWords = []string{"public", "publishable", "id", "arn", "name", "bucket"}
	hashWords   = []string{
		"commit", "sha", "rev", "revision", "ref", "version", "release", "build", "git", "tag", "head", "base", "pin", "deploy", "source",
		"hash", "digest", "checksum", "md", "etag", "fingerprint", "thumbprint", "id", "ids", "uuid", "guid", "tenant", "lineage",
	}
)

// classifyHex judges a hexadecimal value or a UUID. Only its name tells a key from a hash.
func classifyHex(name, text string) strength {
	switch {
	case hasWord(name, hashWords) || len(text) < minNamed:
		return setting
	case len(text) <= 12: // an abbreviated commit hash, perhaps
		return doubtful
	case name == "" || len(text) == 40:
		return likely
	}
	return certain
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(letterRuns(name), func(word string) bool { return slices.Contains(words, strings.ToLower(word)) })
}

// letterRuns returns the runs of letters in s, and splits camel case.
func letterRuns(s string) (runs []string) {
	start := 0
	for i := 0; i <= len(s); i++ {
		isLetter := i < len(s) && (isLower(s[i]) || isUpper(s[i]))
		if isLetter && (i == start || !isUpper(s[i]) || !isLower(s[i-1])) {
			continue
		}
		if i > start {
			runs = append(runs, s[start:i])
		}
		if start = i; !isLetter {
			start++
		}
	}
	return runs
}

// isRandom reports whether text looks generated. In words and names, a letter seldom
// follows a digit, case seldom changes, vowels are frequent, and some consonants are rare.
func isRandom(text string) bool {
	changes, size := 0, 0
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= 0x80 || !isAlnum(byte(r)) }) {
		here, rare, run, longest := 0, 0, 0, 0 // run counts consonants
		for i := range len(part) {
			c := part[i]
			if run++; isDigit(c) || strings.IndexByte("aeiouyAEIOUY", c) >= 0 {
				run = 0
			}
			if longest = max(longest, run); strings.IndexByte("jkqvwxzJKQVWXZ", c) >= 0 {
				rare++
			}
			// A capital that starts a word of three letters or more is camel case.
			startsWord := i+2 < len(part) && isLower(part[i+1]) && isLower(part[i+2])
			if i > 0 && (isDigit(c) != isDigit(part[i-1]) || isUpper(c) && !startsWord && isLower(part[i-1]) || i > 1 && isLower(c) && isUpper(part[i-1]) && isUpper(part[i-2])) {
				here++
			}
		}
		if len(part) >= minPassword && here >= 3 && here*7 >= len(part) || len(part) >= 12 && longest >= 6 || len(part) >= minToken && rare*6 >= len(part) {
			return true
		}
		changes, size = changes+here, size+len(part)
	}
	return changes >= 5 && changes*10 >= size*3
}

// isSetting reports whether text has a form that is never taken for a secret: a number, a
// flag, a path, a host, an address, a version, a date or the identifier of a cloud resource.
func isSetting(text string) bool {
	if !strings.ContainsFunc(text, unicode.IsLetter) || isPath(text) || isHost(text) || isAddress(text) {
		return true
	}
	first, rest, _ := strings.Cut(text, "-")
	flag, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
	major, minor, _ := strings.Cut(strings.TrimLeft(text, "v^~<>="), ".")
	kind, _, _ := strings.Cut(text, ":")
	return first == "" && !isRandom(flag) && !strings.ContainsAny(flag, passwordMarks) ||
		isDigits(major) && minor != "" && isDigit(minor[0]) ||
		len(first) == 4 && isDigits(first) && len(rest) > 2 && isDigits(rest[:2]) && rest[2] == '-' ||
		isWord(first) && isHex(rest) && (len(rest) == 8 || len(rest) == 17) ||
		kind == "arn" || kind == "sha256" || first == "sha512" || first == "sha256"
}

// isPath reports whether text is a path. Base64 has slashes too, but no word before the first.
func isPath(text string) bool {
	first, _, hasSlash := strings.Cut(strings.TrimPrefix(text, "/"), "/")
	switch {
	case text == "" || !hasSlash && text[0] != '/':
		return false
	case first == "." || first == ".." || first == "~" || isReference(first) || isHost(first):
		return true
	case text[0] != '/' && len(text) >= 32 && isBase64(text) && first != strings.ToLower(first):
		return false
	}
	words := strings.FieldsFunc(first, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	return len(first) >= 3 && !slices.ContainsFunc(words, func(word string) bool { return !isWord(word) })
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

// isWord reports whether s is letters in one case, apart from the first.
func isWord(s string) bool {
	return isLetters(s) && (s[1:] == strings.ToLower(s[1:]) || s == strings.ToUpper(s))
}

func isLetters(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) })
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
func isHex(s string) bool    { return s != "" && strings.Trim(s, "0123456789abcdefABCDEF") == "" }

func isBase64(s string) bool {
	return !strings.ContainsFunc(strings.TrimRight(s, "="), func(r rune) bool { return r >= 0x80 || !isAlnum(byte(r)) && r != '+' && r != '/' })
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isAlnum(c byte) bool { return isDigit(c) || isLower(c) || isUpper(c) }
