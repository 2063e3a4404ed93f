// Package reexec lets one static binary be its own helper processes, such as
// the keeper and the tracer.
package reexec

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// prefix marks a first argument as a helper's name.
const prefix = "__"

var helpers = map[string]func(args []string) error{}

// A Helper is a function that runs as a process of its own.
type Helper string

// Register names a helper. Call it while initialising a package variable.
func Register(name string, main func(args []string) error) Helper {
	helpers[name] = main
	return Helper(name)
}

// Args returns the arguments that make this program run the helper.
func (h Helper) Args(args ...string) []string {
	return append([]string{prefix + string(h)}, args...)
}

// Command prepares the helper's process. It works even after the binary has
// been replaced on disk.
func (h Helper) Command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"tattle"}, h.Args(args...)...)}
}

// Dispatch runs the helper that the arguments name, and exits. If they name
// none, it returns. It comes first in main, and in TestMain.
func Dispatch() {
	if len(os.Args) < 2 {
		return
	}
	name, marked := strings.CutPrefix(os.Args[1], prefix)
	main := helpers[name]
	if !marked || main == nil {
		return
	}
	if err := main(os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "tattle: %s: %v\n", name, err)
		os.Exit(125)
	}
	os.Exit(0)
}
