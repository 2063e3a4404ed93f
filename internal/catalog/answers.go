package catalog

import "slices"

// questions are the programs whose exit status 1 means "no", and not that they failed.
var questions = []string{"grep", "egrep", "fgrep", "rg", "ugrep", "diff", "cmp", "test", "[", "false", "which", "pgrep", "pkill", "pidof", "lsof"}

// IsAnswer reports whether an exit status of a program is an answer, such as grep's "no match".
func IsAnswer(program string, exit int) bool { return exit == 1 && slices.Contains(questions, program) }
