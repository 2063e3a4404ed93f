package skill

import (
	"strings"

	"tattle/internal/sys/textfile"
)

// FrontMatter splits a Markdown file into its front matter and its body. values holds the
// front matter's top-level scalars, by lower-case key. It is parsed line by line, because
// much real front matter is not valid YAML.
func FrontMatter(text string) (values map[string]string, body string) {
	text = textfile.UnixLineEndings(textfile.Decode(text))
	values = map[string]string{}
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n"), "\n")
	if strings.TrimSpace(first) != "---" {
		return values, text
	}
	for remaining := rest; remaining != ""; {
		var line string
		line, remaining, _ = strings.Cut(remaining, "\n")
		if fence := strings.TrimRight(line, " \t"); fence == "---" || fence == "..." {
			return values, remaining
		}
		key, value, ok := strings.Cut(line, ":")
		if key = strings.ToLower(strings.TrimRight(key, " ")); ok && values[key] == "" {
			value, _, _ = strings.Cut(value, " #")
			values[key] = strings.Trim(value, " \t\"'")
		}
	}
	return values, rest // the front matter has no closing line
}
