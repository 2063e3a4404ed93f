package catalog

import (
	"path"

	"tattle/internal/sys/shell"
)

// answers has the exit status with which each of these commands says "no", as opposed to failing.
var answers = map[string]int{
	"grep": 1, "egrep": 1, "fgrep": 1, "rg": 1, "ugrep": 1, "diff": 1, "cmp": 1, "test": 1, "[": 1,
	"which": 1, "ls": 2, "stat": 1, "find": 1, "pgrep": 1, "pkill": 1, "pidof": 1, "lsof": 1,
	"git grep": 1, "git diff": 1, "git config": 1, "git check-ignore": 1,
}

// IsAnswer reports whether an exit status of a command is an answer, such as grep's "no match".
func IsAnswer(argv []string, exit int) bool {
	const xargsCommandFailed = 123
	if argv = shell.Unwrap(argv); len(argv) == 0 {
		return false
	}
	name := path.Base(argv[0])
	answer, known := answers[name]
	if !known && len(argv) > 1 {
		answer, known = answers[name+" "+argv[1]]
	}
	return known && (exit == answer || exit == xargsCommandFailed)
}

// IsClosedPipe reports whether a program that survives SIGPIPE exits with this status when its
// reader has gone. A shell or another wrapper passes on a child's SIGPIPE as 141.
func IsClosedPipe(program string, exit int) bool {
	return exit == 141 || exit == 23 && program == "curl" || exit == 120 && ProgramName(program) == "python"
}
