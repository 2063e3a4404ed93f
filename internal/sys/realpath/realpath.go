// Package realpath resolves the symbolic links in a path that need not exist, as
// realpath -m does.
package realpath

import "path/filepath"

// Resolve resolves the symbolic links in as much of name as exists, and keeps the rest.
func Resolve(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	name = filepath.Clean(name)
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(Resolve(parent), filepath.Base(name))
	}
	return name
}
