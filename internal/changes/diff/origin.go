package diff

// Origin returns the number that a line of after had in before, or 0 if the change added or
// altered that line. Lines are numbered from 1. A line that only gained or lost the file's
// final newline is not altered.
func Origin(before, after string, line int) int {
	origin := line
	for _, e := range compare(splitLines(withFinalNewline(before)), splitLines(withFinalNewline(after))) {
		if line <= e.ReplStart {
			break
		} else if line <= e.ReplEnd {
			return 0
		}
		origin = line - e.ReplEnd + e.End
	}
	return origin
}

func withFinalNewline(text string) string {
	if text != "" && text[len(text)-1] != '\n' {
		return text + "\n"
	}
	return text
}
