package rules

import (
	"fmt"
	"regexp"
	"slices"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// A clause is a clauseSpec made ready for one run.
type clause struct {
	*clauseSpec
	spec *spec

	except                 *scene.Globs
	commands               []scene.Pattern
	matches                *regexp.Regexp
	when, unless           []condition
	routine, implicit, own []string
	tallies                map[string]*tally // by cause
}

// A chapter holds the clauses about one action.
type chapter struct {
	clauses []*clause // in the order in which they are tried
	paths   glob.Index[clausePath]
}

// A clausePath is one of a clause's paths.
type clausePath struct {
	*policy.Glob
	clause *clause
}

// A rulebook is the built-in rules for one run. It compiles them as the run comes to
// need them, since most runs take few kinds of action.
type rulebook struct {
	roots    policy.Roots
	chapters map[action]*chapter
	clauses  map[*clauseSpec]*clause // one can be in several chapters
}

func newRulebook(roots policy.Roots) *rulebook {
	return &rulebook{roots, map[action]*chapter{}, map[*clauseSpec]*clause{}}
}

func (b *rulebook) chapter(on action) *chapter {
	if ch := b.chapters[on]; ch != nil {
		return ch
	}
	ch, all := new(chapter), specs()
	for i := range all {
		for j := range all[i].When {
			if cs := &all[i].When[j]; slices.Contains(cs.On, on) {
				if b.clauses[cs] == nil {
					b.clauses[cs] = newClause(&all[i], cs, b.roots)
				}
				ch.add(b.clauses[cs], b.roots)
			}
		}
	}
	b.chapters[on] = ch
	return ch
}

func (ch *chapter) add(c *clause, roots policy.Roots) {
	ch.clauses = append(ch.clauses, c)
	for _, pattern := range scene.Expand(c.Paths...) {
		ch.paths.Add(pattern, func(alternative string) clausePath { return clausePath{new(roots.Glob(alternative)), c} })
	}
}

// covering appends the clauses that have a path which covers name.
func (ch *chapter) covering(found []*clause, name string) []*clause {
	for p := range ch.paths.Candidates(name) {
		if p.Match(name) {
			found = append(found, p.clause)
		}
	}
	return found
}

func newClause(s *spec, cs *clauseSpec, roots policy.Roots) *clause {
	c := &clause{
		clauseSpec: cs, spec: s,
		except: scene.CompileGlobs(roots, cs.Except...), commands: parsePatterns(cs.Commands),
		when: lookUp(cs.If), unless: lookUp(cs.Unless),
		routine: scene.Expand(cs.Routine...), implicit: scene.Expand(cs.Implicit...), own: scene.Expand(cs.Own...),
		tallies: map[string]*tally{},
	}
	if cs.Matches != "" {
		c.matches = regexp.MustCompile(cs.Matches)
	}
	return c
}

func parsePatterns(texts []string) (patterns []scene.Pattern) {
	for _, text := range texts {
		patterns = append(patterns, scene.ParsePattern(text))
	}
	return patterns
}

func lookUp(names []string) []condition {
	var found []condition
	for _, name := range names {
		if conditions[name] == nil {
			panic(fmt.Sprintf("no condition %q", name))
		}
		found = append(found, conditions[name])
	}
	return found
}
