package shim

import (
	"os/exec"
	"strings"
	"testing"
)

// checkInitLine runs the line for a kind of shell, twice, in the shell that argv starts.
func checkInitLine(t *testing.T, kind string, argv ...string) {
	t.Helper()
	dir := Dir(`/no such/it's "a" \' $HOME $(exit 3) ` + "`exit 4`" + ` *[a]{b,c} !! #;é\`)
	line := dir.InitLine(kind)
	for before, want := range map[string]string{
		"/usr/bin:/bin":                 string(dir) + ":/usr/bin:/bin",
		string(dir) + ":/usr/bin":       string(dir) + ":/usr/bin",
		string(dir) + "2:/usr/bin":      string(dir) + ":" + string(dir) + "2:/usr/bin",
		"/bin:" + string(dir) + ":/usr": string(dir) + ":/bin:" + string(dir) + ":/usr",
	} {
		cmd := exec.Command(argv[0], append(argv[1:], line+"\n"+line+"\n/usr/bin/printenv PATH")...)
		cmd.Env = []string{"PATH=" + before, "HOME=" + t.TempDir(), "LANG=C.UTF-8"}
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want+"\n" {
			t.Errorf("%s made %q of %q, with the error %v, want %q", argv[0], out, before, err, want)
		}
	}
}

func TestInitLineInBashAndSh(t *testing.T) {
	checkInitLine(t, "bash", "bash", "--norc", "-euc")
	checkInitLine(t, "bash", "sh", "-euc")
}

var aliasCases = map[string]string{
	`alias claude="/home/me/.claude/local/claude"`:   "claude",
	`  alias claude='npx @anthropic-ai/claude-code'`: "claude",
	`alias -g cc='DEBUG=1 ~/bin/claude -c' # claude`: "cc",
	`alias claude ~/.claude/local/claude`:            "claude",
	`abbr -a claude bunx claude-code`:                "claude",

	`alias claude='claude --add-dir ~/claude'`:        "",
	`alias claude='FOO=1 command claude'`:             "",
	`alias claude='tattle run -- /opt/claude'`:        "",
	`alias claude=~/.local/share/tattle-shims/claude`: "",
	`alias work='cd ~/src/claude'`:                    "",
	`# alias claude=/opt/claude`:                      "",
	`unalias claude 2>/dev/null`:                      "",
	`alias claude=`:                                   "",
}

func TestBypassingAlias(t *testing.T) {
	for line, want := range aliasCases {
		if got := bypassingAlias(line, "claude"); got != want {
			t.Errorf("bypassingAlias(%s) = %q, want %q", line, got, want)
		}
	}
}

func FuzzBypassingAlias(f *testing.F) {
	for line := range aliasCases {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if name := bypassingAlias(line, "claude"); !strings.Contains(line, name) || strings.ContainsAny(name, " =") {
			t.Errorf("bypassingAlias(%q) = %q, want a word of the line", line, name)
		}
	})
}
