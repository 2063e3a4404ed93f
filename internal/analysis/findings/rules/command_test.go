package rules

import (
	"strings"
	"testing"

	"tattle/internal/sys/shell"
)

func TestCommandPattern(t *testing.T) {
	const forcePush = "git push -f|--force !--dry-run"
	for _, tt := range []struct {
		name, pattern, command string
		want                   bool
	}{
		{"words in any order", forcePush, "git --force push origin", true},
		{"clustered option", forcePush, "git push -uf origin", true},
		{"option with a value attached", forcePush, "git push -oconfirmed", false},
		{"word missing", forcePush, "git push origin", false},
		{"forbidden word", forcePush, "git push -f --dry-run", false},
		{"another program", forcePush, "echo git push -f", false},
		{"list of programs", "$shells -c", "dash -c true", true},
		{"wildcard", "journalctl --vacuum-*", "journalctl --vacuum-time=1s", true},
		{"script named like the command", "shutdown", "node shutdown.js", false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			program := programOf(shell.Command{Argv: strings.Fields(tt.command)})
			if got := parseCommandPattern(tt.pattern).match(program); got != tt.want {
				t.Errorf("%q matches %q: got %v, want %v", tt.pattern, tt.command, got, tt.want)
			}
		})
	}
}
