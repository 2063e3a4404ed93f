package redact

import (
	"encoding/base64"
	"strings"

	"tattle/internal/sys/lazyregexp"
)

const (
	maxKeySize  = 16 << 10
	keyLineSize = 40  // a shorter run of base64 is not taken for a line of a key
	maxLineGap  = 100 // room for a line number, quoting or a PEM header between lines
)

var keyMarker = lazyregexp.New(`-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----`)

// findPrivateKeys finds the bodies of PEM private keys, also of those that head
// or tail has cut.
func findPrivateKeys(s string, found []span) []span {
	found = findEncodedKeys(s, findPuttyKeys(s, found))
	if !strings.Contains(s, "PRIVATE KEY") {
		return found
	}
	markers := keyMarker().FindAllStringSubmatchIndex(s, -1)
	from, begun := 0, false
	for i := 0; i <= len(markers); i++ {
		to, ends := len(s), false
		if i < len(markers) {
			to, ends = markers[i][0], s[markers[i][2]] == 'E'
		}
		if start, end := keyBody(s[from:to], begun, ends); start < end {
			found = append(found, span{start: from + start, end: from + end, kind: privateKey})
		}
		if i < len(markers) {
			from, begun = markers[i][1], !ends
		}
	}
	return found
}

// findEncodedKeys finds PEM private keys that are in base64 as a whole, as in a kubeconfig.
func findEncodedKeys(s string, found []span) []span {
	const begin = "LS0tLS1CRUdJTi" // -----BEGIN
	for end := 0; ; {
		n := strings.Index(s[end:], begin)
		if n < 0 {
			return found
		}
		start := end + n
		end = skipWhile(s, start, isBase64)
		head, _ := base64.StdEncoding.DecodeString(s[start:min(end, start+48)]) // what precedes an error is enough
		if strings.Contains(string(head), "PRIVATE") {
			// base64 wraps its output.
			for width := end - start; width >= keyLineSize && width <= 76 && at(s, end) == '\n' && end < len(s); {
				l := lineAt(s, end+1)
				if width = l.end - l.start; width == 0 || !all(s[l.start:l.end], isBase64) {
					break
				}
				end = l.end
			}
			found = append(found, span{start: start, end: end, kind: privateKey})
		}
	}
}

// findPuttyKeys finds the private part of a key in PuTTY's format.
func findPuttyKeys(s string, found []span) []span {
	for end := 0; ; {
		n := strings.Index(s[end:], "Private-Lines: ")
		if n < 0 {
			return found
		}
		end = indexAny(s, end+n, "\n")
		for next := end + 1; next < len(s); {
			l := lineAt(s, next)
			if l.start == l.end || !all(s[l.start:l.end], isBase64) {
				break
			}
			found, next = append(found, span{start: l.start, end: l.end, kind: privateKey}), l.next
		}
	}
}

func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }

// keyBody returns the part of s that is key material. begun and ends say whether s
// follows a BEGIN marker and precedes an END marker.
func keyBody(s string, begun, ends bool) (start, end int) {
	if begun && ends && len(s) <= maxKeySize {
		runs := base64Runs(s, 1)
		if len(base64Runs(s, 8)) == 0 {
			return 0, 0 // code that only names the markers
		}
		return runs[0][0], runs[len(runs)-1][1]
	}
	lines := base64Runs(s, keyLineSize)
	switch {
	case begun:
		start = len(s)
		for _, line := range lines {
			if line[0]-end > maxLineGap {
				break
			}
			start, end = min(start, line[0]), line[1]
		}
	case ends:
		start, end = len(s), len(s)
		for i := len(lines) - 1; i >= 0 && start-lines[i][1] <= maxLineGap; i-- {
			start = lines[i][0]
		}
	}
	return start, end
}

// base64Runs returns the runs of at least size base64 characters.
func base64Runs(s string, size int) (runs [][2]int) {
	start := 0
	for i := 0; i <= len(s); i++ {
		if i < len(s) && isBase64(s[i]) && (i == 0 || s[i-1] != '\\') {
			continue
		}
		if i-start >= size {
			runs = append(runs, [2]int{start, i})
		}
		start = i + 1
	}
	return runs
}

// keyLines returns what identifies a key however it was quoted or numbered.
func keyLines(body string) []string {
	var lines []string
	for _, run := range base64Runs(body, keyLineSize) {
		// Every OpenSSH key starts with this, "openssh-key-v1".
		if line := body[run[0]:run[1]]; !strings.HasPrefix(line, "b3BlbnNzaC1rZXktdjE") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return []string{body}
	}
	return lines
}
