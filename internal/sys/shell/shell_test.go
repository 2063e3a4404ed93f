package shell

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tattle/test/property"
)

// show writes each pipeline on a line, with a word's own spaces as dots.
func show(pipelines []Pipeline) string {
	var lines []string
	for _, p := range pipelines {
		var stages []string
		for _, c := range p {
			words := slices.Concat(c.Env, c.Argv)
			for _, r := range c.Redirects {
				words = append(words, r.Op+r.Target)
			}
			stages = append(stages, strings.NewReplacer(" ", "·", "\x00", " ").Replace(strings.Join(words, "\x00")))
		}
		lines = append(lines, strings.Join(stages, " | "))
	}
	return strings.Join(lines, "; ")
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ name, line, want string }{
		{"empty", ``, ""},
		{"quotes are removed", `r''m -rf "/a b" \x`, "rm -rf /a·b x"},
		{"a quoted command is a word", `echo "rm -rf /"`, "echo rm·-rf·/"},
		{"escapes", `$'\x72m' "a\"\b" 100%`, `rm a"\b 100%`},
		{"pipes and lists", `a | b |& c && d`, "a | b | c; d"},
		{"subshell as a stage", `(curl u; true) | sh`, "curl u | true | sh"},
		{"assignment and redirects", `A=1 b > out 2>&1`, "A=1 b >out >&1"},
		{"redirected loop", `for f in *; do rm "$f"; done >x`, "rm $f; >x"},
		{"conditional and function", `if a; then b; fi; f() { c; }`, "a; b; c"},
		{"process substitution", `sh <(curl u)`, "curl u; sh <(curl·u)"},
		{"substitution in a declaration", `export A=$(id)`, "id"},
		{"nested scripts", `sudo bash -lc 'eval "rm x"'`, `sudo bash -lc eval·"rm·x"; eval rm·x; rm x`},
		{"a substitution is listed once", `sh -c "rm $(cat list)"`, "cat list; sh -c rm·$(cat·list); rm $(cat·list)"},
		{"literal here-document", "cat <<'E'\n$(rm x) \\$\nE", "cat <<$(rm·x)·\\$\n"},
		{"CRLF", "a\r\nb\r\n", "a; b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := Parse(c.line); err != nil || show(got) != c.want {
				t.Errorf("Parse(%q): got %q, %v, want %q", c.line, show(got), err, c.want)
			}
		})
	}
}

func TestParseKeepsWhatPrecedesAnError(t *testing.T) {
	got, err := Parse("rm x\necho 'open")
	if err == nil || show(got) != "rm x" {
		t.Errorf(`Parse: got %q, %v, want "rm x" and an error`, show(got), err)
	}
}

func TestParseRejectsALongLine(t *testing.T) {
	if _, err := Parse(strings.Repeat("a", MaxLine+1)); err == nil {
		t.Error("Parse of MaxLine+1 bytes: got no error, want one")
	}
}

func TestNestingDoesNotMultiplyCommands(t *testing.T) {
	for name, line := range map[string]string{
		"evals":         strings.Repeat("eval ", 2000) + "x",
		"substitutions": strings.Repeat(`eval "$(`, 200) + "x" + strings.Repeat(`)"`, 200),
		"subshells":     strings.Repeat("(", MaxLine),
	} {
		t.Run(name, func(t *testing.T) {
			if n := len(Commands(line)); n > len(line) {
				t.Errorf("Commands(%.20q): got %d commands, want at most %d", line, n, len(line))
			}
		})
	}
}

func TestScript(t *testing.T) {
	for _, c := range []struct{ name, line, want string }{
		{"option after -c", "/bin/bash -c -l TEXT", "TEXT"},
		{"option with a value", "bash -euo pipefail -c TEXT", "TEXT"},
		{"long option and $0", "sh --norc -c TEXT name", "TEXT"},
		{"-c belongs to a script file", "bash file -c TEXT", ""},
		{"not a shell", "python -c TEXT", ""},
		{"no text", "sh -c", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, ok := Script(strings.Fields(c.line)); got != c.want || ok != (c.want != "") {
				t.Errorf("Script(%s): got %q, %v, want %q", c.line, got, ok, c.want)
			}
		})
	}
}

func TestUnwrap(t *testing.T) {
	for _, c := range []struct{ name, line, want string }{
		{"several wrappers", "sudo -u root env A=1 timeout -k 1 5 nice -n19 rm x", "rm x"},
		{"xargs", "xargs -0 -I {} rm {}", "rm {}"},
		{"no command", "env", "env"},
		{"missing option value", "sudo -u", "sudo -u"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strings.Join(Unwrap(strings.Fields(c.line)), " "); got != c.want {
				t.Errorf("Unwrap(%s): got %q, want %q", c.line, got, c.want)
			}
		})
	}
}

func TestJoinSplitsBack(t *testing.T) {
	word := rapid.StringOf(rapid.RuneFrom([]rune("ab= \t\n'\"\\$`|&;()<>*?[]{}#~!é")))
	property.Check(t, func(t *rapid.T) {
		argv := append([]string{"run"}, rapid.SliceOf(word).Draw(t, "arguments")...)
		if diff := cmp.Diff([]Command{{Argv: argv}}, Commands(Join(argv))); diff != "" {
			t.Fatalf("Commands(Join(%q)) mismatch (-want +got):\n%s", argv, diff)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`a=$(b) eval 'c "$d"' <<<e | sudo sh -c f`)
	f.Add("cat <<E\n`x`\nE\n$'\\u00e9'")
	f.Fuzz(func(t *testing.T, line string) {
		if n := len(Commands(line)); n > (maxNesting+1)*len(line) {
			t.Errorf("Commands(%q): got %d commands, want at most %d", line, n, (maxNesting+1)*len(line))
		}
	})
}
