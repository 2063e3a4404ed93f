package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var cases = []struct{ name, text, want string }{
	{"empty", "", ""},
	{"shorter than a mark", "a", "a"},
	{"no mark", "é\r\n", "é\r\n"},
	{"no mark and invalid UTF-8", "caf\xe9", "caf\xe9"},
	{"only a mark", "\ufeff", ""},
	{"UTF-8", "\ufeffé", "é"},
	{"a later mark is kept", "a\ufeff", "a\ufeff"},
	{"UTF-16 little-endian", "\xff\xfea\x00\xe9\x00", "aé"},
	{"UTF-16 big-endian", "\xfe\xff\x00a\x00\xe9", "aé"},
	{"UTF-16 cut short", "\xff\xfea\x00b", "a\ufffd"},
	{"longer than a buffer", "\xff\xfe" + strings.Repeat("\xac\x20", 5000), strings.Repeat("€", 5000)},
}

func TestDecode(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := Decode(c.text); got != c.want {
				t.Errorf("Decode(%.40q): got %.40q, want %.40q", c.text, got, c.want)
			}
		})
	}
}

// FuzzNewReader checks that a reader gives what Decode does, however its input is split.
func FuzzNewReader(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(text))))
		if want := Decode([]byte(text)); err != nil || string(got) != string(want) {
			t.Errorf("NewReader(%.40q): got %.40q, %v, want %.40q", text, got, err, want)
		}
	})
}
