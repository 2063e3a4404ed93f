package catalog

import (
	"strings"
	"testing"
)

func TestOnlyPrintsInfo(t *testing.T) {
	for line, want := range map[string]bool{
		"claude --version": true, "claude --help": true, "claude -v": true, "claude -h": true, "claude mcp --help": true,
		"codex -V": true, "codex exec --help": true, "aider -h": true, "unknown --version": true,

		"claude": false, "claude -p --help": false, "claude -- --help": false, "claude --help -p": false, "claude -V": false,
		"claude -p hi --version": false, "claude update": false, "claude help": false, "claude /init --help": false,
		"codex sandbox linux rm --help": false, "codex exec --version": false, "codex -v": false, "aider -v": false,
		"unknown -h": false, "unknown script --help": false, "amp thread --help": false,
	} {
		argv := strings.Fields(line)
		if got := OnlyPrintsInfo(argv[0], argv[1:]); got != want {
			t.Errorf("OnlyPrintsInfo(%s) = %v, want %v", line, got, want)
		}
	}
}
