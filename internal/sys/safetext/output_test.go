package safetext

import "testing"

func TestTail(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"short", "a\nb", "a\nb"},
		{"it starts with a whole line", "first\nsecond", "…\nsecond"},
		{"but does not give up most of its room", "a long line\nb", "…g line\nb"},
		{"or split a character", "ééééa", "…éééa"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := Tail(c.text, 8); got != c.want {
				t.Errorf("Tail(%q, 8) = %q, want %q", c.text, got, c.want)
			}
		})
	}
}
