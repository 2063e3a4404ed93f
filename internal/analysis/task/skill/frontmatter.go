package skill

import "strings"

// FrontMatter splits a Markdown file into the single values at the top level of
// its front matter, by their keys in lower case, and its body. It goes by lines,
// because much front matter is not valid YAML.
func FrontMatter(text string) (values map[string]string, body string) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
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
	return values, rest // it was never closed
}
