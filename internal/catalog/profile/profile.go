// Package profile knows what each agent program does on its own account: its
// housekeeping. The knowledge is data, one file per agent under agents/;
// docs/attribution.md describes the keys.
package profile

import (
	"embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/goccy/go-yaml"

	"tattle/internal/sys/glob"
)

//go:embed agents/*.yaml common.yaml
var files embed.FS

// A Profile is the housekeeping of one agent program.
type Profile struct {
	Name      string   // "" for Common
	Programs  []string // globs for its executables and scripts
	Reads     []string
	Writes    []string // may be read too
	Private   []string // never housekeeping, whatever Reads and Writes say
	Commands  []string // regular expressions for the start of a command line
	Hosts     []string // globs for names, and for the paths of sockets
	Searches  []string // its tools that walk a folder, in process or with a child
	Delegates []string // its tools that start a sub-agent
	// Errands are commands that need more than the agent itself is granted. What an
	// errand lists holds only below one of its Commands, and for its Programs.
	Errands []*Profile
	// Sandbox marks an errand that builds a file system for a copy of the agent.
	Sandbox bool

	commands                         func() *regexp.Regexp
	programs, reads, writes, private glob.Index[string]
}

// Common returns the housekeeping of every program. It is all that an agent
// without a profile of its own is granted.
var Common = sync.OnceValue(func() *Profile { return load("common.yaml") })

// All lists the known agents.
var All = sync.OnceValue(func() []*Profile {
	entries, _ := files.ReadDir("agents") // it is embedded
	var all []*Profile
	for _, entry := range entries {
		all = append(all, load("agents/"+entry.Name()))
	}
	return all
})

func load(name string) *Profile {
	data, _ := files.ReadFile(name) // it is embedded
	p := new(Profile)
	if err := yaml.UnmarshalWithOptions(data, p, yaml.Strict()); err != nil {
		panic(fmt.Sprintf("%s: %v", name, err))
	}
	p.compile()
	return p
}

func (p *Profile) compile() {
	p.commands = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^(?:` + strings.Join(p.Commands, "|") + `)(?:\s|$)`)
	})
	p.programs, p.reads, p.writes, p.private = index(p.Programs), index(p.Reads), index(p.Writes), index(p.Private)
	for _, errand := range p.Errands {
		errand.compile()
	}
}

func index(patterns []string) (x glob.Index[string]) {
	for _, pattern := range patterns {
		x.Add(pattern, func(alternative string) string { return alternative })
	}
	return x
}

// For returns the profile of the agent that has one of these files as its
// program, or nil.
func For(programs ...string) *Profile {
	for _, p := range All() {
		if slices.ContainsFunc(programs, p.Has) {
			return p
		}
	}
	return nil
}

// Has reports whether file is one of the profile's programs.
func (p *Profile) Has(file string) bool { return Place{}.match(&p.programs, file) }

// Errand returns the errand that argv starts, or nil.
func (p *Profile) Errand(argv []string) *Profile {
	for _, errand := range p.Errands {
		if errand.Runs(argv) {
			return errand
		}
	}
	return nil
}

// Runs reports whether argv is one of the profile's commands.
func (p *Profile) Runs(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	// Spaces divide arguments, except within the last, which may be a shell's text.
	words := slices.Clone(argv)
	words[0] = path.Base(words[0])
	for i, word := range words[:len(words)-1] {
		words[i] = strings.Join(strings.Fields(word), "_")
	}
	return p.commands().MatchString(strings.Join(words, " "))
}

// Contacts reports whether peer, a host's name or a socket's path, is one of the
// profile's.
func (p *Profile) Contacts(peer string) bool {
	return slices.ContainsFunc(p.Hosts, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, peer) })
}

// Touches reports whether the profile reads file or, if write is set, changes it.
func (p *Profile) Touches(at Place, file string, write bool) bool {
	return (!write && at.match(&p.reads, file) || at.match(&p.writes, file)) && !p.Shuns(at, file)
}

// Shuns reports whether file is among the profile's private ones.
func (p *Profile) Shuns(at Place, file string) bool { return at.match(&p.private, file) }
