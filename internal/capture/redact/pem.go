package redact

import (
	"regexp"
	"strings"
)

const (
	maxKeySize  = 16 << 10
	keyLineSize = 40  // a shorter run of base64 is not taken for a line of a key
	maxLineGap  = 100 // room for a line number, quoting or a PEM header between lines
)

var keyMarker = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----`)

// findPrivateKeys finds the bodies of PEM private keys, also of those that head
// or tail has cut.
func findPrivateKeys(s string, found []span) []span {
	if !strings.Contains(s, "PRIVATE KEY") {
		return found
	}
	markers := keyMarker.FindAllStringSubmatchIndex(s, -1)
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
		if i < len(s) && (isAlnum(s[i]) || s[i] == '+' || s[i] == '/' || s[i] == '=') && (i == 0 || s[i-1] != '\\') {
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
