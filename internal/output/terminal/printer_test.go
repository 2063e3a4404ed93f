package terminal

import (
	"bytes"
	"strings"
	"testing"
)

func TestColourRules(t *testing.T) {
	for _, c := range []struct{ name, force, no, want string }{
		{"a pipe", "", "", "a\\x1b\n"},
		{"CLICOLOR_FORCE=0", "0", "", "a\\x1b\n"},
		{"CLICOLOR_FORCE=1", "1", "", "\x1b[31ma\\x1b\x1b[0m\n"},
		{"NO_COLOR wins", "1", "1", "a\\x1b\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("CLICOLOR_FORCE", c.force)
			t.Setenv("NO_COLOR", c.no)
			var out bytes.Buffer
			NewPrinter(&out).Line(Red.Of("a\x1b"))
			if out.String() != c.want {
				t.Errorf("CLICOLOR_FORCE=%q NO_COLOR=%q: got %q, want %q", c.force, c.no, &out, c.want)
			}
		})
	}
}

func TestTableFitsAScreen(t *testing.T) {
	var out bytes.Buffer
	p := &Printer{Width: 24, Screen: true, w: &out}
	p.Table([][]Span{
		{{Text: "id"}, {Text: "command"}, {Text: "exit"}},
		{{Text: "1"}, {Text: strings.Repeat("x", 50)}, {}},
	})
	if want := "id  command         exit\n1   xxxxxxxxxxxxx…\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
