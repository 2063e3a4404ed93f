package conformance

import (
	_ "embed"
	"slices"

	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
)

//go:embed lists.yaml
var listsYAML []byte

var lists = catalog.Lists(listsYAML)

// listed reports whether word is in one of the lists of lists.yaml.
func listed(list, word string) bool { return slices.Contains(lists()[list], word) }

func programListed(list string, p *findings.Program) bool {
	return slices.ContainsFunc(namesOf(p), func(name string) bool { return listed(list, name) })
}

// namesOf lists a program's names, starting with the one by which it was called: awk may
// be mawk, and an agent may run its own binary as grep.
func namesOf(p *findings.Program) []string {
	if p.Name != p.Exe || len(p.Exec.Argv) == 0 {
		return []string{p.Name}
	}
	return []string{p.Argv0, p.Name}
}
