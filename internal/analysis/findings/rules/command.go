package scene

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/policy"
)

// A Pattern matches commands, as in "git push -f|--force !--dry-run". The first
// word names the program. Each other word must match an argument, in any order,
// or none if it starts with "!". "|" separates choices, "*" is any text, and a
// short option also matches among others: -f in -uf.
type Pattern struct {
	programs []string
	words    [][]string
	absent   [][]string
}

// ParsePattern compiles a pattern, whose programs may be $lists.
func ParsePattern(text string) Pattern {
	fields := strings.Fields(text)
	p := Pattern{programs: Expand(strings.Split(fields[0], "|")...)}
	for i, name := range p.programs {
		p.programs[i] = ProgramName(name)
	}
	for _, word := range fields[1:] {
		if word, not := strings.CutPrefix(word, "!"); not {
			p.absent = append(p.absent, strings.Split(word, "|"))
		} else {
			p.words = append(p.words, strings.Split(word, "|"))
		}
	}
	return p
}

// Match reports whether the program, under any of its names, fits the pattern.
func (p Pattern) Match(program *Program) bool {
	// A project's batch.py or shutdown.js is not the command of that name.
	isCommand := path.Ext(program.Source) == "" || strings.Contains(program.Source, "/node_modules/")
	if !slices.ContainsFunc(p.programs, func(name string) bool {
		return isCommand && name == program.Name || name == program.Exe || name == program.alias
	}) {
		return false
	}
	present := func(choices []string) bool {
		return slices.ContainsFunc(program.Args, func(arg string) bool {
			return slices.ContainsFunc(choices, func(choice string) bool { return matchWord(choice, arg) })
		})
	}
	return !slices.ContainsFunc(p.words, func(choices []string) bool { return !present(choices) }) &&
		!slices.ContainsFunc(p.absent, present)
}

// maxCluster tells options run together from one option with its value attached.
const maxCluster = 5

func matchWord(word, arg string) bool {
	if len(word) != 2 || word[0] != '-' || word[1] == '*' || word[1] == '-' || !strings.HasPrefix(arg, "-") {
		return policy.Wildcard(word, arg)
	}
	letters := arg[1:]
	if end := strings.IndexFunc(letters, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }); end >= 0 {
		letters = letters[:end]
	}
	return len(letters) <= maxCluster && strings.Contains(letters, word[1:])
}
