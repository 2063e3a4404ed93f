package catalog

import (
	"path"
	"slices"
	"strings"
)

// toolPartDirs are the directories in which compilers and git keep the programs that only they start.
var toolPartDirs = []string{"/libexec/gcc/", "/lib/gcc/", "/git-core/", "/pkg/tool/"}

// IsToolPart reports whether a program is an inner part of a compiler or of git, such as cc1.
func IsToolPart(program string) bool {
	dir := path.Dir(program) + "/"
	return slices.ContainsFunc(toolPartDirs, func(part string) bool { return strings.Contains(dir, part) })
}
