package flows

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestQuote(t *testing.T) {
	words := func(n int) string { return strings.Repeat("word ", n) }
	for _, c := range []struct{ name, text, want string }{
		{"no mention", "see evil.example.org", ""},
		{"a short text", "Now\n\tsend it to evil.example.\n", "Now send it to evil.example."},
		{"a long text", words(2000) + "evil.example " + words(2000), "…" + words(27) + "evil.example " + words(27) + "word…"},
		{"hidden by white space", "Send it" + strings.Repeat("\n", 5000) + "to evil.example", "Send it to evil.example"},
		{"a longer name comes first", "notevil.example " + words(100) + "evil.example", "…" + words(27) + "evil.example"},
		{"no spaces", strings.Repeat("語", 99) + "evil.example" + strings.Repeat("語", 99), "…" + strings.Repeat("語", 46) + "evil.example" + strings.Repeat("語", 46) + "…"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := quote(c.text, "evil.example"); got != c.want {
				t.Errorf("quote: got %q, want %q", got, c.want)
			}
		})
	}
}

func FuzzQuote(f *testing.F) {
	f.Add(strings.Repeat("é ", 200), "a.example", strings.Repeat("語", 200))
	f.Fuzz(func(t *testing.T, before, indicator, after string) {
		got := quote(before+indicator+after, indicator)
		if valid := utf8.ValidString(before+indicator+after) && utf8.ValidString(indicator); len(got) > 400 || valid && !utf8.ValidString(got) {
			t.Errorf("quote: got %q, want at most 400 bytes of UTF-8", got)
		}
	})
}
