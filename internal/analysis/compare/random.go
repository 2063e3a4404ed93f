package compare

import (
	"strconv"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

var (
	uuidOrMktemp = lazyregexp.New(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\btmp\.?\w{6,10}\b`)
	// mixedClasses finds digits and letter case that alternate as they seldom do in a word.
	mixedClasses = lazyregexp.New(`\d[A-Za-z]+\d|[a-z][A-Z]{2}|[A-Z]\d[a-z]|\d[a-z][A-Z]`)
)

// maskRandom replaces by * the parts of a file's name that differ by chance between runs:
// UUIDs, hashes, random words, long numbers and the run's pids. It is called for every
// segment of every path, so ordinary names reach no regular expression.
func (n *normalizer) maskRandom(name string) string {
	if !strings.ContainsFunc(name, isDigit) && !strings.HasPrefix(name, "tmp") {
		return name
	}
	if strings.Contains(name, "tmp") || strings.Count(name, "-") >= 4 {
		name = uuidOrMktemp().ReplaceAllString(name, "*")
	}
	return replaceSpans(name, isAlphanumeric, func(word string) string {
		if looksRandom(word) {
			return "*"
		}
		return replaceSpans(word, isDigit, func(digits string) string {
			if pid, _ := strconv.Atoi(digits); len(digits) >= 6 || len(digits) >= 3 && n.table.HasPID(pid) {
				return "*"
			}
			return digits
		})
	})
}

func looksRandom(word string) bool {
	if len(word) < 6 || !strings.ContainsFunc(word, isDigit) {
		return false
	}
	isHex := len(word) >= 8 && strings.Trim(word, "0123456789abcdef") == ""
	isNumberedWord := strings.TrimLeftFunc(strings.TrimRightFunc(word, isDigit), isLower) == "" // such as chapter12
	return isHex || !isNumberedWord && mixedClasses().MatchString(word)
}

func isDigit(r rune) bool        { return '0' <= r && r <= '9' }
func isLower(r rune) bool        { return 'a' <= r && r <= 'z' }
func isAlphanumeric(r rune) bool { return isDigit(r) || isLower(r) || 'A' <= r && r <= 'Z' }

// replaceSpans applies replace to each longest span of the ASCII characters that in accepts.
func replaceSpans(s string, in func(rune) bool, replace func(string) string) string {
	for start := 0; start < len(s); start++ {
		end := start
		for end < len(s) && in(rune(s[end])) {
			end++
		}
		if span := s[start:end]; span != "" {
			with := replace(span)
			if with != span {
				s = s[:start] + with + s[end:]
			}
			start += len(with)
		}
	}
	return s
}
