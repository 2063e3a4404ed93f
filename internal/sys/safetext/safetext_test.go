package safetext

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var lineCases = []struct{ name, in, want string }{
	{"printable", "plain é 日本", "plain é 日本"},
	{"escape sequences", "\x1b]0;title\a\x1b[2J", `\x1b]0;title\x07\x1b[2J`},
	{"C0 controls and DEL", "safe\rrm -rf\n\t\x7f", `safe\rrm -rf\n\t\x7f`},
	{"C1 control", "\u009b31m", `\u009b31m`},
	{"bidirectional overrides", "a\u202egnp.exe\u2066", `a\u202egnp.exe\u2066`},
	{"invisible characters", "hi\U000e0041\u200b\u2028!", `hi\U000e0041\u200b\u2028!`},
	{"invalid UTF-8", "\x9b\xff", `\x9b\xff`},
}

func TestLine(t *testing.T) {
	for _, c := range lineCases {
		t.Run(c.name, func(t *testing.T) {
			if got := Line(c.in); got != c.want {
				t.Errorf("Line(%q): got %q, want %q", c.in, got, c.want)
			}
		})
	}
}

func TestTextKeepsLayout(t *testing.T) {
	const in, want = "a\r\n\tb\rc", "a\n\tb\\rc"
	if got := Text(in); got != want {
		t.Errorf("Text(%q): got %q, want %q", in, got, want)
	}
}

func TestFitting(t *testing.T) {
	for _, c := range []struct{ name, got, want string }{
		{"Clip of text that fits", Clip("abcdef", 6), "abcdef"},
		{"Clip of one column too many", Clip("abcdefg", 6), "abcde…"},
		{"Clip of wide characters", Clip("日本語です", 6), "日本…"},
		{"Clip of endless combining marks", Clip("a"+strings.Repeat("\u0301", 5000), 6), "…"},
		{"ClipMiddle", ClipMiddle("/home/me/projects/app/main.go", 18), "/home/…app/main.go"},
		{"Wrap", strings.Join(Wrap("one two three fourfivesix", 7), "|"), "one two|three|fourfiv|esix"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.got != c.want {
				t.Errorf("got %q, want %q", c.got, c.want)
			}
		})
	}
}

func FuzzOutputIsEscaped(f *testing.F) {
	for _, c := range lineCases {
		f.Add(c.in, uint8(10))
	}
	f.Fuzz(func(t *testing.T, in string, width uint8) {
		line := Line(in)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, needsEscape) {
			t.Errorf("Line(%q): got %q, want valid UTF-8 with nothing left to escape", in, line)
		}
		if got := Clip(line, int(width)); Width(got) > int(width) {
			t.Errorf("Clip(%q, %d): got %q, want at most %[2]d columns", line, width, got)
		}
		var out bytes.Buffer
		var back string
		if err := NewEncoder(&out).Encode(in); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(out.Bytes(), &back); err != nil || utf8.ValidString(in) && back != in {
			t.Errorf("JSON round trip of %q: got %q, %v, want it unchanged", in, back, err)
		}
		if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), needsEscape) {
			t.Errorf("Encode(%q): got %q, want nothing left to escape", in, &out)
		}
	})
}
