package shell

import (
	"path"
	"slices"
	"strings"
)

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish"}

// Names lists the programs that IsShell accepts.
func Names() []string { return slices.Clone(shells) }

// IsShell reports whether program, a name or a path, is a shell.
func IsShell(program string) bool {
	return slices.Contains(shells, strings.TrimPrefix(path.Base(program), "-"))
}

// Script returns the text that argv hands to a shell, as in bash -lc TEXT or
// eval TEXT.
func Script(argv []string) (string, bool) {
	if len(argv) < 2 {
		return "", false
	}
	if argv[0] == "eval" {
		return strings.Join(argv[1:], " "), true
	}
	if !IsShell(argv[0]) {
		return "", false
	}
	hasDashC := false
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			hasDashC = hasDashC || strings.Contains(arg, "c")
			if strings.ContainsAny(arg, "oO") {
				i++
			}
		case hasDashC:
			return arg, true
		default:
			return "", false
		}
	}
	return "", false
}

// TrailingScript is like Script, but also finds a shell at the end of another program's
// arguments, which is where a sandbox has it.
func TrailingScript(argv []string) (string, bool) {
	const maxShellArgs = 8
	for i := len(argv) - 2; i >= max(0, len(argv)-maxShellArgs); i-- {
		if text, ok := Script(argv[i:]); ok {
			return text, true
		}
	}
	return "", false
}

// A wrapper is a program whose job is to run the rest of its arguments.
type wrapper struct {
	optionsWithValue string // the short options that take a value
	operands         int    // how many words precede the command
}

var wrappers = map[string]wrapper{
	"builtin": {},
	"busybox": {},
	"command": {},
	"doas":    {optionsWithValue: "Cu"},
	"env":     {optionsWithValue: "uC"},
	"exec":    {optionsWithValue: "a"},
	"ionice":  {optionsWithValue: "cn"},
	"nice":    {optionsWithValue: "n"},
	"nohup":   {},
	"setsid":  {},
	"stdbuf":  {optionsWithValue: "ioe"},
	"sudo":    {optionsWithValue: "CDghpRrTtUu"},
	"time":    {optionsWithValue: "fo"},
	"timeout": {optionsWithValue: "ks", operands: 1},
	"xargs":   {optionsWithValue: "adEILnPs"},
}

// Unwrap strips leading wrapper programs, such as sudo, env and timeout, with their
// options, and returns the command that they run.
func Unwrap(argv []string) []string {
	for len(argv) > 0 {
		w, ok := wrappers[path.Base(argv[0])]
		if !ok {
			break
		}
		i := 1
		for ; i < len(argv) && (strings.HasPrefix(argv[i], "-") || strings.Contains(argv[i], "=")); i++ {
			arg := argv[i]
			if arg[0] == '-' && !strings.HasPrefix(arg, "--") && strings.IndexAny(arg, w.optionsWithValue) == len(arg)-1 {
				i++
			}
		}
		if i += w.operands; i >= len(argv) {
			break
		}
		argv = argv[i:]
	}
	return argv
}
