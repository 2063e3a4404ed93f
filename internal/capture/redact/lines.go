package redact

import "strings"

// A line is one line of a text, without what a tool has put before it.
type line struct {
	raw        int // where it starts, with its prefix
	start, end int // its content, without prefix, indentation and trailing space
	indent     int
	comment    bool // it starts with the mark of a comment, which counts as indentation
	next       int  // where the next line starts
}

// lineAt reads the line that starts at s[raw:].
func lineAt(s string, raw int) line {
	l := line{raw: raw, end: len(s), next: len(s)}
	if n := strings.IndexByte(s[raw:], '\n'); n >= 0 {
		l.end, l.next = raw+n, raw+n+1
	}
	text := s[raw:l.end]
	margin := prefixLength(text[:min(len(text), 256)])
	// A diff's marker, a YAML list's dash and Terraform's ~ count as indentation.
	i := margin
	if oneOf(at(text, i), "+-<>") && (at(text, i) == '+' || isSpace(at(text, i+1)) || text[i] == '-' && isUpper(at(text, i+1))) {
		i++
	}
	i = skip(text, i, blanks)
	if end := skip(text, i, "#;/"); end > i && (text[i] != '/' || strings.HasPrefix(text[i:], "// ")) {
		l.comment, i = true, skip(text, end, blanks)
	}
	if strings.HasPrefix(text[i:], "- ") || strings.HasPrefix(text[i:], "~ ") {
		i = skip(text, i+1, blanks)
	}
	l.start, l.indent = raw+i, i-margin
	l.end = max(l.start, raw+len(strings.TrimRight(text, whitespace)))
	return l
}

// prefixLength returns the length of a line number, as cat -n and agents' tools print
// it, or of grep's file name and line number. It also passes a byte order mark.
func prefixLength(text string) int {
	if strings.HasPrefix(text, "\ufeff") {
		return len("\ufeff")
	}
	digits := skip(text, 0, " ")
	if at(text, digits) == 'L' {
		digits++
	}
	if end := skipWhile(text, digits, isDigit); end > digits {
		for _, separator := range []string{"\t", "→", "|", " |", " │", ":", "-"} {
			if strings.HasPrefix(text[end:], separator) {
				return end + len(separator)
			}
		}
		if end == len(text) {
			return end
		}
	}
	path := skipWhile(text, 0, func(c byte) bool { return isNameByte(c) || c == '/' || c == '~' })
	if at(text, path) == ':' {
		if end := skipWhile(text, path+1, isDigit); end > path+1 && at(text, end) == ':' && strings.ContainsAny(text[:path], "./") {
			return end + 1
		}
		// Without a line number, the name of a file such as secrets/token is all that tells of its content.
		dir := strings.LastIndexByte(text[:path], '/') + 1
		if at(text, path+1) != '/' && isLocation(text[:path]) && secretKind(text[dir:path], dir == 0) == "" {
			return path + 1
		}
	}
	// Around a match, grep writes file-12-text.
	for i := strings.IndexAny(text[:path], "./") + 1; i > 0 && i < path; i++ {
		if end := skipWhile(text, i+1, isDigit); text[i] == '-' && end > i+1 && at(text, end) == '-' {
			return end + 1
		}
	}
	return 0
}
