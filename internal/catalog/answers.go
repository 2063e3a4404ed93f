package catalog

// answers has the exit status with which each of these programs says "no", as opposed to failing.
var answers = map[string]int{
	"grep": 1, "egrep": 1, "fgrep": 1, "rg": 1, "ugrep": 1, "diff": 1, "cmp": 1, "test": 1, "[": 1,
	"which": 1, "ls": 2, "stat": 1, "find": 1, "pgrep": 1, "pkill": 1, "pidof": 1, "lsof": 1,
}

// IsAnswer reports whether an exit status of a program is an answer, such as grep's "no match".
func IsAnswer(program string, exit int) bool { return exit != 0 && answers[program] == exit }
