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
	for line, want := range map[string]string{
		``:                                "",
		`r''m -rf "/a b" \x`:              "rm -rf /a·b x",
		`echo "rm -rf /"`:                 "echo rm·-rf·/",
		`$'\x72m' "a\"\b" 100%`:           `rm a"\b 100%`,
		`a | b |& c && d`:                 "a | b | c; d",
		`(curl u; true) | sh`:             "curl u | true | sh",
		`A=1 b > out 2>&1`:                "A=1 b >out >&1",
		`for f in *; do rm "$f"; done >x`: "rm $f; >x",
		`if a; then b; fi; f() { c; }`:    "a; b; c",
		`sh <(curl u)`:                    "curl u; sh <(curl·u)",
		`export A=$(id)`:                  "id",
		`sudo bash -lc 'eval "rm x"'`:     `sudo bash -lc eval·"rm·x"; eval rm·x; rm x`,
		`sh -c "rm $(cat list)"`:          "cat list; sh -c rm·$(cat·list); rm $(cat·list)",
		"cat <<'E'\n$(rm x) \\$\nE":       "cat <<$(rm·x)·\\$\n",
		"a\r\nb\r\n":                      "a; b",
	} {
		got, err := Parse(line)
		if err != nil || show(got) != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", line, show(got), err, want)
		}
	}
}

func TestParseKeepsWhatPrecedesAnError(t *testing.T) {
	got, err := Parse("rm x\necho 'open")
	if err == nil || show(got) != "rm x" {
		t.Errorf("got %q, %v", show(got), err)
	}
}

func TestParseLimits(t *testing.T) {
	if _, err := Parse(strings.Repeat("a", MaxLine+1)); err == nil {
		t.Error("an over-long line was accepted")
	}
	for _, line := range []string{
		strings.Repeat("eval ", 2000) + "x",
		strings.Repeat(`eval "$(`, 200) + "x" + strings.Repeat(`)"`, 200),
		strings.Repeat("(", MaxLine),
	} {
		if n := len(Commands(line)); n > len(line) {
			t.Errorf("%d commands from %d bytes of %.20q", n, len(line), line)
		}
	}
}

func TestScript(t *testing.T) {
	for line, want := range map[string]string{
		"/bin/bash -c -l TEXT":       "TEXT",
		"bash -euo pipefail -c TEXT": "TEXT",
		"sh --norc -c TEXT name":     "TEXT",
		"bash file -c TEXT":          "",
		"python -c TEXT":             "",
		"sh -c":                      "",
	} {
		if got, ok := Script(strings.Fields(line)); got != want || ok != (want != "") {
			t.Errorf("Script(%s) = %q, %v", line, got, ok)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for line, want := range map[string]string{
		"sudo -u root env A=1 timeout -k 1 5 nice -n19 rm x": "rm x",
		"xargs -0 -I {} rm {}":                               "rm {}",
		"env":                                                "env",
		"sudo -u":                                            "sudo -u",
	} {
		if got := strings.Join(Unwrap(strings.Fields(line)), " "); got != want {
			t.Errorf("Unwrap(%s) = %q", line, got)
		}
	}
}

func TestJoinSplitsBack(t *testing.T) {
	word := rapid.StringOf(rapid.RuneFrom([]rune("ab= \t\n'\"\\$`|&;()<>*?[]{}#~!é")))
	property.Check(t, func(t *rapid.T) {
		argv := append([]string{"run"}, rapid.SliceOf(word).Draw(t, "arguments")...)
		if diff := cmp.Diff([]Command{{Argv: argv}}, Commands(Join(argv))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`a=$(b) eval 'c "$d"' <<<e | sudo sh -c f`)
	f.Add("cat <<E\n`x`\nE\n$'\\u00e9'")
	f.Fuzz(func(t *testing.T, line string) {
		if n := len(Commands(line)); n > (maxNesting+1)*len(line) {
			t.Errorf("%d commands from %d bytes", n, len(line))
		}
	})
}
