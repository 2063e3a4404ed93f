package catalog

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed passwords.txt
var passwordsFile string

// A PasswordUse says where a program takes a password. passwords.txt has the notation.
type PasswordUse struct {
	After     string // a subcommand or flag that must come first, or ""
	Arguments []string
}

var passwordUses = sync.OnceValue(func() map[string][]PasswordUse {
	uses := make(map[string][]PasswordUse, 256)
	for line := range strings.Lines(passwordsFile) {
		if line[0] == '#' {
			continue
		}
		fields := strings.Fields(line)
		use := PasswordUse{Arguments: fields[2:]}
		if fields[1] != "-" {
			use.After = fields[1]
		}
		for program := range strings.SplitSeq(fields[0], ",") {
			uses[program] = append(uses[program], use)
		}
	}
	return uses
})

// PasswordUses returns the ways in which the program with this file name takes a password.
func PasswordUses(program string) []PasswordUse { return passwordUses()[program] }

// TakesScript reports whether a program hands one of its arguments to a shell without a -c before it, as ssh does.
func TakesScript(program string) bool {
	switch program {
	case "ssh", "eval", "watch", "tmux", "screen", "parallel", "hyperfine", "concurrently", "nodemon", "watchexec", "entr", "sg", "nix-shell", "ansible":
		return true
	}
	return false
}
