package profile

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tattle/internal/sys/glob"
)

// A Place gives the folders at which a profile's globs start.
type Place struct {
	Home      string // ~/
	Workspace string // ./
	Install   string // $INSTALL/: where the program's own files are
}

func (at Place) match(patterns *glob.Index[string], file string) bool {
	for pattern := range patterns.Candidates(file) {
		root, rest, _ := strings.Cut(pattern, "/")
		name, ok := file, true
		switch root {
		case "~":
			name, ok = Under(at.Home, file)
		case ".":
			name, ok = Under(at.Workspace, file)
		case "$INSTALL":
			name, ok = Under(at.Install, file)
		case "$TMP":
			name, ok = at.temporary(file)
		default:
			rest = pattern
		}
		if ok && doublestar.MatchUnvalidated(rest, name) {
			return true
		}
	}
	return false
}

// temporary returns file's name within the innermost folder called tmp. A record
// has no environment, so the name is all that there is to go by.
func (at Place) temporary(file string) (string, bool) {
	i := strings.LastIndex(file, "/tmp/")
	if i < 0 {
		return "", false
	}
	for _, kept := range []string{at.Home, at.Workspace} {
		if _, inside := Under(kept, file); inside && len(kept) > i+len("/tmp") {
			return "", false
		}
	}
	return file[i+len("/tmp/"):], true
}

// Under returns file's name within dir, which is "" for dir itself.
func Under(dir, file string) (string, bool) {
	rest, ok := strings.CutPrefix(file, strings.TrimSuffix(dir, "/"))
	if !ok || dir == "" || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}

// InstallOf returns the folder that holds program and what it loads.
func (at Place) InstallOf(program string) string {
	dir := path.Dir(program)
	if prefix, _, packaged := strings.Cut(program, "/node_modules/"); packaged {
		dir = prefix
	}
	if _, holdsHome := Under(dir, at.Home); holdsHome {
		return program
	}
	return dir
}
