//go:build linux

package launcher

import (
	"os"
	"slices"
	"strings"
)

// commandEnv returns the environment that the program at path would have had alone.
func commandEnv(path string) []string {
	env := os.Environ()
	// Go drops all but the first of a repeated name, whereas a shell takes the last.
	// Only by the name self does a run in which this one is nested know whose environment is read.
	block, _ := os.ReadFile("/proc/self/environ")
	if original := strings.Split(strings.TrimSuffix(string(block), "\x00"), "\x00"); len(block) > 0 && len(original) > len(env) && slices.Equal(withoutRepeats(original), env) {
		env = original
	}
	// A shell sets $_ to the program that it runs.
	for i, variable := range env {
		if program, ok := strings.CutPrefix(variable, "_="); ok && isThisProgram(program) {
			env[i] = "_=" + path
		}
	}
	return env
}

func withoutRepeats(env []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, hasValue := strings.Cut(variable, "=")
		repeated := hasValue && seen[name]
		seen[name] = seen[name] || hasValue
		return repeated
	})
}

func isThisProgram(path string) bool {
	self, selfErr := os.Stat("/proc/self/exe")
	other, err := os.Stat(path)
	return selfErr == nil && err == nil && os.SameFile(self, other)
}
