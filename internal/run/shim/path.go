package shim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/regularfile"
)

// ErrNotFound says that PATH has no program for a shim to start.
var ErrNotFound = errors.New("command not found")

// A searchPath holds the entries of PATH, as they are spelled there.
type searchPath []string

func currentPath() searchPath {
	value, ok := os.LookupEnv("PATH")
	if !ok {
		value = "/usr/local/bin:/usr/bin:/bin"
	}
	return strings.Split(value, ":")
}

// directory returns the directory that an entry of PATH names.
func directory(entry string) string {
	if rest, ok := strings.CutPrefix(entry, "~/"); ok { // Bash expands this itself
		return os.Getenv("HOME") + "/" + rest
	}
	if entry == "" {
		return "."
	}
	return entry
}

// programs returns the executable files of that name, in the order of the entries.
func (p searchPath) programs(name string) (found []string) {
	for _, entry := range p {
		// filepath.Join would resolve a .. that follows a symbolic link wrongly.
		path := strings.TrimRight(directory(entry), "/") + "/" + name
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil {
			found = append(found, path)
		}
	}
	return found
}

// isNamedBy reports whether an entry of PATH is d, however it is spelled.
func (d Dir) isNamedBy(entry string) bool { return sameFile(directory(entry), string(d)) }

// IsOnPath reports whether d is on PATH.
func (d Dir) IsOnPath() bool { return slices.ContainsFunc(currentPath(), d.isNamedBy) }

// candidates returns the programs on PATH that have a shim's name and are not shims. Those after
// the shim's directory come first, as one before it may be a wrapper that has called the shim.
func candidates(shim string) []string {
	path := currentPath()
	i := slices.IndexFunc(path, DirOf(shim).isNamedBy) + 1
	found := slices.Concat(path[i:], path[:i]).programs(filepath.Base(shim))
	return slices.DeleteFunc(found, func(program string) bool { return Of(program) != "" })
}

// Program returns the program that a shim starts, from PATH as it is now. The shim need not exist.
func Program(shim string) (string, error) {
	found := candidates(shim)
	if len(found) == 0 {
		return "", fmt.Errorf("%s: %w", filepath.Base(shim), ErrNotFound)
	}
	return found[0], nil
}

// PathFor returns the PATH that a shim's program needs, if the present one will not do. A wrapper
// that looks for "the next claude on PATH" would find the shim again, for ever, so it gets a PATH
// without shims. A program counts as such a wrapper if it is a version manager's shim (pyenv,
// asdf, mise), or if it is a script and PATH has another program of its name.
func PathFor(shim string) (value string, differs bool) {
	found := candidates(shim)
	if len(found) == 0 {
		return "", false
	}
	isAnother := func(program string) bool { return !sameFile(program, found[0]) }
	isWrapper := filepath.Base(filepath.Dir(found[0])) == "shims" || slices.ContainsFunc(found, isAnother) && isScript(found[0])
	if !isWrapper {
		return "", false
	}
	path := currentPath()
	kept := slices.DeleteFunc(slices.Clone(path), DirOf(shim).isNamedBy)
	return strings.Join(kept, ":"), len(kept) < len(path)
}

func isScript(path string) bool {
	head, _ := regularfile.ReadHead(path, 0, 2)
	return string(head) == "#!"
}
