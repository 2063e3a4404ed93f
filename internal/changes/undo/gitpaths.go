//go:build linux

package undo

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/changes/gitrepo"
)

// A role says how a path in a .git directory is undone.
type role int

const (
	notInGit role = iota
	// gitSetting is a hook, the config or the like. It is undone like any file, so a planted
	// hook can be removed from a repository that has moved.
	gitSetting
	// gitObject comes back if it was deleted, and is not removed.
	gitObject
	// gitState is the rest: refs, HEAD, the index, logs. They go back together or not at all.
	gitState
)

// gitRole returns the outermost .git directory that a path is in, and its role there. That
// directory holds the repositories of the submodules and the state of the linked work trees.
func gitRole(name string) (dir string, _ role) {
	dir, ok := gitrepo.Dir(name)
	if !ok {
		if dir, ok = bareDir(name); !ok {
			return "", notInGit
		}
	}
	if objectsDir(dir, name) != "" {
		return dir, gitObject
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
	if top == "hooks" || top == "config" || top == "description" || name == dir+"/info/exclude" || name == dir+"/info/attributes" {
		return dir, gitSetting
	}
	return dir, gitState
}

// bareEntries are the names that git itself keeps in a bare repository.
var bareEntries = []string{"", "HEAD", "config", "description", "branches", "hooks", "info", "logs", "objects", "packed-refs", "refs", "reftable", "worktrees"}

// bareDir returns the bare repository that a path is in, such as one that the run pushed to.
// It goes by the conventional name, NAME.git.
func bareDir(name string) (dir string, ok bool) {
	above, below, found := strings.Cut(name+"/", ".git/")
	entry, _, _ := strings.Cut(below, "/")
	return above + ".git", found && slices.Contains(bareEntries, entry)
}

// objectsDir returns the object store that a path is in, or "".
func objectsDir(gitDir, name string) string {
	above, _, found := strings.Cut(name[len(gitDir):]+"/", "/objects/")
	if !found || strings.Contains(above+"/", "/refs/") {
		return ""
	}
	return gitDir + above + "/objects"
}

// isIndex reports whether a path is the index of a repository, a work tree or a submodule.
func isIndex(name string) bool {
	if !strings.HasSuffix(name, "/index") {
		return false
	}
	dir, role := gitRole(name)
	return role == gitState && !strings.Contains(name[len(dir):], "/refs/")
}

// isPosition reports whether a change to a path in gitDir means that the repository has
// moved. Remote-tracking refs do not count, since editors fetch them in the background.
func isPosition(gitDir, name string) bool {
	rel := name[len(gitDir):]
	if strings.Contains(rel, "/logs/") || strings.Contains(rel, "/refs/remotes/") {
		return false
	}
	return strings.HasSuffix(rel, "/HEAD") || strings.HasSuffix(rel, "/packed-refs") || strings.HasSuffix(rel, "/refs/stash") ||
		strings.HasSuffix(rel, "/reftable/tables.list") || strings.Contains(rel, "/refs/heads/") || strings.Contains(rel, "/refs/tags/")
}

// isIncidental reports whether git writes a path without moving the repository: when it
// fetches, or begins a commit that is then abandoned.
func isIncidental(gitDir, name string) bool {
	return strings.Contains(name[len(gitDir):], "/refs/remotes/") ||
		!isPosition(gitDir, name) && slices.Contains([]string{"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"}, path.Base(name))
}
