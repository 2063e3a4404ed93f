package catalog

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tattle/internal/sys/dirlist"
)

// These bound the search for links, and so how long it can delay the start of a run.
const (
	maxEntries     = 4096 // of one directory
	maxDirectories = 128
	maxNestedLinks = 192
)

// A keyedDir is a directory, with the key that [Dirs] would give it.
type keyedDir struct{ key, dir string }

// findLinks calls add with the key and the target of each symbolic link that the catalog
// knows, in or below the roots. add reports whether it kept the link. The search is breadth
// first, so that many linked skills cannot crowd out a linked key.
func findLinks(roots map[string]string, add func(key, target string) bool) {
	var queue []keyedDir
	for _, key := range slices.Sorted(maps.Keys(roots)) {
		queue = append(queue, keyedDir{key, roots[key]})
	}
	nested := 0
	for i := 0; i < len(queue); i++ {
		parent := queue[i]
		for _, entry := range readDir(parent.dir) {
			name := entry.Name()
			worthListing := mayHoldGuardedPath(parent.key == "~", name)
			if entry.IsDir() && !worthListing {
				continue
			}
			key, file, isDir := parent.key+"/"+name, filepath.Join(parent.dir, name), entry.IsDir()
			if !isDir {
				// The catalog is parsed only for a link that leads to a file or a directory.
				info, err := os.Stat(file)
				if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
					continue
				}
				role := roleOf(key)
				if isNested(role) && (nested == maxNestedLinks || !isGuardedHomePath(role)) || !isNested(role) && !isKnownHomePath(role) {
					continue
				}
				if file, err = filepath.EvalSymlinks(file); err != nil || !add(key, file) {
					continue
				}
				if isDir = info.IsDir(); isNested(role) {
					nested++
				}
			}
			if _, isRoot := roots[key]; isDir && !isRoot && len(queue) < maxDirectories && worthListing {
				queue = append(queue, keyedDir{key, file})
			}
		}
	}
}

// readDir returns the directories and links in dir by name, or none if it cannot be listed.
func readDir(dir string) []fs.DirEntry {
	entries := slices.DeleteFunc(dirlist.Read(dir, maxEntries), func(e fs.DirEntry) bool { return !e.IsDir() && e.Type() != fs.ModeSymlink })
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// isNested reports whether role lies deeper than directly in the home directory, ~/.local or
// an XDG base directory.
func isNested(role string) bool {
	parent := path.Dir(role)
	return parent != "~" && parent != "~/.local" && !slices.Contains(BaseDirs(), parent)
}

// mayHoldGuardedPath reports whether a directory of this name is worth listing.
func mayHoldGuardedPath(inHome bool, name string) bool {
	word, isHidden := strings.CutPrefix(name, ".")
	return (isHidden || !inHome) && guardedNames()[word]
}

// guardedNames holds the names, without a leading dot, in the text from which
// guardedHomePaths comes. Every start needs it, and to parse that text takes milliseconds.
var guardedNames = sync.OnceValue(func() map[string]bool {
	names := make(map[string]bool, 512)
	add := func(text string) {
		for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune(`/{}[],"*`, c) }) {
			names[strings.TrimPrefix(name, ".")] = true
		}
	}
	add(tattleConfig)
	for line := range strings.Lines(string(sensitiveYAML)) {
		if _, patterns, ok := strings.Cut(line, "files: "); ok {
			add(patterns)
		}
	}
	for _, file := range agentFiles() {
		key := ""
		for line := range strings.Lines(string(file.text)) {
			if line[0] != ' ' {
				key, line, _ = strings.Cut(line, ":")
			}
			if key == "logins" || key == "settings" || key == "mcp_settings" || key == "instructions" {
				add(line)
			}
		}
	}
	return names
})

// tattleConfig is guarded because it says whether the next run is enforced.
const tattleConfig = "~/.config/tattle"

// guardedHomePaths lists the paths in the home directory whose use or change is a finding.
var guardedHomePaths = sync.OnceValue(func() []string {
	return append(homePatterns(Expand("$agent-mcp-settings", "$agent-instructions", tattleConfig)), sensitiveHomePaths()...)
})

// isGuardedHomePath reports whether role is, holds or lies in one of guardedHomePaths.
func isGuardedHomePath(role string) bool {
	rel, ok := strings.CutPrefix(role, "~/")
	return ok && slices.ContainsFunc(guardedHomePaths(), func(pattern string) bool { return overlaps(pattern, rel) })
}
