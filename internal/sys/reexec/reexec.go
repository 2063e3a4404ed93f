// Package reexec starts helper processes, such as the recorder and the tracer, by
// running this same binary again with a special first argument.
package reexec

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"tattle/internal/sys/debuglog"
)

// prefix marks a first argument as a helper's name.
const prefix = "__"

var helpers = map[string]func(args []string) error{}

// A Helper is a function that runs as a process of its own.
type Helper string

// Register makes main available as the helper called name. Call it while
// initialising a package variable, so that it comes before Dispatch.
func Register(name string, main func(args []string) error) Helper {
	helpers[name] = main
	return Helper(name)
}

// Args returns the arguments that make this program run the helper.
func (h Helper) Args(args ...string) []string {
	return append([]string{prefix + string(h)}, args...)
}

// Command prepares the helper's process. It works even after the binary has been
// replaced on disk. The helper inherits this process's environment and debug log; a
// caller that replaces the command's Env includes debuglog.Env() in it.
func (h Helper) Command(args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"tattle"}, h.Args(args...)...)}
	if debuglog.Enabled() {
		cmd.Env = append(os.Environ(), debuglog.Env()...)
	}
	return cmd
}

// Dispatch starts the debug log. Then, if the program's arguments name a helper, it
// runs the helper and exits; otherwise it returns. Call it first in main, and in
// TestMain.
func Dispatch() {
	name, main := requested()
	if main == nil {
		debuglog.Start("main")
		return
	}
	debuglog.Start(name)
	if err := main(os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "tattle: %s: %v\n", name, err)
		os.Exit(125)
	}
	os.Exit(0)
}

// requested returns the helper that the program's arguments name. main is nil if they
// name none.
func requested() (name string, main func(args []string) error) {
	if len(os.Args) < 2 {
		return "", nil
	}
	name, marked := strings.CutPrefix(os.Args[1], prefix)
	if !marked {
		return "", nil
	}
	return name, helpers[name]
}
