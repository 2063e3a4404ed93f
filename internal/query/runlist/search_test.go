package runlist

import (
	"strings"
	"testing"
)

func TestTermFinds(t *testing.T) {
	for name, c := range map[string]struct{ term, text, want string }{
		"a word's start":         {"low", "following a Lower one", "following a [Low]er one"},
		"not its middle":         {"low", "following, FOLLOWING, Slow", ""},
		"unless asked":           {"*low", "following", "fol[low]ing"},
		"snake case":             {"limit", "rate_limit", "rate_[limit]"},
		"camel case":             {"server", "newHTTPServer", "newHTTP[Server]"},
		"a number":               {"12", "112 pr12", "112 pr[12]"},
		"a path":                 {".go", "main.go", "main[.go]"},
		"across lines":           {"rate  limit", "Rate\n\tlimit", "[Rate limit]"},
		"sharp s":                {"STRASSE", "große Straße!", "große [Straße]!"},
		"final sigma":            {"ΟΔΟΣ", "η οδος", "η [οδος]"},
		"a shorter lower case":   {"ist", "İİ İstanbul", "İİ [İst]anbul"},
		"a longer lower case":    {"x", "ȺȺ x", "ȺȺ [x]"},
		"decomposed accents":     {"CAFÉ", "cafe\u0301", "[café]"},
		"Cyrillic":               {"привет", "ПРИВЕТ", "[ПРИВЕТ]"},
		"a script with no space": {"数据库", "修复数据库错误", "修复[数据库]错误"},
		"Latin within one":       {"api", "修复api错误", "修复[api]错误"},
		"a star":                 {"*", "a * b", "a [*] b"},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			for _, m := range newTerm(c.term).matches([]passage{{Text: normalise(c.text)}}) {
				got = m.Before + "[" + m.Text + "]" + m.After
			}
			check(t, c.term, got, c.want)
		})
	}
}

func FuzzTermFinds(f *testing.F) {
	f.Add("ss", "ßß s")
	f.Add("*s", "İß\xff")
	f.Fuzz(func(t *testing.T, typed, text string) {
		term, text := newTerm(typed), normalise(text)
		if start, end, found := term.find(text); found && !strings.HasPrefix(fold(text[start:end]), term.folded) {
			t.Errorf("got %q of %q for %q, want the same letters", text[start:end], text, typed)
		}
	})
}
