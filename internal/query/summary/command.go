package summary

import (
	"tattle/internal/catalog"
	"tattle/internal/sys/shell"
)

// CommandLine writes argv for a reader. An agent's shell preamble becomes an ellipsis, as
// in "bash -c … echo hi". It is not fit to be run, or to be matched against rules.
func CommandLine(argv []string) string { return joinFrom(argv, 0) }

// Arguments is like CommandLine, but leaves out the program.
func Arguments(argv []string) string { return joinFrom(argv, min(len(argv), 1)) }

func joinFrom(argv []string, first int) string {
	if command, ok := catalog.WrappedCommand(argv); ok {
		return shell.Join(argv[first:len(argv)-1]) + " … " + command
	}
	return shell.Join(argv[first:])
}
