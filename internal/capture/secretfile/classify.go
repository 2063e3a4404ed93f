package secretfile

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tattle/internal/capture/redact"
)

// A strength says how sure it is that a value is a secret.
type strength int

const (
	setting      strength = iota // known not to be a secret
	unremarkable                 // nothing in its form suggests a secret; isOrdinary decides if it is a setting
	doubtful                     // it could be a password, but is too short or too common to redact everywhere
	likely                       // redacted
	certain                      // also makes a finding if it leaves the run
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
	case isExplicitPath(text), mayBePath(text) && endsInWord(name, pathWords):
		return setting
	case !letter, hasSettingForm(text) && (!named || !upper && !isPath(text)):
		return unremarkable
	case isPunctuatedWord(text):
		if named && len(text) >= minPassword {
			return likely
		}
		return doubtful
	case named && len(text) >= minNamed && letter && (digit || mark || redact.IsRandom(text)):
		if redact.IsRandom(text) || mark {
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
		return unremarkable
	case redact.IsRandom(text):
		if len(text) >= minToken {
			return unlessPublic(name, certain)
		}
		return unlessPublic(name, likely)
	case mark && (digit || upper && lower) && !strings.Contains(text, "{"):
		if strings.Contains(text, "/") && (!digit || !upper) {
			return doubtful // @shop/ui-2, unlike Summer/2024!
		}
		return certain // Tr0ub4dor&3
	case endsInWord(name, settingWords), endsInWord(name, pathWords):
		return min(classifyWords(text, upper && lower), likely) // CLASS=Base64Encoder
	}
	return unlessPublic(name, classifyWords(text, upper && lower))
}

// unlessPublic returns s, but no more than likely if the name says that its value is public.
func unlessPublic(name string, s strength) strength {
	if hasWord(name, publicWords) {
		return min(s, likely)
	}
	return s
}

// isPunctuatedWord reports whether text is a word as it ends a sentence, such as Welcome! or Sign-in?
func isPunctuatedWord(text string) bool {
	bare := strings.TrimRight(text, "!?.,:;…！？。")
	words := strings.FieldsFunc(bare, func(r rune) bool { return strings.ContainsRune("-'’¡¿", r) })
	return bare != text && !redact.IsRandom(bare) && !slices.ContainsFunc(words, func(word string) bool { return !isWord(word) })
}

// classifyWords judges words and numbers, which make up both passwords and ordinary names.
func classifyWords(text string, mixedCase bool) strength {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r == '_' })
	numbers := 0
	for _, part := range parts {
		word := strings.TrimRight(part, "0123456789")
		if strings.ContainsAny(part, "./:,") || len(parts) > 1 && word != "" && (len(word) < 3 || !isLetters(word)) {
			return unremarkable // gpt-4o-mini, us-east-1, en_US.UTF-8
		}
		if !isLetters(part) {
			numbers++
		}
	}
	digits := len(text) - len(strings.TrimRight(text, "0123456789"))
	switch {
	case numbers != 1:
		return unremarkable
	case mixedCase && (len(parts) == 1 || digits >= 2), len(parts) == 1 && digits >= 3 && len(text) >= 10:
		return likely // Passw0rd, Blue-Horse-42, sunshine1987
	case len(parts) == 1:
		return doubtful
	}
	return unremarkable
}

// Words of a name which say that its value is not secret.
var (
	publicWords = []string{"public", "publishable", "id", "arn", "name", "bucket", "project"}
	hashWords   = []string{"commit", "sha", "revision", "digest", "checksum", "md", "etag", "fingerprint", "thumbprint"}
	// These count only at the end of a name: BUILD is a hash, but BUILD_HOOK is a key.
	finalHashWords = []string{"rev", "ref", "version", "release", "build", "tag", "head", "hash", "id", "ids", "uuid", "guid", "tenant", "lineage"}
)

// commitLength is the number of digits in the hash of a Git commit.
const commitLength = 40

// classifyHex judges a hexadecimal value or a UUID. Only its name tells a key from a hash.
func classifyHex(name, text string) strength {
	grantsAccess := hasWord(name, accessWords) && endsInWord(name, []string{"id", "hash"}) // SESSION_ID, API_HASH
	switch {
	case len(text) < minNamed, hasWord(name, hashWords), endsInWord(name, finalHashWords) && !grantsAccess:
		return setting
	case len(text) <= 12: // an abbreviated commit hash, perhaps
		return doubtful
	case name == "" || len(text) == commitLength:
		return likely
	}
	return unlessPublic(name, certain)
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(letterRuns(name), func(word string) bool { return slices.Contains(words, strings.ToLower(word)) })
}

func endsInWord(name string, words []string) bool {
	runs := letterRuns(name)
	return len(runs) > 0 && slices.Contains(words, strings.ToLower(runs[len(runs)-1]))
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

// isWord reports whether s is letters in one case, apart from the first.
func isWord(s string) bool {
	_, first := utf8.DecodeRuneInString(s)
	return isLetters(s) && (s[first:] == strings.ToLower(s[first:]) || s == strings.ToUpper(s))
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
