package catalog

import (
	"regexp"
	"strings"
	"sync"

	"tattle/internal/sys/shell"
)

// A shellWrapper is the shell text that an agent puts around each call's command. Every
// field holds regular expressions, which must match nothing that does work of its own.
type shellWrapper struct {
	Before []string // the pieces of its preamble, in any order and number
	Runs   string   // what comes directly before the command, if that is quoted as one word
	After  string
}

type wrapperPatterns struct{ before, runs, after *regexp.Regexp }

var shellWrappers = sync.OnceValue(func() (all []wrapperPatterns) {
	for _, a := range agentsMentioning("shell_wrapper") {
		w := a.ShellWrapper
		all = append(all, wrapperPatterns{
			before: regexp.MustCompile(`^(?:` + strings.Join(w.Before, "|") + `)+`),
			runs:   regexp.MustCompile(`^(?:` + w.Runs + `)`),
			after:  regexp.MustCompile(`(?:` + w.After + `)$`),
		})
	}
	return all
})

// WrappedCommand returns the command in a shell script that an agent wrapped around it. It
// returns false unless argv ends with a shell whose script starts with a known preamble.
//
// It removes only text that it knows. So if the script does anything more, the result has
// that too, as it was written.
func WrappedCommand(argv []string) (string, bool) {
	script, ok := shell.TrailingScript(argv)
	if !ok || script != argv[len(argv)-1] {
		return "", false
	}
	for _, w := range shellWrappers() {
		preamble := w.before.FindString(script)
		if preamble == "" {
			continue
		}
		rest := script[len(preamble):]
		rest = strings.TrimSuffix(rest, w.after.FindString(rest))
		if runs := w.runs.FindString(rest); runs != "" {
			if command, ok := shell.Unquote(rest[len(runs):]); ok {
				return command, true
			}
		}
		return rest, true
	}
	return "", false
}
