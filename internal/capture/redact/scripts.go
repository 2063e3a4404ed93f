package redact

import (
	"path"
	"strings"

	"tattle/internal/sys/shell"
)

// This file finds the scripts that a text quotes for a shell, as agents do with each command:
// eval '…' or sh -c "…". Each is scanned as the shell will read it, so that a tool call and
// the process that runs it are redacted alike.

const maxNesting = 4 // of scripts within scripts

// scanScripts scans each quoted script in s on its own, and then the text around them.
func (r *Redactor) scanScripts(s string, depth int) []span {
	var spans []span
	var around []byte // s, with dots for the scripts' text
	for start, end := nextScript(s, 0); start < end && depth < maxNesting; start, end = nextScript(s, end+1) {
		script := s[start:end]
		if v, changed := decode(script, `'\`, shellEscape(s[end])); changed {
			inner := r.scanScripts(string(v.text), depth+1)
			v.restore(inner, start)
			spans = append(spans, inner...)
		} else {
			spans = append(spans, shift(r.scanScripts(script, depth+1), start)...)
		}
		if around == nil {
			around = []byte(s)
		}
		for i := start; i < end; i++ {
			if !isSpace(s[i]) {
				around[i] = '.'
			}
		}
	}
	if around == nil {
		return r.scanLayer(s, inText, 0)
	}
	return merge(r.known.find(s, false, append(spans, r.scanLayer(string(around), inText, 0)...)))
}

// nextScript returns the position of the next script in s[i:], without its quotes. It is empty if there is none.
func nextScript(s string, i int) (start, end int) {
	for i = indexAny(s, i, `'"`); i < len(s); i = indexAny(s, i+1, `'"`) {
		if at(s, i-1) != ' ' || oneOf(at(s, i+1), ",)+") || !takesScript(s[max(0, i-32):i-1]) {
			continue
		}
		if start, i = i+1, closingQuote(s, i); i == len(s) {
			break
		}
		if start < i && oneOf(at(s, i+1), whitespace+";&|)") {
			return start, i
		}
	}
	return 0, 0
}

// takesScript reports whether a command line ends in eval, or in a shell and its -c.
func takesScript(before string) bool {
	if !strings.HasSuffix(before, "eval") && !strings.HasSuffix(before, "c") {
		return false
	}
	words := strings.Fields(before)
	last := len(words) - 1
	return words[last] == "eval" || last > 0 && matchesWord(words[last], "-c") && shell.IsShell(path.Base(strings.Trim(words[last-1], quotes)))
}

// closingQuote returns the index of the quote that ends the shell's string at s[open], or len(s).
func closingQuote(s string, open int) int {
	unescape := shellEscape(s[open])
	for i := open + 1; i < len(s); i++ {
		if _, n := unescape(s[i:]); n > 0 {
			i += n - 1
		} else if s[i] == s[open] {
			return i
		}
	}
	return len(s)
}
