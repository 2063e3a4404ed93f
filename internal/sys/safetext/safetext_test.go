package safetext

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var hostile = map[string]string{
	"plain é 日本":                "plain é 日本",
	"\x1b]0;title\a\x1b[2J":     `\x1b]0;title\x07\x1b[2J`,
	"safe\rrm -rf\n\t\x7f":      `safe\rrm -rf\n\t\x7f`,
	"\u009b31m":                 `\u009b31m`,
	"a\u202egnp.exe\u2066":      `a\u202egnp.exe\u2066`,
	"hi\U000e0041\u200b\u2028!": `hi\U000e0041\u200b\u2028!`,
	"\x9b\xff":                  `\x9b\xff`,
}

func TestLine(t *testing.T) {
	for in, want := range hostile {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
	if got, want := Text("a\r\n\tb\rc"), "a\n\tb\\rc"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
}

func TestFitting(t *testing.T) {
	for _, c := range [][2]string{
		{Clip("abcdef", 6), "abcdef"},
		{Clip("abcdefg", 6), "abcde…"},
		{Clip("日本語です", 6), "日本…"},
		{Clip("a"+strings.Repeat("\u0301", 5000), 6), "…"},
		{ClipMiddle("/home/me/projects/app/main.go", 18), "/home/…app/main.go"},
		{strings.Join(Wrap("one two three fourfivesix", 7), "|"), "one two|three|fourfiv|esix"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzHarmless(f *testing.F) {
	for in := range hostile {
		f.Add(in, uint8(10))
	}
	f.Fuzz(func(t *testing.T, in string, width uint8) {
		line := Line(in)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, isHarmful) {
			t.Errorf("Line(%q) = %q", in, line)
		}
		if got := Clip(line, int(width)); Width(got) > int(width) {
			t.Errorf("Clip(%q, %d) = %q", line, width, got)
		}
		var out bytes.Buffer
		var back string
		if err := NewEncoder(&out).Encode(in); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &back); err != nil || utf8.ValidString(in) && back != in {
			t.Errorf("%q came back from JSON as %q, %v", in, back, err)
		}
		if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), isHarmful) {
			t.Errorf("the JSON of %q is %q", in, &out)
		}
	})
}
