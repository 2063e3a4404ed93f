package catalog

import (
	"slices"
	"strings"
)

// OnlyPrintsInfo reports whether these arguments make the command print its help or its version,
// and do nothing else. It says yes only if that is certain: after any other option, as in
// claude -p "--help", the flag may be a value.
func OnlyPrintsInfo(command string, args []string) bool {
	if len(args) == 0 || len(args) > 2 {
		return false
	}
	last := args[len(args)-1]
	if len(args) == 1 && (last == "--help" || last == "--version") {
		return true
	}
	if !strings.HasPrefix(last, "-") { // spares most starts the parsing of the agent's file
		return false
	}
	a := AgentNamed(command)
	switch {
	case a == nil || len(a.InfoFlags) == 0:
		return false
	case len(args) == 1:
		return slices.Contains(a.InfoFlags, last)
	}
	isSubcommand := args[0] != "" && args[0][0] != '-' && strings.Trim(args[0], "abcdefghijklmnopqrstuvwxyz-") == ""
	return isSubcommand && last == "--help"
}
