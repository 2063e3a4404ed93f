//go:build linux

package ptrace

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/execgate"
	"tattle/internal/sys/seccomp"
)

var filterStep = execgate.RegisterStep("seccomp filter", func(enforceOnly string) error {
	var only []string
	if enforceOnly == "true" {
		only = enforcementSyscalls
	}
	program := compileFilter(only...)
	// Set no_new_privs only if the kernel demands it, which it does of an
	// unprivileged process.
	_, err := seccomp.Install(program, 0)
	if errors.Is(err, unix.EACCES) {
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			_, err = seccomp.Install(program, 0)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: use --sudo", err)
	}
	return nil
})

// compileFilter compiles the table of calls, or only the named ones.
func compileFilter(only ...string) seccomp.Code {
	var rules []seccomp.Rule
	for _, spec := range syscallTable() {
		if only == nil || slices.Contains(only, spec.name) {
			rules = append(rules, seccomp.Rule{Call: spec.name, Code: spec.filter})
		}
	}
	return seccomp.Compile(rules)
}

// trace is the verdict that stops a call for the tracer.
var trace = seccomp.Trace
