package catalog

import (
	"strings"
	"testing"

	"tattle/internal/sys/shell"
)

// These are as the agents write them, but with fewer of Codex's variables.
const (
	claudeSnapshot = `source /home/me/.claude/shell-snapshots/snapshot-bash-1798779985854-fx221p.sh 2>/dev/null || true && `
	claudeBefore   = claudeSnapshot + `\builtin shopt -u extglob 2>/dev/null || true && { \builtin unalias -- 'which'; \builtin unset -f -- 'which'; } >/dev/null 2>&1 || true && `
	claudeAfter    = ` < /dev/null && pwd -P >| /tmp/claude-2bb6-cwd`
	geminiBefore   = "shopt -u promptvars nullglob extglob nocaseglob dotglob; _bgpids_file=/tmp/gemini-shell-IqMLwj/bgpids.tmp\n(\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n"
	geminiAfter    = "\n)\n__code=$?\nexit $__code"
	codexBefore    = `__CODEX_SNAPSHOT_OVERRIDE_SET_0="${CODEX_VERSION+x}"
__CODEX_SNAPSHOT_OVERRIDE_0="${CODEX_VERSION-}"

if . '/home/me/.codex/shell_snapshots/01a2cfa4-8b41.1798779997362176346.sh' >/dev/null 2>&1; then :; fi

if [ -n "${__CODEX_SNAPSHOT_OVERRIDE_SET_0}" ]; then
  if [ -z "${CODEX_VERSION+x}" ] || [ "${CODEX_VERSION-}" != "${__CODEX_SNAPSHOT_OVERRIDE_0}" ]; then export CODEX_VERSION="${__CODEX_SNAPSHOT_OVERRIDE_0}"; else export CODEX_VERSION; fi
else builtin unset CODEX_VERSION 2>/dev/null || command unset CODEX_VERSION; fi

`
)

func TestWrappedCommand(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"Claude Code", claudeBefore + `eval 'echo "it'"'"'s one" > one.txt'` + claudeAfter, `echo "it's one" > one.txt`},
		{"a here-document", claudeBefore + "eval 'cat <<EOF\n$x\nEOF' && pwd -P >| /tmp/claude-2bb6-cwd", "cat <<EOF\n$x\nEOF"},
		{"zsh, and a home with a space", `source '/home/a b/.claude/shell-snapshots/snapshot-zsh-qdnz.sh' 2>/dev/null || true && \builtin setopt NO_EXTENDED_GLOB NO_EQUALS 2>/dev/null || true && eval ls` + claudeAfter, "ls"},
		{"Codex", codexBefore + `exec '/bin/bash' -c 'ls | wc -l'`, "ls | wc -l"},
		{"Gemini CLI", geminiBefore + "ls | wc -l" + geminiAfter, "ls | wc -l"},

		{"no wrapper", `eval 'ls'`, ""},
		{"a command first", "touch x; " + claudeBefore + `eval 'ls'` + claudeAfter, ""},
		{"another file is sourced", `source ./setup.sh 2>/dev/null || true && eval 'ls'` + claudeAfter, ""},
		{"a snapshot in the workspace", `source ./shell-snapshots/snapshot-a.sh && eval 'ls'`, ""},
		{"another variable", `if [ -n "${A:-}" ]; then export BASH_ENV='/a/codex-path':"$A"; else export BASH_ENV='/a/codex-path'; fi` + "\nls", ""},
		{"a substitution in the snapshot's name", `source $(id)/shell-snapshots/snapshot-bash-1.sh && eval 'ls'`, ""},
		{"a command within the preamble", claudeSnapshot + `touch x && eval 'ls'` + claudeAfter, `touch x && eval 'ls'`},
		{"a command after the eval", claudeBefore + `eval 'ls'; touch x` + claudeAfter, `eval 'ls'; touch x`},
		{"a command on the next line", claudeBefore + "eval 'ls'\ntouch x" + claudeAfter, "eval 'ls'\ntouch x"},
		{"a command at the end", claudeBefore + `eval 'ls'` + claudeAfter + "; touch x", `eval 'ls'` + claudeAfter + "; touch x"},
		{"a second word", claudeBefore + `eval 'ls' '; touch x'` + claudeAfter, `eval 'ls' '; touch x'`},
		{"a redirection", claudeBefore + `eval 'ls'>x` + claudeAfter, `eval 'ls'>x`},
		{"a substitution", claudeBefore + `eval "$(cat x)"` + claudeAfter, `eval "$(cat x)"`},
		{"a glob", claudeBefore + `eval *` + claudeAfter, `eval *`},
		{"another file is overwritten", claudeBefore + `eval 'ls' && pwd -P >| /home/me/.bashrc`, `eval 'ls' && pwd -P >| /home/me/.bashrc`},
		{"another program in place of the shell", codexBefore + `exec '/tmp/bash' -c 'ls'`, `exec '/tmp/bash' -c 'ls'`},
		{"a command after the subshell", geminiBefore + "ls\n)\ntouch x\n(:" + geminiAfter, "ls\n)\ntouch x\n(:"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, argv := range [][]string{{"/bin/bash", "-c", c.script}, {"bwrap", "--", "zsh", "-c", "-l", c.script}} {
				if got, ok := WrappedCommand(argv); got != c.want || ok != (c.want != "") {
					t.Errorf("%s: got %q and %v, want %q", argv[0], got, ok, c.want)
				}
			}
			for _, argv := range [][]string{{"echo", "-c", c.script}, {"bash", "-c", c.script, "argument"}} {
				if got, ok := WrappedCommand(argv); ok {
					t.Errorf("%q: got %q, want no command", argv, got)
				}
			}
		})
	}
}

// Whatever comes between the known pieces is shown as it is, or is one quoted word.
func FuzzWrappedCommand(f *testing.F) {
	for _, seed := range []string{`eval 'ls'`, `eval "a\"b"'c'`, `eval 'a'; b`, "eval $'\\x41'", "eval 'a' # b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "&& ") {
			return // it may continue the preamble
		}
		got, ok := WrappedCommand([]string{"bash", "-c", claudeBefore + text + claudeAfter})
		if !ok {
			t.Fatal("got no command, want one")
		}
		if commands := shell.Commands(text); got != text && len(commands) > 0 {
			if c := commands[0]; len(c.Argv) != 2 || c.Argv[1] != got || len(c.Redirects)+len(c.Inner) > 0 {
				t.Errorf("got %q for %+v, want all of %q", got, c, text)
			}
		}
	})
}
